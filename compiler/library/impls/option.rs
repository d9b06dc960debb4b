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

    pub fn map<U>(self, f: impl FnOnce(T) -> U) -> Option<U> {
        if let Some(value) = self { Some(f(value)) } else { None }
    }

    pub fn map_or<U>(self, default: U, f: impl FnOnce(T) -> U) -> U {
        if let Some(value) = self { f(value) } else { default }
    }

    pub fn is_some_and(self, f: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, f)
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
