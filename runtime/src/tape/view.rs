//! Shared arrays whose element type is erased, and views of them.

use std::any::Any;
use std::sync::{Arc, Mutex, Weak};

use ndarray::ArrayD;

use super::records::{self, Records};
use crate::abi::{Kernel, Record};
use crate::args::{ArrayMemory, Writable, duplicate, part};
use crate::backend::Backend;
use crate::call::{
    Arg, ArgKind, Call, CallKind, Element, ElementType, HostMemory, Seed, Storable, WithElement,
};
use crate::cpu::Serial;
use crate::error::{Error, lock};
use crate::shape::{Geometry, bind};

/// A back end's array, of any element type.
pub(super) trait Array<M: ArrayMemory>: Any + Send + Sync {
    fn shared(&self) -> Arg<'_, M>;
    fn unique(&mut self) -> Arg<'_, M>;
}

impl<A: Writable<StoredIn: ArrayMemory> + Any + Send + Sync> Array<A::StoredIn> for A {
    fn shared(&self) -> Arg<'_, A::StoredIn> {
        self.arg()
    }

    fn unique(&mut self) -> Arg<'_, A::StoredIn> {
        self.arg_mut()
    }
}

struct Storage<M: ArrayMemory> {
    array: Box<dyn Array<M>>,
    lease: Mutex<Weak<Lease<M>>>,
}

/// The one reference to a storage that all recorded calls share. A write to the array empties it, and
/// so those calls learn that their input is gone.
struct Lease<M: ArrayMemory>(Mutex<Option<Arc<Storage<M>>>>);

/// Some of the elements of an array. The geometry starts at the array's index zero, and stays inside it.
pub(super) struct ErasedView<M: ArrayMemory> {
    storage: Arc<Storage<M>>,
    pub(super) ty: ElementType,
    /// The layout of a struct, if a kernel has given the array.
    pub(super) record: Option<&'static Record>,
    pub(super) geometry: Geometry,
}

/// A view in the memory of back end `B`.
pub(super) type ViewOn<B> = ErasedView<<B as Backend>::Memory>;

impl<M: ArrayMemory> Clone for ErasedView<M> {
    fn clone(&self) -> Self {
        self.with(self.geometry.clone())
    }
}

impl<M: ArrayMemory> ErasedView<M> {
    pub(super) fn new(array: impl Writable<StoredIn = M> + Send + Sync + 'static) -> Self {
        Self::of(array)
    }

    pub(super) fn of(array: impl Array<M>) -> Self {
        let arg = array.shared();
        let (ty, mut geometry) = (arg.ty(), Geometry::standard(arg.shape()));
        geometry.strides = arg.strides().into();
        drop(arg);
        let storage = Arc::new(Storage {
            array: Box::new(array),
            lease: Mutex::default(),
        });
        Self {
            storage,
            ty,
            record: None,
            geometry,
        }
    }

    pub(super) fn zeros<B: Backend<Memory = M>>(
        backend: B,
        ty: ElementType,
        shape: &[usize],
    ) -> Result<Self, Error> {
        struct Zeros<'a, B>(B, &'a [usize]);

        impl<B: Backend> WithElement for Zeros<'_, B> {
            type Output = Result<ViewOn<B>, Error>;

