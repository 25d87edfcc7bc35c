//! The table for a terminal. It fits 100 columns, and reads the same without colour.

use comfy_table::{CellAlignment, Color, ColumnConstraint, ContentArrangement, LineStyle, Table, TableStyle, Width};

use super::{
    Report,
    comparison::{Comparison, Standing},
    grid::{self, Entry, Grid},
    notes::Notes,
    summary,
    text::{self, WIDTH, paragraph},
};

const STYLE: TableStyle = TableStyle::new().header_separator(LineStyle::none().fill('─'));
/// Titles fold to this width, or to their column's if that is more.
const TITLE_WIDTH: usize = 7;

pub fn render(report: &Report) -> String {
    let comparisons = report.comparisons();
    let (mut out, mut grids) = (String::new(), Vec::new());
    for comparison in &comparisons {
        let notes = Notes::new(comparison, comparisons.len());
        out += &heading(comparison);
        let grid = fitted(comparison, &notes);
        out += &format!("\n{}\n\n", table(&grid));
        out += &footnotes(&notes);
        grids.push(grid);
    }
    if comparisons.iter().any(|comparison| comparison.targets.len() > 1) {
        out += "What the settings cost on each target is in report.md and report.html.\n";
    } else if !report.runs.is_empty() {
        out += &paragraph("", &grid::legend(&grids));
    }
    out.extend(summary::agreement(&comparisons).map(|agreement| paragraph("", &agreement)));
    out.extend(report.problems.iter().map(|problem| paragraph("Incomplete: ", problem)));
    out + &paragraph("", &text::words(&[&summary::conclusion(report), &summary::seeds(report).unwrap_or_default()]))
}

fn heading(comparison: &Comparison) -> String {
    let title = text::printable(&format!("{} on {}", comparison.plan, comparison.targets.join(", ")));
    let title = console::style(paragraph("", &title).trim_end()).bold().to_string() + "\n";
    if comparison.description.is_empty() { title } else { title + &paragraph("", comparison.description) }
}

/// Settings that are too many for a column each share one.
fn fitted(comparison: &Comparison, notes: &Notes) -> Grid {
    let mut grid = Grid::new(comparison, notes);
    if width(&grid, longest_word) > WIDTH && comparison.keys.len() > 1 {
        let keys = grid.columns.len().min(comparison.keys.len());
        let entries = comparison.rows.iter().map(|row| text::printable(&row.cells[0].settings).into()).collect();
        grid.columns.splice(..keys, [grid::Column { title: "settings".into(), numeric: false, entries }]);
    }
    grid
}

