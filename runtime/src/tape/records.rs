//! Arrays of structs whose Rust type the tape does not know: a call's results, and their gradients.

use super::view::{Array, ErasedView, ViewOn};
use crate::abi::Record;
use crate::args::{ArrayMemory, Writable, part};
use crate::backend::Backend;
use crate::call::{Arg, ElementType};
use crate::error::Error;
use crate::shape::{Geometry, checked_len};

/// Structs in standard layout, which lie in a back end's array of words.
pub(super) struct Records<A> {
    pub(super) words: A,
    ty: ElementType,
    geometry: Geometry,
}

impl<A: Writable<StoredIn: ArrayMemory> + Send + Sync + 'static> Array<A::StoredIn> for Records<A> {
    fn shared(&self) -> Arg<'_, A::StoredIn> {
        // SAFETY: `zeros` made room for these structs.
        unsafe { structs(self.words.arg(), self.ty, &self.geometry) }
    }

    fn unique(&mut self) -> Arg<'_, A::StoredIn> {
        // SAFETY: `zeros` made room for these structs.
        unsafe { structs(self.words.arg_mut(), self.ty, &self.geometry) }
    }
}

/// The structs that start at the first aligned address among the words.
///
/// # Safety
/// There is room for them.
unsafe fn structs<'a, M: ArrayMemory>(
    words: Arg<'a, M>,
    ty: ElementType,
    geometry: &'a Geometry,
) -> Arg<'a, M> {
    let padding = words.address().addr().wrapping_neg() % ty.align();
    // SAFETY: the caller's promise.
    unsafe { part(&words.retyped(ty, padding), ty, geometry) }
}

/// Structs whose bytes are zero. That need not be a value of their type, so only kernels may read them
/// until one has written them.
pub(super) fn zeros<B: Backend>(
    backend: B,
    ty: ElementType,
    shape: &[usize],
) -> Result<ViewOn<B>, Error> {
    let bytes = checked_len(shape, ty.size())? * ty.size() + ty.align();
    Ok(ErasedView::of(Records {
        words: backend.zeros::<u64>(&[bytes.div_ceil(size_of::<u64>())])?,
        ty,
        geometry: Geometry::standard(shape),
    }))
}

/// The type of each float field, and its layout as an array of its own, for structs that have this layout.
pub(super) fn float_fields(
    record: &Record,
    structs: &Geometry,
) -> impl Iterator<Item = (ElementType, Geometry)> {
    let floats = record.fields.iter().filter(|field| field.dtype.is_float());
    floats.map(|field| {
        let scalars = (record.size / field.dtype.size()) as isize;
        let geometry = Geometry {
            offset: structs.offset * scalars + (field.offset / field.dtype.size()) as isize,
            shape: structs.shape.clone(),
            strides: structs
                .strides
                .iter()
                .map(|stride| stride.wrapping_mul(scalars))
                .collect(),
        };
        (ElementType::real(field.dtype), geometry)
    })
}