            fn call<T: Element>(self) -> Self::Output {
                self.0.zeros::<T>(self.1).map(ErasedView::new)
            }
        }
        match ty.is_record() {
            true => records::zeros(backend, ty, shape),
            false => ty.with(Zeros(backend, shape)),
        }
    }

    pub(super) fn with(&self, geometry: Geometry) -> Self {
        Self {
            storage: self.storage.clone(),
            ty: self.ty,
            record: self.record,
            geometry,
        }
    }

    /// The view that broadcasts its first element to `shape`.
    pub(super) fn repeated(&self, shape: &[usize]) -> Self {
        assert!(self.geometry.len() > 0);
        self.with(Geometry {
            offset: self.geometry.offset,
            shape: shape.into(),
            strides: shape.iter().map(|_| 0).collect(),
        })
    }

    pub(super) fn has_floats(&self) -> bool {
        let in_fields = |record: &Record| record.fields.iter().any(|field| field.dtype.is_float());
        self.ty.dtype.is_float() || self.record.is_some_and(in_fields)
    }

    pub(super) fn shape(&self) -> &[usize] {
        &self.geometry.shape
    }

    /// Whether it shows its whole array, in that array's own layout.
    pub(super) fn is_whole(&self) -> bool {
        let whole = self.storage.array.shared();
        self.geometry.offset == 0
            && self.shape() == whole.shape()
            && *self.geometry.strides == *whole.strides()
    }

    /// Whether it is an array of standard layout that nothing else refers to.
    pub(super) fn is_own(&self) -> bool {
        Arc::strong_count(&self.storage) == 1 && self.is_whole() && self.geometry.is_standard()
    }

    /// The whole array. Panics unless it is an `A`.
    pub(super) fn array<A: Any>(&self) -> &A {
        let array = (&*self.storage.array as &dyn Any).downcast_ref();
        array.expect("the back ends of one memory have one type of array")
    }

    pub(super) fn arg(&self) -> Arg<'_, M> {
        // SAFETY: the geometry stays inside the array.
        unsafe { part(&self.storage.array.shared(), self.ty, &self.geometry) }
    }

    /// The same scalars, in an array that has an axis for the parts of complex numbers.
    pub(super) fn real(&self) -> Self {
        let mut real = self.with(real_geometry(self.ty, &self.geometry));
        real.ty.complex = false;
        real
    }

    /// The whole array, for writing. Panics if anything else refers to it.
    pub(super) fn whole_mut(&mut self) -> Arg<'_, M> {
        let storage = Arc::get_mut(&mut self.storage).expect("the array is not shared");
        storage.array.unique()
    }

    pub(super) fn view<T: Storable>(&self) -> M::View<'_, T> {
        assert_eq!(self.ty, T::ERASED);
        // SAFETY: it is an array of `T`.
        unsafe { M::view(self.arg()) }
    }

    /// Ends the lease that recorded calls have on the array, and says so, unless another view shares it.
    pub(super) fn end_leases(&mut self) -> bool {
        let lease = lock(&self.storage.lease).upgrade();
        if Arc::strong_count(&self.storage) > 1 + usize::from(lease.is_some()) {
            return false;
        }
        if let Some(lease) = lease {
            *lock(&lease.0) = None;
            *lock(&self.storage.lease) = Weak::new();
        }
        true
    }

    /// A mutable view, if [`Self::end_leases`] succeeds. This view must not be [`Self::repeated`].
    pub(super) fn view_mut<T: Storable>(&mut self) -> Option<M::ViewMut<'_, T>> {
        assert_eq!(self.ty, T::ERASED);
        self.end_leases().then_some(())?;
        let whole = Arc::get_mut(&mut self.storage)?.array.unique();
        // SAFETY: the geometry stays inside the array, and its elements are distinct `T`s.
        Some(unsafe { M::view_mut(part(&whole, self.ty, &self.geometry)) })
    }

    pub(super) fn download<B: Backend<Memory = M>, T: Storable>(
        &self,
        backend: B,
    ) -> Result<ArrayD<T>, Error> {
        if let Some(host) = (self as &dyn Any).downcast_ref::<ErasedView<HostMemory>>() {
            return Serial.upload(&host.view());
        }
        if let Some(records) =
            (&*self.storage.array as &dyn Any).downcast_ref::<Records<B::Array<u64>>>()
        {
            let (words, whole) = (
                backend.download(&records.words)?,
                self.storage.array.shared(),
            );
            let mut copy = records::zeros(Serial, self.ty, whole.shape())?;
            let bytes = whole.shape().iter().product::<usize>() * self.ty.size();
            // SAFETY: on a device the structs start at the first word, and the copy has room for them.
            unsafe {
                copy.whole_mut()
                    .address()
                    .copy_from(words.as_ptr().cast(), bytes)
            };
            return Serial.upload(&copy.with(self.geometry.clone()).view());
        }
        let whole = backend.download::<T>(self.array())?;
        if self.is_whole() {
            return Ok(whole);
        }
        // An array on a device is in standard layout, as its copy is.
        let mut copy = ErasedView::new(whole);
        copy.geometry = self.geometry.clone();
        Serial.upload(&copy.view())
    }

    pub(super) fn save(&self) -> Saved<M> {
        let mut known = lock(&self.storage.lease);
        let lease = known
            .upgrade()
            .unwrap_or_else(|| Arc::new(Lease(Mutex::new(Some(self.storage.clone())))));
        *known = Arc::downgrade(&lease);
        Saved {
            lease,
            ty: self.ty,
            geometry: self.geometry.clone(),
        }
    }
}

