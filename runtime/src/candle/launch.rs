//! Runs a call on its tensors' own memory, after the checks that Rust's borrows make for other arrays.

use candle_core::{DType, Device, Storage, Tensor};

use super::call::TensorCall;
use super::device_error;
use super::graph::Contents;
use super::host::Host;
use super::locks::{Claims, Locked, StorageId};
use super::types::{element_type, taken_as, tensor_type};
use crate::abi::Operand;
use crate::args::{ArrayMemory, part};
use crate::backend::Backend;
use crate::call::{Arg, ArgKind, Call, CallKind, ElementType, HostMemory, Memory};
use crate::error::Error;
use crate::export::dynamic::{Overlap, Passed, Value};
use crate::shape::{BoundCall, Geometry, bind, checked_len};

/// How one kind of device keeps a tensor's elements.
pub(super) trait Storages {
    type Memory: ArrayMemory;
    type Buffer;
    type Backend<'b>: Backend<Memory = Self::Memory, Buffer = Self::Buffer>
    where
        Self: 'b;

    fn backend(&self) -> Self::Backend<'_>;

    /// All of a storage, as an array of one axis, if it is of this kind.
    fn whole(storage: Locked<'_>) -> Option<Arg<'_, Self::Memory>>;

    /// Hands over a result, whose type `dtype` holds.
    fn contents(&self, buffer: Self::Buffer, dtype: DType) -> Contents;
}

/// Where one of a call's tensors lies.
struct View {
    dtype: DType,
    /// The type as which the kernel takes it.
    ty: ElementType,
    storage: StorageId,
    geometry: Geometry,
}

impl TensorCall {
    /// Gives the contents of each [`Value::Fresh`], in order.
    pub(super) fn launch(&self, kind: CallKind<'_>) -> Result<Vec<Contents>, Error> {
        let kernel = self.variant.kernel;
        match &self.device {
            Device::Cpu => self.launch_on(&Host, kind),
            #[cfg(feature = "cuda")]
            Device::Cuda(device) => self.launch_on(&super::gpu::Gpu::new(device), kind),
            #[cfg(not(feature = "cuda"))]
            Device::Cuda(_) => Err(kernel.error(
                Error::NoGpu,
                "its tensors are on a GPU; turn on the `cuda` feature of fused-kernel",
            )),
            Device::Metal(_) => Err(kernel.error(
                Error::NoGpu,
                "its tensors are on Metal, for which it has no code; move them to the CPU",
            )),
        }
    }

    /// Checks the shapes, and runs nothing.
    pub(super) fn bind(&self, kind: CallKind<'_>) -> Result<BoundCall, Error> {
        let (views, _) = self.views()?;
        let mut args = self.variant.args::<_, HostMemory>(&views, |view, kind| {
            let Geometry { shape, strides, .. } = &view.geometry;
            // SAFETY: `bind` reads no array.
            unsafe { Arg::strided(kind, view.ty, std::ptr::null(), shape, strides) }
        });
        bind(&Call::new(self.variant.kernel, kind, self.seed, &mut args))
    }

    fn launch_on<S: Storages>(&self, on: &S, kind: CallKind<'_>) -> Result<Vec<Contents>, Error> {
        let mut dtypes = Vec::new();
        for (operand, value) in self.pairs() {
            if let Value::Fresh(ty) = value {
                dtypes.push(tensor_type(*ty).ok_or_else(|| self.untypable(operand))?);
            }
        }
        let (views, claims) = self.views()?;
        let buffers = claims.hold(|storages| {
            let wholes = Vec::from_iter(storages.into_iter().map(S::whole));
            let whole = |view: &View| wholes[claims.position(view.storage)].as_ref();
            let fits = |view: &View| whole(view).is_some_and(|all| view.fits(all));
            if let Some(misfit) = self.variant.arrays(&views).find(|it| !fits(it.array)) {
                let reason = "does not fit its storage, which has another type or too few elements";
                return Err(self.variant.refusal(misfit.operand, reason));
            }
            let mut args = self.variant.args(&views, |view, kind| {
                let whole = whole(view).expect("it fits");
                // SAFETY: the view lies in the storage, whose lock is held, and whose elements are valid as
                // `view.ty`. What is written overlaps neither itself nor another view.
                let arg = unsafe { part(whole, view.ty, &view.geometry) };
                match kind {
                    ArgKind::Unique => arg,
                    _ => arg.read_only(),
                }
            });
            (on.backend()).launch(Call::new(self.variant.kernel, kind, self.seed, &mut args))
        });
        let results = buffers.map_err(device_error)??.into_iter().zip(dtypes);
        Ok(Vec::from_iter(
            results.map(|(buffer, dtype)| on.contents(buffer, dtype)),
        ))
    }

