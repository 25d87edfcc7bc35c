//! The JSON Schema of a plan, for editors. It checks each value by itself; only the parser knows
//! whether `b4` is in the cluster.

use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use super::{
    Role, Verb, limits,
    settings::{Kind, Scope, Setting, TABLE},
};
use crate::{action::Elect, expect::Measure, history::record, node::Node};

const NAME: &str = r"^[^\s\d@,_-][^\s@,]*$";
const TIME: &str = r"(\d+(\.\d+)? ?[a-zµ]+ ?)+";

pub fn schema() -> Value {
    let mut plan = object(
        json!({
            "name": {"type": ["string", "number"], "minLength": 1, "maxLength": limits::NAME_CHARS},
            "description": {"type": "string", "maxLength": limits::DESCRIPTION_CHARS},
            "cluster": object(json!({
                "brokers": integer(1, Node::MAX_BROKERS.into()),
                "partitions": integer(1, limits::PARTITIONS.into()),
            }), &[]),
            "workload": workload(),
            "settings": settings(|_| true, |value| value),
            "matrix": settings(|_| true, one_or_many),
            "repeat": about("Runs of each cell", integer(1, limits::REPEATS.into())),
            "steps": defined("steps"),
            "expect": about("The last rule whose `when` matches applies", one_or_many(defined("rule"))),
        }),
        &["steps"],
    );
    plan["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    plan["title"] = json!("chaos plan");
    plan["definitions"] = json!({
        "steps": {"type": "array", "minItems": 1, "items": step()},
        "selector": one_or_many(term()),
        "time": {"type": "string", "pattern": format!("^{TIME}$"), "examples": ["200ms", "2s"]},
        "rule": rule(),
    });
    plan
}

fn workload() -> Value {
    let rate = json!({"type": "number", "minimum": limits::RATE.start(), "maximum": limits::RATE.end()});
    let command = json!({"type": "array", "minItems": 1, "items": {"type": ["string", "number", "boolean"]}});
    let fields = json!({
        "producers": integer(1, limits::PRODUCERS.into()),
        "consumers": integer(0, limits::CONSUMERS.into()),
        "rate": {"description": "Records a second, over all producers", "anyOf": [rate, {"const": "max"}]},
        "record_size": about("In bytes", integer(record::MIN_SIZE as u64, limits::RECORD_BYTES as u64)),
        "records": about("Sending stops after this many records", integer(1, limits::RECORDS)),
        "command": about("Your own producer and its arguments, for the kafka target", command),
    });
    object(fields, &[])
}

fn step() -> Value {
    let (selector, time) = (defined("selector"), defined("time"));
    let mut kinds = json!({
        "cut": object(json!({"from": selector, "to": selector, "one_way": {"type": "boolean"}}), &["from", "to"]),
        "delay": object(json!({"from": selector, "to": selector, "by": time}), &["from", "to", "by"]),
        "reset": object(json!({"from": selector, "to": selector}), &["from", "to"]),
        "heal": {"type": "null"},
        "set": settings(|setting| setting.scope == Scope::Topic, |value| value),
        "elect": {"enum": <Elect as strum::VariantNames>::VARIANTS},
        "let": {"type": "object", "minProperties": 1, "propertyNames": {"pattern": NAME}, "additionalProperties": selector},
        "repeat": object(json!({"times": integer(1, limits::STEPS), "steps": defined("steps")}), &["times", "steps"]),
        "sleep": time,
        "wait": wait(),
    });
    for verb in Verb::iter() {
        kinds[verb.to_string()] = selector.clone();
    }
    let mut step = object(kinds, &[]);
    step["minProperties"] = json!(1);
    step["maxProperties"] = json!(1);
    json!({"anyOf": [{"const": "heal"}, step]})
}

fn wait() -> Value {
    let count = integer(1, limits::RECORDS);
    let fields = json!({
        "sent": count,
        "acked": count,
        "consumed": count,
        "isr": {"anyOf": [integer(0, Node::MAX_BROKERS.into()), {"const": "full"}, defined("selector")]},
        "leader": {"anyOf": [{"enum": ["any", "none", "changed"]}, defined("selector")]},
        "partition": integer(0, u64::from(limits::PARTITIONS) - 1),
        "timeout": defined("time"),
        "optional": {"type": "boolean"},
    });
    let mut wait = object(fields, &[]);
    wait["oneOf"] = ["sent", "acked", "consumed", "isr", "leader"].map(|key| json!({"required": [key]})).into();
    wait
}

fn term() -> Value {
    let roles: Vec<_> = Role::iter().map(|role| role.to_string()).collect();
    let nodes = (0..=Node::MAX_BROKERS).map(|id| Node::new(id).to_string());
    let groups = ["brokers", "random", "all", "clients"].map(String::from);
    json!({"anyOf": [
        {"enum": roles.iter().cloned().chain(nodes).chain(groups).collect::<Vec<_>>()},
        {"type": "string", "pattern": format!(r"^({})@\d+$", roles.join("|"))},
        {"type": "string", "pattern": NAME, "description": "A name given by `let`"},
    ]})
}

fn rule() -> Value {
    let mut fields = json!({"when": settings(|_| true, one_or_many)});
    for measure in Measure::all() {
        let amount = if measure.is_time() { format!(r"\d+(\.\d+)?|{TIME}") } else { r"\d[\d_]*".to_owned() };
        fields[measure.to_string()] = json!({"anyOf": [
            {"type": if measure.is_time() { "number" } else { "integer" }, "minimum": 0},
            {"const": "any"},
            {"type": "string", "pattern": format!("^([<>=]=?)? ?({amount})$")},
        ]});
    }
    object(fields, &[])
}

fn settings(wanted: fn(&&Setting) -> bool, shape: fn(Value) -> Value) -> Value {
    let mut fields = Map::new();
    for setting in TABLE.iter().filter(wanted) {
        let schema = about(setting.about, shape(value(setting.kind)));
        fields.extend(setting.spellings().map(|name| (name.to_owned(), schema.clone())));
    }
    object(fields.into(), &[])
}

fn value(kind: Kind) -> Value {
    let or_text = |number, pattern: &str| json!({"anyOf": [number, {"type": "string", "pattern": pattern}]});
    match kind {
        Kind::Flag => or_text(json!({"type": "boolean"}), "^([Tt]rue|TRUE|[Ff]alse|FALSE|yes|no|on|off)$"),
        Kind::Number { least, most } => or_text(integer(least, most), r"^\d[\d_]*$"),
        Kind::Time { least, most, .. } => or_text(integer(least, most), &format!(r"^(\d[\d_]*|{TIME})$")),
        Kind::Acks => or_text(json!({"enum": [0, 1, "all", -1]}), "^(0|1|-1|All|ALL)$"),
        Kind::Word(words) => json!({"enum": words}),
        Kind::Version => or_text(json!({"type": "number", "minimum": 4}), r"^([4-9]|[1-9]\d+)\.\d+(\.\d+)?$"),
        Kind::Rack => or_text(json!({"type": "null"}), "^(b[1-9]|none|)$"),
    }
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn integer(least: u64, most: u64) -> Value {
    json!({"type": "integer", "minimum": least, "maximum": most})
}

fn one_or_many(one: Value) -> Value {
    json!({"anyOf": [one, {"type": "array", "minItems": 1, "items": one}]})
}

fn defined(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

fn about(description: &str, mut schema: Value) -> Value {
    schema["description"] = json!(description);
    schema
}
