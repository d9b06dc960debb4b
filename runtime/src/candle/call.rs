//! A call on tensors, once its variant and its device are chosen.

use std::sync::Arc;

use candle_core::{Device, Tensor};
use num_complex::Complex;

use super::args::{Passed, Tensors};
use super::programs::Programs;
use super::types::{element_type, taken_as};
use crate::abi::{DType, Operand, Role};
use crate::buffer::Buffer;
use crate::call::{Arg, ArgKind, Call, CallKind, ElementType, Ranges, Seed};
use crate::error::Error;
use crate::export::dynamic::{self, Given, Number, Variant};

/// It owns what it needs, so that a backward pass can use it again.
pub(super) type Value = dynamic::Value<Tensor>;

/// The caller's `&mut Tensor`s, each with the position of its operand.
pub(super) type Written<'a> = Vec<(usize, &'a mut Tensor)>;

/// A call whose tensors are all on its device, and have types that kernels know.
pub(super) struct TensorCall {
    pub(super) variant: Variant,
    pub(super) seed: Seed,
    pub(super) device: Device,
    /// One for each operand of the variant's program, less the scratch rows.
    pub(super) values: Vec<Value>,
}

impl TensorCall {
    /// Takes the arguments of a call, which names the kernel's first variant.
    pub(super) fn new<'a>(
        programs: &Programs,
        device: Option<&Device>,
        call: Call<'_, 'a, Tensors>,
    ) -> Result<(Self, Written<'a>), Error> {
        let variants = programs.variants(&call);
        let (mut values, mut written, mut scalars) = (Vec::new(), Vec::new(), Vec::new());
        let mut updated = 0..;
        for (position, operand) in variants[0].operands().iter().enumerate() {
            let arg = &call.args[position];
            values.push(match arg.kind() {
                _ if call.kind == CallKind::Update && operand.role == Role::Out => {
                    Value::Alias(updated.next().unwrap_or_default())
                }
                ArgKind::Absent => Value::Absent,
                ArgKind::Fresh => Value::Fresh(arg.ty()),
                ArgKind::Index => {
                    let axes = arg.starts().iter().zip(arg.shape());
                    Value::Index(Ranges::new(axes.map(|(&start, len)| start..start + len)))
                }
                ArgKind::Value if arg.ty().is_record() => {
                    Value::Record(Arc::new(Buffer::of_record(arg)?))
                }
                ArgKind::Value => {
                    scalars.push((position, arg.ty()));
                    Value::Number(number(arg))
                }
                ArgKind::Shared | ArgKind::Unique => {
                    match arg.handle().expect("only a tensor is an array here") {
                        Passed::Read(tensor) => Value::Read(Tensor::clone(tensor)),
                        Passed::Assigned(variable) => Value::Written(variable.as_tensor().clone()),
                        Passed::Written(tensor) => {
                            let tensor = tensor.take().expect("it is taken once");
                            let value = Value::Written(tensor.clone());
                            written.push((position, tensor));
                            value
                        }
                    }
                }
            });
        }
        let mut this = Self {
            variant: variants[0],
            seed: call.seed,
            device: Device::Cpu,
            values,
        };
        this.choose_device(device)?;
        this.choose_variant(variants, &scalars, call.kind)?;
        Ok((this, written))
    }

    /// Each operand that takes an argument, with that argument.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (&'static Operand, &Value)> + Clone {
        self.variant.operands().iter().zip(&self.values)
    }

    pub(super) fn tensors(&self) -> impl Iterator<Item = (&'static Operand, &Tensor)> {
        self.pairs()
            .filter_map(|(operand, value)| Some((operand, value.array()?)))
    }

    fn choose_device(&mut self, asked: Option<&Device>) -> Result<(), Error> {
        let first = self.tensors().next();
        let Some(device) = asked.or(first.map(|(_, tensor)| tensor.device())) else {
            return Ok(());
        };
        let wanted = device.location();
        if let Some((operand, tensor)) =
            self.tensors().find(|it| it.1.device().location() != wanted)
        {
            let other = match first {
                Some((first, _)) if asked.is_none() => format!("`{}`", first.name),
                _ => "the call".to_owned(),
            };
            let found = tensor.device().location();
            let reason = format!("is on {found:?}, but {other} is on {wanted:?}; use `to_device`");
            return Err(self.variant.refusal(operand, reason));
        }
        self.device = device.clone();
        Ok(())
    }

    /// `scalars` has the position and the type of each number that was passed.
    fn choose_variant(
        &mut self,
        variants: &[Variant],
        scalars: &[(usize, ElementType)],
        kind: CallKind<'_>,
    ) -> Result<(), Error> {
        for (operand, tensor) in self.tensors() {
            if element_type(tensor.dtype()).is_none() {
                let dtype = tensor.dtype().as_str();
                let reason = format!("holds `{dtype}`, which no kernel takes; use `to_dtype`");
                return Err(self.variant.refusal(operand, reason));
            }
        }
        // Where no tensor decides a type, the scalars do.
        let conversions = |variant: &Variant| {
            let is_converted = |(position, ty): &&(usize, ElementType)| {
                *ty != ElementType::of(&variant.program.operands[*position])
            };
            scalars.iter().filter(is_converted).count()
        };
        let reduces = matches!(kind, CallKind::Reduce(..) | CallKind::Combine(_));
        let given = || {
            self.pairs()
                .map(|(operand, value)| match (value, value.array()) {
                    (Value::Number(number), _) => Given::Number(*number),
                    // A total is never stored narrow, so its type says nothing of the variant.
                    _ if reduces && operand.role == Role::Out => Given::Nothing,
                    (_, Some(tensor)) => match operand.dtype {
                        DType::Bool => taken_as(operand, tensor.dtype()),
                        _ => element_type(tensor.dtype()),
                    }
                    .map_or(Given::Nothing, Given::Array),
                    _ => Given::Nothing,
                })
        };
        let fitting = (variants.iter().copied()).filter(|it| it.first_refused(given()).is_none());
        self.variant = match fitting.min_by_key(conversions) {
            Some(variant) => variant,
            None => {
                // The error lists the types that would do, the nearest first.
                let mut variants = variants.to_vec();
                variants.sort_by_key(conversions);
                Variant::choose(&variants, given())?
            }
        };
        for (operand, value) in self.variant.operands().iter().zip(&mut self.values) {
            let Value::Fresh(ty) = value else { continue };
            *ty = match reduces {
                true => ElementType::of(operand),
                false => self.variant.stored(operand),
            };
            if let CallKind::Reduce(..) = kind {
                ty.dtype = ty.dtype.widened();
            }
        }
        Ok(())
    }
}

