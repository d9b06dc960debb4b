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
    // A handle only borrows, so it may do so for less time.
    unsafe {
        let arg = Arg::strided(whole.kind(), ty, address, shape, strides);
        match whole.handle() {
            Some(handle) => arg.with_handle(std::mem::transmute::<M::Handle<'a>, M::Handle<'p>>(
                M::duplicate(handle),
            )),
            None => arg,
        }
    }
}
