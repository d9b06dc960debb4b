//! Parts of arguments, for calls that the runtime makes itself.

use super::ArrayMemory;
use crate::call::{Arg, ElementType};
use crate::shape::Geometry;

/// Part of an array, as elements of `ty`.
///
/// # Safety
/// The geometry stays inside the array, which is borrowed for `'p`. If that is `Unique`, the geometry's
/// elements are distinct, and no other argument that is in use has any of them.
pub(crate) unsafe fn part<'p, 'a: 'p, M: ArrayMemory>(
    whole: &Arg<'a, M>,
    ty: ElementType,
    geometry: &'p Geometry,
) -> Arg<'p, M> {
    let Geometry {
        offset,
        shape,
        strides,
    } = geometry;
    // An empty view's offset may lie outside the array.
    let bytes = offset * ty.size() as isize * isize::from(geometry.len() != 0);
    let address = whole.address().wrapping_offset(bytes);
    // SAFETY: the part is inside the array, and what is written through it is accessed in no other way.
    unsafe {
        with_handle_of(
            Arg::strided(whole.kind(), ty, address, shape, strides),
            whole,
        )
    }
}

/// The same argument once more.
///
/// # Safety
/// The original is borrowed for `'p`, and not used while the copy is.
pub(crate) unsafe fn duplicate<'p, 'a: 'p, M: ArrayMemory>(arg: &Arg<'a, M>) -> Arg<'p, M> {
    // SAFETY: the caller's promise.
    unsafe { with_handle_of(arg.in_other_memory(), arg) }
}

/// # Safety
/// What is written through one of the two is not accessed through the other.
unsafe fn with_handle_of<'p, 'a: 'p, M: ArrayMemory>(
    arg: Arg<'p, M>,
    whole: &Arg<'a, M>,
) -> Arg<'p, M> {
    let Some(handle) = whole.handle() else {
        return arg;
    };
    // SAFETY: the caller's promise. A handle only borrows, so it may do so for less time.
    arg.with_handle(unsafe {
        std::mem::transmute::<M::Handle<'a>, M::Handle<'p>>(M::duplicate(handle))
    })
}
