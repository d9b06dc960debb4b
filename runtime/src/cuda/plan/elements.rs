//! Launches of kernels without core dimensions.

use super::{
    Array, Axis, Error, FOLDED, List, PACKED, Plan, Role, Space, axes, pack_if_aligned, positions,
};

/// The fewest terms that are worth a thread of their own.
const TERMS: u64 = 16;

impl Plan<'_> {
    pub(super) fn elements(
        &mut self,
        space: &Space,
        mut arrays: Vec<Array>,
        summed: u64,
    ) -> Result<(), Error> {
        let vectors = self
            .storage(&arrays)
            .and_then(|storage| self.entry(Some(storage)));
        let entry = vectors.filter(|&entry| {
            self.vectors_pay(space, &mut arrays, self.entries[entry].lanes.into())
        });
        let entry = entry
            .or_else(|| self.entry(None))
            .expect("an elementwise kernel has a strided entry");
        let lanes = self.entries[entry].lanes.into();

        let [mut slots, terms] = axes(space, summed, lanes);
        if terms.is_empty() {
            tile(&mut slots, &arrays);
        }
        // Neighbouring threads take neighbouring memory, whether that is terms or slots.
        let count = positions(&terms);
        let width = if summed & 1 == 1 {
            (count / 2).next_power_of_two().min(32)
        } else {
            1
        };
        let splits = self.splits(space, &arrays, &slots, width, count.div_ceil(width * TERMS));
        let mut launch = self.launch(entry, space, [slots, terms], width, splits)?;

        let results = self.divert(space, &mut arrays, summed, splits, |_| splits > 1);
        arrays.iter_mut().for_each(|array| pack(array, lanes));
        launch.arrays = arrays;
        self.launches.push(launch);
        self.finish_all(space, results, summed, splits)
    }

    /// Whether vectors serve the arrays that are written at each position or, without any, an input.
    fn vectors_pay(&self, space: &Space, arrays: &mut [Array], lanes: u64) -> bool {
        arrays.iter_mut().for_each(|array| pack(array, lanes));
        let pairs = arrays.iter().zip(self.program.operands);
        let streamed = pairs.filter(|(array, _)| array.is_in_memory() && !array.has(FOLDED));
        let writes = streamed
            .clone()
            .any(|(_, operand)| operand.role != Role::In);
        let mut deciding = streamed.filter(|(_, operand)| !writes || operand.role != Role::In);
        space.lens[0] >= lanes && deciding.any(|(array, _)| array.has(PACKED))
    }
}

fn pack(array: &mut Array, lanes: u64) {
    array.flags &= !PACKED;
    let mut bytes = array.dtype.size() as u64;
    for &(len, stride) in array.inner.iter().rev() {
        if len > 1 && stride != bytes as i64 {
            return;
        }
        bytes *= len;
    }
    if lanes == 1 || array.outer[0] == bytes as i64 {
        let strides = array.outer.clone();
        pack_if_aligned(
            array,
            bytes * lanes,
            strides.into_iter().skip(usize::from(lanes > 1)),
        );
    }
}

/// Where some array is dense along another axis than the first, gives each warp a patch of the two.
/// Both kinds of array then use all of each memory sector that they touch.
fn tile(slots: &mut List<Axis>, arrays: &[Array]) {
    let first = slots[0];
    let side = if first.scale > 1 { 4 } else { 8 };
    let across = arrays
        .iter()
        .filter(|array| array.is_in_memory())
        .find_map(|array| {
            let dense = |axis: &Axis| array.outer[axis.source].unsigned_abs() == array.bytes();
            slots
                .iter()
                .position(dense)
                .filter(|_| array.outer[0].unsigned_abs() > array.bytes())
        });
    if let Some(across) = across
        && first.len > side
    {
        let across = slots.remove(across);
        slots[0].len = side;
        slots.insert_from_slice(
            1,
            &[
                across,
                Axis {
                    len: first.len.div_ceil(side),
                    scale: first.scale * side,
                    ..first
                },
            ],
        );
    }
}
