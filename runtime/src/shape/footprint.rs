//! Which bytes a strided array occupies, and whether it shares any. Every answer errs on the side of sharing.

use std::ops::{Range, RangeInclusive};

use super::List;
use crate::call::{Arg, Memory};

/// The offsets, from the lowest byte to just past the highest, of elements of `size` bytes along
/// axes with these lengths and strides. A stride counts `unit` bytes. It is empty if an axis is.
#[inline]
pub(crate) fn reach(
    axes: impl IntoIterator<Item = (usize, isize)>,
    unit: usize,
    size: usize,
) -> Range<i128> {
    let mut bytes = 0..size as i128;
    for (len, stride) in axes {
        let Some(last) = len.checked_sub(1) else {
            return 0..0;
        };
        let distance = last as i128 * stride as i128 * unit as i128;
        bytes = bytes.start + distance.min(0)..bytes.end + distance.max(0);
    }
    bytes
}

/// The bytes of an array.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint<'a> {
    /// That of the element at index zero, on the host or on a GPU.
    pub(crate) address: u64,
    /// The bytes in one element.
    pub(crate) size: usize,
    /// The bytes that a stride of 1 stands for.
    pub(crate) unit: usize,
    pub(crate) shape: &'a [usize],
    pub(crate) strides: &'a [isize],
}

impl<'a> Footprint<'a> {
    /// That of an argument whose element at index zero is at `address`.
    #[inline]
    pub(crate) fn of<M: Memory>(arg: &'a Arg<'_, M>, address: u64) -> Self {
        Self {
            address,
            size: arg.ty().size(),
            unit: arg.unit() as usize * arg.ty().dtype.size(),
            shape: arg.shape(),
            strides: arg.strides(),
        }
    }

    /// The length and the stride in bytes of each axis whose length is not 1.
    #[inline]
    pub(crate) fn axes(self) -> impl Iterator<Item = (usize, isize)> + Clone {
        let axes = self.shape.iter().zip(self.strides).filter(|it| *it.0 != 1);
        axes.map(move |(&len, stride)| (len, stride.wrapping_mul(self.unit as isize)))
    }

    /// The first position along the first axis.
    #[inline]
    pub(crate) fn first(mut self) -> Self {
        (self.shape, self.strides) = (&self.shape[1..], &self.strides[1..]);
        self
    }

    /// The addresses from its lowest byte to just past its highest.
    #[inline]
    pub(crate) fn extent(self) -> Range<i128> {
        self.extent_below(usize::MAX)
    }

    /// The same for only the axes whose strides are less than `limit` bytes.
    #[inline]
    fn extent_below(self, limit: usize) -> Range<i128> {
        let axes = self.axes().filter(|(_, at)| at.unsigned_abs() < limit);
        let (bytes, address) = (reach(axes, 1, self.size), i128::from(self.address));
        address + bytes.start..address + bytes.end
    }

    /// Whether each index gives the same bytes in both.
    #[inline]
    pub(crate) fn is_same_as(self, other: Self) -> bool {
        (self.address, self.size, self.shape) == (other.address, other.size, other.shape)
            && self.axes().eq(other.axes())
    }

    /// Whether two of its elements may share a byte.
    #[inline]
    pub(crate) fn overlaps_itself(self) -> bool {
        let mut axes: List<_> = self
            .axes()
            .map(|(len, at)| (at.unsigned_abs(), len))
            .collect();
        axes.sort_unstable();
        let clears = |bytes: usize, &(stride, len): &(usize, usize)| {
            (stride >= bytes).then(|| bytes.saturating_add(stride.saturating_mul(len - 1)))
        };
        !self.shape.contains(&0) && axes.iter().try_fold(self.size, clears).is_none()
    }

    /// Whether the two may share a byte. They do not if they lie apart, or interleave with some period.
    pub(crate) fn overlaps(self, other: Self) -> bool {
        let strides = (self.axes().chain(other.axes())).map(|(_, stride)| stride.unsigned_abs());
        let is_apart = |limit: usize| {
            let (own, others) = (self.extent_below(limit), other.extent_below(limit));
            match strides.clone().filter(|&at| at >= limit).fold(0, gcd) as i128 {
                0 => own.end <= others.start || others.end <= own.start,
                period => {
                    let gap = own.end - own.start..=period - (others.end - others.start);
                    gap.contains(&(others.start - own.start).rem_euclid(period))
                }
            }
        };
        let is_empty = self.shape.contains(&0) || other.shape.contains(&0);
        !is_empty
            && ![usize::MAX]
                .into_iter()
                .chain(strides.clone())
                .any(is_apart)
    }

