//! `combine`: a reduction by the user's own operation, made of ordinary launches on any back end.
//!
//! The broadcast shape is cut into *slabs* that fit a cache. A *chain* is a run of slabs that give the same
//! results: the accumulator combines each into one slab of totals, position by position, and the combiner
//! then folds those totals by halves. The totals of a result's chains are folded in the same way.
//! A small kernel also has a tree accumulator, which takes several slabs at once. Its launches come in
//! *series*, in which each takes the slabs that follow those of the one before.

mod chain;
mod plan;
mod totals;

use std::sync::Mutex;

use self::chain::Job;
pub(crate) use self::plan::Slab;
#[cfg(feature = "cuda")]
pub(crate) use self::plan::index_in;
use self::plan::{Capacity, Plan};
use self::totals::Totals;
use crate::abi::{Operand, Role};
use crate::args::{ArrayMemory, part};
use crate::call::{Arg, ArgKind, Call, ElementType};
use crate::error::{Error, lock};
use crate::shape::{BoundCall, Geometry, List, ToList, bind};

/// Implemented for no type, so that calling `combine` on a kernel without that option gives this error.
#[diagnostic::on_unimplemented(
    message = "this kernel has no `combine`",
    label = "in this call",
    note = "name the helper that combines two results, as in `#[fused_kernel(combine = helper)]`"
)]
pub trait CombineOption {}

/// What `combine` needs of a back end.
pub(crate) trait Device: Copy + Sync {
    type Memory: ArrayMemory;
    type Buffer;

    /// The most memory for one slab's totals, in bytes.
    const SLAB_BYTES: usize;
    /// The same where the slabs are taken in series.
    const SERIES_SLAB_BYTES: usize = Self::SLAB_BYTES;

    /// An array of standard layout whose bytes are zero.
    fn zeroed(self, ty: ElementType, shape: &[usize]) -> Result<Self::Buffer, Error>;

    /// All of a buffer, for writing.
    fn arg(buffer: &mut Self::Buffer) -> Arg<'_, Self::Memory>;

    /// The one element of a buffer of numbers, as [`Arg::value`] holds it.
    fn read(self, buffer: Self::Buffer, ty: ElementType) -> Result<[u64; 2], Error>;

    /// Runs a call that has no fresh argument.
    fn launch(self, call: Call<'_, '_, Self::Memory>) -> Result<(), Error>;

    /// As [`Self::launch`], for a call on this slab of the broadcast `shape`.
    fn launch_on(
        self,
        call: Call<'_, '_, Self::Memory>,
        _slab: &Slab,
        _shape: &[usize],
    ) -> Result<(), Error> {
        self.launch(call)
    }

    /// Runs a call that cannot fail up to `times` times, and gives how often it did, which is at least once.
    /// Each time its first arguments have moved on by their `steps`, in bytes.
    ///
    /// # Safety
    /// The call is valid at each of those positions.
    unsafe fn launch_series(
        self,
        call: Call<'_, '_, Self::Memory>,
        _steps: &[isize],
        _times: usize,
    ) -> Result<usize, Error> {
        self.launch(call).map(|()| 1)
    }

    /// Calls `task` for each number below `tasks`. `work` is for them all, in the unit of `Kernel::cost`.
    /// Only a back end whose arguments are plain addresses may use several threads.
    fn share(self, tasks: usize, _work: u64, task: &(dyn Fn(usize) + Sync)) {
        (0..tasks).for_each(task);
    }
}

/// Runs a call of kind [`Combine`](crate::call::CallKind::Combine), and gives a buffer for each of its fresh arguments.
pub(crate) fn run<D: Device>(
    device: D,
    call: &mut Call<'_, '_, D::Memory>,
) -> Result<Vec<D::Buffer>, Error> {
    let bound = bind(call)?;
    let inputs = call
        .pairs()
        .take_while(|(it, _)| it.role == Role::In)
        .count();
    let mut buffers = Vec::new();
    for (position, arg) in call.args.iter().enumerate().skip(inputs) {
        if arg.kind() != ArgKind::Unique {
            buffers.push(device.zeroed(arg.ty(), &bound.result_shape(call, position))?);
        }
    }
    if bound.count > 0 {
        combine(device, call, &bound, inputs, &mut buffers)?;
    }
    let (outputs, mut fresh) = (call.args[inputs..].iter_mut(), Vec::new());
    for (arg, buffer) in outputs
        .filter(|arg| arg.kind() != ArgKind::Unique)
        .zip(buffers)
    {
        match arg.kind() {
            ArgKind::Value => *arg.value_mut() = device.read(buffer, arg.ty())?,
            _ => fresh.push(buffer),
        }
    }
    Ok(fresh)
}

