//! The words in a plan's table, which the terminal, Markdown and HTML each lay out in their own way.

use super::{
    comparison::{Cell, Comparison, Row, Standing},
    notes::Notes,
    text,
};
use crate::expect::Anomaly;

pub const LEGEND: &str = "Each figure is that of a cell's worst run. refused: sends that ended in an error. \
                          outage: the longest time without an ack that survived. -: not measured.";

pub struct Grid {
    pub columns: Vec<Column>,
}

pub struct Column {
    pub title: String,
    pub numeric: bool,
    /// One for each row.
    pub entries: Vec<Entry>,
}

#[derive(Default)]
pub struct Entry {
    pub text: String,
    /// What to colour it by.
    pub standing: Option<Standing>,
}

impl From<String> for Entry {
    fn from(text: String) -> Entry {
        Entry { text, standing: None }
    }
}

impl Grid {
    /// The settings, then one target's figures or else each target's outcome.
    pub fn new(comparison: &Comparison, notes: &Notes) -> Grid {
        match comparison.targets.len() {
            1 => Grid::figures(comparison, notes, 0),
            _ => Grid::side_by_side(comparison, notes),
        }
    }

    /// What each cell lost on one target, next to what its settings cost.
    pub fn figures(comparison: &Comparison, notes: &Notes, target: usize) -> Grid {
        let mut grid = Grid::keys(comparison);
        let cells = || comparison.rows.iter().map(|row| &row.cells[target]);
        let each = |say: fn(&Cell) -> String| {
            cells().map(move |cell| if cell.runs.is_empty() { Entry::default() } else { say(cell).into() })
        };
        let marked = |text: String, cell: &Cell| Entry { text, standing: Some(cell.standing()) };

        grid.add(
            "lost",
            true,
            each(|cell| measured(cell.worst(Anomaly::Lost))).zip(cells()).map(|(lost, cell)| marked(lost.text, cell)),
        );
        if cells().any(|cell| cell.runs.len() > 1) {
            grid.add("in runs", true, each(|cell| format!("{}/{}", cell.runs_with(Anomaly::Lost), cell.runs.len())));
        }
        grid.add("also", false, each(others));
        grid.add("refused", true, each(|cell| measured(cell.refused())));
        grid.add("outage ms", true, each(|cell| text::figure(cell.unavailable_ms())));
        grid.add("acked /s", true, each(|cell| text::figure(cell.acked_per_s())));
        grid.add("p99 ms", true, each(|cell| text::figure(cell.p99_ms())));
        grid.add("verdict", false, cells().map(|cell| marked(cell.standing().label().into(), cell)));
        grid.add("why", false, cells().map(|cell| notes.letters_of(cell).into()));
        grid
    }

    fn side_by_side(comparison: &Comparison, notes: &Notes) -> Grid {
        let mut grid = Grid::keys(comparison);
        for (index, target) in comparison.targets.iter().enumerate() {
            let cells = comparison.rows.iter().map(|row| &row.cells[index]);
            grid.add(target, false, cells.map(|cell| Entry { text: outcome(cell), standing: Some(cell.standing()) }));
        }
        grid.add("agree", false, comparison.rows.iter().map(agreement));
        grid.add("why", false, comparison.rows.iter().map(|row| notes.letters(&row.cells).into()));
        grid
    }

    fn keys(comparison: &Comparison) -> Grid {
        let mut grid = Grid { columns: Vec::new() };
        for (index, key) in comparison.keys.iter().enumerate() {
            grid.add(key, false, comparison.rows.iter().map(|row| row.values[index].to_owned().into()));
        }
        grid
    }

    /// A column with nothing to say is left out.
    fn add(&mut self, title: &str, numeric: bool, entries: impl Iterator<Item = Entry>) {
        let entries: Vec<_> = entries.map(|entry| Entry { text: text::printable(&entry.text), ..entry }).collect();
        if entries.iter().any(|entry| !entry.text.is_empty()) {
            self.columns.push(Column { title: text::printable(title), numeric, entries });
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = Vec<(&Column, &Entry)>> {
        let height = self.columns.first().map_or(0, |column| column.entries.len());
        (0..height).map(|row| self.columns.iter().map(|column| (column, &column.entries[row])).collect())
    }
}

fn measured(count: Option<u64>) -> String {
    count.map_or("-".into(), text::count)
}

/// The first anomaly other than loss, and how many more kinds there are.
fn others(cell: &Cell) -> String {
    let mut others = cell.anomalies().filter(|(kind, _)| *kind != Anomaly::Lost);
    let Some((kind, count)) = others.next() else { return String::new() };
    match others.count() {
        0 => format!("{} {kind}", text::count(count)),
        more => format!("{} {kind} +{more}", text::count(count)),
    }
}

/// `212 lost in 2/3, 4 diverged`: the first anomaly, and divergence, on which targets are compared too.
pub fn damage(cell: &Cell) -> Option<String> {
    let shown = cell.anomalies().enumerate().filter(|(place, (kind, _))| *place == 0 || *kind == Anomaly::Diverged);
    let parts: Vec<_> = shown
        .map(|(_, (kind, count))| match cell.runs.len() {
            1 => format!("{} {kind}", text::count(count)),
            runs => format!("{} {kind} in {}/{runs}", text::count(count), cell.runs_with(kind)),
        })
        .collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// `212 lost in 2/3, as expected`
pub fn outcome(cell: &Cell) -> String {
    let label = cell.standing().label();
    damage(cell).map_or(label.into(), |damage| format!("{damage}, {label}"))
}

fn agreement(row: &Row) -> Entry {
    match row.disagreements().as_deref() {
        None => "-".to_owned().into(),
        Some([]) => "yes".to_owned().into(),
        Some(kinds) => {
            let kinds: Vec<_> = kinds.iter().map(Anomaly::to_string).collect();
            Entry { text: format!("NO: {}", kinds.join(", ")), standing: Some(Standing::Fail) }
        }
    }
}