    #[cold]
    fn untypable(&self, operand: &Operand) -> Error {
        let name = operand.record.map(|record| record.name.to_owned());
        let ty = name.unwrap_or_else(|| ElementType::of(operand).to_string());
        self.variant.refusal(
            operand,
            format_args!("has the type `{ty}`, which no tensor holds"),
        )
    }

    /// The arguments with a view for each tensor, and their storages.
    fn views(&self) -> Result<(Vec<Value<View>>, Claims), Error> {
        let mut claims = Claims::default();
        let views = self.pairs().map(|(operand, value)| {
            value.try_map(|tensor, is_written| self.view(operand, tensor, is_written, &mut claims))
        });
        let views: Vec<_> = views.collect::<Result<_, _>>()?;
        self.check_overlaps(&views)?;
        Ok((views, claims))
    }

    fn view(
        &self,
        operand: &Operand,
        tensor: &Tensor,
        is_written: bool,
        claims: &mut Claims,
    ) -> Result<View, Error> {
        let dtype = tensor.dtype();
        let ty = taken_as(operand, dtype).expect("the call has checked the type");
        let len = checked_len(tensor.dims(), ty.size());
        let len = len.map_err(|error| self.variant.kernel.error(Error::Limit, error))?;
        // candle takes some empty tensors for ones that repeat elements, and will not lend those.
        let owner = match is_written && len == 0 {
            true => Tensor::zeros(0, dtype, &self.device).map_err(device_error)?,
            false => tensor.clone(),
        };
        Ok(View {
            dtype,
            ty,
            storage: claims.add(owner, is_written),
            geometry: Geometry {
                offset: tensor.layout().start_offset() as isize,
                shape: tensor.dims().into(),
                strides: tensor.stride().iter().map(|&it| it as isize).collect(),
            },
        })
    }

    /// Of two tensors that are written, it blames the later.
    fn check_overlaps(&self, views: &[Value<View>]) -> Result<(), Error> {
        let lie_apart =
            |a: &Passed<'_, View>, b: &Passed<'_, View>| a.array.storage != b.array.storage;
        let views = self.variant.arrays(views).rev();
        let Some(Overlap { written, other }) =
            Overlap::find(views, |view| view.geometry.footprint(), lie_apart)
        else {
            return Ok(());
        };
        let problem = match other {
            Some(other) => &format!(
                "may overlap `{}`; pass a `copy()`, or use `update`",
                other.name
            ),
            None => "repeats its elements; pass `contiguous()` of it",
        };
        Err(self
            .variant
            .refusal(written, format_args!("is written, but {problem}")))
    }
}

impl View {
    /// Safe code can build a tensor that does not fit, with `Tensor::from_storage`.
    fn fits<M: Memory>(&self, whole: &Arg<'_, M>) -> bool {
        let extent = self.geometry.footprint().extent();
        let is_inside = extent.start >= 0 && extent.end <= whole.shape()[0] as i128;
        element_type(self.dtype) == Some(whole.ty()) && (extent.is_empty() || is_inside)
    }
}

/// Whether a tensor is all of its storage, in standard layout.
pub(super) fn is_whole(tensor: &Tensor) -> bool {
    let (storage, layout) = tensor.storage_and_layout();
    let len = match &*storage {
        Storage::Cpu(storage) => Host::whole(Locked::Cpu(storage)).map(|it| it.shape()[0]),
        #[cfg(feature = "cuda")]
        Storage::Cuda(storage) => {
            super::gpu::Gpu::whole(Locked::Cuda(storage)).map(|it| it.shape()[0])
        }
        _ => None,
    };
    len.is_some_and(|len| layout.contiguous_offsets() == Some((0, len)))
}
