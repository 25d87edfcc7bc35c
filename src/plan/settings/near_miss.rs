//! Tells a slip in a known setting's name from the hundreds of other keys that a Kafka file may hold.
//! Skipping the slip would test a default in place of the user's value.

use super::{Setting, TABLE};

/// What frameworks and container images put before Kafka's names, as in `spring.kafka.producer.acks`.
const PREFIXES: [&str; 7] = ["spring", "kafka", "cfg", "producer", "properties", "override", "config"];

/// Real words that happen to be one letter from a known name.
const OTHER_KEYS: [&str; 2] = ["acls", "racks"];

/// The known name that an unknown key was probably meant to be.
pub fn of(key: &str) -> Option<&'static str> {
    let key = key.to_ascii_lowercase();
    if key.len() > 100 || OTHER_KEYS.contains(&key.as_str()) {
        return None;
    }
    let words: Vec<_> = key.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let prefixes = words.iter().take_while(|word| PREFIXES.contains(word)).count();
    let (whole, bare) = (words.concat(), words[prefixes..].concat());
    let distance = |name: &str| {
        let letters = name.replace('.', "");
        let slips = if letters.len() < 8 { 1 } else { 2 };
        let typed = (whole.len().abs_diff(letters.len()) <= slips).then(|| strsim::osa_distance(&whole, &letters));
        let cut_short = words.len() >= 3 && name.starts_with(&format!("{}.", words.join(".")));
        typed.filter(|&typed| typed <= slips).or((bare == letters || cut_short).then_some(slips + 1))
    };
    let scored = TABLE.iter().flat_map(Setting::spellings).filter_map(|name| Some((distance(name)?, name)));
    scored.min_by_key(|&(distance, _)| distance).map(|(_, name)| name)
}
