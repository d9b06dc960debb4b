//! Type inference by unification, over a union-find forest of variables.

use std::borrow::Cow;

use super::{AdtDef, Ty};
use crate::ir::Scalar;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct TyVar(usize);

/// What is known of a variable's type. Each case is narrower than those above it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TyConstraint {
    Any,
    /// A number or a `bool`.
    Number,
    Int,
    Float,
    Is(Scalar),
}

impl TyConstraint {
    /// What the bound of a generic parameter says: `T: Float`, `T: Int` or `T: Number`.
    pub(crate) fn of(param: &syn::TypeParam) -> Self {
        match param.bounds.first() {
            Some(syn::TypeParamBound::Trait(bound)) if bound.path.is_ident("Float") => Self::Float,
            Some(syn::TypeParamBound::Trait(bound)) if bound.path.is_ident("Number") => {
                Self::Number
            }
            _ => Self::Any,
        }
    }

    /// Whether every type that meets `other` meets this constraint.
    fn includes(self, other: Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            (Self::Number, _) => other != Self::Any,
            (Self::Int, Self::Is(ty)) => ty.is_int(),
            (Self::Float, Self::Is(ty)) => ty.is_float(),
            _ => self == other,
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Any | Self::Number => "a number".into(),
            Self::Int => "an integer".into(),
            Self::Float => "a float".into(),
            Self::Is(ty) => format!("`{ty}`"),
        }
    }
}

/// Only a root's other fields are meaningful.
#[derive(Clone)]
struct Node {
    parent: usize,
    /// How many variables are in its tree.
    size: usize,
    constraint: TyConstraint,
    /// The type, if it has turned out not to be a number.
    structure: Option<Ty>,
    /// Whether arithmetic is done in this type, so that its width matters.
    computed: bool,
}

#[derive(Default)]
pub(crate) struct Types {
    nodes: Vec<Node>,
    /// Whether the code being lowered never runs, so that its arithmetic does not count.
    pub(crate) dry_run: bool,
}

/// The words for a mismatch: "expected .., found ..".
pub(crate) type Unified = Result<(), String>;

impl Types {
    pub(crate) fn fresh(&mut self, constraint: TyConstraint) -> TyVar {
        let parent = self.nodes.len();
        self.nodes.push(Node {
            parent,
            size: 1,
            constraint,
            structure: None,
            computed: false,
        });
        TyVar(parent)
    }

    pub(crate) fn exactly(&mut self, ty: Scalar) -> TyVar {
        self.fresh(TyConstraint::Is(ty))
    }

    /// The generic arguments of an ADT, with a fresh variable for each one that is not written.
    pub(crate) fn instantiate(&mut self, def: &AdtDef, args: &[Ty]) -> Vec<Ty> {
        let arg = |(position, bound): (usize, &TyConstraint)| match args.get(position) {
            None | Some(Ty::Infer) => Ty::Var(self.fresh(*bound)),
            Some(written) => written.clone(),
        };
        def.bounds.iter().enumerate().map(arg).collect()
    }

    pub(crate) fn root(&self, TyVar(mut at): TyVar) -> usize {
        while self.nodes[at].parent != at {
            at = self.nodes[at].parent;
        }
        at
    }

    pub(crate) fn constraint(&self, var: TyVar) -> TyConstraint {
        self.nodes[self.root(var)].constraint
    }

    pub(crate) fn known(&self, var: TyVar) -> Option<Scalar> {
        match self.constraint(var) {
            TyConstraint::Is(ty) => Some(ty),
            _ => None,
        }
    }

    /// The number type, or the one that rustc falls back to.
    pub(crate) fn resolve(&self, var: TyVar) -> Scalar {
        match self.constraint(var) {
            TyConstraint::Is(ty) => ty,
            TyConstraint::Float => Scalar::F64,
            _ => Scalar::I32,
        }
    }

