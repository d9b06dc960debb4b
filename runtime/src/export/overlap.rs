//! Which elements of two arrays share memory. Every answer errs on the side of sharing.

use std::ops::{Range, RangeInclusive};

use super::view::{PerAxis, View};

impl View {
    /// The addresses from the lowest byte to the highest, over the axes from `first` on.
    #[inline]
    fn extent(&self, first: usize) -> Range<i128> {
        let start = self.address.addr() as i128;
        let mut extent = start..start + self.ty.size() as i128;
        for (len, step) in self.axes().skip(first) {
            let reach = (len as i128 - 1) * step as i128;
            extent.start += reach.min(0);
            extent.end += reach.max(0);
        }
        extent
    }

    /// Whether two positions share a byte, over the axes from `first` on.
    #[inline]
    pub(super) fn overlaps_itself(&self, first: usize) -> bool {
        if self.shape.contains(&0) {
            return false;
        }
        let axes = self.axes().skip(first).filter(|&(len, _)| len > 1);
        let mut axes: PerAxis<_> = axes.map(|(len, step)| (step.unsigned_abs(), len)).collect();
        axes.sort_unstable();
        let span = axes.iter().try_fold(self.ty.size(), |span, &(step, len)| {
            (step >= span).then(|| span.saturating_add(step.saturating_mul(len - 1)))
        });
        span.is_none()
    }

    /// The values of `j - i` for which element `i` of this array and element `j` of the other
    /// share a byte, if any do. The two have the same number of elements.
    #[inline]
    pub(super) fn lags(&self, other: &Self) -> Option<RangeInclusive<isize>> {
        let (own, others) = (self.extent(0), other.extent(0));
        let apart = own.end <= others.start || others.end <= own.start;
        if apart || self.shape.contains(&0) || other.shape.contains(&0) {
            return None;
        }
        if self == other && !self.overlaps_itself(0) {
            return Some(0..=0);
        }
        let (last, step) = (self.shape[0] as isize - 1, self.steps[0] as i128);
        if step == 0 || self.steps[0] != other.steps[0] {
            return Some(-last..=last);
        }
        // They meet if `lag * step` lies strictly between these.
        let (own, others) = (self.extent(1), other.extent(1));
        let (low, high) = (own.start - others.end, own.end - others.start);
        let (low, high) = if step > 0 { (low, high) } else { (-high, -low) };
        let least = (low.div_euclid(step.abs()) + 1).max(-last as i128);
        let most = (high - 1).div_euclid(step.abs()).min(last as i128);
        (least <= most).then_some(least as isize..=most as isize)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::ptr;

    use super::View;
    use crate::call::Element;

    const COUNT: usize = 3;

    fn views() -> Vec<View> {
        let mut views = Vec::new();
        for address in [100, 101, 102, 104, 112] {
            for step in [-4, -2, 0, 1, 2, 4, 8] {
                for row in [(0, 2), (1, 2), (2, -2), (2, 0), (2, 2), (2, 6)] {
                    let axes = [(COUNT, step), row].into_iter();
                    let address = ptr::without_provenance_mut(address);
                    views.push(View::new(address, u16::TYPE, axes));
                }
            }
        }
        views
    }

    fn bytes(view: &View, element: usize) -> Vec<isize> {
        let first = view.element(element).addr() as isize;
        let scalars = (0..view.shape[1] as isize).map(|at| first + at * view.steps[1]);
        scalars.flat_map(|byte| [byte, byte + 1]).collect()
    }

    #[test]
    fn lags_cover_every_shared_byte_and_are_tight_for_single_numbers() {
        let views = views();
        for (a, b) in views.iter().flat_map(|a| views.iter().map(move |b| (a, b))) {
            let pairs = (0..COUNT).flat_map(|i| (0..COUNT).map(move |j| (i, j)));
            let shared: Vec<_> = pairs
                .filter(|&(i, j)| bytes(a, i).iter().any(|byte| bytes(b, j).contains(byte)))
                .map(|(i, j)| j as isize - i as isize)
                .collect();
            let (lags, ends) = (a.lags(b), shared.iter().min().zip(shared.iter().max()));
            let covered = |lag| lags.as_ref().is_some_and(|lags| lags.contains(lag));
            assert!(shared.iter().all(covered), "{a:?} {b:?}");
            if a.steps == b.steps && a.shape[1] == 1 && b.shape[1] == 1 {
                assert_eq!(lags, ends.map(|(&low, &high)| low..=high), "{a:?} {b:?}");
            }
        }
    }

    #[test]
    fn a_repeated_byte_is_an_overlap() {
        for view in views() {
            let all: Vec<_> = (0..COUNT).flat_map(|i| bytes(&view, i)).collect();
            let repeats = all.iter().collect::<HashSet<_>>().len() < all.len();
            if repeats || view.shape[1] <= 1 {
                assert_eq!(view.overlaps_itself(0), repeats, "{view:?}");
            }
        }
    }
}
