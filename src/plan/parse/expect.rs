//! Reads `expect`. A rule that can never apply is an error, since it checks nothing.

use super::{by_setting, read_values};
use crate::{
    expect::{Bound, Expectation, Measure},
    plan::{Overrides, Plan, Result, Target, limits, rule::Rule, settings::whole_number, yaml::Yaml},
};

pub fn read(node: &Yaml, plan: &Plan) -> Result<Vec<Rule>> {
    let nodes = node.one_or_many();
    if let Some(extra) = nodes.get(limits::RULES) {
        return Err(extra.error(format!("`expect` passes the limit of {} rules", limits::RULES), "split the plan"));
    }
    let rules: Vec<Rule> = nodes.iter().map(read_rule).collect::<Result<_>>()?;

    let as_written = Overrides::default();
    let mut unmatched: Vec<_> = rules.iter().zip(nodes).collect();
    for choices in plan.combinations(&as_written)? {
        for target in [Target::Local, Target::Kafka] {
            if unmatched.is_empty() {
                return Ok(rules);
            }
            let (settings, _) = plan.resolve(target, &choices, &as_written);
            unmatched.retain(|(rule, _)| !rule.matches(&settings));
        }
    }
    match unmatched.first() {
        None => Ok(rules),
        Some((_, node)) => {
            let help =
                "give `when` values that the plan's `settings`, `matrix` or defaults produce, or remove the rule";
            Err(node.error("this rule's `when` matches no cell of the plan", help))
        }
    }
}

fn read_rule(node: &Yaml) -> Result<Rule> {
    let measures: Vec<_> = Measure::all().collect();
    let keys: Vec<_> = measures.iter().map(Measure::to_string).chain(["when".to_owned()]).collect();
    let mut rule = Rule { when: Default::default(), bounds: Expectation::new() };
    for (key, value) in node.pairs("a rule of `expect`", "{when: {acks: 1}, lost: \">0\"}")? {
        match measures.get(key.choice("something that `expect` can bound", &keys)?) {
            Some(&measure) if rule.bounds.contains_key(&measure) => return Err(key.repeated()),
            Some(&measure) => drop(rule.bounds.insert(measure, read_bound(measure, key, value)?)),
            None => rule.when = by_setting(value, "`when`", "when: {acks: 1}", read_values)?,
        }
    }
    Ok(rule)
}

fn read_bound(measure: Measure, key: &Yaml, node: &Yaml) -> Result<Bound> {
    let text = node.word();
    if text.eq_ignore_ascii_case("any") {
        return Ok(Bound::Any);
    }
    let (sign, amount) = text.split_at(text.find(|c| !"<>=".contains(c)).unwrap_or(text.len()));
    let amount = amount.trim();
    let (amount, example) = if measure.is_time() {
        (milliseconds(amount), "\"<=1500ms\"")
    } else {
        (whole_number(amount).filter(|&count| count <= limits::RECORDS).map(|count| count as f64), "\">0\"")
    };
    let help = format!("write a bound in quotes, like `{measure}: {example}`");
    match (sign, amount) {
        ("" | "=" | "==", Some(amount)) => Ok(Bound::Exactly(amount)),
        (">", Some(amount)) => Ok(Bound::Above(amount)),
        (">=", Some(amount)) => Ok(Bound::AtLeast(amount)),
        ("<", Some(amount)) if amount > 0.0 => Ok(Bound::Below(amount)),
        ("<=", Some(amount)) => Ok(Bound::AtMost(amount)),
        // Without quotes, YAML takes `>1` for the start of an empty block of text.
        _ if node.scalar() == Some("") => Err(key.error(format!("{measure} has no bound"), help)),
        _ => Err(node.mismatch(&measure.to_string(), "a number, a bound that can hold, or any", help)),
    }
}

/// A time with its unit. A bare number is in milliseconds, as in the reports.
fn milliseconds(text: &str) -> Option<f64> {
    let plain = text.strip_suffix("ms").unwrap_or(text).parse::<f64>().ok();
    let with_unit = || Some(humantime::parse_duration(text).ok()?.as_nanos() as f64 / 1e6);
    plain.or_else(with_unit).filter(|time| time.is_finite() && time.is_sign_positive())
}