fn table(grid: &Grid) -> String {
    let mut table = Table::new();
    table.load_style(STYLE).set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH as u16);
    if console::colors_enabled() {
        table.enforce_styling();
    } else {
        table.force_no_tty();
    }
    table.set_header(grid.columns.iter().map(folded_title));
    table.add_rows(grid.rows().map(|row| row.into_iter().map(|(_, entry)| coloured(entry)).collect::<Vec<_>>()));
    for ((laid_out, column), gap) in table.column_iter_mut().zip(&grid.columns).zip(gaps(grid)) {
        laid_out.set_padding((gap, 0));
        let least = if column.title == "verdict" { longest_line(column) } else { longest_word(column) };
        laid_out.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(least as u16 + gap)));
        if column.numeric {
            laid_out.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Breaks a title after its dots and at its spaces, so that a long name costs lines and not columns.
fn folded_title(column: &grid::Column) -> String {
    let width = column.entries.iter().map(|entry| entry.text.len()).fold(TITLE_WIDTH, usize::max);
    let mut lines: Vec<String> = Vec::new();
    for piece in column.title.split_inclusive(['.', ' ']) {
        match lines.last_mut() {
            Some(line) if !column.numeric && line.len() + piece.len() <= width => *line += piece,
            _ => lines.push(piece.into()),
        }
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

/// The width below which a column would split a word. Only an absurdly long word is split anyway.
fn longest_word(column: &grid::Column) -> usize {
    let title = folded_title(column);
    let words = column.entries.iter().flat_map(|entry| entry.text.split(' ')).chain(title.lines());
    words.map(textwrap::core::display_width).max().unwrap_or(0).min(WIDTH / 4)
}

fn longest_line(column: &grid::Column) -> usize {
    let lines = column.entries.iter().map(|entry| textwrap::core::display_width(&entry.text));
    lines.fold(longest_word(column), usize::max)
}

/// With one space between columns.
fn width(grid: &Grid, of_column: fn(&grid::Column) -> usize) -> usize {
    grid.columns.iter().map(|column| of_column(column) + 1).sum::<usize>().saturating_sub(1)
}

/// The spaces before each column: two while there is room, and first before those that hold words.
fn gaps(grid: &Grid) -> Vec<u16> {
    let mut gaps: Vec<_> = (0..grid.columns.len()).map(|index| u16::from(index > 0)).collect();
    let mut neediest: Vec<_> = (1..gaps.len()).collect();
    neediest.sort_by_key(|&index| grid.columns[index].numeric);
    for index in neediest.into_iter().take(WIDTH.saturating_sub(width(grid, longest_line))) {
        gaps[index] += 1;
    }
    gaps
}

fn coloured(entry: &Entry) -> comfy_table::Cell {
    let cell = comfy_table::Cell::new(&entry.text);
    match entry.standing {
        Some(Standing::Safe) => cell.fg(Color::Green),
        Some(Standing::Expected) => cell.fg(Color::DarkYellow),
        Some(Standing::Fail) => cell.fg(Color::Red),
        Some(Standing::Inconclusive) => cell.fg(Color::Magenta),
        _ => cell,
    }
}

/// Blocks of text, each followed by an empty line.
fn footnotes(notes: &Notes) -> String {
    let mut blocks = Vec::new();
    if !notes.safe.is_empty() {
        blocks.push(paragraph("✓ Safe in this plan: ", &notes.safe.join("\n")));
    }
    for cause in notes.causes.values() {
        let example = format!("{}\n{}", cause.title(), text::words(&[&cause.cell, &cause.explanation()]));
        blocks.push(paragraph(&format!("{}  ", cause.letter), &example));
    }
    if notes.causes_left_out > 0 {
        blocks.push(format!("report.html explains {}.\n", text::plural(notes.causes_left_out, "more cause")));
    }
    blocks.push(notes.not_applicable.iter().map(|reason| paragraph("n/a: ", reason)).collect());

    let mut complaints = String::new();
    let mut files_shown = &Vec::new();
    for complaint in &notes.complaints {
        let lead = format!("{} ", complaint.standing.label());
        complaints += &paragraph(&lead, &format!("{}: {}", complaint.cell, complaint.reasons));
        if complaint.from_files != *files_shown {
            files_shown = &complaint.from_files;
            complaints.extend(files_shown.iter().map(|line| format!("    {}\n", text::printable(line))));
        }
    }
    if let Some(command) = notes.complaints.first().and_then(|complaint| complaint.run.reproduce.as_ref()) {
        let which = if notes.complaints.len() > 1 { "the first of these" } else { "it" };
        complaints += &format!("To run {which} again:\n{}", continued(command));
    }
    blocks.push(complaints);
    blocks.iter().filter(|block| !block.is_empty()).map(|block| format!("{block}\n")).collect()
}

/// Folds a command before its flags, so that a shell still reads it as one.
fn continued(command: &str) -> String {
    let command = text::printable(command);
    // A quoted word may hold anything, and cannot be folded.
    if command.contains('\'') {
        return format!("    {command}\n");
    }
    let mut lines: Vec<String> = Vec::new();
    for piece in command.split(" --") {
        match lines.last_mut() {
            None => lines.push(format!("    {piece}")),
            Some(line) if line.len() + piece.len() + " -- \\".len() <= WIDTH => *line += &format!(" --{piece}"),
            Some(_) => lines.push(format!("      --{piece}")),
        }
    }
    lines.join(" \\\n") + "\n"
}
