// Sorts, all of which are stable. The compiler has its own `sort` and `sort_by` for small arrays.

impl<T> [T] {
    pub fn sort(&mut self) {
        self.sort_with(|a, b| a.cmp(b), |block| block.sort());
    }

    pub fn sort_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering) {
        self.sort_with(compare, |block| block.sort_by(compare));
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

    // Chooses the method. `sort_block` sorts a small array in the same order.
    fn sort_with(&mut self, compare: impl FnMut(&T, &T) -> Ordering, sort_block: impl FnMut(&mut [T; 8])) {
        let (len, spare) = (self.len(), self.spare_row());
        let falls = |at: usize| compare(self.get_unchecked(at), self.get_unchecked(at + 1)).is_gt();
        // The start of the elements that are left to an insertion sort.
        let (mut tail, mut merges) = (0, false);
        if len > 20 {
            // A row that never falls is sorted, and one that always does needs only to be reversed. Its start rules most out.
            let (mut pairs, mut falling) = (0, 0);
            for round in 0..2 {
                pairs = if round == 0 { 8 } else { len - 1 };
                falling = 0;
                for at in 0..pairs {
                    falling += falls(at) as usize;
                }
                if (falling != 0) & (falling != pairs) {
                    break;
                }
            }
            tail = len;
            if (falling == 0) | (falling == pairs) {
                for at in 0..len / 2 * (falling != 0) as usize {
                    let (first, last) = (self.get_unchecked(at), self.get_unchecked(len - 1 - at));
                    self.set_unchecked(at, last);
                    self.set_unchecked(len - 1 - at, first);
                }
            } else if len <= 128 || !self.sort_if_keyed(compare, self.get_unchecked(0_usize), self.get_unchecked(1_usize), || self.radix_sort(spare, compare)) {
                for block in 0..len / 8 {
                    let mut items = [0, 1, 2, 3, 4, 5, 6, 7].map(|at: usize| self.get_unchecked(8 * block + at));
                    sort_block(&mut items);
                    [0, 1, 2, 3, 4, 5, 6, 7].map(|at: usize| self.set_unchecked(8 * block + at, items[at]));
                }
                (tail, merges) = (len / 8 * 8, true);
            }
        }
        for next in tail + 1..len {
            let (item, mut place) = (self.get_unchecked(next), next);
            for _ in tail..next {
                let before = self.get_unchecked(place - 1);
                if !compare(before, item).is_gt() {
                    break;
                }
                self.set_unchecked(place, before);
                place -= 1;
            }
            self.set_unchecked(place, item);
        }
        if merges {
            self.merge_runs(spare, compare);
        }
    }

    // Sorts by the digits of the comparison's key, from the lowest, and says whether it has. It does not if there are too many.
    fn radix_sort(&mut self, spare: &mut [T], compare: impl FnMut(&T, &T) -> Ordering) -> bool {
        let len = self.len();
        let bits = |number: u64| 64 - number.word_leading_zeros();
        let key = |at: usize| self.sort_key(compare, self.get_unchecked(at), self.get_unchecked(at));
        let (digits, places) = (self.spare_numbers(0_u16), self.spare_numbers(0_u32, 2048_usize));
        let (mut least, mut greatest) = (key(0), key(0));
        for at in 0..len {
            let own = key(at);
            (least, greatest) = (least.min(own), greatest.max(own));
        }
        // Few enough digits that counting them takes less time than the elements do, and the counts stay in the cache.
        let (span, levels) = (bits((greatest as u64).wrapping_sub(least as u64)), bits(len as u64 - 1));
        let widest = (levels - 2).min(11);
        let passes = (span + widest - 1).unchecked_div(widest);
        // A pass takes about as long as two and a half levels of merging.
        let pays = (5 * passes <= 2 * levels) & (levels <= 31);
        for pass in 0..passes * pays as u64 {
            let width = (span + passes - 1).unchecked_div(passes);
            let values = 1_u64.unchecked_shl(width);
            // The digits are kept, so that the counts are theirs even if a key should differ each time that it is computed.
            for at in 0..len {
                let offset = (key(at) as u64).wrapping_sub(least as u64);
                digits.set_unchecked(at, (offset.unchecked_shr(pass * width) & (values - 1)) as u16);
                spare.set_unchecked(at, self.get_unchecked(at));
            }
            for digit in 0..values as usize {
                places.set_unchecked(digit, 0);
            }
            for at in 0..len {
                let digit = digits.get_unchecked(at) as usize;
                places.set_unchecked(digit, places.get_unchecked(digit) + 1);
            }
            let mut start = 0_u32;
            for digit in 0..values as usize {
                let count = places.get_unchecked(digit);
                places.set_unchecked(digit, start);
                start += count;
            }
            for at in 0..len {
                let digit = digits.get_unchecked(at) as usize;
                let place = places.get_unchecked(digit);
                places.set_unchecked(digit, place + 1);
                self.set_unchecked(place as usize, spare.get_unchecked(at));
            }
        }
        pays
    }

    // A merge sort from the bottom up, of a row whose runs of eight are sorted.
    fn merge_runs(&mut self, runs: &mut [T], compare: impl FnMut(&T, &T) -> Ordering) {
        let len = self.len();
        let follows = |a: usize, b: usize| compare(runs.get_unchecked(a), runs.get_unchecked(b)).is_gt() as usize;
        // A choice is a selection of indices, since a branch on it would be mispredicted half the time.
        let pick = |second: usize, a: usize, b: usize| if second != 0 { b } else { a };
        let take = |place: usize, from: usize| self.set_unchecked(place, runs.get_unchecked(from));
        let copy = |to: usize, from: usize, count: usize| {
            for at in 0..count {
                take(to + at, from + at);
            }
        };
        // One step of a merge from both ends, given the first and the last of what is left of each run. Each comparison
        // waits for the one before it at its end, so the more ends are under way, the busier the processor is.
        let step = |(left, left_last, right, right_last): (usize, usize, usize, usize), first: usize, last: usize| {
            let front = follows(left, right);
            take(first, pick(front, left, right));
            let back = follows(left_last, right_last);
            take(last, pick(back, right_last, left_last));
            (left + 1 - front, left_last - back, right + front, right_last - 1 + back)
        };
        // Two merges at once, of four runs of one width. No end can use up a whole run before its last step.
        let merge_twice = |start: usize, width: usize| {
            let (middle, end) = (start + 2 * width, start + 4 * width);
            let mut low = (start, start + width - 1, start + width, middle - 1);
            let mut high = (middle, middle + width - 1, middle + width, end - 1);
            for at in 0..width {
                low = step(low, start + at, middle - 1 - at);
                high = step(high, middle + at, end - 1 - at);
            }
            // If the comparison is not an order, both ends may take one element. The runs then stay as they were.
            if (low.0 != low.1 + 1) | (high.0 != high.1 + 1) {
                copy(start, start, 4 * width);
            }
        };
        // One merge of any two runs, in rounds of as many steps as the shorter has elements left.
        let merge = |start: usize, middle: usize, end: usize| {
            let (mut rest, mut done) = ((start, middle - 1, middle, end - 1), 0);
            let count = |first: usize, last: usize| (last + 1 - first) as isize;
            for _ in 0..len {
                let steps = count(rest.0, rest.1).min(count(rest.2, rest.3));
                if steps <= 0 {
                    break;
                }
                for at in done..done + steps as usize {
                    rest = step(rest, start + at, end - 1 - at);
                }
                done += steps as usize;
            }
            let (left, right) = (count(rest.0, rest.1), count(rest.2, rest.3));
            let (have_crossed, from) = ((left.min(right) < 0) as usize, pick((left > 0) as usize, rest.2, rest.0));
            let (to, from) = (pick(have_crossed, start + done, start), pick(have_crossed, from, start));
            copy(to, from, pick(have_crossed, (left + right) as usize, end - start));
        };
        for level in 3..usize::BITS as usize - (len - 1).word_leading_zeros() {
            let (width, fours) = (1_usize.unchecked_shl(level), (len / 4).unchecked_shr(level));
            for place in 0..len {
                runs.set_unchecked(place, self.get_unchecked(place));
            }
            for four in 0..fours {
                merge_twice(4 * width * four, width);
            }
            // A last run that has no partner stays where it is.
            for pair in 2 * fours..(len + width - 1).unchecked_shr(level + 1) {
                let start = 2 * width * pair;
                merge(start, start + width, (start + 2 * width).min(len));
            }
        }
    }
}
