//! Turns a plan's `expect` rules into the bounds on one cell. The last rule that matches applies, alone.

use indexmap::{IndexMap, IndexSet};
use strum::IntoEnumIterator;

use super::settings::{Key, Settings};
use crate::expect::{Anomaly, Bound, Expectation, Measure};

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// Each setting must start with one of these values.
    pub when: IndexMap<Key, IndexSet<String>>,
    pub bounds: Expectation,
}

impl Rule {
    pub fn matches(&self, settings: &Settings) -> bool {
        self.when.iter().all(|(&key, values)| values.contains(settings.value(key)))
    }
}

pub fn expectation(rules: &[Rule], settings: &Settings, strict: bool) -> Expectation {
    let rule = rules.iter().rfind(|rule| rule.matches(settings));
    let mut bounds = rule.map(|rule| rule.bounds.clone()).unwrap_or_default();
    if strict {
        bounds.retain(|measure, bound| !(matches!(measure, Measure::Anomaly(_)) && bound.permits_some()));
    }
    for measure in implied(&bounds) {
        bounds.entry(measure).or_insert(Bound::Any);
    }
    bounds
}

/// The anomalies that come with those that `bounds` allows.
pub fn implied(bounds: &Expectation) -> Vec<Measure> {
    let allowed = |cause| bounds.get(&Measure::Anomaly(cause)).is_some_and(|bound| bound.permits_some());
    Anomaly::iter().filter(|effect| effect.cause().is_some_and(allowed)).map(Measure::Anomaly).collect()
}
