//! Launches of kernels with core dimensions.

use super::super::call::AVERAGED;
use super::{
    Array, BLOCK, DType, Error, Plan, REPLACES, Role, Space, VECTOR, axes, pack_if_aligned,
    positions,
};

/// The steps along a row that are worth a thread of their own.
const STEPS: u64 = 4;
/// The fewest rows that are worth a partial result of their own.
const TERMS: u64 = 4;
/// The most bytes of scratch rows, unless one group needs more.
const SCRATCH_BYTES: u64 = 256 << 20;
/// The threads that a multiprocessor can hold at once. More would not need scratch rows yet.
const RESIDENT: u64 = 2048;

impl Plan<'_> {
    pub(super) fn rows(
        &mut self,
        space: &Space,
        mut arrays: Vec<Array>,
        summed: u64,
    ) -> Result<(), Error> {
        let Some(position) = self
            .storage(&arrays)
            .and_then(|storage| self.entry(Some(storage)))
        else {
            return Err(self.error(
                Error::Argument,
                "its narrow arrays must all have one of the types in `storage(..)`",
            ));
        };
        let (entry, operands) = (&self.entries[position], self.program.operands);
        let lanes = u64::from(entry.lanes);
        let mut cores: Vec<_> = operands.iter().map(|operand| operand.core.len()).collect();
        let first_scratch = operands
            .iter()
            .take_while(|operand| operand.role != Role::Scratch)
            .count();
        for &output in entry.staged {
            arrays.push(Array {
                dtype: operands[output].dtype,
                ..arrays[output].clone()
            });
            cores.push(cores[output]);
        }

        // Only the core dimensions decide, so that a row's bits do not depend on the other rows.
        let lengths = arrays
            .iter()
            .zip(&cores)
            .filter_map(|(array, core)| Some(array.inner[core.checked_sub(1)?].0));
        let longest = lengths.max().filter(|_| entry.shares_rows).unwrap_or(0);
        let width = longest
            .div_ceil(lanes * STEPS)
            .next_power_of_two()
            .min(BLOCK);

        let [slots, terms] = axes(space, summed, 1);
        let splits = self.splits(
            space,
            &arrays[..first_scratch],
            &slots,
            width,
            positions(&terms).div_ceil(TERMS),
        );
        let mut launch = self.launch(position, space, [slots, terms], width, splits)?;
        launch.terms_at_once = 1;
        // Rows are summed in memory, which must not round each time.
        let needs_finishing = |array: &Array| {
            splits > 1 || array.has(AVERAGED) || matches!(array.dtype, DType::F16 | DType::Bf16)
        };
        let results = self.divert(
            space,
            &mut arrays[..first_scratch],
            summed,
            splits,
            needs_finishing,
        );

        let is_scratch = |(position, array): &(usize, &mut Array)| {
            *position >= first_scratch || array.has(REPLACES)
        };
        let scratch: Vec<_> = arrays
            .iter_mut()
            .enumerate()
            .filter(is_scratch)
            .map(|(_, row)| row)
            .collect();
        let stride = |row: &Array| {
            row.bytes()
                .checked_next_multiple_of(VECTOR)
                .unwrap_or(u64::MAX)
        };
        let bytes = scratch
            .iter()
            .map(|row| stride(row))
            .fold(0, u64::saturating_add);
        if let Some(affordable) = SCRATCH_BYTES.checked_div(bytes) {
            let most = affordable.clamp(1, self.multiprocessors * RESIDENT / width);
            launch.threads = launch.threads.min((width << most.ilog2()) as u32);
            launch.blocks = launch
                .blocks
                .min((most * width / u64::from(launch.threads)) as u32);
        }
        let groups = positions(&launch.slots)
            .min(u64::from(launch.blocks) * u64::from(launch.threads) / width);
        for row in scratch {
            row.step = Some(stride(row));
            row.outer.fill(0);
            self.place(row, stride(row), groups);
        }

        for (array, &core) in arrays.iter_mut().zip(&cores) {
            let size = array.dtype.size() as u64;
            if let Some(last) = core.checked_sub(1)
                && array.inner[last].1 == size as i64
            {
                let strides = array.clone();
                let outer_core = strides.inner[..last].iter().map(|&(_, stride)| stride);
                pack_if_aligned(
                    array,
                    size * lanes,
                    strides.outer.iter().copied().chain(outer_core),
                );
            }
        }
        launch.arrays = arrays;
        self.launches.push(launch);
        self.finish_all(space, results, summed, splits)
    }
}
