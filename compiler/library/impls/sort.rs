// Sorts, all of which are stable. The compiler has its own `sort` and `sort_by` for small arrays.

impl<T> [T] {
    // A merge sort from the bottom up. Its loops and stores depend on the length alone, so rows that lie
    // in the lanes of a vector take the same steps.
    pub fn sort_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering) {
        let (len, runs) = (self.len(), self.spare_row());
        for level in 0..usize::BITS as usize - (len.max(1) - 1).word_leading_zeros() {
            let width = 1_usize.unchecked_shl(level);
            for place in 0..len {
                runs[place] = self.get_unchecked(place);
            }
            // A last run that has no partner stays where it is.
            for pair in 0..(len + width - 1).unchecked_shr(level + 1) {
                let start = (2 * width * pair).min(len);
                let (middle, end) = ((start + width).min(len), (start + 2 * width).min(len));
                let (mut left, mut right) = (start, middle);
                for place in start..end {
                    let (a, b) = (runs.get_unchecked(left.min(len - 1)), runs.get_unchecked(right.min(len - 1)));
                    let takes_right = (right < end) & ((left == middle) | compare(a, b).is_gt());
                    self[place] = if takes_right { b } else { a };
                    left += !takes_right as usize;
                    right += takes_right as usize;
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
