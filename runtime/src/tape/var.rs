//! The arrays of a tape, and their views.

use std::marker::PhantomData;
use std::{fmt, ptr};

use ndarray::{Array, ArrayD, Dim, Dimension, SliceInfoElem};

use super::Root;
use super::graph::Tensor;
use crate::args::{self, ArrayMemory, Readable, Split, check_split};
use crate::call::{self, Arg, ArgKind, Element, HostMemory, Memory, Storable};
use crate::error::Error;
use crate::shape::Geometry;

/// Where the [`Var`]s of memory `M` are. A call on a tape takes those and scalars: give any other array to
/// [`Tape::constant`](super::Tape::constant) first.
#[derive(Debug)]
pub struct Taped<M>(PhantomData<M>);

impl<M> call::Sealed for Taped<M> {}

impl<M: ArrayMemory> Memory for Taped<M> {
    type Handle<'a> = &'a Tensor<M>;
}

/// An array that a [`Tape`](super::Tape)'s calls take and give: a variable, a constant, a result, or a view of one.
///
/// Clones and views share the elements. A result keeps alive the calls that led to it, and their inputs.
///
/// ```
/// use fused_kernel::ndarray::{array, s};
/// use fused_kernel::{prelude::*, tape::Tape};
///
/// let tape = Tape::new(Parallel);
/// let w = tape.variable(array![[1.0, 2.0], [3.0, 4.0]]);
/// let column = w.t().slice(s![1, ..])?;
/// assert_eq!(column.value(), array![2.0, 4.0].into_dyn());
/// let grads = tape.backward(column, &w)?;
/// assert_eq!(grads.get(&w)?, array![[0.0, 1.0], [0.0, 1.0]].into_dyn());
/// # Ok::<(), fused_kernel::Error>(())
/// ```
pub struct Var<T, M: ArrayMemory = HostMemory> {
    pub(super) tensor: Tensor<M>,
    ty: PhantomData<T>,
}

impl<T: Storable, M: ArrayMemory> Var<T, M> {
    pub(super) fn new(tensor: Tensor<M>) -> Self {
        assert_eq!(tensor.elements.ty, T::ERASED, "an array keeps its type");
        Self {
            tensor,
            ty: PhantomData,
        }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.tensor.elements.shape()
    }

    /// Whether it depends on no variable, as far as was recorded.
    pub fn is_constant(&self) -> bool {
        self.tensor.source.is_none()
    }

    /// Its elements, for any call that is not to be recorded.
    pub fn value(&self) -> M::View<'_, T> {
        self.tensor.elements.view()
    }

    /// The elements of a variable or a constant, for an update in place such as an optimiser's.
    ///
    /// Calls that were recorded with the old elements can no longer run backward, and give an error
    /// if asked to. This fails for a recorded result, and while a clone or a view shares the elements.
    pub fn value_mut(&mut self) -> Result<M::ViewMut<'_, T>, Error> {
        let Tensor { elements, source } = &mut self.tensor;
        let refuse = |why: &str| Error::Argument(format!("cannot change {why}"));
        if source
            .as_ref()
            .is_some_and(|source| !source.node.is_variable())
        {
            return Err(refuse(
                "the result of a recorded call, whose gradient would then be wrong",
            ));
        }
        elements.view_mut().ok_or_else(|| {
            refuse("a `Var` whose elements a clone or a view shares; drop that first")
        })
    }

    /// The same elements as a constant, through which no gradient passes.
    pub fn detach(&self) -> Self {
        Self::new(Tensor::constant(self.tensor.elements.clone()))
    }

    /// This as a root of [`backward`](super::Tape::backward), with a cotangent of its shape in place of ones.
    pub fn with_cotangent(&self, cotangent: &Self) -> Root<M> {
        Root::new(self.tensor.clone(), Some(cotangent.tensor.elements.clone()))
    }

    /// The transpose: the view with the axes in reverse order.
    #[must_use]
    pub fn t(&self) -> Self {
        let view = self.viewed(|geometry| Ok(geometry.clone().reversed()));
        view.expect("any axes can be reversed")
    }

    /// The view whose axis `k` is axis `axes[k]` of this one.
    pub fn permute(&self, axes: &[usize]) -> Result<Self, Error> {
        self.viewed(|geometry| geometry.permute(axes))
    }

    /// A view of the same elements in another shape. They must be in standard layout.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self, Error> {
        self.viewed(|geometry| geometry.reshape(shape))
    }

    /// A view of the part that ndarray's [`s!`](ndarray::s) macro selects.
    pub fn slice(&self, cuts: impl AsRef<[SliceInfoElem]>) -> Result<Self, Error> {
        self.viewed(|geometry| geometry.slice(cuts.as_ref()))
    }

    /// Selects the same indices of the elements and of their gradient.
    fn viewed(&self, select: impl Fn(&Geometry) -> Result<Geometry, Error>) -> Result<Self, Error> {
        let mut tensor = self.tensor.clone();
        tensor.elements.geometry = select(&tensor.elements.geometry)?;
        if let Some(source) = &mut tensor.source {
            source.part = select(&source.part)?;
        }
        Ok(Self::new(tensor))
    }
}

impl<T: Storable, M: ArrayMemory> Clone for Var<T, M> {
    fn clone(&self) -> Self {
        Self::new(self.tensor.clone())
    }
}

impl<T: Storable, M: ArrayMemory> fmt::Debug for Var<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Var")
            .field("element", &format_args!("{}", T::ERASED))
            .field("shape", &self.shape())
            .field("is_constant", &self.is_constant())
            .finish()
    }
}

impl<T: Element + fmt::Display> fmt::Display for Var<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(f)
    }
}

/// The array `A` of a back end; on the host, an ndarray array of any dimension.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array that this tape can take",
    note = "pass an owned ndarray array on the CPU, or a `DeviceArray` on a GPU"
)]
pub trait IntoArray<A> {
    #[doc(hidden)]
    fn into_array(self) -> A;
}

impl<A> IntoArray<A> for A {
    fn into_array(self) -> A {
        self
    }
}

impl<T, const N: usize> IntoArray<ArrayD<T>> for Array<T, Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
{
    fn into_array(self) -> ArrayD<T> {
        self.into_dyn()
    }
}

impl<T, M: ArrayMemory> args::Sealed for Var<T, M> {}

impl<T: Storable, M: ArrayMemory> Readable for Var<T, M> {
    type StoredIn = Taped<M>;
    type Stored = T;

    fn arg(&self) -> Arg<'_, Taped<M>> {
        let Geometry { shape, strides, .. } = &self.tensor.elements.geometry;
        // SAFETY: a tape reaches the elements only through the handle.
        unsafe { Arg::strided(ArgKind::Shared, T::ERASED, ptr::null(), shape, strides) }
            .with_handle(&self.tensor)
    }
}

impl<T: Storable, M: ArrayMemory> Split for Var<T, M> {
    type Part<'a> = Self;

    fn parts<const N: usize>(&self, axis: usize, sizes: [usize; N]) -> Result<[Self; N], Error> {
        check_split(self.shape(), axis, &sizes)?;
        let mut end = 0;
        Ok(sizes.map(|size| {
            end += size;
            let piece = self.viewed(|whole| Ok(whole.narrow(axis, end - size, size)));
            piece.expect("the sizes cover the axis")
        }))
    }
}
