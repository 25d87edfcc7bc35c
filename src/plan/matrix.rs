//! Expands a plan into its cells, in an order that depends on nothing but the plan and the command line.

use indexmap::IndexMap;

use super::{
    Cell, Error, Overrides, Plan, Result, Target, limits, rule,
    settings::{Choices, Context, Key, Origin, Settings, TABLE},
};

/// A cell that cannot exist on its target.
#[derive(Clone, Debug, PartialEq)]
pub struct NotApplicable {
    pub plan: String,
    pub target: Target,
    pub labels: IndexMap<String, String>,
    pub reason: String,
}

impl Plan {
    /// Every combination of the matrix, its last key varying fastest, each on every target in turn.
    pub fn cells(&self, targets: &[Target], overrides: &Overrides) -> Result<Vec<Result<Cell, NotApplicable>>> {
        let repeat = overrides.repeat.unwrap_or(self.repeat);
        if !(1..=limits::REPEATS).contains(&repeat) {
            let help = format!("give a number from 1 to {}", limits::REPEATS);
            return Err(Error::new("--repeat", format!("a cell cannot run {repeat} times"), help));
        }
        let mut keys: Vec<Key> = self.matrix.keys().copied().collect();
        keys.extend(overrides.matrix.keys().filter(|&key| !self.matrix.contains_key(key)));
        let mut cells = Vec::new();
        for choices in self.combinations(overrides)? {
            for (_, &target) in targets.iter().enumerate().filter(|&(index, target)| !targets[..index].contains(target))
            {
                let (settings, refusal) = self.resolve(target, &choices, overrides);
                let labels = keys.iter().map(|&key| (key.to_string(), settings.text(key))).collect();
                cells.push(match refusal {
                    Some(reason) => Err(NotApplicable { plan: self.name.clone(), target, labels, reason }),
                    None => Ok(Cell {
                        plan: self.name.clone(),
                        description: self.description.clone(),
                        target,
                        labels,
                        cluster: self.cluster,
                        workload: self.workload.clone(),
                        expect: rule::expectation(&self.rules, &settings, overrides.is_strict()),
                        settings,
                        steps: self.steps.clone(),
                        repeat,
                    }),
                });
            }
        }
        Ok(cells)
    }

    pub(super) fn resolve(
        &self,
        target: Target,
        choices: &Choices,
        overrides: &Overrides,
    ) -> (Settings, Option<String>) {
        let own_producer = self.workload.command.is_some();
        Context { target, brokers: self.cluster.brokers, from_files: overrides.has_files(), own_producer }
            .resolve(choices)
    }

    pub(super) fn combinations(&self, overrides: &Overrides) -> Result<Vec<Choices>> {
        let files = &overrides.files;
        let mut fixed = Choices::new();
        fixed.extend(overrides.kafka_version.clone().map(|version| (Key::KafkaVersion, (version, Origin::Default))));
        fixed.extend(self.settings.iter().map(|(&key, value)| (key, (value.clone(), Origin::Plan))));
        for setting in TABLE.iter().filter(|setting| files.cover(setting)) {
            fixed.remove(&setting.key);
            if !setting.is_scaled() && setting.default_on(Target::Local) != setting.kafkas_default {
                fixed.insert(setting.key, (setting.kafkas_default.to_owned(), Origin::Default));
            }
        }
        fixed.extend(files.values.clone());
        fixed.extend(overrides.set.iter().map(|(&key, value)| (key, (value.clone(), Origin::Set))));

        let mut axes: IndexMap<_, _> = self.matrix.iter().chain(&overrides.matrix).collect();
        axes.retain(|&key, _| {
            let decided_by_file = files.cover(key.setting()) || files.values.contains_key(key);
            !overrides.set.contains_key(key) && (overrides.matrix.contains_key(key) || !decided_by_file)
        });
        check_size(axes.values().copied()).map_err(|(what, help)| Error::new(&self.name, what, help))?;

        let mut combinations = vec![fixed];
        for (&key, values) in axes {
            let with = |choices: &Choices, value: &String| {
                let mut choices = choices.clone();
                choices.insert(key, (value.clone(), Origin::Matrix));
                choices
            };
            combinations =
                combinations.iter().flat_map(|choices| values.iter().map(|value| with(choices, value))).collect();
        }
        Ok(combinations)
    }
}

/// If the axes make too many cells: what is wrong, and the way out.
pub(super) fn check_size<'a>(axes: impl Iterator<Item = &'a Vec<String>>) -> Result<(), (String, &'static str)> {
    if axes.map(Vec::len).fold(1, usize::saturating_mul) > limits::CELLS {
        let what = format!("the matrix passes the limit of {} cells", limits::CELLS);
        return Err((what, "vary fewer settings or values, or split the plan"));
    }
    Ok(())
}