    /// The values of `j - i` for which position `i` along its first axis and position `j` along the
    /// other's may share a byte, if any may. The two first axes have one length.
    #[inline]
    pub(crate) fn dependence_distances(self, other: Self) -> Option<RangeInclusive<isize>> {
        if self.is_same_as(other) && !self.shape.contains(&0) && !self.overlaps_itself() {
            return Some(0..=0);
        }
        self.overlaps(other).then_some(())?;
        let [step, other_step] = [self, other].map(|it| it.strides[0] as i128 * it.unit as i128);
        let last = self.shape[0] as isize - 1;
        if step == 0 || step != other_step {
            return Some(-last..=last);
        }
        // They meet if `distance * step` lies strictly between these.
        let (own, others) = (self.first().extent(), other.first().extent());
        let (low, high) = (own.start - others.end, own.end - others.start);
        let (low, high) = if step > 0 { (low, high) } else { (-high, -low) };
        let least = (low.div_euclid(step.abs()) + 1).max(-last as i128);
        let most = (high - 1).div_euclid(step.abs()).min(last as i128);
        (least <= most).then_some(least as isize..=most as isize)
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::Footprint;

    const COUNT: usize = 3;

    /// Arrays of `COUNT` rows of 2-byte elements: the address, shape and strides of each.
    fn arrays() -> Vec<(u64, [usize; 2], [isize; 2])> {
        let mut arrays = Vec::new();
        for address in [100, 101, 102, 104, 112] {
            for step in [-4, -2, 0, 1, 2, 4, 8] {
                for (len, stride) in [(0, 0), (1, 0), (2, -2), (2, 0), (2, 2), (2, 6)] {
                    arrays.push((address, [COUNT, len], [step, stride]));
                }
            }
        }
        arrays
    }

    fn footprint((address, shape, strides): &(u64, [usize; 2], [isize; 2])) -> Footprint<'_> {
        Footprint {
            address: *address,
            size: 2,
            unit: 1,
            shape,
            strides,
        }
    }

    fn bytes(array: Footprint<'_>, row: usize) -> Vec<isize> {
        let first = array.address as isize + row as isize * array.strides[0];
        let scalars = (0..array.shape[1] as isize).map(|at| first + at * array.strides[1]);
        scalars.flat_map(|byte| [byte, byte + 1]).collect()
    }

    #[test]
    fn distances_cover_every_shared_byte_and_are_tight_for_single_numbers() {
        let arrays = arrays();
        let all = || arrays.iter().map(footprint);
        for (a, b) in all().flat_map(|a| all().map(move |b| (a, b))) {
            let pairs = (0..COUNT).flat_map(|i| (0..COUNT).map(move |j| (i, j)));
            let shared: Vec<_> = pairs
                .filter(|&(i, j)| bytes(a, i).iter().any(|byte| bytes(b, j).contains(byte)))
                .map(|(i, j)| j as isize - i as isize)
                .collect();
            let (found, ends) = (
                a.dependence_distances(b),
                shared.iter().min().zip(shared.iter().max()),
            );
            let covered = |distance| found.as_ref().is_some_and(|found| found.contains(distance));
            assert!(shared.iter().all(covered), "{a:?} {b:?}");
            assert!(shared.is_empty() || a.overlaps(b), "{a:?} {b:?}");
            if a.strides == b.strides && a.shape[1] == 1 && b.shape[1] == 1 {
                assert_eq!(found, ends.map(|(&low, &high)| low..=high), "{a:?} {b:?}");
            }
        }
    }

    #[test]
    fn a_repeated_byte_is_an_overlap() {
        for array in arrays().iter().map(footprint) {
            let all: Vec<_> = (0..COUNT).flat_map(|i| bytes(array, i)).collect();
            let repeats = all.iter().collect::<HashSet<_>>().len() < all.len();
            if repeats || array.shape[1] <= 1 {
                assert_eq!(array.overlaps_itself(), repeats, "{array:?}");
            }
        }
    }
}
