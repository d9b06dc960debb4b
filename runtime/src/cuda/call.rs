//! One launch, and its parameter: the `Call` of the CUDA source, in 64-bit words.

use smallvec::SmallVec;

use crate::abi::DType;
use crate::shape::List;

/// The CUDA source's `Flag`s that planning sets.
pub(super) const PRESENT: u64 = 1;
pub(super) const IMMEDIATE: u64 = 2;
pub(super) const PACKED: u64 = 4;
const IS_F16: u64 = 8;
const IS_BF16: u64 = 16;
pub(super) const COMBINES: u64 = 32;
pub(super) const FOLDED: u64 = 64;
pub(super) const AVERAGED: u64 = 128;
pub(super) const REPLACES: u64 = 256;

/// Counts from the start of the workspace, which is allocated after planning. The device never sees it.
pub(super) const IN_WORKSPACE: u64 = 1 << 32;

/// One operand of a launch. Strides count bytes.
#[derive(Clone, Debug)]
pub(super) struct Array {
    /// An address, or the bits of a scalar.
    pub(super) at: u64,
    /// From one group's scratch row to the next, or the bits of a scalar's imaginary part.
    pub(super) step: Option<u64>,
    pub(super) flags: u64,
    pub(super) dtype: DType,
    /// One for each axis of the [`Space`], and then one for the axis of its splits.
    pub(super) outer: List<i64>,
    /// The length and stride of each core axis, each fixed axis, and a complex number's parts.
    pub(super) inner: SmallVec<[(u64, i64); 2]>,
}

impl Array {
    pub(super) fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    pub(super) fn is_in_memory(&self) -> bool {
        self.has(PRESENT) && !self.has(IMMEDIATE)
    }

    /// The bytes of one element or row.
    pub(super) fn bytes(&self) -> u64 {
        self.inner
            .iter()
            .fold(self.dtype.size() as u64, |bytes, &(len, _)| {
                bytes.saturating_mul(len)
            })
    }
}

/// The positions to visit: axes, innermost first.
#[derive(Clone, Debug, Default)]
pub(super) struct Space {
    pub(super) lens: List<u64>,
    /// The stride of the row-major index along each.
    pub(super) index: List<u64>,
}

/// An axis that threads count along, each of whose steps is `scale` steps of the space's `source`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub(super) len: u64,
    pub(super) source: usize,
    pub(super) scale: u64,
}

pub(super) fn positions(axes: &[Axis]) -> u64 {
    axes.iter().map(|axis| axis.len).product()
}

#[derive(Clone, Debug)]
pub(super) struct Launch {
    /// Its position in the fatbin's list.
    pub(super) entry: usize,
    pub(super) blocks: u32,
    pub(super) threads: u32,
    /// The threads that share a slot. A power of two.
    pub(super) width: u64,
    /// The terms that they take at a time: one each, or one row between them.
    pub(super) terms_at_once: u64,
    /// The slots among which the terms of one result are divided.
    pub(super) splits: u64,
    pub(super) space: Space,
    /// Innermost first. Neither list is empty, and the last slot axis is that of any splits.
    pub(super) slots: List<Axis>,
    pub(super) terms: List<Axis>,
    pub(super) arrays: Vec<Array>,
    /// Whether it runs the kernel's body, and so takes its dimensions and constants.
    pub(super) has_body: bool,
}

/// What all the launches of a call share.
pub(super) struct Shared<'a> {
    pub(super) reducer: u64,
    pub(super) divisor: u64,
    /// Its first word holds the failure.
    pub(super) workspace: u64,
    /// The seed, the core dimensions and the constants.
    pub(super) words: &'a [u64],
}

impl Launch {
    pub(super) fn axes(&self) -> usize {
        self.slots.len() + self.terms.len()
    }

    /// The strides of the arrays, and then of the CUDA source's `Coordinate`s.
    fn strides(&self, &Axis { source, scale, .. }: &Axis) -> impl Iterator<Item = i64> {
        let index = self
            .space
            .index
            .get(source)
            .map_or(0, |&stride| stride as i64);
        let lanes_left = -i64::from(source == 0);
        let first_term = if source == self.space.lens.len() {
            self.terms_at_once as i64
        } else {
            0
        };
        let strides = self
            .arrays
            .iter()
            .map(move |array| array.outer[source])
            .chain([index, lanes_left, first_term]);
        strides.map(move |stride| stride.wrapping_mul(scale as i64))
    }

