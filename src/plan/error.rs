//! What is wrong with a plan or a setting: where, what, and the way out.
//! The user's words stay text: no control character of theirs reaches a terminal.

use std::fmt::{self, Write};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// `FILE:LINE:COLUMN`, as much of that as is known, or a flag.
    pub place: String,
    pub what: String,
    pub help: String,
}

impl Error {
    pub(super) fn new(place: impl ToString, what: impl Into<String>, help: impl Into<String>) -> Error {
        Error { place: place.to_string(), what: what.into(), help: help.into() }
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}\nhelp: {}", Inert(&self.place), Inert(&self.what), Inert(&self.help))
    }
}

struct Inert<'a>(&'a str);

impl fmt::Display for Inert<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `escape_debug` also shows what cannot be seen, such as a no-break space in a key.
        self.0.chars().try_for_each(|c| match c {
            '"' | '\'' | '\\' => f.write_char(c),
            _ => write!(f, "{}", c.escape_debug()),
        })
    }
}

const LONGEST_WORD: usize = 60;

/// The user's word in backticks, cut short if it is long.
pub(super) fn quote(word: &str) -> String {
    match word.char_indices().nth(LONGEST_WORD) {
        Some((end, _)) => format!("`{}...`", &word[..end]),
        None => format!("`{word}`"),
    }
}

/// `a, b or c`.
pub(super) fn either(words: &[impl AsRef<str>]) -> String {
    match words.iter().map(AsRef::as_ref).collect::<Vec<_>>().as_slice() {
        [] => String::new(),
        [only] => (*only).to_owned(),
        [most @ .., last] => format!("{} or {last}", most.join(", ")),
    }
}

/// The choice that `word` is most likely a misspelling of.
pub(super) fn closest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(LONGEST_WORD).flat_map(char::to_lowercase).collect();
    let scored = choices.into_iter().filter_map(|choice| {
        let distance = strsim::osa_distance(&word, choice);
        let begun = word.len() >= 3 && choice.starts_with(&word);
        (distance <= (choice.len() + 1) / 3 || begun).then_some((distance, choice))
    });
    scored.min_by_key(|&(distance, _)| distance).map(|(_, choice)| choice)
}

/// The way out of a word that is none of `choices`.
pub(super) fn suggest(word: &str, choices: &[impl AsRef<str>]) -> String {
    match closest(word, choices.iter().map(AsRef::as_ref)) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("choose {}", either(choices)),
    }
}
