//! Fresh arrays on the host.

use std::alloc;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::{self, NonNull};

use ndarray::{ArrayD, ArrayRef, ArrayViewMut, Dimension, IxDyn};

use crate::call::{Arg, Element, ElementType, Memory, Storable};
use crate::error::Error;
use crate::shape::checked_len;

/// Memory that is laid out as a `Vec` of some element type.
#[derive(Debug)]
pub(crate) struct Allocation {
    address: NonNull<u8>,
    layout: alloc::Layout,
}

impl Allocation {
    pub(crate) fn new(bytes: usize, align: usize, zeroed: bool) -> Result<Self, Error> {
        let this = Self::plain(bytes, align, zeroed)?;
        prefer_huge_pages(this.address(), bytes);
        Ok(this)
    }

    /// Memory that starts at a page, and of which only a few scattered pages will be used.
    pub(crate) fn sparse(bytes: usize) -> Result<Self, Error> {
        let this = Self::plain(bytes, 4096, false)?;
        #[cfg(target_os = "linux")]
        advise(this.address(), bytes, libc::MADV_NOHUGEPAGE);
        Ok(this)
    }

    fn plain(bytes: usize, align: usize, zeroed: bool) -> Result<Self, Error> {
        let layout = alloc::Layout::from_size_align(bytes, align)
            .map_err(|_| Error::OutOfMemory { bytes })?;
        let address = match (bytes, zeroed) {
            (0, _) => ptr::without_provenance_mut(align),
            // SAFETY: the size is not zero.
            (_, true) => unsafe { alloc::alloc_zeroed(layout) },
            // SAFETY: the size is not zero.
            (_, false) => unsafe { alloc::alloc(layout) },
        };
        let address = NonNull::new(address).ok_or(Error::OutOfMemory { bytes })?;
        Ok(Self { address, layout })
    }

    pub(crate) fn address(&self) -> *mut u8 {
        self.address.as_ptr()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.layout.size() != 0 {
            // SAFETY: `new` allocated it with this layout.
            unsafe { alloc::dealloc(self.address(), self.layout) };
        }
    }
}

// SAFETY: it owns plain bytes.
unsafe impl Send for Allocation {}
// SAFETY: it owns plain bytes, and gives out only a raw pointer to them.
unsafe impl Sync for Allocation {}

/// Asks for huge pages behind a new array, on Linux. Faulting in small ones takes several times as long as filling them.
#[cfg_attr(
    not(target_os = "linux"),
    expect(unused_variables, reason = "only Linux takes the advice")
)]
pub(crate) fn prefer_huge_pages(address: *mut u8, bytes: usize) {
    #[cfg(target_os = "linux")]
    advise(address, bytes, libc::MADV_HUGEPAGE);
}

/// Asks for or against transparent huge pages.
#[cfg(target_os = "linux")]
fn advise(address: *mut u8, bytes: usize, advice: libc::c_int) {
    const HUGE_PAGE: usize = 2 << 20;
    if bytes >= 2 * HUGE_PAGE && !cfg!(miri) {
        let skipped = address.addr().next_multiple_of(HUGE_PAGE) - address.addr();
        let len = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range is inside the allocation, and the advice changes none of its contents.
        unsafe { libc::madvise(address.add(skipped).cast(), len, advice) };
    }
}

/// A host array of standard layout, whose element type is erased.
#[derive(Debug)]
pub struct Buffer {
    allocation: Allocation,
    ty: ElementType,
    shape: IxDyn,
}

impl Buffer {
    /// # Safety
    /// Unless it is `zeroed`, every element must be written before [`Self::typed`] is called.
    pub(crate) unsafe fn new(
        ty: ElementType,
        shape: &[usize],
        zeroed: bool,
    ) -> Result<Self, Error> {
        let bytes = checked_len(shape, ty.size())? * ty.size();
        Ok(Self {
            allocation: Allocation::new(bytes, ty.align(), zeroed)?,
            ty,
            shape: IxDyn(shape),
        })
    }

    /// A copy of an argument that is one struct or enum.
    pub(crate) fn of_record<M: Memory>(arg: &Arg<'_, M>) -> Result<Self, Error> {
        // SAFETY: the copy has room for the argument, which fills it.
        unsafe {
            let copy = Self::new(arg.ty(), &[], false)?;
            copy.address().copy_from(arg.first(), arg.ty().size());
            Ok(copy)
        }
    }

    /// The same bytes as numbers of another type, of the same size and alignment.
    ///
    /// # Safety
    /// They are values of that type.
    #[cfg(feature = "candle")]
    pub(crate) unsafe fn reinterpreted(self, ty: ElementType) -> Self {
        Self { ty, ..self }
    }

    pub(crate) fn address(&self) -> *mut u8 {
        self.allocation.address()
    }

    pub(crate) fn ty(&self) -> ElementType {
        self.ty
    }

    pub(crate) fn bytes(&self) -> usize {
        self.allocation.layout.size()
    }

    /// An array of zeros.
    pub fn zeros<T: Element>(shape: &[usize]) -> Result<ArrayD<T>, Error> {
        // SAFETY: it is zeroed, and that is a value of every element type.
        Ok(unsafe { Self::new(T::TYPE, shape, true) }?.typed())
    }

    /// A copy of an array.
    pub fn copy_of<T: Storable, D: Dimension>(array: &ArrayRef<T, D>) -> Result<ArrayD<T>, Error> {
        // SAFETY: `assign_to` writes every element, through a view of the buffer's own shape.
        unsafe {
            let copy = Self::new(T::ERASED, array.shape(), false)?;
            let first = copy.address().cast::<MaybeUninit<T>>();
            array.assign_to(ArrayViewMut::from_shape_ptr(array.raw_dim(), first));
            Ok(copy.typed())
        }
    }

    pub(crate) fn shape(&self) -> &[usize] {
        Dimension::as_array_view(&self.shape)
            .to_slice()
            .unwrap_or_default()
    }

    /// The array. Panics unless it holds `T`.
    pub fn typed<T: Storable>(self) -> ArrayD<T> {
        assert_eq!(self.ty, T::ERASED);
        let allocation = ManuallyDrop::new(self.allocation);
        let len = allocation.layout.size() / size_of::<T>();
        // SAFETY: the global allocator gave this memory for `len` values of `T`, which the caller
        // of `new` has written, and `shape` has that many elements.
        unsafe {
            let elements = Vec::from_raw_parts(allocation.address().cast(), len, len);
            ArrayD::from_shape_vec_unchecked(self.shape, elements)
        }
    }
}
