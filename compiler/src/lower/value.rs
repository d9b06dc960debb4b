//! Symbolic values: what an expression evaluates to while it is lowered.

use std::cell::RefCell;
use std::rc::Rc;

use super::iter::Iter;
use super::{AdtDef, Env, Place, Storage, TyVar, View};
use crate::ir::{Op, Value};

/// A Rust value, as a structure over SSA values. A shared reference is represented by the value that
/// it points to, which cannot change while it lives.
#[derive(Clone, Default)]
pub(super) enum SymValue {
    Scalar(Value),
    Tuple(Rc<Vec<SymValue>>),
    Array(Rc<Vec<SymValue>>),
    /// A struct or an enum, with one part for each of the definition's fields.
    Adt(Rc<AdtDef>, Rc<Vec<SymValue>>),
    View(View),
    Range(Range),
    Path(Rc<UnresolvedPath>),
    /// A `&mut`.
    Ref(Rc<Place>),
    Closure(Rc<Closure>),
    Iter(Rc<Iter>),
    /// No value: a variable before its first assignment, or a field of another variant of an enum.
    #[default]
    Unset,
    /// What a refused statement would have bound.
    Poison,
}

/// A path that is not a variable. Its use decides whether it is a constant or a function.
pub(super) struct UnresolvedPath {
    pub(super) expr: syn::Expr,
    pub(super) env: Env,
    /// Its type, should it be a number.
    pub(super) var: TyVar,
}

#[derive(Clone)]
pub(super) struct Closure {
    pub(super) expr: Rc<syn::ExprClosure>,
    pub(super) env: Env,
    /// The mutable variables of which a `move` closure has its own copies.
    pub(super) captures: Vec<syn::Ident>,
    /// The types of its arguments and result, which every call shares: those of a bound that it was
    /// passed for, or else of its first call.
    pub(super) signature: Rc<RefCell<Option<super::Ty>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Range {
    pub(super) start: Option<Value>,
    pub(super) end: Option<Value>,
    pub(super) inclusive: bool,
}

impl Range {
    /// The comparison that holds between an item and the end.
    pub(super) fn upper_test(&self) -> Op {
        if self.inclusive { Op::Le } else { Op::Lt }
    }
}

/// Combines corresponding SSA values. At most one of them is absent.
type Join<'a> = &'a mut dyn FnMut(Option<Value>, Option<Value>) -> Value;

impl From<Value> for SymValue {
    fn from(value: Value) -> Self {
        Self::Scalar(value)
    }
}

impl SymValue {
    pub(super) fn unit() -> Self {
        Self::tuple(Vec::new())
    }

    pub(super) fn tuple(fields: Vec<SymValue>) -> Self {
        Self::Tuple(Rc::new(fields))
    }

    pub(super) fn array(elements: Vec<SymValue>) -> Self {
        Self::Array(Rc::new(elements))
    }

    /// An `Option` that holds `content` if `present` is true.
    pub(super) fn option(present: Value, content: impl Into<SymValue>) -> Self {
        let parts = vec![present.into(), content.into()];
        Self::Adt(AdtDef::builtin("Option"), Rc::new(parts))
    }

    /// The fields or elements of an aggregate.
    pub(super) fn parts(&self) -> Option<&Rc<Vec<SymValue>>> {
        match self {
            Self::Tuple(parts) | Self::Array(parts) | Self::Adt(_, parts) => Some(parts),
            _ => None,
        }
    }

    /// An aggregate of the same type, with other parts.
    pub(super) fn with_parts(&self, parts: Vec<SymValue>) -> Self {
        match self {
            Self::Tuple(_) => Self::tuple(parts),
            Self::Adt(def, _) => Self::Adt(def.clone(), Rc::new(parts)),
            _ => Self::array(parts),
        }
    }

    /// Whether this value, or any part of it, passes the test.
    pub(super) fn contains(&self, test: fn(&Self) -> bool) -> bool {
        let inside = |parts: &Rc<Vec<Self>>| parts.iter().any(|part| part.contains(test));
        test(self) || self.parts().is_some_and(inside)
    }

    /// Whether it holds a reference, a closure or an iterator, any of which may name a slot.
    pub(super) fn names_slots(&self) -> bool {
        match self {
            Self::Array(elements) => elements.first().is_some_and(Self::names_slots),
            Self::Tuple(parts) | Self::Adt(_, parts) => parts.iter().any(Self::names_slots),
            _ => matches!(self, Self::Ref(_) | Self::Closure(_) | Self::Iter(_)),
        }
    }

