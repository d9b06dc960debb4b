//! Runs a call on its tensors' own memory, after the checks that Rust's borrows make for other arrays.

use candle_core::{DType, Device, Storage, Tensor};

use super::call::{TensorCall, Value};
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
    operand: &'static Operand,
    dtype: DType,
    /// The type as which the kernel takes it.
    ty: ElementType,
    storage: StorageId,
    geometry: Geometry,
    is_written: bool,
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
        let args = self.args::<HostMemory>(&views, |view| {
            let Geometry { shape, strides, .. } = &view.geometry;
            let kind = match view.is_written {
                true => ArgKind::Unique,
                false => ArgKind::Shared,
            };
            // SAFETY: `bind` reads no array.
            unsafe { Arg::strided(kind, view.ty, std::ptr::null(), shape, strides) }
        });
        bind(&Call::new(self.variant.kernel, kind, self.seed, &mut {
            args
        }))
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
            if let Some(view) = (views.iter()).find(|it| whole(it).is_none_or(|all| !it.fits(all)))
            {
                let reason = "does not fit its storage, which has another type or too few elements";
                return Err(self.refusal(view.operand, reason));
            }
            let mut args = self.args(&views, |view| {
                let whole = whole(view).expect("it fits");
                // SAFETY: the view lies in the storage, whose lock is held, and whose elements are valid as
                // `view.ty`. What is written overlaps neither itself nor another view.
                let arg = unsafe { part(whole, view.ty, &view.geometry) };
                if view.is_written {
                    arg
                } else {
                    arg.read_only()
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
        self.refusal(
            operand,
            format_args!("has the type `{ty}`, which no tensor holds"),
        )
    }

    /// One view for each tensor, and their storages.
    fn views(&self) -> Result<(Vec<View>, Claims), Error> {
        let (mut views, mut claims) = (Vec::<View>::new(), Claims::default());
        for (operand, value) in self.pairs() {
            let Some(tensor) = value.tensor() else {
                continue;
            };
            let (dtype, is_written) = (tensor.dtype(), matches!(value, Value::Written(_)));
            let ty = taken_as(operand, dtype).expect("the call has checked the type");
            let len = checked_len(tensor.dims(), ty.size());
            let len = len.map_err(|error| self.variant.kernel.error(Error::Limit, error))?;
            let geometry = Geometry {
                offset: tensor.layout().start_offset() as isize,
                shape: tensor.dims().into(),
                strides: tensor.stride().iter().map(|&it| it as isize).collect(),
            };
            if is_written && geometry.footprint().overlaps_itself() {
                let reason = "is written, but repeats its elements; pass `contiguous()` of it";
                return Err(self.refusal(operand, reason));
            }
            // candle takes some empty tensors for ones that repeat elements, and will not lend those.
            let owner = match is_written && len == 0 {
                true => Tensor::zeros(0, dtype, &self.device).map_err(device_error)?,
                false => tensor.clone(),
            };
            let view = View {
                operand,
                dtype,
                ty,
                storage: claims.add(owner, is_written),
                geometry,
                is_written,
            };
            if let Some(other) = views.iter().find(|other| view.conflicts_with(other)) {
                let (written, other) = if is_written {
                    (&view, other)
                } else {
                    (other, &view)
                };
                let (name, remedy) = (other.operand.name, "pass a `copy()`, or use `update`");
                let reason = format!("is written, but may overlap `{name}`; {remedy}");
                return Err(self.refusal(written.operand, reason));
            }
            views.push(view);
        }
        Ok((views, claims))
    }

    /// The call's arguments. `place` gives that of each tensor.
    fn args<'a, M: Memory>(
        &'a self,
        views: &'a [View],
        place: impl Fn(&'a View) -> Arg<'a, M>,
    ) -> Vec<Arg<'a, M>> {
        let (mut args, mut views) = (Vec::<Arg<'a, M>>::new(), views.iter());
        for (operand, value) in self.pairs() {
            args.push(match value {
                Value::Absent => Arg::absent(),
                Value::Fresh(ty) => Arg::fresh(*ty),
                // SAFETY: only the outputs of an update are aliases.
                Value::Alias(input) => unsafe { args[*input].alias() },
                Value::Number(number) => (number.arg(ElementType::of(operand)))
                    .expect("the variant was chosen to take the number"),
                // SAFETY: the buffer holds one record, and is borrowed for `'a`.
                Value::Record(copy) => unsafe { Arg::record_at(copy.ty(), copy.address()) },
                Value::Index(ranges) => Arg::index(ranges),
                Value::Read(_) | Value::Written(_) => place(views.next().expect("it has a view")),
            });
        }
        args
    }
}

impl View {
    fn conflicts_with(&self, other: &Self) -> bool {
        (self.is_written || other.is_written)
            && self.storage == other.storage
            && (self.geometry.footprint()).overlaps(other.geometry.footprint())
    }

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
