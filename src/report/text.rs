//! Figures and users' words, made fit to print.

use indexmap::IndexMap;

use crate::audit::words::count_of;
pub use crate::audit::words::number as count;

/// The width that the terminal's output keeps to.
pub const WIDTH: usize = 100;

/// Spells out each character that could break a line, drive a terminal or reorder the text around it.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Like [`printable`], for a message that is meant to have several lines.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// A paragraph that opens with `lead` and hangs under its end. Paths and other long words stay whole.
pub fn paragraph(lead: &str, text: &str) -> String {
    let hanging = " ".repeat(textwrap::core::display_width(lead));
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&hanging)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let lines: Vec<_> = text.lines().map(printable).collect();
    textwrap::fill(&lines.join("\n"), options) + "\n"
}

/// `acks=all min.insync.replicas=2`
pub fn labels(labels: &IndexMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
}

/// `kill-leader acks=1 on sim`
pub fn cell_name(plan: &str, cell: &IndexMap<String, String>, target: &str) -> String {
    words(&[plan, &labels(cell), "on", target])
}

/// Those of the parts that are not empty, with a space between them.
pub fn words(parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// `1 run`, `12 runs`
pub fn plural(number: usize, noun: &str) -> String {
    count_of(number as u64, noun)
}

/// A measured figure, with a decimal only where it is small. `-` was not measured.
pub fn figure(value: Option<f64>) -> String {
    match value {
        None => "-".into(),
        Some(small) if small < 9.95 => format!("{small:.1}"),
        Some(large) => count(large.round() as u64),
    }
}

/// A command as a POSIX shell would read it back.
pub fn command<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quote = |word: S| shell_escape::unix::escape(word.as_ref().into()).into_owned();
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// A short name for some content, the same on every machine.
pub fn digest(content: &[u8]) -> String {
    format!("{:016x}", crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Nvme, content))
}