    /// The SSA values in it, in memory order.
    pub(super) fn scalars(&self) -> Vec<Value> {
        let mut all = Vec::new();
        self.map(&mut |value| {
            all.push(value);
            value
        });
        all
    }

    /// The same structure over other SSA values. `None` if it hides some, as a closure does.
    pub(super) fn map(&self, change: &mut dyn FnMut(Value) -> Value) -> Option<Self> {
        self.zip(&Self::Unset, &mut |value, _| change(either(value, None)))
    }

    /// Combines two values scalar by scalar. Either may be unset in part. `None` if their structures
    /// differ, so that no SSA value could choose between them.
    pub(super) fn zip(&self, other: &Self, join: Join) -> Option<Self> {
        let mut both = |a: Option<Value>, b: Option<Value>| a.map(|_| join(a, b));
        Some(match (self, other) {
            (Self::Unset, Self::Unset) => Self::Unset,
            (Self::Poison, _) | (_, Self::Poison) => Self::Poison,
            (Self::Unset, _) => other.zip(self, &mut |a, b| join(b, a))?,
            // Trait objects may be of different types.
            (Self::Adt(a, _), Self::Adt(b, _)) if a != b => return None,
            (Self::Adt(..), Self::Tuple(_) | Self::Array(_))
            | (Self::Tuple(_) | Self::Array(_), Self::Adt(..)) => return None,
            (Self::Tuple(a) | Self::Array(a) | Self::Adt(_, a), _) => {
                let b = other.parts().filter(|b| a.len() == b.len());
                let b = b.map(|b| &b[..]).or(other.is_unset().then_some(&[]))?;
                let pairs = a.iter().zip(b.iter().chain(std::iter::repeat(other)));
                self.with_parts(pairs.map(|(a, b)| a.zip(b, join)).collect::<Option<_>>()?)
            }
            (Self::Ref(place), Self::Unset) if !place.is_static() => return None,
            (Self::Closure(_) | Self::Iter(_), Self::Unset) => return None,
            (_, Self::Unset) => self.zip(self, &mut |value, _| join(value, None))?,
            (Self::Scalar(a), Self::Scalar(b)) => join(Some(*a), Some(*b)).into(),
            (Self::View(a), Self::View(b)) if a.is_like(b) => {
                let mut view = a.clone();
                for (axis, b) in view.axes.iter_mut().zip(&b.axes) {
                    axis.start = both(Some(axis.start), Some(b.start))?;
                    axis.len = both(axis.len, b.len);
                }
                Self::View(view)
            }
            (Self::Range(a), Self::Range(b)) => {
                let (start, end) = (both(a.start, b.start), both(a.end, b.end));
                Self::Range(Range { start, end, ..*a })
            }
            _ => self.is(other).then(|| self.clone())?,
        })
    }

    /// Whether it is of a struct or enum of the user's.
    pub(super) fn is_marked(&self) -> bool {
        matches!(self, Self::Adt(def, _) if def.origin.is_some())
    }

    pub(super) fn is_unset(&self) -> bool {
        matches!(self, Self::Unset)
    }

    /// A quick test that two values are identical. It may miss some that are.
    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => a == b,
            (Self::Ref(a), Self::Ref(b)) => a.is(b),
            (Self::Path(a), Self::Path(b)) => Rc::ptr_eq(a, b),
            (Self::Closure(a), Self::Closure(b)) => Rc::ptr_eq(a, b),
            (Self::Iter(a), Self::Iter(b)) => Rc::ptr_eq(a, b),
            (Self::Unset, Self::Unset) => true,
            _ => (self.parts().zip(other.parts())).is_some_and(|(a, b)| Rc::ptr_eq(a, b)),
        }
    }

    /// What to call it in an error.
    pub(super) fn describe(&self) -> &str {
        match self {
            Self::Scalar(_) => "a number",
            Self::Path(_) => "a constant of unknown type",
            Self::Tuple(_) => "a tuple",
            Self::Array(_) => "an array",
            Self::Adt(def, _) => &def.noun,
            Self::View(view) => match (view.storage, view.rank()) {
                (Storage::Constant(_), _) => "an array",
                (_, 1) => "a row",
                _ => "a view",
            },
            Self::Ref(_) => "a reference",
            Self::Closure(_) => "a closure",
            Self::Range(_) => "a range",
            Self::Iter(_) => "an iterator",
            Self::Unset | Self::Poison => "a value of unknown type",
        }
    }
}

/// The first of the two sides of a [`SymValue::zip`] that is present.
pub(super) fn either(a: Option<Value>, b: Option<Value>) -> Value {
    a.or(b).expect("one side is set")
}
