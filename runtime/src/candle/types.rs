//! Which of candle's types holds each of a kernel's.

use candle_core::DType as TensorType;

use crate::abi::{DType, Operand};
use crate::call::{Element, ElementType};

/// Calls a macro with each type that both libraries have: candle's name for it, and the type.
macro_rules! tensor_types {
    ($then:ident) => {
        $then! {
            U8: u8, U32: u32, I16: i16, I32: i32, I64: i64,
            F16: half::f16, BF16: half::bf16, F32: f32, F64: f64
        }
    };
}
pub(super) use tensor_types;

macro_rules! table {
    ($($name:ident: $ty:ty),*) => {
        &[$((TensorType::$name, <$ty>::TYPE)),*]
    };
}
const TYPES: &[(TensorType, ElementType)] = tensor_types!(table);

/// The type of a tensor's elements, unless it is a float of 8 bits or fewer.
pub(super) fn element_type(dtype: TensorType) -> Option<ElementType> {
    TYPES.iter().find(|it| it.0 == dtype).map(|it| it.1)
}

/// The type of the tensors that hold `ty`. candle has its masks in `u8`, and has no `usize`.
pub(super) fn tensor_type(ty: ElementType) -> Option<TensorType> {
    match ty.dtype {
        DType::Bool => Some(TensorType::U8),
        DType::Usize | DType::Isize if usize::BITS == 64 => Some(TensorType::I64),
        _ => TYPES.iter().find(|it| it.1 == ty).map(|it| it.0),
    }
}

/// The type as which a kernel takes a tensor for this operand.
///
/// Any byte will do for a `bool`, since kernels load it as a `u8` and compare that with zero.
pub(super) fn taken_as(operand: &Operand, dtype: TensorType) -> Option<ElementType> {
    let computed = ElementType::of(operand);
    match tensor_type(computed) == Some(dtype) {
        true => Some(computed),
        false => element_type(dtype),
    }
}
