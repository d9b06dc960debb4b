//! Device arrays as arguments.

use std::ptr;

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut};

use super::memory::Handle;
use super::{DeviceArray, DeviceMemory, DeviceView, DeviceViewMut};
use crate::args::{
    ArrayMemory, Destination, Readable, Sealed, Split, SplitMut, Writable, check_split,
};
use crate::call::{Arg, ArgKind, Storable};
use crate::error::Error;
use crate::shape::Geometry;

fn dense<T: Storable>(place: ArgKind, handle: Handle<'_>, len: usize) -> Arg<'_, DeviceMemory> {
    // SAFETY: the handle borrows that many elements, uniquely if the place says so.
    unsafe { Arg::dense(place, T::ERASED, ptr::null(), len) }.with_handle(handle)
}

fn strided<'a, T: Storable>(
    place: ArgKind,
    handle: Handle<'a>,
    geometry: &'a Geometry,
) -> Arg<'a, DeviceMemory> {
    let offset =
        ptr::without_provenance(geometry.offset.wrapping_mul(size_of::<T>() as isize) as usize);
    // SAFETY: a geometry stays within what its handle borrows, and a mutable one is `distinct`.
    unsafe { Arg::strided(place, T::ERASED, offset, &geometry.shape, &geometry.strides) }
        .with_handle(handle)
}

fn pieces<const N: usize>(
    whole: &Geometry,
    axis: usize,
    sizes: [usize; N],
) -> Result<[Geometry; N], Error> {
    check_split(&whole.shape, axis, &sizes)?;
    let mut end = 0;
    Ok(sizes.map(|size| {
        end += size;
        whole.narrow(axis, end - size, size)
    }))
}

macro_rules! readable {
    ($($ty:ty: |$this:ident| $arg:expr, $view:expr;)*) => {$(
        impl<T: Storable> Sealed for $ty {}

        impl<T: Storable> Readable for $ty {
            type StoredIn = DeviceMemory;
            type Stored = T;

            fn arg(&self) -> Arg<'_, DeviceMemory> {
                let $this = self;
                $arg
            }
        }

        impl<T: Storable> Split for $ty {
            type Part<'a> = DeviceView<'a, T> where Self: 'a;

            fn parts<const N: usize>(&self, axis: usize, sizes: [usize; N]) -> Result<[Self::Part<'_>; N], Error> {
                let $this = self;
                let whole: DeviceView<'_, T> = $view;
                Ok(pieces(&whole.geometry, axis, sizes)?.map(|piece| DeviceView::new(whole.handle.duplicate(), piece)))
            }
        }
    )*};
}

readable! {
    CudaSlice<T>: |it| dense::<T>(ArgKind::Shared, Handle::shared(&it.as_view()), it.len()), it.into();
    CudaView<'_, T>: |it| dense::<T>(ArgKind::Shared, Handle::shared(it), it.len()), it.slice(..).into();
    CudaViewMut<'_, T>: |it| dense::<T>(ArgKind::Shared, Handle::shared(&it.as_view()), it.len()), it.as_view().into();
    DeviceArray<T>: |it| strided::<T>(ArgKind::Shared, Handle::shared(&it.as_slice()), &it.buffer.geometry), it.view();
    DeviceView<'_, T>: |it| strided::<T>(ArgKind::Shared, it.handle.duplicate(), &it.geometry), it.view();
    DeviceViewMut<'_, T>: |it| strided::<T>(ArgKind::Shared, it.handle.duplicate(), &it.geometry), it.view();
}

macro_rules! writable {
    ($($ty:ty: |$this:ident| $arg:expr, $view:expr;)*) => {$(
        impl<T: Storable> Writable for $ty {
            fn arg_mut(&mut self) -> Arg<'_, DeviceMemory> {
                let $this = self;
                $arg
            }
        }

        impl<T: Storable> SplitMut for $ty {
            type PartMut<'a> = DeviceViewMut<'a, T> where Self: 'a;

            fn parts_mut<const N: usize>(
                &mut self,
                axis: usize,
                sizes: [usize; N],
            ) -> Result<[Self::PartMut<'_>; N], Error> {
                let $this = self;
                let whole: DeviceViewMut<'_, T> = $view;
                Ok(pieces(&whole.geometry, axis, sizes)?.map(|piece| DeviceViewMut::new(whole.handle.duplicate(), piece)))
            }
        }
    )*};
}

fn dense_mut<T: Storable>(view: CudaViewMut<'_, T>) -> Arg<'_, DeviceMemory> {
    let len = view.len();
    dense::<T>(ArgKind::Unique, Handle::unique(view), len)
}

writable! {
    CudaSlice<T>: |it| dense_mut(it.as_view_mut()), it.into();
    CudaViewMut<'_, T>: |it| dense_mut(it.slice_mut(..)), it.slice_mut(..).into();
    DeviceArray<T>: |it| strided::<T>(ArgKind::Unique, Handle::unique(it.buffer.bytes.as_view_mut()), &it.buffer.geometry), it.view_mut();
    DeviceViewMut<'_, T>: |it| strided::<T>(ArgKind::Unique, it.handle.duplicate(), &it.geometry), it.view_mut();
}

macro_rules! outputs {
    ($($view:ident),*) => {$(
        impl<T: Storable> Destination for $view<'_, T> {
            type StoredIn = DeviceMemory;
            type Stored = T;

            fn output(&mut self) -> Arg<'_, DeviceMemory> {
                self.arg_mut()
            }
        }
    )*};
}
outputs!(CudaViewMut, DeviceViewMut);

fn parts<'a, T>(arg: Arg<'a, DeviceMemory>) -> (Handle<'a>, Geometry) {
    let geometry = Geometry {
        offset: arg.address().addr() as isize / size_of::<T>() as isize,
        shape: arg.shape().into(),
        strides: arg.strides().into(),
    };
    (arg.into_handle().expect("an array has a handle"), geometry)
}

impl ArrayMemory for DeviceMemory {
    type View<'a, T: Storable> = DeviceView<'a, T>;
    type ViewMut<'a, T: Storable> = DeviceViewMut<'a, T>;

    unsafe fn view<T: Storable>(arg: Arg<'_, Self>) -> DeviceView<'_, T> {
        let (handle, geometry) = parts::<T>(arg);
        DeviceView::new(handle, geometry)
    }

    unsafe fn view_mut<T: Storable>(arg: Arg<'_, Self>) -> DeviceViewMut<'_, T> {
        let (handle, geometry) = parts::<T>(arg);
        DeviceViewMut::new(handle, geometry)
    }

    unsafe fn duplicate<'a>(handle: &Self::Handle<'a>) -> Self::Handle<'a> {
        handle.duplicate()
    }
}