    /// The axes as a `Plane`, if they fit one.
    fn plane(&self, axes: &[Axis]) -> Option<SmallVec<[u64; 16]>> {
        let (inner, outer) = match axes {
            [only] => (&Axis { len: 1, ..*only }, only),
            [inner, outer] => (inner, outer),
            _ => return None,
        };
        i32::try_from(positions(axes)).ok()?;
        let [magic, shift] = division(inner.len, 31);
        let half = |stride: i64| Some(u64::from(i32::try_from(stride).ok()? as u32));
        let strides = self
            .strides(inner)
            .zip(self.strides(outer))
            .map(|(inner, outer)| Some(half(inner)? | half(outer)? << 32));
        [Some(1 | inner.len << 32), Some(magic | shift << 32)]
            .into_iter()
            .chain(strides)
            .collect()
    }

    /// The parameter, for an entry with room for `room` axes.
    pub(super) fn encode(&self, shared: &Shared<'_>, room: usize) -> SmallVec<[u64; 512]> {
        let (outer_slot, slots) = self.slots.split_last().expect("there is a slot axis");
        let (outer_term, terms) = self.terms.split_last().expect("there is a term axis");
        let mut words = SmallVec::new();
        words.extend([
            positions(&self.slots),
            positions(&self.terms),
            self.splits * self.terms_at_once,
            2 + slots.len() as u64,
            self.axes() as u64,
            self.width.ilog2().into(),
            self.space.lens[0],
            self.space.index[0],
            self.terms.iter().any(|axis| axis.source == 0).into(),
            shared.reducer,
            shared.divisor,
            shared.workspace,
        ]);
        for array in &self.arrays {
            let base = if array.has(IN_WORKSPACE) {
                shared.workspace
            } else {
                0
            };
            let format = match array.dtype {
                DType::F16 => IS_F16,
                DType::Bf16 => IS_BF16,
                _ => 0,
            };
            let step = array.step.unwrap_or(array.outer[0] as u64);
            words.extend([base + array.at, step, array.flags & !IN_WORKSPACE | format]);
        }
        words.extend_from_slice(if self.has_body {
            shared.words
        } else {
            &shared.words[..2]
        });
        words.extend(
            self.arrays
                .iter()
                .flat_map(|array| &array.inner)
                .map(|&(_, stride)| stride as u64),
        );

        for axes in [&self.slots, &self.terms] {
            let plane = self.plane(axes);
            words.extend(plane.unwrap_or_else(|| SmallVec::from_elem(0, 5 + self.arrays.len())));
        }
        for axis in [outer_slot, outer_term]
            .into_iter()
            .chain(slots)
            .chain(terms)
        {
            words.push(axis.len);
            words.extend(division(axis.len, 63));
            words.extend(self.strides(axis).map(|stride| stride as u64));
        }
        words.resize(
            words.len() + (room - self.axes()) * (6 + self.arrays.len()),
            0,
        );
        words
    }
}

/// The multiplier and shift with which the high half of `2 * n * multiplier`, shifted, is `n / by`,
/// for any `n` below 2^bits: the multiplier is rounded up by less than 2^shift / `by`.
fn division(by: u64, bits: u32) -> [u64; 2] {
    let shift = by.next_power_of_two().ilog2();
    [
        (1u128 << (bits + shift)).div_ceil(by.max(1).into()) as u64,
        shift.into(),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn division_is_exact_up_to_the_largest_count() {
        for bits in [31, 63] {
            let top = (1 << bits) - 1;
            let edges = |at: u64| [at.saturating_sub(1), at, at + 1].map(|n| n.min(top));
            let numbers = || {
                (0..bits)
                    .flat_map(|bit| edges(1 << bit))
                    .chain([7, 641, 1_000_003, top / 3, top])
            };
            for by in numbers().filter(|&by| by > 0) {
                let [multiplier, shift] = super::division(by, bits);
                assert_eq!(multiplier >> bits, 1);
                for n in numbers().chain(edges(top / by * by)) {
                    let high = (u128::from(2 * n) * u128::from(multiplier)) >> (bits + 1);
                    assert_eq!(high as u64 >> shift, n / by, "{n} / {by}");
                }
            }
        }
    }
}
