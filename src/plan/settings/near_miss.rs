//! Tells a slip in a known setting's name from the hundreds of other keys that a Kafka file may hold.
//! Skipping the slip would test a default in place of the user's value.

use std::sync::LazyLock;

use super::{Setting, TABLE};

/// What frameworks and container images put before Kafka's names, as in `spring.kafka.producer.acks`.
const PREFIXES: [&str; 7] = ["spring", "kafka", "cfg", "producer", "properties", "override", "config"];

/// Real words that happen to be one letter from a known name.
const OTHER_KEYS: [&str; 2] = ["acls", "racks"];

/// Each known name, with its letters. A file can hold thousands of keys to compare with them.
static NAMES: LazyLock<Vec<(&str, Letters)>> = LazyLock::new(|| {
    TABLE.iter().flat_map(Setting::spellings).map(|name| (name, Letters::new(name.replace('.', "")))).collect()
});

/// The known name that an unknown key was probably meant to be.
pub fn of(key: &str) -> Option<&'static str> {
    let key = key.to_ascii_lowercase();
    if key.len() > 100 || OTHER_KEYS.contains(&key.as_str()) {
        return None;
    }
    let words: Vec<_> = key.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let prefixes = words.iter().take_while(|word| PREFIXES.contains(word)).count();
    let (whole, bare, opening) = (Letters::new(words.concat()), words[prefixes..].concat(), words.join(".") + ".");
    let distance = |name: &str, letters: &Letters| {
        let slips = if letters.text.len() < 8 { 1 } else { 2 };
        let cut_short = words.len() >= 3 && name.starts_with(&opening);
        whole.distance(letters, slips).or((bare == letters.text || cut_short).then_some(slips + 1))
    };
    let scored = NAMES.iter().filter_map(|(name, letters)| Some((distance(name, letters)?, *name)));
    scored.min_by_key(|&(distance, _)| distance).map(|(_, name)| name)
}

struct Letters {
    text: String,
    /// A bit for each ASCII character that occurs.
    alphabet: u128,
}

impl Letters {
    fn new(text: String) -> Letters {
        Letters { alphabet: text.bytes().fold(0, |bits, byte| bits | 1 << byte), text }
    }

    /// The slips between the two, if there are at most this many.
    fn distance(&self, other: &Letters, most: usize) -> Option<usize> {
        // One slip changes the length by one at most, and takes one letter out of the alphabet and puts one in.
        let could_be = self.text.len().abs_diff(other.text.len()) <= most
            && (self.alphabet ^ other.alphabet).count_ones() as usize <= 2 * most;
        could_be.then(|| strsim::osa_distance(&self.text, &other.text)).filter(|&slips| slips <= most)
    }
}
