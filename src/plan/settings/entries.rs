//! The keys and values of a settings file: Java properties, or a flat YAML map. No error repeats a value.

use std::path::Path;

use java_properties::{LineContent, PropertiesIter};

use crate::plan::{
    Error, Result,
    load::{has_extension, read_text},
    yaml::{Content, Secrecy, Yaml},
};

const FLAT: &str = "copy the Kafka settings into a .properties file or a flat YAML map, one `name: value` a line";

pub struct Entry {
    pub key: String,
    /// None for a list.
    pub value: Option<String>,
    pub place: String,
}

pub fn read(path: &Path) -> Result<Vec<Entry>> {
    let (file, text) = (path.display().to_string(), read_text(path)?);
    if has_extension(path, &["yaml", "yml", "json"]) {
        yaml_entries(&file, &text)
    } else {
        properties_entries(&file, &text)
    }
}

fn properties_entries(file: &str, text: &str) -> Result<Vec<Entry>> {
    // The library drops a last line that ends in a backslash, unless a line break follows.
    let text = format!("{text}\n");
    let lines: Vec<_> = text.lines().collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut entries = Vec::new();
    let mut heading = None;
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
        let line = line.map_err(|error| {
            let place = error.line_number().map_or(file.to_owned(), |number| format!("{file}:{number}"));
            Error::new(place, "this line has a `\\u` escape that cannot be read", "write a backslash as `\\\\`")
        })?;
        let place = format!("{file}:{}", line.line_number());
        let written = lines.get(line.line_number() - 1).copied().unwrap_or_default();
        let LineContent::KVPair(key, value) = line.consume_content() else { continue };
        // Nested YAML under another extension would read as properties, with its structure lost.
        if heading.is_some_and(|heading| indent(written) > heading) {
            return Err(Error::new(place, "this file is nested YAML, which chaos cannot read", FLAT));
        }
        heading = (value.is_empty() && written.trim_end().ends_with(':')).then(|| indent(written));
        entries.push(Entry { key, value: Some(value), place });
    }
    Ok(entries)
}

fn yaml_entries(file: &str, text: &str) -> Result<Vec<Entry>> {
    let root = Yaml::parse(file, text, Secrecy::HoldsSecrets)?;
    let pairs = match &root.content {
        Content::Map(pairs) => pairs.as_slice(),
        Content::Null => &[],
        _ => return Err(root.error("this file is not a flat YAML map", FLAT)),
    };
    let entry = |(key, value): &(Yaml, Yaml)| {
        if value.one_or_many().iter().any(|item| item.scalar().is_none()) {
            let shape = match key.word() {
                "spring" => " (a Spring configuration, under `spring`)",
                "services" => " (a compose file, under `services`)",
                _ => "",
            };
            return Err(key.error(format!("this file is nested YAML{shape}, which chaos cannot read"), FLAT));
        }
        let place = format!("{file}:{}", key.line);
        Ok(Entry { key: key.word().to_owned(), value: value.scalar().map(str::to_owned), place })
    };
    pairs.iter().map(entry).collect()
}
