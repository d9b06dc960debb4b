//! Holds the locks of all of a call's tensors at once.
//!
//! Tensors share storages, and each storage has a lock that one thread must not take twice. So each
//! is locked once, and they are locked in the order of their addresses, as candle's own operations do.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use candle_core::{CpuStorage, CudaStorage, InplaceOp1, Layout, Result, Storage, Tensor, bail};

/// A storage whose lock is held.
#[cfg_attr(
    not(feature = "cuda"),
    expect(dead_code, reason = "nothing runs on a GPU")
)]
pub(super) enum Locked<'a> {
    Cpu(&'a CpuStorage),
    CpuMut(&'a mut CpuStorage),
    Cuda(&'a CudaStorage),
    CudaMut(&'a mut CudaStorage),
}

/// Identifies a tensor's storage while the tensor lives.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StorageId(usize);

impl StorageId {
    /// The caller holds no lock.
    pub(super) fn of(tensor: &Tensor) -> Self {
        Self(ptr::from_ref::<Storage>(&tensor.storage_and_layout().0).addr())
    }
}

struct Claim {
    storage: StorageId,
    tensor: Tensor,
    writes: bool,
}

/// The storages that a call needs, in the order in which they are locked.
#[derive(Default)]
pub(super) struct Claims(Vec<Claim>);

impl Claims {
    /// Adds a tensor. [`Self::hold`] fails if one that is written overlaps itself.
    pub(super) fn add(&mut self, tensor: Tensor, writes: bool) -> StorageId {
        let storage = StorageId::of(&tensor);
        let claim = Claim {
            storage,
            tensor,
            writes,
        };
        match self.0.binary_search_by_key(&storage, |it| it.storage) {
            Ok(known) if writes => self.0[known] = claim,
            Ok(_) => {}
            Err(place) => self.0.insert(place, claim),
        }
        storage
    }

    /// Where [`Self::hold`] lists a storage that was added.
    pub(super) fn position(&self, storage: StorageId) -> usize {
        self.0.partition_point(|it| it.storage < storage)
    }

    /// Runs `body` with every storage locked.
    pub(super) fn hold<R>(&self, body: impl FnOnce(Vec<Locked<'_>>) -> R) -> Result<R> {
        hold(&self.0, Vec::with_capacity(self.0.len()), body)
    }
}

/// Recursive, because candle lends a storage for writing only to a callback.
fn hold<R, F: FnOnce(Vec<Locked<'_>>) -> R>(
    claims: &[Claim],
    held: Vec<Locked<'_>>,
    body: F,
) -> Result<R> {
    let [claim, rest @ ..] = claims else {
        return Ok(body(held));
    };
    let go_on = |locked: Locked<'_>| {
        let mut held = held;
        held.push(locked);
        hold(rest, held, body)
    };
    if claim.writes {
        let result = Cell::new(None);
        let keep = |locked: Locked<'_>| go_on(locked).map(|value| result.set(Some(value)));
        claim.tensor.inplace_op1(&Callback(Cell::new(Some(keep))))?;
        return Ok(result.into_inner().expect("candle has called back"));
    }
    match &*claim.tensor.storage_and_layout().0 {
        Storage::Cpu(storage) => go_on(Locked::Cpu(storage)),
        Storage::Cuda(storage) => go_on(Locked::Cuda(storage)),
        Storage::Metal(_) => bail!("kernels do not run on Metal"),
    }
}

struct Callback<F>(Cell<Option<F>>);

impl<F: FnOnce(Locked<'_>) -> Result<()>> Callback<F> {
    fn call(&self, locked: Locked<'_>) -> Result<()> {
        self.0.take().expect("candle calls back once")(locked)
    }
}

impl<F: FnOnce(Locked<'_>) -> Result<()>> InplaceOp1 for Callback<F> {
    fn name(&self) -> &'static str {
        "fused-kernel"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, _: &Layout) -> Result<()> {
        self.call(Locked::CpuMut(storage))
    }

    fn cuda_fwd(&self, storage: &mut CudaStorage, _: &Layout) -> Result<()> {
        self.call(Locked::CudaMut(storage))
    }
}
