//! Between values and types: the type of a value, a value of a type, and giving a value a type.

use std::borrow::Cow;
use std::rc::Rc;

use super::infer::Unified;
use super::{Generics, Ty, TyConstraint, TyVar};
use crate::ir::Value;
use crate::lower::{FALSE, Lowerer, Res, SymValue};
use crate::syntax::error::refuse_at;

/// Makes a value of a type that has no parts.
type Leaf<'a> = &'a mut dyn FnMut(&mut Lowerer, &Ty) -> Res<SymValue>;

impl Lowerer {
    /// What the names in types stand for at this point.
    pub(crate) fn generics(&self) -> Cow<'_, Generics> {
        let mut generics = Cow::Borrowed(&self.env.frame.generics);
        let constants = self.scopes.constants(&self.env);
        if !constants.is_empty() {
            generics.to_mut().constants = constants;
        }
        generics
    }

    /// A type that is written in the current function.
    pub(crate) fn ty(&self, ty: &syn::Type) -> Res<Ty> {
        let slice = crate::lower::working::as_slice(ty);
        Ok(Ty::parse(slice.as_ref().unwrap_or(ty), &self.generics())?)
    }

    /// The type that a path names, once its last `dropped` segments are removed.
    pub(crate) fn path_type(&self, path: &syn::Path, dropped: usize) -> Res<Option<Ty>> {
        let ty = Ty::named(path, dropped, &self.generics())?;
        Ok(ty.map(|ty| self.types.deep(&ty)))
    }

    /// The length of an array that is written in the current function.
    pub(crate) fn array_len(&self, len: &syn::Expr) -> Res<usize> {
        match self.types.deep(&self.generics().length(len)?) {
            Ty::Const(len) => Ok(len),
            _ => self.unknown_parameter(len),
        }
    }

    /// Refuses the current call, which does not show what this generic parameter is.
    pub(crate) fn unknown_parameter<T>(&self, name: impl quote::ToTokens) -> Res<T> {
        let problem = format!(
            "the generic argument `{}` is not known here",
            name.to_token_stream()
        );
        let help = "write the arguments, as in `name::<f32, 4>`, or the type of the variable that gets the result";
        Err(refuse_at(self.env.frame.call.unwrap_or(self.blamed()), problem, help).into())
    }

    pub(crate) fn type_of(&mut self, value: &SymValue) -> Ty {
        match value {
            SymValue::Scalar(value) => Ty::Var(self.var(*value)),
            SymValue::Path(path) => Ty::Var(path.var),
            SymValue::Tuple(fields) => {
                Ty::Tuple(fields.iter().map(|each| self.type_of(each)).collect())
            }
            SymValue::Array(elements) => {
                let element = elements.first().map(|first| self.type_of(first));
                Ty::array(element.unwrap_or(Ty::Infer), elements.len())
            }
            SymValue::Adt(def, parts) => {
                let args = self.types.instantiate(def, &def.args);
                for (field, part) in def.field_types(&args).zip(parts.iter()) {
                    let found = self.type_of(part);
                    let _ = self.types.unify(&field, &found);
                }
                Ty::Adt(def.clone(), args)
            }
            SymValue::View(view) => self.view_type(view),
            _ => Ty::Infer,
        }
    }

    /// A value with the structure of this type.
    pub(crate) fn build(&mut self, ty: &Ty, leaf: Leaf) -> Res<SymValue> {
        let ty = &self.types.deep(ty);
        let mut parts = |types: &mut dyn Iterator<Item = &Ty>| {
            types
                .map(|ty| self.build(ty, leaf))
                .collect::<Res<_>>()
                .map(Rc::new)
        };
        match (ty, ty.as_array()) {
            (Ty::Tuple(fields), _) => parts(&mut fields.iter()).map(SymValue::Tuple),
            (_, Some((element, len))) => {
                parts(&mut std::iter::repeat_n(element, len)).map(SymValue::Array)
            }
            (Ty::Adt(def, args), _) => {
                let fields = Vec::from_iter(def.field_types(args));
                Ok(SymValue::Adt(def.applied(args), parts(&mut fields.iter())?))
            }
            (other, _) => leaf(self, other),
        }
    }

    /// As [`Self::build`], with each number made from its type, and whatever else left unset.
    pub(crate) fn build_numbers(
        &mut self,
        ty: &Ty,
        number: &mut dyn FnMut(&mut Self, TyVar) -> Value,
    ) -> Res<SymValue> {
        self.build(ty, &mut |this, ty| {
            let var = this.types.number(ty);
            Ok(var.map_or(SymValue::Unset, |var| number(this, var).into()))
        })
    }

    /// Coerces a value to a written type, and unifies their types. A `&mut` is dereferenced, a named
    /// constant is read, and zeros stand in for what is unset.
    pub(crate) fn ascribe(&mut self, value: SymValue, ty: &Ty) -> Res<SymValue> {
        let ty = &self.types.deep(ty);
        let is_generic =
            matches!(ty, Ty::Var(var) if self.types.constraint(*var) == TyConstraint::Any);
        let value = match (ty, value) {
            (Ty::Infer, value) => return Ok(value),
            (_, SymValue::Unset) => return self.build_numbers(ty, &mut Self::zero),
            (Ty::Mut(target), value) => {
                let pointee = self.deref_value(value.clone())?;
                return self.ascribe(pointee, target).map(|_| value);
            }
            (Ty::Array(_) | Ty::Adt(..) | Ty::Tuple(_), SymValue::Path(path)) => {
                return self.constant_of_type(&path, ty);
            }
            (Ty::Array(_) | Ty::View(..), SymValue::View(table)) if table.is_constant() => {
                SymValue::View(table)
            }
            (_, value) if is_generic => value,
            (Ty::Scalar(_) | Ty::Var(_), value) => self.scalar(value)?.into(),
            (_, value) => self.deref_value(value)?,
        };
        let types = match (ty, &value) {
            (Ty::Tuple(types), SymValue::Tuple(fields)) if types.len() == fields.len() => {
                types.clone()
            }
            (Ty::Array(_) | Ty::View(_, 1), SymValue::Array(elements))
                if ty.as_array().is_none_or(|(_, len)| len == elements.len()) =>
            {
                self.steps += elements.len();
                if let [_, len] = ty.args() {
                    self.unify_types(len, &Ty::Const(elements.len()))?;
                }
                vec![ty.args()[0].clone()]
            }
            (Ty::Adt(def, args), SymValue::Adt(found, _)) if def == found => {
                for (written, known) in args.iter().zip(&found.args) {
                    self.unify_types(written, known)?;
                }
                def.field_types(args).collect()
            }
            (Ty::Array(_), SymValue::View(view)) if !view.is_constant() => {
                return self.unexpected("the written type", &value);
            }
            (Ty::Scalar(_) | Ty::Var(_), _) | (Ty::Array(_) | Ty::View(..), SymValue::View(_)) => {
                let found = self.type_of(&value);
                return self.unify_types(ty, &found).map(|()| value);
            }
            _ => return self.unexpected("the written type", &value),
        };
        let parts = value.parts().into_iter().flat_map(|parts| parts.iter());
        let parts = parts
            .zip(types.iter().cycle())
            .map(|(part, ty)| self.ascribe(part.clone(), ty));
        Ok(value.with_parts(parts.collect::<Res<_>>()?))
    }

    fn report(&self, outcome: Unified) -> Res<()> {
        outcome
            .or_else(|types| self.error(format!("mismatched types: {types}"), "convert with `as`"))
    }

    pub(crate) fn constrain(&mut self, value: Value, constraint: TyConstraint) -> Res<Value> {
        let outcome = self.types.constrain(self.var(value), constraint);
        self.report(outcome).map(|()| value)
    }

    pub(crate) fn unify_types(&mut self, expected: &Ty, found: &Ty) -> Res<()> {
        let outcome = self.types.unify(expected, found);
        self.report(outcome)
    }

    pub(crate) fn unify_vars(&mut self, expected: TyVar, found: TyVar) -> Res<()> {
        let outcome = self.types.unify_vars(expected, found);
        self.report(outcome)
    }

    pub(crate) fn unify(&mut self, expected: Value, found: Value) -> Res<()> {
        self.unify_vars(self.var(expected), self.var(found))
    }

    /// Unifies the generic arguments that two values of a marked type carry. They differ only if the
    /// values are trait objects.
    fn unify_arguments(&mut self, expected: &SymValue, found: &SymValue) -> Res<()> {
        if let (SymValue::Adt(a, _), SymValue::Adt(b, _), false) =
            (expected, found, self.modules.0.is_empty())
        {
            for (expected, found) in a.args.iter().zip(&b.args).filter(|_| a == b) {
                if !self.types.fits(expected, found, &mut []) {
                    return self.error(
                        format!(
                            "these values of {} have different generic arguments",
                            a.noun
                        ),
                        "use each inside a branch of its own",
                    );
                }
                self.unify_types(expected, found)?;
            }
        }
        let parts = expected
            .parts()
            .zip(found.parts())
            .filter(|(a, b)| !self.modules.0.is_empty() && !Rc::ptr_eq(a, b));
        let mut pairs = parts.into_iter().flat_map(|(a, b)| a.iter().zip(b.iter()));
        pairs.try_for_each(|(a, b)| self.unify_arguments(a, b))
    }

    /// Gives two values one type, as far as they have one structure.
    pub(crate) fn unify_values(&mut self, expected: &SymValue, found: &SymValue) -> Res<()> {
        self.unify_arguments(expected, found)?;
        let mut pairs = Vec::new();
        expected.zip(found, &mut |a, b| {
            pairs.extend(a.zip(b));
            FALSE
        });
        pairs.into_iter().try_for_each(|(a, b)| self.unify(a, b))
    }
}
