//! The element type of an operand.

use quote::ToTokens;

use super::Reader;
use crate::ir::{Operand, Record, Role, Scalar};
use crate::lower::Ty;
use crate::syntax::bundle::spelling;
use crate::syntax::error::refuse;
use crate::syntax::spelled::Spelled;

const ELEMENTS: &str = "an element is a number, a `bool`, a `Complex`, a struct or enum that is marked `#[fused]`, or a non-empty array `[T; N]` of those";

impl Reader {
    /// Adds an operand with elements of this type, which is part of the type `written`.
    pub(super) fn add_operand(
        &mut self,
        mut name: String,
        role: Role,
        element: &Ty,
        written: &syn::Type,
    ) -> syn::Result<&mut Operand> {
        let refusal =
            |help: &str| refuse(written, "an array cannot hold elements of this type", help);
        while self
            .signature
            .operands
            .iter()
            .any(|other| other.name == name)
        {
            name.push('_');
        }
        let (mut ty, mut fixed) = (element, Vec::new());
        while let Some((inner, len)) = ty.as_array() {
            ty = inner;
            fixed.push(len);
        }
        let mut operand = match ty.is_marked() {
            true => self
                .record_operand(name, role, ty)
                .map_err(|help| refusal(&help))?,
            false => self.number_operand(name, role, ty).map_err(refusal)?,
        };
        if fixed.contains(&0) {
            return Err(refusal(ELEMENTS));
        }
        // Lowering reads `&T` as `T`, but an array holds no pointers.
        if spelling(Spelled::of(written).element.to_token_stream()).contains('&') {
            return Err(refusal("hold the values, and not references to them"));
        }
        operand.fixed = fixed;
        self.signature.operands.push(operand);
        Ok((self.signature.operands.last_mut()).expect("it was just added"))
    }

    fn number(&self, ty: &Ty) -> Option<Scalar> {
        match ty {
            Ty::Scalar(ty) => Some(*ty),
            Ty::Param(position) => Some(self.types[*position]),
            _ => None,
        }
    }

    /// The error says what to change.
    fn number_operand(&self, name: String, role: Role, ty: &Ty) -> Result<Operand, &'static str> {
        let complex = ty.is_adt("Complex");
        let ty = if complex { &ty.args()[0] } else { ty };
        let scalar = self.number(ty).ok_or(match ty {
            Ty::Tuple(_) => "use separate parameters or results, or an array `[T; N]`",
            _ if ty.is_adt("Option") && role == Role::Out => "return a `bool` beside the value",
            _ => ELEMENTS,
        })?;
        if complex && !matches!(scalar, Scalar::F32 | Scalar::F64) {
            return Err("write the number type; `Complex` takes `f32` or `f64`");
        }
        let mut operand = Operand::new(name, role, scalar);
        if let Ty::Param(position) = ty {
            operand.full = position + 1 == self.types.len();
            operand.generic = (!operand.full).then(|| self.generics.types[*position].0.clone());
        }
        operand.complex = complex;
        operand.narrow = self.has_storage && scalar == Scalar::F32 && !operand.full && !complex;
        Ok(operand)
    }

    /// The error says what to change.
    fn record_operand(&mut self, name: String, role: Role, ty: &Ty) -> Result<Operand, String> {
        let record = self.record(ty)?;
        let mut scalars = record.fields.iter().map(|field| field.scalar);
        let scalar = scalars
            .find(|ty| ty.is_float())
            .unwrap_or(record.fields[0].scalar);
        Ok(Operand {
            record: Some(record),
            ..Operand::new(name, role, scalar)
        })
    }

    /// The layout of a marked type. Those of different types differ, if only in their names.
    fn record(&mut self, ty: &Ty) -> Result<Record, String> {
        if let Some((known, _)) = self.records.iter().find(|(_, of)| of == ty) {
            return Ok(known.clone());
        }
        let mut record = ty.record(&|ty| self.number(ty), self.is_32_bit)?;
        while self
            .records
            .iter()
            .any(|(known, _)| known.name == record.name)
        {
            record.name.push('\'');
        }
        self.records.push((record.clone(), ty.clone()));
        Ok(record)
    }
}
