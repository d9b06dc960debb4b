//! Inference of number types, by unification.
//!
//! rustc checks the plain function, so this only has to agree with it on programs that it accepts.

use crate::ir::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Var(usize);

/// What is known of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Any,
    Int,
    Float,
    Is(Scalar),
}

impl Class {
    fn meet(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Any, class) | (class, Self::Any) => Some(class),
            (Self::Int, Self::Is(ty)) | (Self::Is(ty), Self::Int) => {
                ty.is_int().then_some(Self::Is(ty))
            }
            (Self::Float, Self::Is(ty)) | (Self::Is(ty), Self::Float) => {
                ty.is_float().then_some(Self::Is(ty))
            }
            _ => (self == other).then_some(self),
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Any => "a number".into(),
            Self::Int => "an integer".into(),
            Self::Float => "a float".into(),
            Self::Is(ty) => format!("`{ty}`"),
        }
    }
}

#[derive(Clone, Copy)]
struct Node {
    parent: usize,
    size: usize,
    class: Class,
    /// Whether arithmetic is done in this type, so that its width matters.
    computed: bool,
}

#[derive(Default)]
pub(super) struct Types {
    nodes: Vec<Node>,
    /// Whether the code being lowered never runs, so that its arithmetic does not count.
    pub(super) dry_run: bool,
}

impl Types {
    pub(super) fn fresh(&mut self, class: Class) -> Var {
        let parent = self.nodes.len();
        self.nodes.push(Node {
            parent,
            size: 1,
            class,
            computed: false,
        });
        Var(parent)
    }

    fn root(&self, Var(mut at): Var) -> usize {
        while self.nodes[at].parent != at {
            at = self.nodes[at].parent;
        }
        at
    }

    pub(super) fn same(&self, a: Var, b: Var) -> bool {
        self.root(a) == self.root(b)
    }

    pub(super) fn class(&self, var: Var) -> Class {
        self.nodes[self.root(var)].class
    }

    pub(super) fn known(&self, var: Var) -> Option<Scalar> {
        match self.class(var) {
            Class::Is(ty) => Some(ty),
            _ => None,
        }
    }

    /// The type, or the one that rustc falls back to.
    pub(super) fn resolve(&self, var: Var) -> Scalar {
        match self.class(var) {
            Class::Is(ty) => ty,
            Class::Float => Scalar::F64,
            Class::Int | Class::Any => Scalar::I32,
        }
    }

    pub(super) fn mark_computed(&mut self, var: Var) {
        let root = self.root(var);
        self.nodes[root].computed |= !self.dry_run;
    }

    pub(super) fn is_computed(&self, var: Var) -> bool {
        self.nodes[self.root(var)].computed
    }

    pub(super) fn constrain(&mut self, var: Var, class: Class) -> Result<(), String> {
        let root = self.root(var);
        let known = self.nodes[root].class;
        let mismatch = || format!("expected {}, found {}", class.describe(), known.describe());
        self.nodes[root].class = known.meet(class).ok_or_else(mismatch)?;
        Ok(())
    }

    pub(super) fn unify(&mut self, expected: Var, found: Var) -> Result<(), String> {
        self.constrain(found, self.class(expected))?;
        let (a, b) = (self.root(expected), self.root(found));
        if a != b {
            let (first, second) = (self.nodes[a], self.nodes[b]);
            let parent = if first.size < second.size { b } else { a };
            let merged = Node {
                parent,
                size: first.size + second.size,
                class: second.class,
                computed: first.computed || second.computed,
            };
            (self.nodes[a], self.nodes[b]) = (merged, merged);
        }
        Ok(())
    }
}