/// Writes the results, which follow so many `inputs`. `buffers` holds those for which the caller gave no array.
fn combine<D: Device>(
    device: D,
    call: &Call<'_, '_, D::Memory>,
    bound: &BoundCall,
    inputs: usize,
    buffers: &mut [D::Buffer],
) -> Result<(), Error> {
    let (accumulator, combiner) =
        (call.kernel.accumulator.zip(call.kernel.combiner)).expect("`bind` has checked the option");
    let results = &accumulator.operands[inputs..call.args.len()];
    let bytes = |it: &Operand| ElementType::of(it).size() * it.fixed.iter().product::<usize>();
    let bytes: usize = results.iter().map(bytes).sum();
    let tree = call.kernel.tree_accumulator;
    let capacity = Capacity {
        slab: 1 << (D::SLAB_BYTES / bytes).max(1).ilog2(),
        series_slab: (D::SERIES_SLAB_BYTES / bytes).max(1),
        leaves: tree.map_or(1, |tree| tree.leaves),
    };
    let plan = Plan::new(call, bound, capacity);

    let own = Vec::from_iter(buffers.iter_mut().map(D::arg));
    let first = Geometry::standard(&[]);
    let (mut own, mut arrays) = (own.iter(), Vec::new());
    for (position, arg) in call.args.iter().enumerate().skip(inputs) {
        // SAFETY: each array has an element. The call may write it, and does so only through `outputs`.
        let (whole, mut layout) = unsafe {
            match arg.kind() {
                ArgKind::Unique => (part(arg, arg.ty(), &first), geometry(arg)),
                _ => (
                    part(
                        own.next().expect("each other result has a buffer"),
                        arg.ty(),
                        &first,
                    ),
                    Geometry::standard(&bound.result_shape(call, position)),
                ),
            }
        };
        for axis in bound.reduced_axes() {
            layout.shape.insert(axis, 1);
            layout.strides.insert(axis, 0);
        }
        arrays.push((whole, layout));
    }
    let outputs = Totals::<D> { arrays };

    // The totals of a result's chains lie along the outermost reduced axis.
    let chain_axis = plan.reduced_axes().next().filter(|_| plan.chains > 1);
    let mut lens = List::from_slice(&outputs.arrays[0].1.shape[..plan.shape.len()]);
    let mut memory = Vec::new();
    if let Some(axis) = chain_axis {
        lens[axis] = plan.chains;
        memory = totals::allocate(device, results, &lens)?;
    }
    let partial = chain_axis.map(|_| Totals::<D>::new(&plan, results, &lens, &mut memory));
    let job = Job {
        device,
        call,
        bound,
        plan: &plan,
        accumulator,
        tree,
        combiner,
        inputs,
        error: Mutex::new(None),
    };
    let shared = Shared((&job, partial.as_ref(), &outputs));
    let work = accumulator.cost_at(bound.dims.iter().copied().max().unwrap_or(0));
    let work = work.saturating_add(bytes as u64);
    device.share(
        plan.groups * plan.chains,
        work.saturating_mul(bound.count as u64),
        &|task| {
            let (job, partial, outputs) = shared.get();
            let (group, chain) = (task / job.plan.chains, task % job.plan.chains);
            match partial {
                Some(partial) => job.run_chain(group, chain, chain_axis, partial),
                None => job.run_chain(group, chain, None, outputs),
            }
        },
    );
    if let Some(error) = lock(&job.error).take() {
        return Err(error);
    }
    let Some(partial) = &partial else {
        return Ok(());
    };
    let all: List<_> = outputs.arrays[0].1.shape[..lens.len()]
        .iter()
        .map(|&len| 0..len)
        .to_list();
    // SAFETY: every chain has written its totals, and is done.
    unsafe { partial.fold((device, combiner, &plan), &outputs, &all) }
        .map_err(|error| at_index(error, |_| 0))
}

/// Lets the threads of [`Device::share`] see a call's arguments.
struct Shared<T>(T);

// SAFETY: on a back end with threads an argument is an address. Inputs are only read, and each task writes
// totals of its own.
unsafe impl<T> Sync for Shared<T> {}

impl<T: Copy> Shared<T> {
    fn get(&self) -> T {
        self.0
    }
}

/// The layout of an array, from its element at index zero.
fn geometry<M: ArrayMemory>(arg: &Arg<'_, M>) -> Geometry {
    Geometry {
        offset: 0,
        shape: arg.shape().into(),
        strides: arg.strides().into(),
    }
}

/// The error, with a failure's index in one launch made into its index in the whole call.
fn at_index(mut error: Error, whole: impl FnOnce(usize) -> usize) -> Error {
    if let Error::Failed { index, .. } = &mut error {
        *index = whole(*index);
    }
    error
}
