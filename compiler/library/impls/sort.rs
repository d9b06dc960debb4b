// Sorts, all of which are stable. The compiler has its own `sort` and `sort_by` for small arrays.

impl<T> [T] {
    // A merge sort from the bottom up. Its loops and stores depend on the length alone, so rows that lie
    // in the lanes of a vector take the same steps.
    pub fn sort_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering) {
        let (len, runs) = (self.len(), self.spare_row());
        let follows = |a: usize, b: usize| compare(runs.get_unchecked(a), runs.get_unchecked(b)).is_gt() as usize;
        // A choice is a selection of indices, since a branch on it would be mispredicted half the time.
        let pick = |second: usize, a: usize, b: usize| if second != 0 { b } else { a };
        let take = |place: usize, from: usize| self.set_unchecked(place, runs.get_unchecked(from));
        let save = || {
            for place in 0..len {
                runs.set_unchecked(place, self.get_unchecked(place));
            }
        };
        // Runs of four come from exchanging neighbours. In a short last one, the last element fills the gap.
        save();
        for run in 0..(len + 3) / 4 * (len > 1) as usize {
            let places = [0, 1, 2, 3].map(|at: usize| (4 * run + at).min(len - 1));
            let exchange = |a: usize, b: usize, second: usize| {
                let swaps = follows(a, b) & (4 * run + second < len) as usize;
                (pick(swaps, a, b), pick(swaps, b, a))
            };
            let ((a, b), (c, d)) = (exchange(places[0], places[1], 1), exchange(places[2], places[3], 3));
            let (b, c) = exchange(b, c, 2);
            let ((a, b), (c, d)) = (exchange(a, b, 1), exchange(c, d, 3));
            let (b, c) = exchange(b, c, 2);
            take(places[3], d);
            take(places[2], c);
            take(places[1], b);
            take(places[0], a);
        }
        // One step of a merge from both ends, given what is left of each run. Each comparison waits for the one
        // before it at its end, so the more ends are under way, the busier the processor is.
        let step = |(left, left_end, right, right_end): (usize, usize, usize, usize), first: usize, last: usize| {
            let (front, back) = (follows(left, right), follows(left_end - 1, right_end - 1));
            take(first, pick(front, left, right));
            take(last, pick(back, right_end, left_end) - 1);
            (left + 1 - front, left_end - back, right + front, right_end - 1 + back)
        };
        // If the comparison is not an order, both ends may take one element. The runs then stay as they were.
        let restore = |start: usize, end: usize| {
            for place in start..end {
                take(place, place);
            }
        };
        for level in 2..usize::BITS as usize - (len.max(4) - 1).word_leading_zeros() {
            let (width, fours) = (1_usize.unchecked_shl(level), (len / 4).unchecked_shr(level));
            save();
            // Two merges at once. No end can use up a whole run before its last step.
            for four in 0..fours {
                let (start, middle, end) = (4 * width * four, 4 * width * four + 2 * width, 4 * width * (four + 1));
                let mut low = (start, start + width, start + width, middle);
                let mut high = (middle, middle + width, middle + width, end);
                for at in 0..width {
                    low = step(low, start + at, middle - 1 - at);
                    high = step(high, middle + at, end - 1 - at);
                }
                if (low.0 != low.1) | (high.0 != high.1) {
                    restore(start, end);
                }
            }
            // A last run that has no partner stays where it is.
            for pair in 2 * fours..(len + width - 1).unchecked_shr(level + 1) {
                let start = 2 * width * pair;
                let (middle, end) = (start + width, (start + 2 * width).min(len));
                let (mut rest, steps) = ((start, middle, middle, end), end - middle);
                for at in 0..steps {
                    rest = step(rest, start + at, end - 1 - at);
                }
                // The ends have not met if the second run is short.
                let (mut left, left_end, mut right, right_end) = rest;
                let have_crossed = (left > left_end) | (right > right_end);
                for place in start + steps..end - steps {
                    let (a, b) = (left.min(middle - 1), right.min(end - 1));
                    let takes_right = (right < right_end) as usize & ((left >= left_end) as usize | follows(a, b));
                    take(place, pick(takes_right, a, b));
                    (left, right) = (left + 1 - takes_right, right + takes_right);
                }
                if have_crossed {
                    restore(start, end);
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
