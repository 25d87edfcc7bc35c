//! Reads the list of steps.

use strum::IntoEnumIterator;

use super::{
    by_setting, read_value,
    selector::{Names, Reach},
    wait,
};
use crate::{
    action::Elect,
    plan::{
        Result, Selector, Shape, Step, Verb, Workload,
        error::{either, quote},
        limits,
        settings::{Scope, TABLE},
        yaml::{Content, Yaml},
    },
};

fn step_names() -> Vec<String> {
    let others = ["cut", "delay", "reset", "heal", "set", "elect", "let", "repeat", "sleep", "wait"];
    Verb::iter().map(|verb| verb.to_string()).chain(others.map(String::from)).collect()
}

pub fn read(node: &Yaml, cluster: Shape, workload: &Workload) -> Result<Vec<Step>> {
    Reader { kinds: step_names(), names: Names::new(cluster), workload, unrolled: 0 }.list(node, None, 1)
}

struct Reader<'a> {
    kinds: Vec<String>,
    names: Names,
    workload: &'a Workload,
    unrolled: u64,
}

impl Reader<'_> {
    /// Steps inside a `repeat` share its `number`, and each runs `times` times in all.
    fn list(&mut self, node: &Yaml, number: Option<usize>, times: u64) -> Result<Vec<Step>> {
        let help = "put each step on a line of its own, like `- kill: leader`";
        let Content::List(items) = &node.content else { return Err(node.mismatch("`steps`", "a list", help)) };
        if items.is_empty() {
            return Err(node.error("`steps` is empty", help));
        }
        items.iter().enumerate().map(|(index, item)| self.step(item, number.unwrap_or(index + 1), times)).collect()
    }

    fn step(&mut self, node: &Yaml, number: usize, times: u64) -> Result<Step> {
        let (key, value) = split(node, number)?;
        let kind = self.kinds[key.choice("a step", &self.kinds)?].clone();
        let subject = &format!("step {number} ({kind})");
        if kind != "repeat" {
            self.unrolled = self.unrolled.saturating_add(times);
        }
        if self.unrolled > limits::STEPS {
            let what = format!("with its loops unrolled, the plan passes the limit of {} steps", limits::STEPS);
            return Err(key.error(what, "lower `times`, or split the plan"));
        }
        let value = match (kind.as_str(), value) {
            ("heal", None) => return Ok(Step::Heal),
            ("heal", Some(value)) => {
                return Err(value.mismatch(subject, "nothing", "`- heal` ends every cut and delay"));
            }
            (_, None) => {
                let help = "add a colon and what it needs, like `- kill: leader` or `- wait: {acked: 200}`";
                return Err(key.error(format!("{subject} has no value"), help));
            }
            (_, Some(value)) => value,
        };
        match kind.as_str() {
            "cut" => {
                let [from, to, one_way] = value.fields(subject, LINK, ["from", "to", "one_way"])?;
                let (from, to) = self.link(value, subject, from, to)?;
                Ok(Step::Cut { from, to, one_way: one_way.map_or(Ok(false), |flag| flag.flag("one_way"))? })
            }
            "delay" => {
                let [from, to, by] = value.fields(subject, LINK, ["from", "to", "by"])?;
                let (from, to) = self.link(value, subject, from, to)?;
                Ok(Step::Delay { from, to, by: required(value, subject, by, "by: 50ms")?.duration("`by`")? })
            }
            "reset" => {
                let [from, to] = value.fields(subject, LINK, ["from", "to"])?;
                self.link(value, subject, from, to).map(|(from, to)| Step::Reset { from, to })
            }
            "set" => read_set(value, subject),
            "elect" => Ok(Step::Elect(
                <Elect as strum::VariantArray>::VARIANTS
                    [value.choice("an election", <Elect as strum::VariantNames>::VARIANTS)?],
            )),
            "let" => self.names.define(value, subject).map(Step::Let),
            "repeat" => {
                let [count, steps] = value.fields(subject, "repeat: {times: 3, steps: [...]}", ["times", "steps"])?;
                let count = required(value, subject, count, "times: 3")?.number("`times`", 1..=limits::STEPS as u32)?;
                let steps = required(value, subject, steps, "steps: [...]")?;
                let steps = self.list(steps, Some(number), times.saturating_mul(count.into()))?;
                Ok(Step::Repeat { times: count, steps })
            }
            "sleep" => value.duration(subject).map(Step::Sleep),
            "wait" => wait::read(value, subject, &self.names, self.workload).map(Step::Wait),
            verb => self.on(verb.parse().expect("every other kind is a verb"), value, subject),
        }
    }

    fn on(&self, verb: Verb, node: &Yaml, subject: &str) -> Result<Step> {
        let reach = if matches!(verb, Verb::Wipe | Verb::Corrupt) { Reach::Brokers } else { Reach::Nodes };
        let selector = self.names.selector(node, subject, reach)?;
        if verb == Verb::Isolate && self.names.is_everyone(&selector) {
            let help = "leave a node out, or write `cut: {from: all, to: all}` to part them all";
            return Err(node.error(format!("{subject} names every node, so it cuts no link"), help));
        }
        Ok(Step::On(verb, selector))
    }

    fn link(&self, node: &Yaml, subject: &str, from: Option<&Yaml>, to: Option<&Yaml>) -> Result<(Selector, Selector)> {
        let end = |end, example| self.names.selector(required(node, subject, end, example)?, subject, Reach::Peers);
        let (from, to) = (end(from, "from: leader")?, end(to, "to: followers")?);
        if !self.names.can_link(&from, &to) {
            let help = "a link joins a broker to another broker, to the controller or to clients";
            return Err(node.error(format!("{subject} names no link"), help));
        }
        Ok((from, to))
    }
}

