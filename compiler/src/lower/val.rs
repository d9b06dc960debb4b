//! What an expression evaluates to while it is lowered.

use std::cell::RefCell;
use std::rc::Rc;

use super::infer::Var;
use super::iter::Iter;
use super::place::Place;
use super::scope::Env;
use crate::ir::{Route, Value};
use crate::syntax::shape::Shape;

/// A Rust value, as a structure over SSA values. A shared reference is the value that it points to,
/// which cannot change while it lives.
#[derive(Clone)]
pub(super) enum Val {
    Scalar(Value),
    Tuple(Rc<Vec<Val>>),
    Array(Rc<Vec<Val>>),
    Complex(Value, Value),
    /// Whether it is `Some`, and then its content.
    Option(Value, Rc<Val>),
    Row(Row),
    /// A two-dimensional operand.
    Matrix(usize),
    Table(Table),
    /// A path that is not a variable: a constant or a function.
    Path(Rc<Named>),
    /// A `&mut`.
    Ref(Rc<Place>),
    Closure(Rc<Closure>),
    Range(Range),
    Iter(Rc<Iter>),
    /// The slot that counts the words drawn.
    Rng(usize),
    /// A variable before its first assignment, or the content of `None`.
    Unset,
    /// What a refused statement would have bound.
    Poison,
}

/// A stretch of an operand's last core dimension.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub(super) operand: usize,
    /// Its index in the first of two core dimensions.
    pub(super) outer: Option<Value>,
    pub(super) start: Value,
    pub(super) len: Value,
}

/// Part of a named constant array.
#[derive(Clone)]
pub(super) struct Table {
    pub(super) constant: usize,
    pub(super) offset: Value,
    pub(super) lengths: Rc<[usize]>,
    pub(super) complex: bool,
}

pub(super) struct Named {
    pub(super) expr: syn::Expr,
    pub(super) env: Env,
    pub(super) route: Route,
    /// Its type, should it be a number.
    pub(super) var: Var,
}

#[derive(Clone)]
pub(super) struct Closure {
    pub(super) expr: Rc<syn::ExprClosure>,
    pub(super) env: Env,
    /// The mutable variables of which a `move` closure has its own copies.
    pub(super) captures: Vec<syn::Ident>,
    /// The arguments and result of its first call: every call has the same types.
    pub(super) first_call: Rc<RefCell<Option<Vec<Val>>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Range {
    pub(super) start: Option<Value>,
    pub(super) end: Option<Value>,
    pub(super) inclusive: bool,
}

/// The two values do not have one structure.
pub(super) struct Mismatch;

impl Val {
    pub(super) fn unit() -> Self {
        Self::tuple(Vec::new())
    }

    pub(super) fn tuple(fields: Vec<Val>) -> Self {
        Self::Tuple(Rc::new(fields))
    }

    pub(super) fn array(elements: Vec<Val>) -> Self {
        Self::Array(Rc::new(elements))
    }

    /// The SSA values in it, in memory order.
    pub(super) fn scalars(&self) -> Vec<Value> {
        let mut all = Vec::new();
        let _ = self.map(&mut |value| {
            all.push(value);
            value
        });
        all
    }

    /// Whether it holds a `None` whose content has no type yet.
    pub(super) fn holds_none(&self) -> bool {
        match self {
            Self::Option(_, content) => matches!(**content, Self::Unset) || content.holds_none(),
            Self::Tuple(parts) | Self::Array(parts) => parts.iter().any(Self::holds_none),
            _ => false,
        }
    }

    /// Its tuples and the lengths of its arrays.
    pub(super) fn lengths(&self) -> Shape {
        match self {
            Self::Tuple(fields) => Shape::Tuple(fields.iter().map(Self::lengths).collect()),
            Self::Array(elements) => {
                let element = elements.first().map_or(Shape::Infer, Self::lengths);
                Shape::Array(Box::new(element), Some(elements.len()))
            }
            _ => Shape::Infer,
        }
    }

    /// The same structure over other SSA values. Fails on one that hides values of its own.
    pub(super) fn map(&self, change: &mut dyn FnMut(Value) -> Value) -> Result<Self, Mismatch> {
        self.zip(&Self::Unset, &mut |value, _| {
            change(value.expect("only the other side is unset"))
        })
    }

