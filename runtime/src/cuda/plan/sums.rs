//! Sums that are split among threads: partial results go to the workspace, and further launches
//! combine them in a fixed order.

use super::{
    Array, Axis, DType, Error, FOLDED, List, PARTIAL_BYTES, Plan, SUMMING_THREADS, Space, VECTOR,
    axes, positions,
};

/// The most partial results that one thread combines, where more threads can be had.
const MOST_TERMS: u64 = 64;

/// An array of partial results, and the array that their combination goes to.
pub(super) type Pending = [Array; 2];

fn partial_type(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::Bf16) {
        DType::F32
    } else {
        dtype
    }
}

impl Plan<'_> {
    /// Into how many parts, up to `most`, to split each sum, so that the GPU has enough threads.
    pub(super) fn splits(
        &self,
        space: &Space,
        arrays: &[Array],
        slots: &[Axis],
        width: u64,
        most: u64,
    ) -> u64 {
        if most <= 1 {
            return 1;
        }
        let results: u64 = slots.iter().map(|axis| space.lens[axis.source]).product();
        let folded = arrays.iter().filter(|array| array.has(FOLDED));
        let bytes = folded.map(|array| {
            Array {
                dtype: partial_type(array.dtype),
                ..array.clone()
            }
            .bytes()
        });
        let affordable = PARTIAL_BYTES
            / bytes
                .fold(0, u64::saturating_add)
                .saturating_mul(results)
                .max(1);
        (SUMMING_THREADS / width / positions(slots))
            .min(affordable)
            .clamp(1, most)
    }

    /// Replaces the folded arrays that pass `test` by partial results.
    pub(super) fn divert(
        &mut self,
        space: &Space,
        arrays: &mut [Array],
        summed: u64,
        splits: u64,
        test: impl Fn(&Array) -> bool,
    ) -> Vec<Pending> {
        let diverted = arrays
            .iter_mut()
            .filter(|array| array.has(FOLDED) && test(array));
        let divert = |array: &mut Array| {
            let result = array.clone();
            array.dtype = partial_type(array.dtype);
            let mut stride = array.bytes();
            // Rows, and whole sets of results, stay aligned for vectors.
            if stride > VECTOR && !self.program.dims.is_empty() {
                stride = stride.next_multiple_of(VECTOR);
            }
            for (axis, &len) in space
                .lens
                .iter()
                .enumerate()
                .filter(|(axis, _)| summed >> axis & 1 == 0)
            {
                array.outer[axis] = stride as i64;
                stride = stride.saturating_mul(len);
            }
            if stride > VECTOR {
                stride = stride.checked_next_multiple_of(VECTOR).unwrap_or(u64::MAX);
            }
            array.outer[space.lens.len()] = stride as i64;
            self.place(array, stride, splits);
            [array.clone(), result]
        };
        diverted.map(divert).collect()
    }

    pub(super) fn finish_all(
        &mut self,
        space: &Space,
        pending: Vec<Pending>,
        summed: u64,
        splits: u64,
    ) -> Result<(), Error> {
        pending
            .into_iter()
            .try_for_each(|pending| self.finish(space, pending, summed, splits))
    }

    /// Gives each element of `result` the value of a sum of nothing.
    pub(in super::super) fn fill(&mut self, space: &Space, result: Array) -> Result<(), Error> {
        let summed = result
            .outer
            .iter()
            .take(space.lens.len())
            .rev()
            .fold(0, |set, &stride| set << 1 | u64::from(stride == 0));
        let nothing = Array {
            dtype: partial_type(result.dtype),
            ..result.clone()
        };
        self.finish(space, [nothing, result], summed, 0)
    }

    /// Combines `count` partial results for each scalar of the result.
    fn finish(
        &mut self,
        space: &Space,
        pending: Pending,
        summed: u64,
        count: u64,
    ) -> Result<(), Error> {
        // The first axis is that of the partial results. Then come the inner axes, and the kept ones.
        let kept = || (0..space.lens.len()).filter(|axis| summed >> axis & 1 == 0);
        let inner = pending[1].inner.iter().rev().map(|&(len, _)| len);
        let lens: List<_> = [count]
            .into_iter()
            .chain(inner)
            .chain(kept().map(|axis| space.lens[axis]))
            .collect();
        if lens[1..].contains(&0) {
            return Ok(());
        }
        let flattened = pending.map(|array| {
            let inner = array.inner.iter().rev().map(|&(_, stride)| stride);
            let outer = inner.chain(kept().map(|axis| array.outer[axis]));
            let outer = [array.outer[space.lens.len()]]
                .into_iter()
                .chain(outer)
                .chain([0])
                .collect();
            Array {
                outer,
                inner: Default::default(),
                ..array
            }
        });
        let space = Space {
            index: List::from_elem(0, lens.len()),
            lens,
        };

        let dtype = flattened[0].dtype;
        let entry = self
            .entries
            .iter()
            .position(|entry| entry.finishes == Some(dtype));
        let entry = entry.expect("each type of sum has an entry that finishes it");
        let [mut slots, terms] = axes(&space, 1, 1);
        slots.retain(|axis| axis.len > 1);
        let spare = (SUMMING_THREADS / positions(&slots)).max(1);
        let width = (count / 2)
            .next_power_of_two()
            .min(32)
            .min(1 << spare.ilog2());
        let splits = count.div_ceil(width * MOST_TERMS).clamp(1, spare / width);

        let mut launch = self.launch(entry, &space, [slots, terms], width, splits)?;
        launch.arrays = flattened.into();
        launch.arrays[1].flags |= FOLDED;
        let further = self.divert(&space, &mut launch.arrays[1..], 1, splits, |_| splits > 1);
        self.launches.push(launch);
        self.finish_all(&space, further, 1, splits)
    }
}
