//! The words in a plan's table, which the terminal, Markdown and HTML each lay out in their own way.

use super::{
    comparison::{Cell, Comparison, Row, Standing},
    notes::Notes,
    text,
};
use crate::expect::Anomaly;

/// What to say under the tables, for each column that needs it.
const LEGEND: [(&str, &str); 4] = [
    ("in runs", "Each figure is that of a cell's worst run."),
    ("refused", "refused: sends that failed and were never appended."),
    ("unknown", "unknown: sends that were not acked, but may be in the log."),
    ("outage ms", "outage: the longest time without an ack that survived."),
];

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

    /// The figures of each target on which anything ran.
    pub fn by_target<'a>(comparison: &Comparison<'a>, notes: &Notes) -> Vec<(&'a str, Grid)> {
        let ran = |&(index, _): &(usize, _)| comparison.rows.iter().any(|row| !row.cells[index].runs.is_empty());
        let targets = comparison.targets.iter().copied().enumerate().filter(ran);
        targets.map(|(index, target)| (target, Grid::figures(comparison, notes, index))).collect()
    }

    /// What each cell lost on one target, next to what its settings cost.
    fn figures(comparison: &Comparison, notes: &Notes, target: usize) -> Grid {
        let mut grid = Grid::keys(comparison);
        let cells = || comparison.rows.iter().map(|row| &row.cells[target]);
        let each = |say: fn(&Cell) -> String| {
            cells().map(move |cell| if cell.runs.is_empty() { Entry::default() } else { say(cell).into() })
        };
        let marked = |text: String, cell: &Cell| Entry { text, standing: Some(cell.standing()) };

        grid.add(
            "lost",
            true,
            each(|cell| cell.worst(Anomaly::Lost).map_or("-".into(), text::count))
                .zip(cells())
                .map(|(lost, cell)| marked(lost.text, cell)),
        );
        if cells().any(|cell| cell.runs.len() > 1) {
            grid.add("in runs", true, each(|cell| format!("{}/{}", cell.runs_with(Anomaly::Lost), cell.runs.len())));
        }
        grid.add("also", false, each(others));
        grid.add("refused", true, each(|cell| text::count(cell.refused())));
        if cells().any(|cell| cell.unknown() > 0) {
            grid.add("unknown", true, each(|cell| text::count(cell.unknown())));
        }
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

    pub fn legend(&self) -> String {
        legend([self])
    }

    pub fn rows(&self) -> impl Iterator<Item = Vec<(&Column, &Entry)>> {
        let height = self.columns.first().map_or(0, |column| column.entries.len());
        (0..height).map(|row| self.columns.iter().map(|column| (column, &column.entries[row])).collect())
    }
}

/// Explains what these tables show, and nothing that they leave out.
pub fn legend<'a>(grids: impl IntoIterator<Item = &'a Grid>) -> String {
    let columns: Vec<_> = grids.into_iter().flat_map(|grid| &grid.columns).collect();
    let shown = LEGEND.iter().filter(|(title, _)| columns.iter().any(|column| column.title == *title));
    let mut parts: Vec<_> = shown.map(|(_, meaning)| *meaning).collect();
    let mut figures = columns.iter().filter(|column| column.numeric).flat_map(|column| &column.entries);
    parts.extend(figures.any(|entry| entry.text == "-").then_some("-: not measured."));
    parts.join(" ")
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