    /// Combines two values of one structure, scalar by scalar. Either may be unset in part.
    pub(super) fn zip(
        &self,
        other: &Self,
        join: &mut dyn FnMut(Option<Value>, Option<Value>) -> Value,
    ) -> Result<Self, Mismatch> {
        let mut both = |a: &Value, b: &Value| join(Some(*a), Some(*b));
        Ok(match (self, other) {
            (Self::Unset, Self::Unset) => Self::Unset,
            (Self::Poison, _) | (_, Self::Poison) => Self::Poison,
            (Self::Unset, _) => other.zip(self, &mut |a, b| join(b, a))?,
            (_, Self::Unset) => self.zip_alone(join)?,
            (Self::Scalar(a), Self::Scalar(b)) => Self::Scalar(both(a, b)),
            (Self::Complex(a, b), Self::Complex(c, d)) => Self::Complex(both(a, c), both(b, d)),
            (Self::Option(p, a), Self::Option(q, b)) => {
                Self::Option(both(p, q), Rc::new(a.zip(b, join)?))
            }
            (Self::Tuple(a), Self::Tuple(b)) | (Self::Array(a), Self::Array(b))
                if a.len() == b.len() =>
            {
                let parts = a.iter().zip(b.iter()).map(|(a, b)| a.zip(b, join));
                self.with_parts(parts.collect::<Result<_, _>>()?)
            }
            (Self::Row(a), Self::Row(b)) if a.operand == b.operand => Self::Row(Row {
                operand: a.operand,
                outer: a.outer.zip(b.outer).map(|(a, b)| both(&a, &b)),
                start: both(&a.start, &b.start),
                len: both(&a.len, &b.len),
            }),
            (Self::Range(a), Self::Range(b)) => Self::Range(Range {
                start: a.start.zip(b.start).map(|(a, b)| both(&a, &b)),
                end: a.end.zip(b.end).map(|(a, b)| both(&a, &b)),
                inclusive: a.inclusive,
            }),
            _ if self.is(other) => self.clone(),
            _ => return Err(Mismatch),
        })
    }

    fn zip_alone(
        &self,
        join: &mut dyn FnMut(Option<Value>, Option<Value>) -> Value,
    ) -> Result<Self, Mismatch> {
        match self {
            Self::Option(present, content) => Ok(Self::Option(
                join(Some(*present), None),
                Rc::new(content.zip(&Self::Unset, join)?),
            )),
            Self::Tuple(parts) | Self::Array(parts) => {
                let parts = parts.iter().map(|part| part.zip(&Self::Unset, join));
                Ok(self.with_parts(parts.collect::<Result<_, _>>()?))
            }
            Self::Ref(place) if !place.is_static() => Err(Mismatch),
            Self::Closure(_) | Self::Iter(_) | Self::Table(_) => Err(Mismatch),
            _ => self.zip(self, &mut |value, _| join(value, None)),
        }
    }

    pub(super) fn with_parts(&self, parts: Vec<Val>) -> Self {
        match self {
            Self::Tuple(_) => Self::tuple(parts),
            _ => Self::array(parts),
        }
    }

    /// A quick test that the two are one and the same. It may miss.
    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => a == b,
            (Self::Tuple(a), Self::Tuple(b)) | (Self::Array(a), Self::Array(b)) => Rc::ptr_eq(a, b),
            (Self::Matrix(a), Self::Matrix(b)) | (Self::Rng(a), Self::Rng(b)) => a == b,
            (Self::Ref(a), Self::Ref(b)) => a.is(b),
            (Self::Path(a), Self::Path(b)) => Rc::ptr_eq(a, b),
            (Self::Closure(a), Self::Closure(b)) => Rc::ptr_eq(a, b),
            (Self::Iter(a), Self::Iter(b)) => Rc::ptr_eq(a, b),
            (Self::Unset, Self::Unset) => true,
            _ => false,
        }
    }

    /// What to call it in an error.
    pub(super) fn describe(&self) -> &'static str {
        match self {
            Self::Scalar(_) => "a number",
            Self::Path(_) => "a constant of unknown type",
            Self::Tuple(_) => "a tuple",
            Self::Array(_) | Self::Table(_) => "an array",
            Self::Complex(..) => "a complex number",
            Self::Option(..) => "an `Option`",
            Self::Row(_) => "a row",
            Self::Matrix(_) => "a two-dimensional view",
            Self::Ref(_) => "a reference",
            Self::Closure(_) => "a closure",
            Self::Range(_) => "a range",
            Self::Iter(_) => "an iterator",
            Self::Rng(_) => "`Rng`",
            Self::Unset | Self::Poison => "a value of unknown type",
        }
    }
}
