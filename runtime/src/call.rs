//! A call of a kernel with its types erased, as every back end receives it.

use std::{ptr, slice};

use crate::abi::{Kernel, Operand};
use crate::backend::Memory;
use crate::element::{Element, Kind};
use crate::random::Seed;
use crate::reduction::Reduction;

/// One call of a kernel.
pub struct Call<'c, 'a, M: Memory> {
    /// The kernel as the user wrote it, even for a gradient.
    pub kernel: &'static Kernel,
    /// What is asked of it.
    pub op: Op<'c>,
    /// Ignored unless the kernel is random.
    pub seed: Seed,
    /// One for each operand of [`Self::program`], less the scratch rows.
    pub args: &'c mut [Arg<'a, M>],
}

/// What a call does with a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op<'c> {
    /// Stores each output.
    Map,
    /// As `Map`, where output `k` is the [`Arg::alias`] of argument `k`.
    Update,
    /// Reduces each output over these axes of the broadcast shape, or over all of them.
    Reduce(Reduction, Option<&'c [usize]>),
    /// Runs the gradient, and sums each output to the shape of its input.
    Vjp {
        /// Whether the sums are added to what the outputs hold. A fresh output holds zeros.
        add: bool,
    },
}

impl<M: Memory> Call<'_, '_, M> {
    /// The code to run: the kernel, or its gradient.
    #[inline]
    pub fn program(&self) -> &'static Kernel {
        match (self.op, self.kernel.vjp) {
            (Op::Vjp { .. }, Some(vjp)) => vjp,
            _ => self.kernel,
        }
    }
}

/// Where the values of an argument are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Nowhere: it is optional, and was not given.
    Absent,
    /// In the argument itself. As an output, of a reduction over all axes, the back end puts it there.
    Value,
    /// In an array that may only be read.
    Shared,
    /// In an array that may be written.
    Unique,
    /// In an array of standard layout that the back end is to allocate.
    Fresh,
}

#[derive(Clone, Copy)]
enum Layout<'a> {
    Dense(usize),
    /// A slice of arrays.
    Packed([usize; 2], &'a [isize; 2]),
    Strided(&'a [usize], &'a [isize]),
}

/// One argument or result of a call.
pub struct Arg<'a, M: Memory> {
    pub(crate) place: Place,
    pub(crate) kind: Kind,
    /// The scalars in one unit of a stride.
    pub(crate) unit: u8,
    /// The element at index zero. With a handle, this is its distance from the handle's address.
    pub(crate) address: *mut u8,
    layout: Layout<'a>,
    /// The bytes of a [`Place::Value`].
    pub(crate) value: [u64; 2],
    /// What else the back end needs to know of an array, such as the buffer that owns it.
    pub(crate) handle: Option<M::Handle<'a>>,
}

impl<'a, M: Memory> Arg<'a, M> {
    #[inline]
    fn new(place: Place, kind: Kind) -> Self {
        Self {
            place,
            kind,
            unit: kind.scalars() as u8,
            address: ptr::null_mut(),
            layout: Layout::Strided(&[], &[]),
            value: [0; 2],
            handle: None,
        }
    }

    /// An optional argument that is not given, or a gradient that is not wanted.
    #[inline]
    pub fn absent() -> Self {
        Self::new(Place::Absent, bool::KIND)
    }

    /// A result for the back end to allocate.
    #[inline]
    pub fn fresh(kind: Kind) -> Self {
        Self::new(Place::Fresh, kind)
    }

    /// A result for the back end to allocate, if `wanted`.
    #[inline]
    pub fn fresh_if(wanted: bool, kind: Kind) -> Self {
        Self::new(if wanted { Place::Fresh } else { Place::Absent }, kind)
    }

    /// A scalar.
    #[inline]
    pub fn scalar<T: Element>(value: T) -> Self {
        let mut arg = Self::new(Place::Value, T::KIND);
        // SAFETY: no element is larger or more aligned than two `u64`s.
        unsafe { arg.value.as_mut_ptr().cast::<T>().write(value) };
        arg
    }

