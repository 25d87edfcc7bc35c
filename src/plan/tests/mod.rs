//! Tests of plans and settings, through the same calls that the command line makes.

mod cells;
mod errors;
mod limits;
mod loading;
mod manual;
mod round_trip;
mod schema;
mod settings_files;

use super::*;

const STEPS: &str = "steps: [{wait: {acked: 1}}]";

/// A plan of these lines, with a step added.
fn plan(lines: &str) -> Plan {
    Plan::parse("test.yaml", &format!("{lines}\n{STEPS}\n")).unwrap_or_else(|error| panic!("{error}"))
}

fn built_in(name: &str) -> Plan {
    load(&[name.to_owned()]).unwrap().remove(0).1
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

fn flags(set: &[&str], matrix: &[&str]) -> Overrides {
    Overrides::new(&strings(set), &strings(matrix), &[]).unwrap()
}

/// The plan's one cell, or the reason why it cannot exist.
fn only_slot(plan: &Plan, target: Target, overrides: &Overrides) -> Result<Cell, String> {
    let mut cells = plan.cells(&[target], overrides).unwrap();
    assert_eq!(cells.len(), 1);
    cells.remove(0).map_err(|absent| absent.reason)
}

fn only_cell(lines: &str) -> Cell {
    only_slot(&plan(lines), Target::Local, &Overrides::default()).unwrap()
}

/// `VALUE from ORIGIN`, as a report would have them.
fn effective(cell: &Cell, name: &str) -> String {
    let setting = &cell.settings.effective()[name];
    format!("{} from {}", setting.value, setting.from)
}

fn bounds(cell: &Cell) -> String {
    let shown: Vec<_> =
        cell.expect.iter().map(|(measure, &bound)| format!("{measure} {}", measure.show(bound))).collect();
    shown.join(", ")
}
