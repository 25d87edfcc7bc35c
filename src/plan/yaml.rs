//! YAML text to a tree in which every node knows its place, and every scalar is text as written.
//! No other module knows the YAML library.

use std::{fmt, ops::RangeInclusive, time::Duration};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_saphyr::{MessageFormatter, NonFiniteFloatPolicy, Spanned, UserMessageFormatter, budget::BudgetBreach};

use super::{
    Error, Result,
    error::{quote, suggest},
    limits,
    settings::whole_number,
};

#[derive(Debug)]
pub struct Yaml<'a> {
    file: &'a str,
    pub line: u64,
    column: u64,
    pub content: Content<'a>,
}

#[derive(Debug)]
pub enum Content<'a> {
    Null,
    Text(String),
    List(Vec<Yaml<'a>>),
    Map(Vec<(Yaml<'a>, Yaml<'a>)>),
}

/// Whether an error may repeat any of the file's text.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrecy {
    Open,
    HoldsSecrets,
}

impl<'a> Yaml<'a> {
    pub fn parse(file: &'a str, text: &str, secrecy: Secrecy) -> Result<Yaml<'a>> {
        let text = text.trim_start_matches('\u{feff}');
        let options = serde_saphyr::options! {
            with_snippet: false,
            emit_comments: false,
            non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
            budget: serde_saphyr::budget! {
                max_depth: limits::NESTING,
                max_nodes: limits::YAML_NODES,
                max_total_scalar_bytes: limits::YAML_TEXT_BYTES,
                enforce_alias_anchor_ratio: false,
            },
        };
        match serde_saphyr::from_str_with_options(text, options) {
            Ok(raw) => Ok(Yaml::from_raw(file, text, raw)),
            Err(error) => Err(explain(file, text, &error, secrecy)),
        }
    }

    fn from_raw(file: &'a str, source: &str, raw: Spanned<Raw>) -> Yaml<'a> {
        let convert = |raw| Yaml::from_raw(file, source, raw);
        let content = match raw.value {
            Raw::Null => Content::Null,
            Raw::Text(text) => Content::Text(text),
            Raw::Typed => {
                let span = raw.defined.span();
                let bytes = span.byte_offset().zip(span.byte_len());
                let written = bytes.and_then(|(start, length)| source.get(start as usize..(start + length) as usize));
                Content::Text(written.unwrap_or_default().to_owned())
            }
            Raw::List(items) => Content::List(items.into_iter().map(convert).collect()),
            Raw::Map(pairs) => Content::Map(pairs.into_iter().map(|(k, v)| (convert(k), convert(v))).collect()),
        };
        Yaml { file, line: raw.defined.line().max(1), column: raw.defined.column().max(1), content }
    }

    pub fn error(&self, what: impl Into<String>, help: impl Into<String>) -> Error {
        Error::new(format!("{}:{}:{}", self.file, self.line, self.column), what, help)
    }

    /// The error for a node that is not `wanted`.
    pub fn mismatch(&self, subject: &str, wanted: &str, help: impl Into<String>) -> Error {
        let found = match &self.content {
            Content::Null => "nothing".to_owned(),
            Content::Text(text) => quote(text),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "a map".to_owned(),
        };
        self.error(format!("{subject} takes {wanted}, but has {found}"), help)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    /// The text of a scalar. An absent value is empty.
    pub fn scalar(&self) -> Option<&str> {
        match &self.content {
            Content::Null => Some(""),
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A scalar without the spaces around it; empty for anything else.
    pub fn word(&self) -> &str {
        self.scalar().unwrap_or_default().trim()
    }

    /// A list's items, or else this node alone.
    pub fn one_or_many(&self) -> &[Yaml<'a>] {
        match &self.content {
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// A map's entries. An absent value has none.
    pub fn pairs(&self, subject: &str, example: &str) -> Result<&[(Yaml<'a>, Yaml<'a>)]> {
        match &self.content {
            Content::Null => Ok(&[]),
            Content::Map(pairs) => Ok(pairs),
            _ => Err(self.mismatch(subject, "a map", format!("write it like `{example}`"))),
        }
    }

    /// The values of these keys, in a map that may hold no other.
    pub fn fields<const N: usize>(
        &self,
        subject: &str,
        example: &str,
        names: [&str; N],
    ) -> Result<[Option<&Yaml<'a>>; N]> {
        let mut values = [None; N];
        for (key, value) in self.pairs(subject, example)? {
            if values[key.choice(&format!("a key of {subject}"), &names)?].replace(value).is_some() {
                return Err(key.repeated());
            }
        }
        Ok(values)
    }

    pub fn repeated(&self) -> Error {
        self.error(format!("{} is given twice", quote(self.word())), "keep one of the two")
    }

    /// Which of `words` this scalar is.
    pub fn choice(&self, kind: &str, words: &[impl AsRef<str>]) -> Result<usize> {
        let word = self.word();
        words.iter().position(|choice| choice.as_ref() == word).ok_or_else(|| {
            let help = match word.split_once(':') {
                Some((key, value)) if !value.starts_with(' ') => {
                    format!("put a space after the colon: {}", quote(&format!("{key}: {value}")))
                }
                _ => match word.split_once(' ').filter(|(key, _)| words.iter().any(|choice| choice.as_ref() == *key)) {
                    Some((key, value)) => format!("put in a colon: {}", quote(&format!("{key}: {value}"))),
                    None => suggest(word, words),
                },
            };
            self.error(format!("{} is not {kind}", quote(word)), help)
        })
    }

    pub fn number<T>(&self, subject: &str, range: RangeInclusive<T>) -> Result<T>
    where
        T: TryFrom<u64> + PartialOrd + fmt::Display,
    {
        let number = whole_number(self.word()).and_then(|number| T::try_from(number).ok());
        number.filter(|number| range.contains(number)).ok_or_else(|| {
            let wanted = format!("a whole number from {} to {}", range.start(), range.end());
            self.mismatch(subject, &wanted, "write a number in that range, in plain digits")
        })
    }

    pub fn flag(&self, subject: &str) -> Result<bool> {
        super::settings::flag(self.word())
            .ok_or_else(|| self.mismatch(subject, "true or false", "write `true` or `false`"))
    }

    pub fn duration(&self, subject: &str) -> Result<Duration> {
        let duration = humantime::parse_duration(self.word()).ok().filter(|&time| time <= limits::DURATION);
        duration.ok_or_else(|| {
            let wanted = format!("a time of at most {} hours, with its unit", limits::DURATION.as_secs() / 3600);
            self.mismatch(subject, &wanted, "write it like `200ms`, `2s` or `1m`")
        })
    }
}

fn explain(file: &str, text: &str, error: &serde_saphyr::Error, secrecy: Secrecy) -> Error {
    use serde_saphyr::Error::*;
    let at = error.location().filter(|at| at.line() > 0);
    let place = at.map_or(file.to_owned(), |at| format!("{file}:{}:{}", at.line(), at.column()));
    let number = at.map_or(0, |at| at.line() as usize);
    let nearby: Vec<_> = text.lines().take(number).skip(number.saturating_sub(2)).collect();
    let line = nearby.last().copied().unwrap_or_default();
    let open = secrecy == Secrecy::Open;
    let (what, help) = match error.original_error() {
        DuplicateMappingKey { key: Some(key), .. } if open || super::settings::Key::named(key).is_some() => {
            (format!("duplicate key {}", quote(key)), "keep one of the two")
        }
        DuplicateMappingKey { .. } => ("duplicate key".to_owned(), "keep one of the two"),
        MultipleDocuments { .. } => {
            ("a second YAML document begins here".to_owned(), "put each document in a file of its own")
        }
        nested if is_too_deep(nested) => {
            (format!("nesting passes the limit of {} levels", limits::NESTING), "flatten it")
        }
        Budget { .. } | AliasReplayLimitExceeded { .. } | AliasReplayStackDepthExceeded { .. } => (
            format!(
                "with its aliases expanded, the file passes the limit of {} values or {} MiB of text",
                limits::YAML_NODES,
                limits::YAML_TEXT_BYTES >> 20
            ),
            "use fewer aliases, or split the file",
        ),
        other => {
            let detail = if open { format!(": {}", UserMessageFormatter.format_message(other)) } else { String::new() };
            let help = if line.chars().take_while(|c| c.is_whitespace()).any(|c| c == '\t') {
                "indent with spaces: YAML does not allow tabs there"
            } else if nearby.iter().any(|line| line.contains('\u{a0}')) {
                "replace the no-break space here or on the line before with a plain one"
            } else if text.trim_start().starts_with("```") {
                "remove the Markdown fence (```) around the text"
            } else if open && line.contains(": >") {
                "put a bound in quotes, like `lost: \">0\"`"
            } else {
                "check the indentation, brackets and quotes here and on the line before"
            };
            (format!("not valid YAML{detail}"), help)
        }
    };
    Error::new(place, what, help)
}

/// The scanner looks ahead through brackets, so it may meet its own limit before we meet ours.
fn is_too_deep(error: &serde_saphyr::Error) -> bool {
    use serde_saphyr::{ExternalMessageSource::Parser, granit_parser::ErrorKind::RecursionLimitExceeded};
    match error {
        serde_saphyr::Error::ExternalMessage { source, .. } => {
            matches!(&**source, Parser(scan) if matches!(scan.kind(), RecursionLimitExceeded))
        }
        _ => matches!(error.budget_breach(), Some(BudgetBreach::Depth { .. })),
    }
}

enum Raw {
    Null,
    Text(String),
    /// A number or a boolean. Its text is taken from the source, so that `4.10` does not become `4.1`.
    Typed,
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<Raw>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Raw, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! visit_typed {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, _: $type) -> Result<Raw, E> {
            Ok(Raw::Typed)
        })*
    };
}

impl<'de> de::Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a scalar, a list or a map")
    }

    visit_typed!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}