    /// An array of one axis, with no gaps.
    ///
    /// # Safety
    /// As for [`Self::strided`].
    #[inline]
    pub unsafe fn dense(place: Place, kind: Kind, address: *const u8, len: usize) -> Self {
        Self {
            address: address.cast_mut(),
            layout: Layout::Dense(len),
            ..Self::new(place, kind)
        }
    }

    /// `len` arrays of `N` elements each, with no gaps.
    ///
    /// # Safety
    /// As for [`Self::strided`].
    #[inline]
    pub(crate) unsafe fn packed<const N: usize>(
        place: Place,
        kind: Kind,
        address: *const u8,
        len: usize,
    ) -> Self {
        Self {
            address: address.cast_mut(),
            layout: Layout::Packed([len, N], const { &[N as isize, 1] }),
            ..Self::new(place, kind)
        }
    }

    /// An array, with one stride for each axis. Strides count elements.
    ///
    /// # Safety
    /// `place` is `Shared` or `Unique`. For `'a`, every index gives an aligned and valid element
    /// that nothing else writes. Those of a `Unique` array are distinct, and nothing else reads them.
    #[inline]
    pub unsafe fn strided(
        place: Place,
        kind: Kind,
        address: *const u8,
        shape: &'a [usize],
        strides: &'a [isize],
    ) -> Self {
        Self {
            address: address.cast_mut(),
            layout: Layout::Strided(shape, strides),
            ..Self::new(place, kind)
        }
    }

    /// The same array once more, as the output of an [`Op::Update`]. It has no handle.
    #[inline]
    pub fn alias<'b>(&self) -> Arg<'b, M>
    where
        'a: 'b,
    {
        Arg {
            unit: self.unit,
            address: self.address,
            layout: self.layout,
            ..self.in_other_memory()
        }
    }

    /// The same absent, fresh or scalar argument, for another memory.
    #[inline]
    pub(crate) fn in_other_memory<'b, N: Memory>(&self) -> Arg<'b, N> {
        Arg {
            value: self.value,
            ..Arg::new(self.place, self.kind)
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
            layout: Layout::Strided(like.shape(), like.strides()),
            unit: like.unit,
            ..self
        }
    }

    /// Attaches what the back end needs to know of the array.
    #[inline]
    pub(crate) fn with_handle(mut self, handle: M::Handle<'a>) -> Self {
        self.handle = Some(handle);
        self
    }

    /// Whether it is given.
    #[inline]
    pub fn is_present(&self) -> bool {
        self.place != Place::Absent
    }

    /// The scalar of a [`Place::Value`].
    #[inline]
    pub(crate) fn get<T: Element>(&self) -> T {
        assert!(self.place == Place::Value && self.kind == T::KIND);
        // SAFETY: a value of this type was written there.
        unsafe { self.value.as_ptr().cast::<T>().read() }
    }

    /// The lengths of all its axes. A result that is yet to be allocated has none.
    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        match &self.layout {
            Layout::Dense(len) => slice::from_ref(len),
            Layout::Packed(shape, _) => shape,
            Layout::Strided(shape, _) => shape,
        }
    }

    /// The strides of all its axes, in units of [`Self::unit`] scalars.
    #[inline]
    pub(crate) fn strides(&self) -> &'a [isize] {
        match self.layout {
            Layout::Dense(_) => &[1],
            Layout::Packed(_, strides) => strides,
            Layout::Strided(_, strides) => strides,
        }
    }

    /// The axes that broadcast: those before the core and fixed axes of `operand`.
    #[inline]
    pub(crate) fn outer_shape(&self, operand: &Operand) -> &[usize] {
        let shape = self.shape();
        &shape[..(shape.len()).saturating_sub(operand.core.len() + operand.fixed.len())]
    }
}
