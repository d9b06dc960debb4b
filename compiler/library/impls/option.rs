// The methods of `Option`. In the library, `let Some(value) = self;` binds the content without a test.

impl<T> Option<T> {
    pub fn is_some(self) -> bool {
        if let Some(_) = self { true } else { false }
    }

    pub fn is_none(self) -> bool {
        !self.is_some()
    }

    pub fn unwrap_unchecked(self) -> T {
        let Some(value) = self;
        value
    }

    pub fn unwrap(self) -> T {
        assert!(self.is_some(), "called `unwrap` on `None`");
        self.unwrap_unchecked()
    }

    pub fn unwrap_or(self, default: T) -> T {
        if let Some(value) = self { value } else { default }
    }

    pub fn unwrap_or_else(self, default: impl FnOnce() -> T) -> T {
        if let Some(value) = self { value } else { default() }
    }

    pub fn unwrap_or_default(self) -> T {
        if let Some(value) = self { value } else { T::default() }
    }

    pub fn or(self, other: Option<T>) -> Option<T> {
        if self.is_some() { self } else { other }
    }

    pub fn or_else(self, other: impl FnOnce() -> Option<T>) -> Option<T> {
        if self.is_some() { self } else { other() }
    }

    pub fn and<U>(self, other: Option<U>) -> Option<U> {
        (self.is_some() & other.is_some()).then_some(other.unwrap_unchecked())
    }

    pub fn take(&mut self) -> Option<T> {
        let old = *self;
        *self = None;
        old
    }

    pub fn replace(&mut self, value: T) -> Option<T> {
        let old = *self;
        *self = Some(value);
        old
    }

    pub fn and_then<U>(self, f: impl FnOnce(T) -> Option<U>) -> Option<U> {
        if let Some(value) = self { f(value) } else { None }
    }

    pub fn filter(self, test: impl FnOnce(&T) -> bool) -> Option<T> {
        self.is_some_and(test).then_some(self.unwrap_unchecked())
    }

    pub fn flatten(self) -> T {
        let inner = self.unwrap_unchecked();
        (self.is_some() & inner.is_some()).then_some(inner.unwrap_unchecked())
    }

    pub fn zip<U>(self, other: Option<U>) -> Option<(T, U)> {
        (self.is_some() & other.is_some()).then_some((self.unwrap_unchecked(), other.unwrap_unchecked()))
    }

    pub fn cmp(self, other: Option<T>) -> Ordering {
        if let (Some(a), Some(b)) = (self, other) { a.cmp(b) } else { self.is_some().cmp(other.is_some()) }
    }

    pub fn partial_cmp(self, other: Option<T>) -> Option<Ordering> {
        if let (Some(a), Some(b)) = (self, other) { a.partial_cmp(b) } else { self.is_some().partial_cmp(other.is_some()) }
    }

    pub fn map<U>(self, f: impl FnOnce(T) -> U) -> Option<U> {
        if let Some(value) = self { Some(f(value)) } else { None }
    }

    pub fn map_or<U>(self, default: U, f: impl FnOnce(T) -> U) -> U {
        if let Some(value) = self { f(value) } else { default }
    }

    pub fn map_or_else<U>(self, default: impl FnOnce() -> U, f: impl FnOnce(T) -> U) -> U {
        if let Some(value) = self { f(value) } else { default() }
    }

    pub fn is_some_and(self, f: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, f)
    }

    pub fn is_none_or(self, f: impl FnOnce(T) -> bool) -> bool {
        self.map_or(true, f)
    }

    pub fn as_ref(&self) -> Option<&T> {
        self
    }

    pub fn as_mut(&mut self) -> Option<&mut T> {
        let Some(value) = self;
        self.is_some().then_some(value)
    }

    pub fn as_deref_mut(&mut self) -> Option<_> {
        *self
    }

    pub fn as_deref(&self) -> Option<_> {
        self.copied()
    }

    pub fn copied(self) -> Option<_> {
        let Some(value) = self;
        self.is_some().then_some(*value)
    }

    pub fn cloned(self) -> Option<_> {
        self.copied()
    }
}
