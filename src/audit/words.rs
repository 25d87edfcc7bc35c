//! Numbers and lists, as they stand in a sentence.

use std::fmt::Display;

const MAX_LISTED: usize = 9;

/// `12,345`
pub fn number(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// `1 record`, `2 records`
pub fn count_of(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// `b1, b2 and b3`
pub fn list(items: &[impl Display]) -> String {
    let mut words: Vec<_> = items.iter().take(MAX_LISTED).map(ToString::to_string).collect();
    if items.len() > MAX_LISTED {
        words.push(format!("{} more", items.len() - MAX_LISTED));
    }
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} and {last}", words.join(", ")) }
}

/// `[b1, b2]`
pub fn members(nodes: &[impl Display]) -> String {
    let mut names: Vec<_> = nodes.iter().map(ToString::to_string).collect();
    names.sort();
    format!("[{}]", names.join(", "))
}

pub fn capital(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_list_is_cut_short() {
        let up_to = |last: u32| super::list(&Vec::from_iter(1..=last));
        assert_eq!(up_to(9), "1, 2, 3, 4, 5, 6, 7, 8 and 9");
        assert_eq!(up_to(12), "1, 2, 3, 4, 5, 6, 7, 8, 9 and 3 more");
    }
}
