//! The C interface of DLPack 1.3, through which array libraries lend their memory to each other.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;

use pyo3::ffi::PyObject;

use crate::abi::DType;
use crate::call::ElementType;

/// `DLPackVersion`. Structures of one major version have one layout.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Version {
    pub(super) major: u32,
    pub(super) minor: u32,
}

pub(super) const VERSION: Version = Version { major: 1, minor: 3 };

/// `DLDevice`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Device {
    pub(super) kind: i32,
    pub(super) id: i32,
}

impl Device {
    pub(super) const CPU: Self = Self { kind: 1, id: 0 };
    const CUDA: i32 = 2;
    const CUDA_PINNED: i32 = 3;
    const CUDA_MANAGED: i32 = 13;

    /// The CPU or the GPU that works on this memory, if we have a back end for it.
    pub(super) fn processor(self) -> Option<Self> {
        match self.kind {
            kind if kind == Self::CPU.kind || kind == Self::CUDA_PINNED => Some(Self::CPU),
            Self::CUDA | Self::CUDA_MANAGED => Some(Self {
                kind: Self::CUDA,
                ..self
            }),
            _ => None,
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Self::CUDA => write!(f, "CUDA device {}", self.id),
            _ if *self == Self::CPU => f.write_str("the CPU"),
            kind => write!(f, "a device of DLPack's type {kind}"),
        }
    }
}

/// `DLDataType`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

/// Each type that kernels and DLPack both have: its code there, and its name in NumPy and PyTorch.
pub(super) const TYPES: [(ElementType, u8, &str); 15] = [
    (ElementType::real(DType::F32), 2, "float32"),
    (ElementType::real(DType::F64), 2, "float64"),
    (ElementType::real(DType::F16), 2, "float16"),
    (ElementType::real(DType::Bf16), 4, "bfloat16"),
    (ElementType::real(DType::I64), 0, "int64"),
    (ElementType::real(DType::I32), 0, "int32"),
    (ElementType::real(DType::I16), 0, "int16"),
    (ElementType::real(DType::I8), 0, "int8"),
    (ElementType::real(DType::U64), 1, "uint64"),
    (ElementType::real(DType::U32), 1, "uint32"),
    (ElementType::real(DType::U16), 1, "uint16"),
    (ElementType::real(DType::U8), 1, "uint8"),
    (ElementType::real(DType::Bool), 6, "bool"),
    (ElementType::number(DType::F32, true), 5, "complex64"),
    (ElementType::number(DType::F64, true), 5, "complex128"),
];

/// The position in [`TYPES`] of a type that other libraries have.
pub(super) fn type_number(ty: ElementType) -> usize {
    (TYPES.iter().position(|it| it.0 == ty)).expect("the table has every foreign type")
}

impl DataType {
    pub(super) fn of(ty: ElementType) -> Self {
        Self {
            code: TYPES[type_number(ty)].1,
            bits: 8 * ty.size() as u8,
            lanes: 1,
        }
    }

    pub(super) fn element(self) -> Option<ElementType> {
        let is_it = |it: &&(ElementType, u8, &str)| {
            (it.1, 8 * it.0.size(), 1) == (self.code, self.bits.into(), self.lanes)
        };
        Some(TYPES.iter().find(is_it)?.0)
    }
}

/// `DLTensor`.
#[repr(C)]
pub(super) struct Tensor {
    pub(super) data: *mut u8,
    pub(super) device: Device,
    pub(super) ndim: i32,
    pub(super) dtype: DataType,
    pub(super) shape: *const i64,
    /// In elements. Null stands for row-major order with no gaps.
    pub(super) strides: *const i64,
    pub(super) byte_offset: u64,
}

/// `DLManagedTensor`, which cannot say that it is read-only.
#[repr(C)]
pub(super) struct Legacy {
    pub(super) tensor: Tensor,
    pub(super) context: *mut c_void,
    pub(super) deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

impl Legacy {
    /// The name of a capsule that holds one, until a consumer takes it.
    pub(super) const CAPSULE: &CStr = c"dltensor";
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
pub(super) struct Managed {
    pub(super) version: Version,
    pub(super) context: *mut c_void,
    pub(super) deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub(super) flags: u64,
    pub(super) tensor: Tensor,
}

impl Managed {
    /// The name of a capsule that holds one, until a consumer takes it.
    pub(super) const CAPSULE: &CStr = c"dltensor_versioned";
    pub(super) const READ_ONLY: u64 = 1;
    pub(super) const IS_COPIED: u64 = 2;
}

/// Takes the allocator's context, the name of an exception's class, and its message.
pub(super) type SetError = unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char);

/// `DLPackExchangeAPI`: the functions of an array class, which do not go through Python and do not wait
/// for a stream. Each gives 0 on success. All but `allocate` otherwise set a Python exception.
#[repr(C)]
pub(super) struct ExchangeApi {
    pub(super) version: Version,
    /// The functions for an earlier major version, or null.
    pub(super) previous: *const Self,
    pub(super) allocate:
        unsafe extern "C" fn(*mut Tensor, *mut *mut Managed, *mut c_void, SetError) -> c_int,
    pub(super) from_object: unsafe extern "C" fn(*mut PyObject, *mut *mut Managed) -> c_int,
    /// It takes over the tensor.
    pub(super) to_object: unsafe extern "C" fn(*mut Managed, *mut *mut PyObject) -> c_int,
    /// It fills in a tensor that owns nothing.
    pub(super) view_of_object: Option<unsafe extern "C" fn(*mut PyObject, *mut Tensor) -> c_int>,
    pub(super) current_stream: unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int,
}

impl ExchangeApi {
    pub(super) const CAPSULE: &CStr = c"dlpack_exchange_api";
}

// SAFETY: a library's table is static, and never changes.
unsafe impl Sync for ExchangeApi {}
