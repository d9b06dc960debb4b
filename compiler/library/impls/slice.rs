// The methods of rows, small arrays and constant tables.

impl<T> [T] {
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn first(&self) -> Option<&T> {
        self.get(0)
    }

    pub fn last(&self) -> Option<&T> {
        self.get(self.len() - 1)
    }

    pub fn split_first(&self) -> Option<(&T, &[T])> {
        self.first().map(|first| (first, &self[1..]))
    }

    pub fn split_last(&self) -> Option<(&T, &[T])> {
        self.last().map(|last| (last, &self[..self.len() - 1]))
    }

    pub fn split_at(&self, middle: usize) -> (&[T], &[T]) {
        (&self[..middle], &self[middle..])
    }

    pub fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]) {
        (&mut self[..middle], &mut self[middle..])
    }

    pub fn swap(&mut self, a: usize, b: usize) {
        let (first, second) = (self[a], self[b]);
        (self[a], self[b]) = (second, first);
    }

    pub fn fill(&mut self, value: T) {
        self.iter_mut().for_each(|element| *element = value);
    }

    pub fn copy_from_slice(&mut self, source: &[T]) {
        assert!(self.len() == source.len(), "`copy_from_slice` needs equal lengths");
        for (index, element) in self.iter_mut().enumerate() {
            *element = source.get_unchecked(index);
        }
    }

    // Binary search. It probes where std does, so the two agree even on an unsorted row, and every
    // lane takes the same number of steps.
    pub fn partition_point(&self, is_before: impl FnMut(&T) -> bool) -> usize {
        if 0 < self.len() {
            let (mut base, mut size): (usize, usize) = (0, self.len());
            for _ in 0..usize::BITS as usize - (size - 1).word_leading_zeros() {
                let half = size.unchecked_shr(1);
                let middle = base + half;
                base = if is_before(self.get_unchecked(middle)) { middle } else { base };
                size -= half;
            }
            base + is_before(self.get_unchecked(base)) as usize
        } else {
            0
        }
    }

    pub fn contains(&self, value: &T) -> bool {
        self.iter().any(|element| *element == *value)
    }

    pub fn starts_with(&self, prefix: &[T]) -> bool {
        prefix.len() <= self.len() && self.iter().zip(prefix).all(|(a, b)| *a == *b)
    }

    pub fn ends_with(&self, suffix: &[T]) -> bool {
        suffix.len() <= self.len() && self.iter().skip(self.len() - suffix.len()).zip(suffix).all(|(a, b)| *a == *b)
    }

    pub fn is_sorted_by(&self, is_in_order: impl FnMut(&T, &T) -> bool) -> bool {
        self.iter().zip(self.iter().skip(1)).all(|(a, b)| is_in_order(a, b))
    }

    pub fn is_sorted(&self) -> bool {
        self.is_sorted_by(|a, b| *a <= *b)
    }

    pub fn reverse(&mut self) {
        let len = self.len();
        for index in 0..len / 2 {
            let (first, second) = (self[index], self[len - 1 - index]);
            (self[index], self[len - 1 - index]) = (second, first);
        }
    }
}