const LINK: &str = "{from: leader, to: followers}";

/// A step's name and its value, if it has one.
fn split<'a>(node: &'a Yaml<'a>, number: usize) -> Result<(&'a Yaml<'a>, Option<&'a Yaml<'a>>)> {
    match &node.content {
        Content::Text(_) => Ok((node, None)),
        Content::Map(pairs) if pairs.len() == 1 => {
            Ok((&pairs[0].0, Some(&pairs[0].1).filter(|value| !value.is_null())))
        }
        Content::Map(pairs) if pairs.len() > 1 => {
            let (first, second) = (quote(pairs[0].0.word()), quote(pairs[1].0.word()));
            let help = format!("start a new step with `- `, or move {second} inside {first}");
            Err(pairs[1].0.error(format!("step {number} holds both {first} and {second}"), help))
        }
        _ => Err(node.error(format!("step {number} is not a step"), "write it like `- kill: leader`")),
    }
}

fn required<'a>(parent: &Yaml, subject: &str, field: Option<&'a Yaml<'a>>, example: &str) -> Result<&'a Yaml<'a>> {
    let key = example.split(':').next().unwrap_or(example);
    field.ok_or_else(|| parent.error(format!("{subject} has no `{key}`"), format!("add it, like `{example}`")))
}

fn read_set(node: &Yaml, subject: &str) -> Result<Step> {
    let help = || {
        let topic_settings = TABLE.iter().filter(|setting| setting.scope == Scope::Topic);
        format!("`set` takes {}", either(&topic_settings.map(|setting| setting.name).collect::<Vec<_>>()))
    };
    let values = by_setting(node, subject, "set: {min.insync.replicas: 2}", |key, value| match key.setting().scope {
        Scope::Topic => read_value(key, value),
        _ => Err(value.error(format!("{subject} cannot change {key}, which is not a topic setting"), help())),
    })?;
    if values.is_empty() {
        return Err(node.error(format!("{subject} changes nothing"), help()));
    }
    Ok(Step::Set(values.into_iter().map(|(key, value)| (key.to_string(), value)).collect()))
}
