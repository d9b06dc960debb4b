// Sorts, all of which are stable. The compiler has its own `sort` and `sort_by` for small arrays.

impl<T> [T] {
    // A merge sort from the bottom up. Its loops and stores depend on the length alone, so rows that lie
    // in the lanes of a vector take the same steps.
    pub fn sort_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering) {
        let (len, runs) = (self.len(), self.spare_row());
        let follows = |a: usize, b: usize| compare(runs.get_unchecked(a), runs.get_unchecked(b)).is_gt() as usize;
        // The choice is arithmetic on indices, since a branch on it would be mispredicted half the time.
        let take = |place: usize, first: usize, second: usize, takes_second: usize| {
            self.set_unchecked(place, runs.get_unchecked(first ^ ((first ^ second) & (0 - takes_second))));
        };
        for level in 0..usize::BITS as usize - (len.max(1) - 1).word_leading_zeros() {
            let width = 1_usize.unchecked_shl(level);
            for place in 0..len {
                runs.set_unchecked(place, self.get_unchecked(place));
            }
            // A last run that has no partner stays where it is.
            for pair in 0..(len + width - 1).unchecked_shr(level + 1) {
                let start = 2 * width * pair;
                let (middle, end) = (start + width, (start + 2 * width).min(len));
                // Two whole runs are merged from both ends at once, so that two comparisons are always
                // under way. Neither end can use up a run before its last step.
                let (mut left, mut right, mut left_end, mut right_end) = (start, middle, middle - 1, end - 1);
                for step in 0..width * (end - start).unchecked_shr(level + 1) {
                    let (front, back) = (follows(left, right), follows(left_end, right_end));
                    take(start + step, left, right, front);
                    take(end - 1 - step, right_end, left_end, back);
                    (left, right) = (left + 1 - front, right + front);
                    (left_end, right_end) = (left_end - back, right_end - 1 + back);
                }
                // The ends have not met if the second run is short, or if the comparison is not an order.
                if left != left_end + 1 {
                    let (mut left, mut right) = (start, middle);
                    for place in start..end {
                        let (a, b) = (left.min(middle - 1), right.min(end - 1));
                        let takes_right = (right < end) as usize & ((left == middle) as usize | follows(a, b));
                        take(place, a, b, takes_right);
                        (left, right) = (left + 1 - takes_right, right + takes_right);
                    }
                }
            }
        }
    }

    pub fn sort(&mut self) {
        self.sort_by(|a, b| a.cmp(b));
    }

    pub fn sort_by_key(&mut self, key: impl FnMut(&T)) {
        self.sort_by(|a, b| key(a).cmp(key(b)));
    }

    pub fn sort_unstable(&mut self) {
        self.sort();
    }

    pub fn sort_unstable_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering) {
        self.sort_by(compare);
    }

    pub fn sort_unstable_by_key(&mut self, key: impl FnMut(&T)) {
        self.sort_by_key(key);
    }
}
