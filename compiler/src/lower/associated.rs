//! Functions of types and of std: `f64::from`, `Complex::new`, `array::from_fn` and their kin.

use syn::{ExprPath, GenericArgument, Path, PathArguments};

use super::infer::{Class, Var};
use super::val::Val;
use super::{Lowerer, Res};
use crate::ir::{InstKind, Op, Scalar};
use crate::syntax::shape::{Shape, array_len, unavailable};

impl Lowerer {
    pub(super) fn associated(
        &mut self,
        path: &Path,
        owner: &str,
        name: &str,
        mut args: Vec<Val>,
    ) -> Res<Val> {
        if let Some(ty) = self.named_type(owner) {
            return self.of_number(ty, name, args);
        }
        match (owner, name, &args[..]) {
            ("Complex" | "Complex32" | "Complex64", ..) => {
                let mut ty = path.clone();
                ty.segments.pop();
                ty.segments.pop_punct();
                let shape = self.path_shape(&ty)?;
                let result = self.complex_function(&format!("complex_{name}"), args)?;
                if matches!(result, Val::Complex(..)) {
                    self.ascribe(result, &shape)
                } else {
                    Ok(result)
                }
            }
            ("cmp", "min" | "max", [_, _]) | ("iter", "zip", [_, _]) => {
                let receiver = args.remove(0);
                let receiver = if name == "zip" {
                    Val::Iter(self.iterator(receiver)?)
                } else {
                    receiver
                };
                self.method(super::place::Place::of(receiver), name, args, None)
            }
            ("mem", "swap" | "replace", [Val::Ref(first), second]) => {
                let old = self.read(first)?;
                let new = match second {
                    Val::Ref(second) if name == "swap" => self.read(second)?,
                    value => value.clone(),
                };
                self.write(first, new)?;
                match second {
                    Val::Ref(second) if name == "swap" => {
                        self.write(second, old).map(|()| Val::unit())
                    }
                    _ => Ok(old),
                }
            }
            _ if owner.starts_with(char::is_uppercase) => Err(unavailable(
                &path.segments[path.segments.len() - 2].ident,
                &format!("`{owner}`"),
            )
            .into()),
            _ => super::unsupported(
                path,
                &format!("`{owner}::{name}`"),
                "move the call into a `#[fused_fn(opaque)]` helper",
            ),
        }
    }

    fn of_number(&mut self, ty: Var, name: &str, mut args: Vec<Val>) -> Res<Val> {
        let source = match (name, &args[..], self.types.known(ty)) {
            ("default", [], _) => {
                return Ok(Val::Scalar(
                    self.literal(super::literal::Literal::Int(0), ty),
                ));
            }
            ("from", [value], _) => return self.convert(value.clone(), ty),
            ("from_f32", [_], _) => Scalar::F32,
            ("from_f64", [_], _) => Scalar::F64,
            ("from_bits", [_], Some(float)) if float.is_float() => float.unsigned(),
            ("from_le_bytes" | "from_be_bytes" | "from_ne_bytes", [bytes], Some(target)) => {
                return self.joined_bytes(bytes.clone(), target, name == "from_be_bytes");
            }
            ("try_from", ..) => {
                return self.error(
                    "`try_from` is not available in a kernel",
                    "test the range with `assert!` or `if`, and convert with `as`",
                );
            }
            (_, [], _) => {
                return self.error(
                    format!("`{name}` is not available in a kernel"),
                    "write its value",
                );
            }
            _ => {
                let receiver = self.scalar(args.remove(0))?;
                self.unify_vars(ty, self.var(receiver))?;
                return self.number_method(receiver, name, args);
            }
        };
        let value = self.scalar(args.remove(0))?;
        self.constrain(value, Class::Is(source))?;
        let op = if name == "from_bits" {
            Op::FromBits
        } else {
            Op::Cast
        };
        Ok(Val::Scalar(self.emit(InstKind::Op(op), &[value], ty)))
    }

    /// `from` or `into`, which lose nothing, and so agree with `as`.
    pub(super) fn convert(&mut self, value: Val, to: Var) -> Res<Val> {
        let value = self.scalar(value)?;
        self.conversions.push((self.var(value), to));
        Ok(Val::Scalar(self.cast(value, to)))
    }

    fn joined_bytes(&mut self, bytes: Val, target: Scalar, big_endian: bool) -> Res<Val> {
        let byte = Box::new(Shape::Number(crate::syntax::shape::Number::Known(
            Scalar::U8,
        )));
        let bytes = self.ascribe(
            bytes,
            &Shape::Array(byte, Some(self.on_target(target).bits() as usize / 8)),
        )?;
        let mut bytes = self.plain(bytes)?.scalars();
        if !big_endian {
            bytes.reverse();
        }
        let word = target.unsigned();
        let mut bits = self.cast_to(bytes[0], word);
        for byte in &bytes[1..] {
            let (eight, byte) = (self.integer(8, word), self.cast_to(*byte, word));
            let shifted = self.op(Op::Shl, &[bits, eight]);
            bits = self.op(Op::Or, &[shifted, byte]);
        }
        let (op, var) = (
            if target.is_float() {
                Op::FromBits
            } else {
                Op::Cast
            },
            self.var_of(target),
        );
        let joined = self.emit(InstKind::Op(op), &[bits], var);
        Ok(Val::Scalar(self.wrapping(joined)))
    }

    /// The length comes from a turbofish, or else from the type that the result is given.
    pub(super) fn array_from_fn(
        &mut self,
        path: &ExprPath,
        element: Val,
        expected: Option<Shape>,
    ) -> Res<Val> {
        let arguments = path.path.segments.last().map(|last| &last.arguments);
        let written = match arguments {
            Some(PathArguments::AngleBracketed(written)) => written.args.iter().nth(1),
            _ => None,
        };
        let (expected, len) = match (written, expected) {
            (Some(GenericArgument::Const(len)), _) => {
                (self.turbofish(path.path.segments.last())?, array_len(len)?)
            }
            (_, Some(Shape::Array(element, Some(len)))) => (Some(*element), len),
            _ => {
                return self.error(
                    "the length of this array is not known here",
                    "bind it with its type: `let a: [f32; 8] = …;`",
                );
            }
        };
        let mut elements = Vec::new();
        for index in 0..len {
            let index = Val::Scalar(self.size(index));
            self.result_hint = expected.clone();
            let value = self.apply(&element, vec![index]);
            self.result_hint = None;
            let value = self.ascribe(value?, expected.as_ref().unwrap_or(&Shape::Infer))?;
            elements.push(self.settle(value)?);
        }
        self.array(elements, path)
    }
}
