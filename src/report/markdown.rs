//! Markdown for a job summary or a design review.

use super::{
    Report,
    grid::{self, Grid},
    notes::Notes,
    summary, text,
};

const REPEATS_LEGEND: &str =
    "`212 lost in 2/3` means that two of three runs lost acknowledged writes, and the worse of them 212.";

pub fn render(report: &Report) -> String {
    let comparisons = report.comparisons();
    let mut blocks = vec!["# chaos report".to_owned(), format!("**{}**", escape(&summary::conclusion(report)))];
    blocks.extend(report.problems.iter().map(|problem| format!("> **Incomplete:** {}", escape(problem))));
    blocks.extend(summary::agreement(&comparisons).map(|agreement| escape(&agreement)));
    let commands = report.batches.iter().map(|batch| format!("    {}", text::printable(&batch.command)));
    blocks.push(text::words(&[&summary::seeds(report).unwrap_or_default(), "Made by:"]));
    blocks.push(commands.collect::<Vec<_>>().join("\n"));

    let mut figures = Vec::new();
    for comparison in &comparisons {
        let notes = Notes::new(comparison, comparisons.len());
        blocks.push(format!("## {} on {}", escape(comparison.plan), escape(&comparison.targets.join(", "))));
        if !comparison.description.is_empty() {
            blocks.push(format!("Plan: {}", escape(comparison.description.trim_end())));
        }
        blocks.push(table(&Grid::new(comparison, &notes)));
        blocks.push(footnotes(&notes).join("\n"));
        for (target, grid) in Grid::by_target(comparison, &notes) {
            if comparison.targets.len() > 1 {
                blocks.extend([format!("### What the settings cost on {}", escape(target)), table(&grid)]);
            }
            figures.push(grid);
        }
    }
    if comparisons.iter().any(|comparison| comparison.targets.len() > 1) {
        blocks.push(REPEATS_LEGEND.into());
    }
    blocks.push(grid::legend(&figures));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn table(grid: &Grid) -> String {
    let line = |entries: Vec<String>| format!("| {} |", entries.join(" | "));
    let mut lines = vec![
        line(grid.columns.iter().map(|column| escape(&column.title)).collect()),
        line(grid.columns.iter().map(|column| if column.numeric { "--:" } else { "---" }.into()).collect()),
    ];
    lines.extend(grid.rows().map(|row| line(row.iter().map(|(_, entry)| escape(&entry.text)).collect())));
    lines.join("\n")
}

fn footnotes(notes: &Notes) -> Vec<String> {
    let mut items = Vec::new();
    if !notes.safe.is_empty() {
        items.push(format!("- **✓ Safe in this plan:** {}", escape(&notes.safe.join("; "))));
    }
    for cause in notes.causes.values() {
        let title = format!("- **{}. {}**", cause.letter, escape(&cause.title()));
        items.push(text::words(&[&title, &escape(&cause.cell), &escape(&cause.explanation())]));
    }
    items.extend(notes.not_applicable.iter().map(|reason| format!("- **n/a:** {}", escape(reason))));
    for complaint in &notes.complaints {
        let (cell, reasons) = (escape(&complaint.cell), escape(&complaint.reasons));
        items.push(format!("- **{}** {cell}: {reasons}", complaint.standing.label()));
        items.extend(complaint.from_files.iter().map(|line| format!("  - {}", escape(line))));
        items.extend(complaint.run.reproduce.iter().map(|command| format!("  - To run it again: {}", escape(command))));
    }
    items
}

/// Makes text inert anywhere but at the start of a line.
fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text::printable(text).chars() {
        match c {
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '&' => safe += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => safe.extend(['\\', c]),
            _ => safe.push(c),
        }
    }
    // GitHub makes a link of any bare address.
    safe.replace("://", "\\://").replace("www.", "www\\.")
}
