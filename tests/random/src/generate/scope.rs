//! What code may name at each point, so that the borrow checker agrees.

use super::Generator;
use super::types::{Dim, Ty};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Clone)]
pub(super) struct Variable {
    pub(super) name: String,
    /// The name, behind any dereferences.
    pub(super) place: String,
    pub(super) ty: Ty,
    pub(super) access: Access,
    /// Whether anything can change it, here or later.
    pub(super) is_mutable: bool,
    /// Whether it is or holds a `&mut`.
    pub(super) is_unique: bool,
    /// Whether its type is still to be inferred.
    pub(super) is_weak: bool,
    pub(super) is_used: bool,
    /// For an index, the length that it is known to be less than.
    pub(super) below: Option<Dim>,
}

impl Variable {
    /// Makes the variable a reference, whose value is reached with `stars` dereferences.
    pub(super) fn behind(&mut self, stars: usize) {
        self.is_unique = self.is_mutable;
        if self.ty.is_value() {
            self.place = format!("({}{})", "*".repeat(stars), self.name);
        }
    }
}

#[derive(Clone)]
pub(super) struct Target {
    pub(super) label: String,
    pub(super) is_loop: bool,
    pub(super) value: Option<Ty>,
}

impl Generator {
    pub(super) fn declare(&mut self, name: &str, ty: Ty, is_mutable: bool) -> &mut Variable {
        self.variables.push(Variable {
            name: name.to_owned(),
            place: name.to_owned(),
            ty,
            access: if is_mutable {
                Access::Write
            } else {
                Access::Read
            },
            is_mutable,
            is_unique: false,
            is_weak: false,
            is_used: false,
            below: None,
        });
        self.variables.last_mut().expect("it was just pushed")
    }

    /// Declares an immutable variable, and gives its name.
    pub(super) fn bind(&mut self, ty: impl Into<Ty>) -> String {
        let name = self.name("v");
        self.declare(&name, ty.into(), false);
        name
    }

    /// The positions of the variables that allow `access` and pass the test.
    pub(super) fn find(&self, access: Access, test: impl Fn(&Variable) -> bool) -> Vec<usize> {
        let is_shadowed = |at: usize| {
            self.variables[at + 1..]
                .iter()
                .any(|later| later.name == self.variables[at].name)
        };
        (0..self.variables.len())
            .filter(|&at| {
                self.variables[at].access >= access && test(&self.variables[at]) && !is_shadowed(at)
            })
            .collect()
    }

    /// One variable that allows `access` and passes the test: preferably one that is not yet used.
    pub(super) fn choose(
        &mut self,
        access: Access,
        test: impl Fn(&Variable) -> bool,
    ) -> Option<Variable> {
        let found = self.find(access, test);
        let unused = found.iter().rev().find(|&&at| !self.variables[at].is_used);
        let at = match unused {
            Some(&at) if self.rng.bool() => at,
            _ => self.pick_any(&found)?,
        };
        self.variables[at].is_used |= access == Access::Read;
        Some(self.variables[at].clone())
    }

    /// Runs `body` in a scope of its own, with each outer variable's access limited.
    pub(super) fn limited<T>(
        &mut self,
        limit: impl Fn(&Variable) -> Access,
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before: Vec<_> = self
            .variables
            .iter()
            .map(|variable| variable.access)
            .collect();
        for variable in &mut self.variables {
            variable.access = variable.access.min(limit(variable));
        }
        let result = body(self);
        self.variables.truncate(before.len());
        self.variables
            .iter_mut()
            .zip(before)
            .for_each(|(variable, access)| variable.access = access);
        result
    }

    pub(super) fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.limited(|_| Access::Write, body)
    }

    pub(super) fn frozen<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.limited(|_| Access::Read, body)
    }

    pub(super) fn without<T>(&mut self, name: &str, body: impl FnOnce(&mut Self) -> T) -> T {
        self.limited(
            |variable| {
                if variable.name == name {
                    Access::Hidden
                } else {
                    Access::Write
                }
            },
            body,
        )
    }

    /// Hides all that can change, for a closure that outlives its statement.
    pub(super) fn constant<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.limited(
            |variable| {
                if variable.is_mutable {
                    Access::Hidden
                } else {
                    Access::Read
                }
            },
            body,
        )
    }

    /// Runs `body` where it cannot `break`, and where `return` takes `returns`.
    pub(super) fn enclosed<T>(
        &mut self,
        returns: Option<Ty>,
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = (
            std::mem::take(&mut self.targets),
            std::mem::replace(&mut self.returns, returns),
        );
        let result = self.scoped(body);
        (self.targets, self.returns) = outer;
        result
    }

    pub(super) fn on_one_line<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.inline, true);
        let result = body(self);
        self.inline = outer;
        result
    }
}
