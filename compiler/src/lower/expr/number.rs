//! The intrinsic methods and functions of number types. Most are rows of the table of operations.

use super::Literal;
use crate::builtins::operations::{self, Spelling};
use crate::ir::{InstKind, Op, Scalar, Value};
use crate::lower::{Lowerer, Place, Range, Res, SymValue, Ty, TyConstraint, TyVar};

impl Lowerer {
    pub(super) fn number_method(
        &mut self,
        number: Value,
        name: &str,
        args: &[SymValue],
    ) -> Res<Option<SymValue>> {
        let operation = operations::find(name)
            .filter(|found| found.spelling == Spelling::Method || self.in_library());
        if let Some(operation) = operation.filter(|_| !matches!(args, [SymValue::Adt(..)])) {
            let args = [vec![number], self.scalars(args.to_vec())?].concat();
            return self.operation(operation, &args).map(Some);
        }
        let ty = self.known_type(number);
        Ok(Some(match (name, args, ty) {
            ("then_some", [content], _) => {
                SymValue::option(number, self.materialize(content.clone())?)
            }
            ("into", [], _) => {
                let target = self.types.fresh(TyConstraint::Number);
                self.convert(number, target)
            }
            ("to_f32", [], _) if ty.is_none_or(Scalar::is_half) => {
                self.cast_to(number, Scalar::F32).into()
            }
            ("to_f64", [], _) if ty.is_none_or(Scalar::is_half) => {
                self.cast_to(number, Scalar::F64).into()
            }
            ("to_le_bytes" | "to_be_bytes" | "to_ne_bytes", [], Some(ty)) => {
                self.split_bytes(number, ty, name == "to_be_bytes")?
            }
            _ => return Ok(None),
        }))
    }

    /// `f32::name(args)`, for the number type `ty`.
    pub(super) fn number_function(
        &mut self,
        ty: TyVar,
        name: &str,
        mut args: Vec<SymValue>,
    ) -> Res<SymValue> {
        let (op, source) = match (name, &args[..], self.types.known(ty)) {
            ("default", [], _) => return Ok(self.literal(Literal::Int(0), ty).into()),
            ("from", [value], _) => {
                return self
                    .scalar(value.clone())
                    .map(|value| self.convert(value, ty));
            }
            ("from_f32", [_], _) => (Op::Cast, Scalar::F32),
            ("from_f64", [_], _) => (Op::Cast, Scalar::F64),
            ("from_bits", [_], Some(float)) if float.is_float() => (Op::FromBits, float.unsigned()),
            ("from_le_bytes" | "from_be_bytes" | "from_ne_bytes", [bytes], Some(target)) => {
                return self.join_bytes(bytes.clone(), target, name == "from_be_bytes");
            }
            ("try_from", ..) => {
                let help = "test the range with `assert!` or `if`, and convert with `as`";
                return self.unavailable("`try_from`", help);
            }
            (_, [], _) => return self.unavailable(format!("`{name}`"), "write its value"),
            _ => {
                let receiver = self.ascribe(args.remove(0), &Ty::Var(ty))?;
                return self.method(Place::of(receiver), name, args, &Ty::Infer);
            }
        };
        let value = self.scalar_of(&args[0], source)?;
        Ok(self.emit(InstKind::Op(op), &[value], ty).into())
    }

    /// `from` or `into`, which lose nothing, and so agree with `as`.
    fn convert(&mut self, value: Value, to: TyVar) -> SymValue {
        self.conversions.push((self.var(value), to));
        self.cast(value, to).into()
    }

    fn split_bytes(&mut self, mut number: Value, ty: Scalar, big_endian: bool) -> Res<SymValue> {
        if ty.is_float() {
            number = self.operation_named("to_bits", &[number])?.scalars()[0];
        }
        let (bits, mut bytes) = (self.cast_to(number, ty.unsigned()), Vec::new());
        for shift in (0..self.on_target(ty).bits()).step_by(8) {
            let shift = self.integer(shift.into(), ty.unsigned());
            let shifted = self.op(Op::Shr, &[bits, shift]);
            bytes.push(self.cast_to(shifted, Scalar::U8).into());
        }
        if big_endian {
            bytes.reverse();
        }
        Ok(SymValue::array(bytes))
    }

    fn join_bytes(&mut self, bytes: SymValue, ty: Scalar, big_endian: bool) -> Res<SymValue> {
        let len = self.on_target(ty).bits() as usize / 8;
        let bytes = self.ascribe(bytes, &Ty::array(Ty::Scalar(Scalar::U8), len))?;
        let mut bytes = self.deref_value(bytes)?.scalars();
        if !big_endian {
            bytes.reverse();
        }
        let (word, var) = (ty.unsigned(), self.types.exactly(ty));
        let mut bits = self.cast_to(bytes[0], word);
        for byte in &bytes[1..] {
            let (eight, byte) = (self.integer(8, word), self.cast_to(*byte, word));
            let shifted = self.op(Op::Shl, &[bits, eight]);
            bits = self.op(Op::Or, &[shifted, byte]);
        }
        let op = if ty.is_float() {
            Op::FromBits
        } else {
            Op::Cast
        };
        let joined = self.emit(InstKind::Op(op), &[bits], var);
        Ok(self.wrapping(joined).into())
    }

    pub(crate) fn range_contains(&mut self, range: Range, item: SymValue) -> Res<Value> {
        let item = self.scalar(item)?;
        let above = range.start.map(|start| (Op::Le, [start, item]));
        let below = range.end.map(|end| (range.upper_test(), [item, end]));
        let mut inside = self.boolean(true);
        for (op, sides) in above.into_iter().chain(below) {
            self.unify(sides[0], sides[1])?;
            let holds = self.op(op, &sides);
            inside = self.op(Op::And, &[inside, holds]);
        }
        Ok(inside)
    }
}
