// The methods of numbers that give a tuple, an `Option` or an `Ordering`. The table of operations has the others.

impl<T: Number> T {
    pub fn sin_cos(self) -> (T, T) {
        (self.sin(), self.cos())
    }

    pub fn checked_add(self, other: T) -> Option<T> {
        let (sum, overflowed) = self.overflowing_add(other);
        (!overflowed).then_some(sum)
    }

    pub fn checked_sub(self, other: T) -> Option<T> {
        let (difference, overflowed) = self.overflowing_sub(other);
        (!overflowed).then_some(difference)
    }

    pub fn checked_mul(self, other: T) -> Option<T> {
        let (product, overflowed) = self.overflowing_mul(other);
        (!overflowed).then_some(product)
    }

    pub fn checked_div(self, other: T) -> Option<T> {
        self.divides(other).then_some(self.unchecked_div(other))
    }

    pub fn checked_rem(self, other: T) -> Option<T> {
        self.divides(other).then_some(self.unchecked_rem(other))
    }

    pub fn total_cmp(self, other: T) -> Ordering {
        self.total_order().cmp(other.total_order())
    }

    pub fn then<U>(self, f: impl FnOnce() -> U) -> Option<U> {
        if self { Some(f()) } else { None }
    }
}
