//! Chooses how many rows a body takes through its loops together, and how threads divide the columns of a matrix.

use super::Access;
use super::cost::LANES;
use super::info::OperandInfo;
use super::nest::{LoopNest, Mode};
use crate::abi::{MAX_LANES, MAX_ROWS_PER_GROUP};
use crate::shape::Usage;

/// The bytes of the rows that a body interleaves. They share the first-level cache with the next ones.
const GROUP_BYTES: usize = 17 << 10;
/// The stack that holds the running totals of a [`GroupLoop`](crate::abi::GroupLoop).
pub(in crate::cpu) const GROUP_TOTALS_BYTES: usize = 20 << 10;
/// The columns of a matrix that a body takes together: enough that it reads memory in runs of a page.
pub(super) const COLUMNS_PER_GROUP: usize = 1024;
/// With no more work than this for each byte, a loop runs at the speed of its loads.
const LIGHT_WORK: u64 = 5;

/// Whether the rows are the columns of some matrix, which the body then walks in the order of memory.
pub(super) fn walks_columns(nest: &LoopNest, accesses: &[Access]) -> bool {
    let is_matrix = |(info, access): (&OperandInfo, &Access)| {
        *access == Access::Direct && info.scalars() > 1 && !info.takes_any_step()
    };
    nest.mode == Mode::Across
        && nest.interchanged.loops != 0
        && nest.operands.iter().zip(accesses).any(is_matrix)
}

/// If the body walks columns: how many threads are left to the loops of one task, before the columns are divided.
pub(super) fn threads_per_task(nest: &LoopNest, accesses: &[Access]) -> Option<usize> {
    // Threads that split a few light columns would each wait for all of the memory.
    let is_light = nest.cost.typical <= LIGHT_WORK.saturating_mul(row_bytes(nest) as u64);
    walks_columns(nest, accesses).then_some(match is_light && nest.count < 2 * MAX_LANES {
        true => usize::MAX,
        false => nest.interchanged.threads,
    })
}

/// As [`Frame::rows_per_group`](crate::abi::Frame::rows_per_group), where the lanes lie along a row.
pub(super) fn interleaved_rows(nest: &LoopNest) -> usize {
    (GROUP_BYTES / row_bytes(nest)).clamp(1, MAX_ROWS_PER_GROUP)
}

/// As [`Frame::rows_per_group`](crate::abi::Frame::rows_per_group).
pub(super) fn rows_per_group(nest: &LoopNest, accesses: &[Access]) -> usize {
    match nest.mode {
        Mode::Across if walks_columns(nest, accesses) => COLUMNS_PER_GROUP,
        Mode::Across => {
            let totals = nest.interchanged.running_totals * size_of::<u64>();
            let rows = GROUP_BYTES / row_bytes(nest);
            let rows = rows.min(GROUP_TOTALS_BYTES / totals.max(1)).max(LANES);
            rows - rows % if rows < MAX_LANES { LANES } else { MAX_LANES }
        }
        _ => interleaved_rows(nest),
    }
}

/// The bytes that each row has to itself.
fn row_bytes(nest: &LoopNest) -> usize {
    let own = nest.operands.iter().filter(|info| match info.usage {
        Usage::Read => !nest.has_one_copy(info),
        usage => usage != Usage::Absent,
    });
    own.map(OperandInfo::touched_bytes)
        .fold(1, usize::saturating_add)
}
