//! Folds a plan's matrix into two dimensions: its last keys and the targets across, the rest down.

use indexmap::{IndexMap, IndexSet};

use crate::{
    expect::Anomaly,
    report::comparison::{Cell, Comparison},
};

const MAX_ACROSS: usize = 6;

pub struct HeatMap<'a> {
    /// Each heading is a list of lines.
    pub across: Vec<Vec<String>>,
    pub down: Vec<(Vec<String>, Vec<Option<Tile<'a>>>)>,
}

#[derive(Clone, Copy)]
pub struct Tile<'a> {
    pub cell: &'a Cell<'a>,
    /// The cell's place in [`Comparison::cells`].
    pub index: usize,
    /// From 0, for no loss, to 4, for the plan's worst.
    pub heat: u64,
}

impl<'a> HeatMap<'a> {
    pub fn new(comparison: &'a Comparison<'a>) -> HeatMap<'a> {
        let Comparison { keys, targets, rows, .. } = comparison;
        let columns = |split: usize| rows.iter().map(|row| &row.values[split..]).collect::<IndexSet<_>>();
        let fits = |&split: &usize| columns(split).len() * targets.len() <= MAX_ACROSS;
        let split = (usize::from(keys.len() > 1)..keys.len()).find(fits).unwrap_or(keys.len());
        let mut columns = columns(split);
        if columns.is_empty() {
            columns.insert(&[]);
        }
        let heading = |keys: &[&str], values: &[&str]| -> Vec<String> {
            keys.iter().zip(values).map(|(key, value)| format!("{key}={value}")).collect()
        };

        let lost = |cell: &Cell| cell.worst(Anomaly::Lost).unwrap_or(0);
        let worst = comparison.cells().map(lost).fold(1, u64::max);
        let mut down = IndexMap::new();
        for (number, row) in rows.iter().enumerate() {
            let tiles = down.entry(&row.values[..split]).or_insert_with(|| vec![None; columns.len() * targets.len()]);
            let column = columns.get_index_of(&row.values[split..]).expect("the columns came from these rows");
            for (target, cell) in row.cells.iter().enumerate() {
                let (index, heat) = (number * targets.len() + target, lost(cell).saturating_mul(4).div_ceil(worst));
                tiles[column * targets.len() + target] = Some(Tile { cell, index, heat });
            }
        }

        let mut across = Vec::new();
        for values in columns {
            for &target in targets {
                let mut lines = heading(&keys[split..], values);
                lines.extend((targets.len() > 1).then(|| target.to_owned()));
                across.push(lines);
            }
        }
        HeatMap { across, down: down.into_iter().map(|(values, tiles)| (heading(keys, values), tiles)).collect() }
    }
}
