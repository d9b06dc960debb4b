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

    pub fn reverse(&mut self) {
        let len = self.len();
        for index in 0..len / 2 {
            let (first, second) = (self[index], self[len - 1 - index]);
            (self[index], self[len - 1 - index]) = (second, first);
        }
    }
}
