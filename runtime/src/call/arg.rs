//! One argument of a call: a scalar or an array, with its element type erased.

use std::{ptr, slice};

use super::{Element, ElementType, Memory, Ranges, Storable};
use crate::abi::{DType, Role};

/// Where an argument's values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgKind {
    /// Nowhere: it is optional, and was not given.
    Absent,
    /// In the argument itself: a scalar input, or the result of a reduction over all axes. A record is
    /// borrowed from the caller, on the host.
    Value,
    /// In an array that may only be read.
    Shared,
    /// In an array that may be written.
    Unique,
    /// In an array of standard layout that the back end is to allocate.
    Fresh,
    /// Nowhere: they are the coordinates in a shape, from [`Arg::starts`] on. For `..` it has no axes.
    Index,
}

impl ArgKind {
    /// Whether an argument of this kind can be that of an operand with this role.
    #[inline]
    pub(crate) fn serves(self, role: Role) -> bool {
        match self {
            Self::Absent | Self::Unique => true,
            Self::Value | Self::Shared | Self::Index => role == Role::In,
            Self::Fresh => matches!(role, Role::Out | Role::Shared(_)),
        }
    }
}

#[derive(Clone, Copy)]
enum Axes<'a> {
    Dense(usize),
    /// A slice of arrays.
    Packed([usize; 2], &'a [isize; 2]),
    Strided(&'a [usize], &'a [isize]),
    Ranges(&'a Ranges),
}

/// One argument or result of a call.
///
/// Back ends trust its fields, so only the constructors set them.
pub struct Arg<'a, M: Memory> {
    kind: ArgKind,
    ty: ElementType,
    /// How many scalars a stride of 1 stands for.
    unit: u32,
    /// The address of the element at index zero or, with a handle, its offset in bytes from the handle's address.
    address: *mut u8,
    layout: Axes<'a>,
    /// The bytes of an [`ArgKind::Value`].
    value: [u64; 2],
    /// What else the back end needs to know of an array, such as the buffer that owns it.
    handle: Option<M::Handle<'a>>,
}

impl<'a, M: Memory> Arg<'a, M> {
    #[inline]
    fn new(kind: ArgKind, ty: ElementType) -> Self {
        Self {
            kind,
            ty,
            unit: ty.scalars() as u32,
            address: ptr::null_mut(),
            layout: Axes::Strided(&[], &[]),
            value: [0; 2],
            handle: None,
        }
    }

    /// An optional argument that is not given, or a gradient that is not wanted.
    #[inline]
    pub fn absent() -> Self {
        Self::new(ArgKind::Absent, bool::TYPE)
    }

    /// A result for the back end to allocate.
    #[inline]
    pub fn fresh(ty: ElementType) -> Self {
        Self::new(ArgKind::Fresh, ty)
    }

    /// A result for the back end to allocate, if `wanted`.
    #[inline]
    pub fn fresh_if(wanted: bool, ty: ElementType) -> Self {
        if wanted {
            Self::fresh(ty)
        } else {
            Self::absent()
        }
    }

    /// A scalar.
    #[inline]
    pub fn scalar<T: Element>(value: T) -> Self {
        let mut arg = Self::new(ArgKind::Value, T::TYPE);
        // SAFETY: no element is larger or more aligned than two `u64`s.
        unsafe { arg.value.as_mut_ptr().cast::<T>().write(value) };
        arg
    }

    /// One struct or enum.
    #[inline]
    pub fn record<T: Storable>(value: &'a T) -> Self {
        const { assert!(T::ERASED.is_record()) };
        Self {
            address: ptr::from_ref(value).cast_mut().cast(),
            ..Self::new(ArgKind::Value, T::ERASED)
        }
    }

    /// One struct or enum of this type.
    ///
    /// # Safety
    /// One lies at the address, on the host, for `'a`.
    pub(crate) unsafe fn record_at(ty: ElementType, address: *const u8) -> Self {
        Self {
            address: address.cast_mut(),
            ..Self::new(ArgKind::Value, ty)
        }
    }

    /// The argument for an `#[index]` parameter.
    #[inline]
    pub fn index(ranges: &'a Ranges) -> Self {
        // Not `usize::TYPE`, which is how arrays store it: `u32` on a 32-bit target.
        let ty = ElementType::number(DType::Usize, false);
        Self {
            layout: Axes::Ranges(ranges),
            ..Self::new(ArgKind::Index, ty)
        }
    }

    /// An array of one axis, with no gaps.
    ///
    /// # Safety
    /// As for [`Self::strided`].
    #[inline]
    pub unsafe fn dense(kind: ArgKind, ty: ElementType, address: *const u8, len: usize) -> Self {
        Self {
            address: address.cast_mut(),
            layout: Axes::Dense(len),
            ..Self::new(kind, ty)
        }
    }

    /// `len` arrays of `N` elements each, with no gaps.
    ///
    /// # Safety
    /// As for [`Self::strided`].
    #[inline]
    pub(crate) unsafe fn packed<const N: usize>(
        kind: ArgKind,
        ty: ElementType,
        address: *const u8,
        len: usize,
    ) -> Self {
        Self {
            address: address.cast_mut(),
            layout: Axes::Packed([len, N], const { &[N as isize, 1] }),
            ..Self::new(kind, ty)
        }
    }

    /// An array, with one stride for each axis. Strides count elements.
    ///
    /// # Safety
    /// `kind` is `Shared` or `Unique`. For `'a`, every index gives an aligned and valid element
    /// that nothing else writes. Those of a `Unique` array are distinct, and nothing else reads them.
    #[inline]
    pub unsafe fn strided(
        kind: ArgKind,
        ty: ElementType,
        address: *const u8,
        shape: &'a [usize],
        strides: &'a [isize],
    ) -> Self {
        Self {
            address: address.cast_mut(),
            layout: Axes::Strided(shape, strides),
            ..Self::new(kind, ty)
        }
    }

