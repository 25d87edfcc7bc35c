//! Keeps docs/plans.md and docs/settings.md true to the code.

use std::{env, fs};

use super::*;
use crate::plan::{
    limits::*,
    settings::{Kind, Setting, TABLE},
};

const PLANS_PAGE: &str = include_str!("../../../docs/plans.md");

pub fn examples() -> impl Iterator<Item = &'static str> {
    PLANS_PAGE.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next())
}

#[test]
fn the_example_plans_parse() {
    assert!(examples().count() >= 2);
    for example in examples() {
        Plan::parse("example.yaml", example).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn the_stated_limits_are_the_real_ones() {
    let page = PLANS_PAGE.replace(',', "");
    for row in [
        format!("| Size of a plan or settings file | {} MiB |", FILE_BYTES >> 20),
        format!("| Nesting | {NESTING} levels |"),
        format!("| {YAML_NODES} values and {} MiB of text |", YAML_TEXT_BYTES >> 20),
        format!("| {NAME_CHARS} and {DESCRIPTION_CHARS} characters |"),
        format!("| Steps with loops unrolled | {STEPS} |", STEPS = crate::plan::limits::STEPS),
        format!("| Cells of one plan on one target | {CELLS} |"),
        format!("| Repeats of a cell | {REPEATS} |"),
        format!("| Rules in `expect` | {RULES} |"),
        format!("| Partitions | {PARTITIONS} |"),
        format!("| Producers and consumers | {PRODUCERS} and {CONSUMERS} |"),
        format!("| {} to {} records a second |", RATE.start(), RATE.end()),
        format!("| {} to {RECORD_BYTES} bytes |", crate::history::record::MIN_SIZE),
        format!("| {} hours |", DURATION.as_secs() / 3600),
    ] {
        assert!(page.contains(&row), "{row}");
    }
}

fn row(setting: &Setting) -> String {
    let names: Vec<_> = setting.spellings().map(|name| format!("`{name}`")).collect();
    let show = |value| match value {
        "9223372036854775807" => "2^63-1",
        "2147483647" => "2^31-1",
        "" => "none",
        other => other,
    };
    let values = match setting.kind {
        Kind::Number { least, most } | Kind::Time { least, most, .. } if most >= i32::MAX as u64 => {
            format!("{least} or more")
        }
        Kind::Number { least, most } => format!("{least} to {most}"),
        other => other.to_string(),
    };
    let defaults =
        [setting.kafkas_default, setting.default_on(Target::Kafka), setting.default_on(Target::Local)].map(show);
    let defaults = if defaults == [defaults[0]; 3] { defaults[0].to_owned() } else { defaults.join(" / ") };
    format!("| {} | {} | {values} | {defaults} | {}. |\n", names.join("<br>"), setting.scope, setting.about)
}

#[test]
fn the_table_of_settings_is_current() {
    const HEAD: &str = "| Setting | Scope | Values | Default | Effect |\n|---|---|---|---|---|\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/settings.md");
    let page = fs::read_to_string(path).unwrap();
    let (before, rest) = page.split_once(HEAD).unwrap();
    let after = &rest[rest.find("\n<!--").unwrap()..];
    let current = format!("{before}{HEAD}{}{after}", TABLE.iter().map(row).collect::<String>());
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, &current).unwrap();
    } else {
        assert!(page == current, "docs/settings.md is out of date: run `UPDATE_DOCS=1 cargo test --lib manual`");
    }
}
