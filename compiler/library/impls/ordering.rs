// The methods of `std::cmp::Ordering` and `std::cmp::Reverse`.

impl Ordering {
    pub fn is_lt(self) -> bool {
        matches!(self, Ordering::Less)
    }

    pub fn is_eq(self) -> bool {
        matches!(self, Ordering::Equal)
    }

    pub fn is_gt(self) -> bool {
        matches!(self, Ordering::Greater)
    }

    pub fn is_le(self) -> bool {
        !self.is_gt()
    }

    pub fn is_ne(self) -> bool {
        !self.is_eq()
    }

    pub fn is_ge(self) -> bool {
        !self.is_lt()
    }

    pub fn reverse(self) -> Ordering {
        if self.is_lt() { Ordering::Greater } else if self.is_gt() { Ordering::Less } else { Ordering::Equal }
    }

    pub fn then(self, other: Ordering) -> Ordering {
        if self.is_eq() { other } else { self }
    }

    pub fn then_with(self, other: impl FnOnce() -> Ordering) -> Ordering {
        if self.is_eq() { other() } else { self }
    }
}

impl<T> Reverse<T> {
    pub fn cmp(self, other: Reverse<T>) -> Ordering {
        other.0.cmp(self.0)
    }

    pub fn partial_cmp(self, other: Reverse<T>) -> Option<Ordering> {
        other.0.partial_cmp(self.0)
    }
}