/// The value of a scalar that is not a record.
fn number(arg: &Arg<'_, Tensors>) -> Number {
    match (arg.ty().dtype, arg.ty().complex) {
        (DType::F32, true) => {
            let Complex::<f32> { re, im } = arg.get();
            Number::Complex(Complex::new(re.into(), im.into()))
        }
        (_, true) => Number::Complex(arg.get()),
        (DType::Bool, _) => Number::Bool(arg.get()),
        (DType::I8, _) => Number::Integer(arg.get::<i8>().into()),
        (DType::I16, _) => Number::Integer(arg.get::<i16>().into()),
        (DType::I32, _) => Number::Integer(arg.get::<i32>().into()),
        (DType::I64, _) => Number::Integer(arg.get::<i64>().into()),
        (DType::Isize, _) => Number::Integer(arg.get::<isize>() as i128),
        (DType::U8, _) => Number::Integer(arg.get::<u8>().into()),
        (DType::U16, _) => Number::Integer(arg.get::<u16>().into()),
        (DType::U32, _) => Number::Integer(arg.get::<u32>().into()),
        (DType::U64, _) => Number::Integer(arg.get::<u64>().into()),
        (DType::Usize, _) => Number::Integer(arg.get::<usize>() as i128),
        (DType::F16, _) => Number::Real(arg.get::<half::f16>().into()),
        (DType::Bf16, _) => Number::Real(arg.get::<half::bf16>().into()),
        (DType::F32, _) => Number::Real(arg.get::<f32>().into()),
        (DType::F64, _) => Number::Real(arg.get()),
    }
}