    /// The type, with an outermost variable replaced by its structure if it has one.
    pub(crate) fn shallow<'a>(&self, ty: &'a Ty) -> Cow<'a, Ty> {
        let Ty::Var(var) = ty else {
            return Cow::Borrowed(ty);
        };
        let structure = self.nodes[self.root(*var)].structure.clone();
        structure.map_or(Cow::Borrowed(ty), Cow::Owned)
    }

    /// The type, with every variable replaced by its structure if it has one.
    pub(crate) fn deep(&self, ty: &Ty) -> Ty {
        self.shallow(ty).map_args(|arg| self.deep(arg))
    }

    fn occurs(&self, var: TyVar, ty: &Ty) -> bool {
        match &*self.shallow(ty) {
            Ty::Var(other) => self.root(var) == self.root(*other),
            ty => ty.args().iter().any(|arg| self.occurs(var, arg)),
        }
    }

    /// Whether a type could be `pattern`, whose parameters have the types in `bound` or else get them.
    /// Unlike unification, this infers nothing.
    pub(crate) fn fits(&self, pattern: &Ty, found: &Ty, bound: &mut [Ty]) -> bool {
        let constraint = |ty: &Ty| match ty {
            Ty::Scalar(ty) => Some(TyConstraint::Is(*ty)),
            Ty::Var(var) => Some(self.constraint(*var)),
            _ => None,
        };
        let (pattern, found) = (self.shallow(pattern), self.shallow(found));
        let is_alike = match (&*pattern, &*found) {
            (Ty::Param(position), _) => {
                return match bound[*position].clone() {
                    Ty::Infer => {
                        bound[*position] = found.into_owned();
                        true
                    }
                    earlier => self.fits(&earlier, &found, bound),
                };
            }
            (Ty::Infer, _) | (_, Ty::Infer) => return true,
            (Ty::Mut(target), other) => return self.fits(target, other, bound),
            (other, Ty::Mut(target)) => return self.fits(other, target, bound),
            (Ty::Adt(a, _), Ty::Adt(b, _)) => a == b,
            (Ty::Tuple(a), Ty::Tuple(b)) => a.len() == b.len(),
            (Ty::Array(_), Ty::Array(_)) | (Ty::View(_, 1), Ty::Array(_)) => true,
            (Ty::View(_, a), Ty::View(_, b)) | (Ty::Const(a), Ty::Const(b)) => a == b,
            (a, b) => match (constraint(a), constraint(b)) {
                (Some(a), Some(b)) => a.includes(b) || b.includes(a),
                (a, b) => a.or(b) == Some(TyConstraint::Any),
            },
        };
        let mut args = pattern.args().iter().zip(found.args());
        is_alike && args.all(|(pattern, found)| self.fits(pattern, found, bound))
    }

    /// A variable for the type, if it is known to be a number or a `bool`.
    pub(crate) fn number(&mut self, ty: &Ty) -> Option<TyVar> {
        match *ty {
            Ty::Scalar(ty) => Some(self.exactly(ty)),
            Ty::Var(var) if self.constraint(var) != TyConstraint::Any => Some(var),
            _ => None,
        }
    }

    pub(crate) fn mark_computed(&mut self, var: TyVar) {
        let root = self.root(var);
        self.nodes[root].computed |= !self.dry_run;
    }

    /// Whether it is some integer type in which nothing is computed, so that any wide enough will do.
    pub(crate) fn is_any_integer(&self, var: TyVar) -> bool {
        self.constraint(var) == TyConstraint::Int && !self.nodes[self.root(var)].computed
    }

    pub(crate) fn constrain(&mut self, var: TyVar, wanted: TyConstraint) -> Unified {
        let (root, known) = (self.root(var), self.constraint(var));
        if known.includes(wanted) {
            self.nodes[root].constraint = wanted;
        } else if !wanted.includes(known) {
            return Err(format!(
                "expected {}, found {}",
                wanted.describe(),
                known.describe()
            ));
        }
        Ok(())
    }

    pub(crate) fn unify_vars(&mut self, expected: TyVar, found: TyVar) -> Unified {
        self.constrain(found, self.constraint(expected))?;
        let (a, b) = (self.root(expected), self.root(found));
        if a != b {
            let (other, mut merged) = (&self.nodes[a], self.nodes[b].clone());
            merged.parent = if other.size < merged.size { b } else { a };
            merged.size += other.size;
            merged.computed |= other.computed;
            (self.nodes[a], self.nodes[b]) = (merged.clone(), merged);
        }
        Ok(())
    }

    /// Only numbers can mismatch. rustc checks the rest, and allows for coercions that this does not model.
    pub(crate) fn unify(&mut self, expected: &Ty, found: &Ty) -> Unified {
        let (expected, found) = (self.shallow(expected), self.shallow(found));
        match (&*expected, &*found) {
            (Ty::Infer, _) | (_, Ty::Infer) => Ok(()),
            (Ty::Var(a), Ty::Var(b)) => self.unify_vars(*a, *b),
            (Ty::Scalar(ty), other) => {
                let expected = Ty::Var(self.exactly(*ty));
                self.unify(&expected, other)
            }
            (other, Ty::Scalar(ty)) => {
                let found = Ty::Var(self.exactly(*ty));
                self.unify(other, &found)
            }
            (Ty::Var(var), other) | (other, Ty::Var(var)) => {
                let root = self.root(*var);
                let is_free =
                    self.constraint(*var) == TyConstraint::Any && !self.occurs(*var, other);
                self.nodes[root].structure = is_free.then(|| other.clone());
                Ok(())
            }
            (a, b) => (a.args().iter().zip(b.args())).try_for_each(|(a, b)| self.unify(a, b)),
        }
    }
}
