//! Sets of records or offsets, kept as ranges so that work grows with the spans and not the records.

use std::{collections::BTreeMap, ops::Range};

/// Disjoint ranges that do not touch, as a map from start to end.
#[derive(Clone, Debug, Default)]
pub struct Ranges(BTreeMap<u128, u128>);

impl Ranges {
    pub fn insert(&mut self, range: Range<u128>) {
        let Range { start, mut end } = range;
        if start == end {
            return;
        }
        while let Some((&from, to)) = self.0.range_mut(..=end).next_back().filter(|(_, to)| **to >= start) {
            end = end.max(*to);
            if from <= start {
                *to = end;
                return;
            }
            self.0.remove(&from);
        }
        self.0.insert(start, end);
    }

    /// Inserts the range, and returns the parts of it that were new.
    pub fn claim(&mut self, range: Range<u128>) -> Vec<Range<u128>> {
        let new = self.outside(range.clone()).collect();
        self.insert(range);
        new
    }

    /// The parts of `range` that are in the set, in order.
    pub fn inside(&self, range: Range<u128>) -> impl Iterator<Item = Range<u128>> {
        self.split(range).filter_map(|(part, inside)| inside.then_some(part))
    }

    /// The parts of `range` that are not in the set, in order.
    pub fn outside(&self, range: Range<u128>) -> impl Iterator<Item = Range<u128>> {
        self.split(range).filter_map(|(part, inside)| (!inside).then_some(part))
    }

    /// Cuts `range` at the set's edges, and tells of each part whether it is in the set.
    pub fn split(&self, mut range: Range<u128>) -> impl Iterator<Item = (Range<u128>, bool)> {
        std::iter::from_fn(move || {
            if range.is_empty() {
                return None;
            }
            let (edge, inside) = match self.0.range(..=range.start).next_back() {
                Some((_, &to)) if to > range.start => (to, true),
                _ => (self.0.range(range.start..).next().map_or(range.end, |(&from, _)| from), false),
            };
            let part = range.start..edge.min(range.end);
            range.start = part.end;
            Some((part, inside))
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<u128>> {
        self.0.iter().map(|(&start, &end)| start..end)
    }

    pub fn count(&self) -> u64 {
        self.iter().map(|range| length(&range)).sum()
    }
}

impl FromIterator<Range<u128>> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range<u128>>>(ranges: I) -> Ranges {
        let mut set = Ranges::default();
        ranges.into_iter().for_each(|range| set.insert(range));
        set
    }
}

pub fn length(range: &Range<u128>) -> u64 {
    (range.end - range.start) as u64
}