/// A view that keeps its array alive, but does not keep it from being written.
pub(super) struct Saved<M: ArrayMemory> {
    lease: Arc<Lease<M>>,
    ty: ElementType,
    geometry: Geometry,
}

impl<M: ArrayMemory> Saved<M> {
    /// `None` if the array has been written since.
    pub(super) fn restore(&self) -> Option<ErasedView<M>> {
        Some(ErasedView {
            storage: lock(&self.lease.0).clone()?,
            ty: self.ty,
            record: None,
            geometry: self.geometry.clone(),
        })
    }
}

/// The geometry of the scalars of an array of `ty`, with a last axis for the parts of a complex number.
pub(super) fn real_geometry(ty: ElementType, geometry: &Geometry) -> Geometry {
    let mut real = geometry.clone();
    if ty.complex {
        real.offset *= 2;
        real.strides = real.strides.iter().map(|at| at.wrapping_mul(2)).collect();
        real.shape.push(2);
        real.strides.push(1);
    }
    real
}

/// Runs a call, and gives the arrays of its `Fresh` arguments.
pub(super) fn launch<B: Backend>(
    backend: B,
    kernel: &'static Kernel,
    kind: CallKind<'_>,
    seed: Seed,
    args: &mut [Arg<'_, B::Memory>],
) -> Result<Vec<ViewOn<B>>, Error> {
    struct Typed<B: Backend>(B::Buffer);

    impl<B: Backend> WithElement for Typed<B> {
        type Output = ViewOn<B>;

        fn call<T: Element>(self) -> Self::Output {
            ErasedView::new(B::typed::<T>(self.0))
        }
    }
    let call = Call::new(kernel, kind, seed, args);
    let is_fresh = |arg: &Arg<'_, _>| arg.kind() == ArgKind::Fresh;
    // A back end's buffer gives its elements only to code that knows their type, so structs get memory here.
    let mut structs = Vec::from_iter(call.args.iter().map(|_| None));
    for (position, (operand, arg)) in call.pairs().enumerate() {
        if is_fresh(arg) && arg.ty().is_record() {
            let array = records::zeros(
                backend,
                arg.ty(),
                &bind(&call)?.result_shape(&call, position),
            )?;
            structs[position] = Some(ErasedView {
                record: operand.record,
                ..array
            });
        }
    }
    let mut given = Vec::from_iter(call.args.iter().zip(&mut structs).map(
        |(arg, array)| match array {
            Some(array) => array.whole_mut(),
            // SAFETY: the original is not used while this is.
            None => unsafe { duplicate(arg) },
        },
    ));
    let mut buffers = backend.launch(call.with_args(&mut given))?.into_iter();
    drop(given);
    let fresh = call
        .args
        .iter()
        .zip(structs)
        .filter(|(arg, _)| is_fresh(arg));
    let typed = |(arg, array): (&Arg<'_, _>, Option<_>)| {
        array.or_else(|| Some(arg.ty().with(Typed::<B>(buffers.next()?))))
    };
    Ok(fresh.filter_map(typed).collect())
}