    /// The same array once more, as the output of a [`CallKind::Update`](super::CallKind::Update). It has no handle.
    ///
    /// # Safety
    /// If the array is `Unique`, the two are used only as the input and the output of such a call.
    #[inline]
    pub unsafe fn alias<'b>(&self) -> Arg<'b, M>
    where
        'a: 'b,
    {
        self.in_other_memory()
    }

    /// The same absent, fresh, scalar or index argument, for another memory.
    #[inline]
    pub(crate) fn in_other_memory<'b, N: Memory>(&self) -> Arg<'b, N>
    where
        'a: 'b,
    {
        Arg {
            unit: self.unit,
            address: self.address,
            layout: self.layout,
            value: self.value,
            ..Arg::new(self.kind, self.ty)
        }
    }

    /// Part of this array, with the shape and strides of `like`, from `first` bytes on.
    ///
    /// # Safety
    /// As for [`Self::strided`].
    pub(crate) unsafe fn laid_out_like<N: Memory>(
        self,
        like: &'a Arg<'_, N>,
        first: isize,
    ) -> Self {
        Self {
            address: self.address.wrapping_offset(first),
            layout: Axes::Strided(like.shape(), like.strides()),
            unit: like.unit,
            ..self
        }
    }

    /// Moves an array so many bytes on.
    ///
    /// # Safety
    /// As for [`Self::strided`], at the new address.
    pub(crate) unsafe fn advance(&mut self, bytes: isize) {
        self.address = self.address.wrapping_offset(bytes);
    }

    /// The same array, for reading.
    #[inline]
    pub(crate) fn read_only(self) -> Self {
        Self {
            kind: ArgKind::Shared,
            ..self
        }
    }

    /// One element of type `ty`, which lies so many bytes into this array.
    ///
    /// # Safety
    /// As for [`Self::strided`].
    pub(crate) unsafe fn retyped(self, ty: ElementType, bytes: usize) -> Self {
        Self {
            address: self.address.wrapping_add(bytes),
            handle: self.handle,
            ..Self::new(self.kind, ty)
        }
    }

    /// Attaches what the back end needs to know of the array.
    #[inline]
    pub(crate) fn with_handle(mut self, handle: M::Handle<'a>) -> Self {
        self.handle = Some(handle);
        self
    }

    /// The same array, where strides count scalars and not elements. A foreign array of complex
    /// numbers is aligned only to their parts.
    ///
    /// # Safety
    /// As for [`Self::strided`], with strides in that unit.
    pub(crate) unsafe fn with_scalar_strides(self) -> Self {
        Self { unit: 1, ..self }
    }

    /// A scalar of this type, from the [`Self::value`] of another.
    ///
    /// # Safety
    /// The bytes start with a value of that type.
    pub(crate) unsafe fn from_value(ty: ElementType, value: [u64; 2]) -> Self {
        Self {
            value,
            ..Self::new(ArgKind::Value, ty)
        }
    }

    pub(crate) fn kind(&self) -> ArgKind {
        self.kind
    }

    pub(crate) fn ty(&self) -> ElementType {
        self.ty
    }

    pub(crate) fn unit(&self) -> isize {
        self.unit as isize
    }

    pub(crate) fn address(&self) -> *mut u8 {
        self.address
    }

    pub(crate) fn value(&self) -> [u64; 2] {
        self.value
    }

    /// The address of the first element, also of a scalar, for reading. The memory is the host's.
    pub(crate) fn first(&self) -> *const u8 {
        match self.kind {
            ArgKind::Value if !self.ty.is_record() => self.value.as_ptr().cast(),
            _ => self.address,
        }
    }

    /// Where a back end puts the result of a reduction to a scalar.
    pub(crate) fn value_mut(&mut self) -> &mut [u64; 2] {
        &mut self.value
    }

    pub(crate) fn handle(&self) -> Option<&M::Handle<'a>> {
        self.handle.as_ref()
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn into_handle(self) -> Option<M::Handle<'a>> {
        self.handle
    }

    /// Whether it is given.
    #[inline]
    pub fn is_present(&self) -> bool {
        self.kind != ArgKind::Absent
    }

    /// The scalar of an [`ArgKind::Value`].
    #[inline]
    pub(crate) fn get<T: Element>(&self) -> T {
        assert!(self.kind == ArgKind::Value && self.ty == T::TYPE);
        // SAFETY: a value of this type was written there.
        unsafe { self.value.as_ptr().cast::<T>().read() }
    }

    /// The lengths of all its axes. A result that is yet to be allocated has none.
    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        match &self.layout {
            Axes::Dense(len) => slice::from_ref(len),
            Axes::Packed(shape, _) => shape,
            Axes::Strided(shape, _) => shape,
            Axes::Ranges(ranges) => &ranges.lens,
        }
    }

    /// The strides of all its axes, in units of `unit` scalars. An index has none.
    #[inline]
    pub(crate) fn strides(&self) -> &'a [isize] {
        match self.layout {
            Axes::Dense(_) => &[1],
            Axes::Packed(_, strides) => strides,
            Axes::Strided(_, strides) => strides,
            Axes::Ranges(_) => &[],
        }
    }

    /// The first coordinate along each axis of an index. Any other argument has none.
    #[inline]
    pub(crate) fn starts(&self) -> &'a [usize] {
        match self.layout {
            Axes::Ranges(ranges) => &ranges.starts,
            _ => &[],
        }
    }
}
