//! Giving a value the type that the source writes for it.

use std::rc::Rc;

use super::infer::{Class, Var};
use super::literal::Literal;
use super::val::Val;
use super::{Lowerer, Res};
use crate::ir::Scalar;
use crate::syntax::shape::{Number, Shape};

impl Lowerer {
    pub(super) fn shape(&self, ty: &syn::Type) -> Res<Shape> {
        Ok(Shape::parse(ty, &self.env.frame.generic_names)?)
    }

    pub(super) fn path_shape(&self, path: &syn::Path) -> Res<Shape> {
        self.shape(&syn::Type::Path(syn::TypePath {
            attrs: Vec::new(),
            qself: None,
            path: path.clone(),
        }))
    }

    pub(super) fn number_type(&mut self, number: &Number) -> Var {
        match number {
            Number::Known(ty) => self.var_of(*ty),
            Number::Full => self.var_of(Scalar::F32),
            Number::Generic(position) => self.env.frame.generics[*position],
            Number::Infer => self.types.fresh(Class::Any),
        }
    }

    /// Unifies the value's types with the shape's. Where the value is unset, zeros stand in.
    pub(super) fn ascribe(&mut self, value: Val, shape: &Shape) -> Res<Val> {
        let value = match (shape, value) {
            (Shape::Infer | Shape::Rng, value)
            | (Shape::Mut(_) | Shape::Row(..) | Shape::Array(_, None), value @ Val::Unset) => {
                return Ok(value);
            }
            (Shape::Mut(target), value) => {
                let pointee = self.plain(value.clone())?;
                return self.ascribe(pointee, target).map(|_| value);
            }
            (Shape::Array(..) | Shape::Complex(_), Val::Path(named)) => {
                return self.ascribe_constant(&named, shape);
            }
            (Shape::Array(..) | Shape::Row(..), Val::Table(table)) => {
                let (_, _, var) = self.table_layout(shape)?;
                return self
                    .unify_vars(var, self.table_type(&table))
                    .map(|()| Val::Table(table));
            }
            (_, value) => self.plain(value)?,
        };
        match (shape, value) {
            (Shape::Number(number), Val::Unset) => {
                let var = self.number_type(number);
                Ok(Val::Scalar(self.literal(Literal::Int(0), var)))
            }
            (Shape::Number(number), value) => {
                let (var, value) = (self.number_type(number), self.scalar(value)?);
                self.unify_vars(var, self.var(value))
                    .map(|()| Val::Scalar(value))
            }
            (Shape::Complex(number), Val::Unset) => {
                let zero = self
                    .ascribe(Val::Unset, &Shape::Number(number.clone()))?
                    .scalars()[0];
                Ok(Val::Complex(zero, zero))
            }
            (Shape::Complex(number), Val::Complex(re, im)) => {
                let var = self.number_type(number);
                self.unify_vars(var, self.var(re))
                    .map(|()| Val::Complex(re, im))
            }
            (Shape::Tuple(shapes), Val::Unset) => {
                self.ascribe(Val::tuple(vec![Val::Unset; shapes.len()]), shape)
            }
            (Shape::Array(_, Some(len)), Val::Unset) => {
                self.ascribe(Val::array(vec![Val::Unset; *len]), shape)
            }
            (Shape::Option(_), Val::Unset) => {
                self.ascribe(Val::Option(self.no, Rc::new(Val::Unset)), shape)
            }
            (Shape::Tuple(shapes), Val::Tuple(fields)) if shapes.len() == fields.len() => {
                let fields = fields
                    .iter()
                    .zip(shapes)
                    .map(|(field, shape)| self.ascribe(field.clone(), shape));
                Ok(Val::tuple(fields.collect::<Res<_>>()?))
            }
            (Shape::Array(element, _) | Shape::Row(element, 1), Val::Array(elements)) if !matches!(shape, Shape::Array(_, Some(len)) if *len != elements.len()) =>
            {
                self.steps += elements.len();
                let elements = elements
                    .iter()
                    .map(|value| self.ascribe(value.clone(), element));
                Ok(Val::array(elements.collect::<Res<_>>()?))
            }
            (Shape::Option(content), Val::Option(present, value)) => Ok(Val::Option(
                present,
                Rc::new(self.ascribe((*value).clone(), content)?),
            )),
            (Shape::Row(element, 1), view @ Val::Row(super::val::Row { operand, .. }))
            | (Shape::Row(element, 2), view @ Val::Matrix(operand)) => {
                let (_, _, var) = self.table_layout(element)?;
                let stored = self.var_of(self.signature.operands[operand].scalar);
                self.unify_vars(var, stored).map(|()| view)
            }
            (_, value) => self.unexpected("the written type", &value),
        }
    }

    /// The lengths, complexity and number type of nested arrays.
    pub(super) fn table_layout(
        &mut self,
        mut shape: &Shape,
    ) -> Res<(Vec<Option<usize>>, bool, Var)> {
        let mut lengths = Vec::new();
        loop {
            shape = match shape {
                Shape::Array(element, len) => {
                    lengths.push(*len);
                    element
                }
                Shape::Row(element, _) => {
                    lengths.push(None);
                    element
                }
                Shape::Number(number) => return Ok((lengths, false, self.number_type(number))),
                Shape::Complex(number) => return Ok((lengths, true, self.number_type(number))),
                Shape::Infer => return Ok((lengths, false, self.types.fresh(Class::Any))),
                _ => {
                    return self.error(
                        "a constant table must hold numbers",
                        "use one table for each field",
                    );
                }
            };
        }
    }

    fn ascribe_constant(&mut self, named: &super::val::Named, shape: &Shape) -> Res<Val> {
        let (lengths, complex, var) = self.table_layout(shape)?;
        match lengths.into_iter().collect() {
            Some(lengths) => Ok(self.table(named, lengths, complex, var)),
            None => self.error(
                "the length of this constant is not known",
                super::constant::ANNOTATE,
            ),
        }
    }
}
