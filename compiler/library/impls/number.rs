// The methods of numbers that give a tuple, an `Option` or an `Ordering`, and those for ASCII. The table of operations has the others.

impl<T: Number> T {
    pub fn sin_cos(self) -> (T, T) {
        (self.sin(), self.cos())
    }

    pub fn checked_add(self, other: T) -> Option<T> {
        let (sum, overflowed) = self.overflowing_add(other);
        (!overflowed).then_some(sum)
    }

    pub fn checked_add_signed(self, other: _) -> Option<T> {
        let sum = self.wrapping_add_signed(other);
        ((sum < self) == (other < 0)).then_some(sum)
    }

    pub fn checked_neg(self) -> Option<T> {
        T::checked_sub(0, self)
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

impl u8 {
    pub fn is_ascii(self) -> bool {
        self < 128
    }

    pub fn is_ascii_digit(self) -> bool {
        self.wrapping_sub(b'0') < 10
    }

    pub fn is_ascii_lowercase(self) -> bool {
        self.wrapping_sub(b'a') < 26
    }

    pub fn is_ascii_uppercase(self) -> bool {
        self.wrapping_sub(b'A') < 26
    }

    pub fn is_ascii_alphabetic(self) -> bool {
        (self | 32).is_ascii_lowercase()
    }

    pub fn is_ascii_alphanumeric(self) -> bool {
        self.is_ascii_alphabetic() | self.is_ascii_digit()
    }

    pub fn is_ascii_hexdigit(self) -> bool {
        self.is_ascii_digit() | ((self | 32).wrapping_sub(b'a') < 6)
    }

    pub fn is_ascii_graphic(self) -> bool {
        self.wrapping_sub(b'!') < 94
    }

    pub fn is_ascii_punctuation(self) -> bool {
        self.is_ascii_graphic() & !self.is_ascii_alphanumeric()
    }

    pub fn is_ascii_control(self) -> bool {
        (self < 32) | (self == 127)
    }

    pub fn is_ascii_whitespace(self) -> bool {
        (self == b' ') | (self == b'\t') | (self == b'\n') | (self == 12) | (self == b'\r')
    }

    pub fn to_ascii_lowercase(self) -> u8 {
        if self.is_ascii_uppercase() { self | 32 } else { self }
    }

    pub fn to_ascii_uppercase(self) -> u8 {
        if self.is_ascii_lowercase() { self ^ 32 } else { self }
    }
}
