//! The limits on plans and settings files. Each lies above real use, and is stated in docs/plans.md.

use std::time::Duration;

pub const FILE_BYTES: usize = 1 << 20;
pub const NESTING: usize = 32;
/// Scalars, lists and maps in one file, with its aliases expanded.
pub const YAML_NODES: usize = 200_000;
/// The text of those scalars.
pub const YAML_TEXT_BYTES: usize = 4 * FILE_BYTES;
pub const NAME_CHARS: usize = 200;
pub const DESCRIPTION_CHARS: usize = 10_000;
/// With every `repeat` unrolled.
pub const STEPS: u64 = 100_000;
/// Of one plan, on one target.
pub const CELLS: usize = 4096;
pub const RULES: usize = 256;
pub const REPEATS: u32 = 10_000;
pub const PARTITIONS: u32 = 512;
pub const PRODUCERS: u32 = 64;
pub const CONSUMERS: u32 = 64;
pub const RATE: std::ops::RangeInclusive<f64> = 0.01..=10_000_000.0;
pub const RECORD_BYTES: usize = 1_000_000;
/// In `workload.records`, a wait or a bound.
pub const RECORDS: u64 = 1_000_000_000_000;
pub const DURATION: Duration = Duration::from_secs(24 * 60 * 60);
