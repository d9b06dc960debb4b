//! Runs a call that has shared outputs: sets up their totals, runs the tasks phase by phase, and merges the private copies.

use std::cell::Cell;
use std::iter;
use std::ops::Range;

use smallvec::SmallVec;

use super::keyed::KeyedPart;
use super::merge::Merger;
use super::partials::store;
use super::region::{Region, with_arena};
use super::slices::Slices;
use super::threads::{Claims, Threads};
use super::{HostCall, Job};
use crate::abi::{LazyCopy, Record};
use crate::buffer::Allocation;
use crate::call::ArgKind;
use crate::cpu::plan::{Scatter, SharedOutput, StandIn, THREADED_WORK};
use crate::cpu::transfer::Conversion;
use crate::error::Error;
use crate::shape::footprint::Footprint;
use crate::shape::{PerOperand, ToList};

/// About how many bytes of a total one thread clears or merges at a time. They stay in its first-level cache.
const PIECE_BYTES: usize = 16 << 10;
/// The work of moving one byte, in the unit of `Kernel::cost`.
const WORK_PER_BYTE: u64 = 4;

/// Runs the tasks that it claims, on the job's arrays.
pub(super) type RunTasks<'r> = dyn Fn(&Job<'_>, &mut Claims<'_>) + Sync + 'r;

/// The memory of one shared output during a call.
struct Target<'t> {
    plan: &'t SharedOutput,
    record: Option<&'static Record>,
    total: Region,
    /// The private copies, one after another.
    copies: Region,
    lazy: Option<LazyCopy<'t>>,
}

// SAFETY: each thread works on its own piece of the total, or on its own copy. A call that has a lazy copy
// has one task, whose body gets no threads.
unsafe impl Sync for Target<'_> {}

/// Refuses a shared output that may overlap another argument. Only foreign arrays and raw views escape the borrow checker.
pub(super) fn check_overlap(call: &HostCall<'_, '_>, scatter: &Scatter) -> Result<(), Error> {
    let footprint =
        |at: usize| Footprint::of(&call.args[at], call.args[at].address().addr() as u64);
    let is_array = |at: &usize| matches!(call.args[*at].kind(), ArgKind::Shared | ArgKind::Unique);
    let outputs = scatter.outputs.iter().map(|output| output.operand);
    for output in outputs.filter(|at| is_array(at) && !call.program().is_gradient()) {
        let mut others = (0..call.args.len()).filter(|at| *at != output && is_array(at));
        if let Some(other) = others.find(|&other| footprint(output).overlaps(footprint(other))) {
            let [output, other] = [output, other].map(|at| call.program().operands[at].name);
            let message = format!(
                "the shared output `{output}` may overlap `{other}`; pass a copy of one of them"
            );
            return Err(call.kernel.error(Error::Argument, message));
        }
    }
    Ok(())
}

impl Job<'_> {
    /// Runs every task on at most `count` of the threads, and leaves the shared outputs complete, unless an element fails.
    ///
    /// # Safety
    /// The job's arrays are those of a call that has its plan, and `run` does what [`RunTasks`] says.
    pub(super) unsafe fn scatter(
        &self,
        threads: Threads<'_>,
        count: usize,
        run: &RunTasks<'_>,
    ) -> Result<(), Error> {
        let scatter = &self.plan.scatter;
        // One thread merges each copy as soon as it is done, or needs none if the order cannot matter.
        let copies = match count {
            2.. => scatter.order.len() - 1,
            _ => usize::from(scatter.depends_on_order),
        };
        let mut end = 0usize;
        let mut reserve = |bytes: usize| {
            let start = end;
            end = start.saturating_add(bytes);
            start..end
        };
        let parts = scatter.outputs.iter().map(|output| {
            let counts = [
                usize::from(output.stand_in.is_some() && !output.is_widened_by_blocks()),
                copies * usize::from(output.has_copies),
            ];
            counts.map(|count| reserve(output.pitch().saturating_mul(count)))
        });
        let parts: SmallVec<[_; 4]> = parts.to_list();
        let mut lazy_memory = Vec::new();
        for output in scatter
            .outputs
            .iter()
            .filter(|output| output.is_widened_by_blocks())
        {
            let blocks = (output.bytes / size_of::<f32>()).div_ceil(LazyCopy::BLOCK);
            lazy_memory.push((
                Allocation::sparse(output.bytes)?,
                vec![Cell::new(false); blocks],
            ));
        }
        with_arena::<{ 16 << 10 }>(end, 0, &mut |arena| {
            let mut lazy_memory = lazy_memory.iter();
            let target = |(plan, [total, copies]): (_, &[Range<usize>; 2])| {
                let plan: &SharedOutput = plan;
                let array = self.arrays[plan.operand];
                let lazy = plan
                    .is_widened_by_blocks()
                    .then(|| lazy_memory.next())
                    .flatten()
                    .map(|(copy, is_filled)| {
                        let len = plan.bytes / size_of::<f32>();
                        LazyCopy {
                            array: array.slice::<u16>(len).cast(),
                            stored: plan.stored,
                            len,
                            copy: copy.address().cast(),
                            is_filled,
                        }
                    });
                Target {
                    plan,
                    record: self.plan.program.operands[plan.operand].record,
                    total: match (&lazy, &plan.stand_in) {
                        (Some(lazy), _) => Region::new(lazy.copy.cast(), plan.bytes),
                        (None, Some(_)) => arena.part(total),
                        (None, None) => array,
                    },
                    copies: arena.part(copies),
                    lazy,
                }
            };
            let targets: SmallVec<[_; 4]> =
                scatter.outputs.iter().zip(&parts).map(target).to_list();
            // SAFETY: the arena has room for each stand-in and its copies, and the steps follow each other.
            unsafe {
                targets
                    .iter()
                    .for_each(|target| self.start(target, threads, count));
                self.run_phases(&targets, copies, threads, count, run);
                for target in targets.iter().filter(|_| !self.failure.is_set()) {
                    self.finish(target, if count > 1 { copies } else { 0 }, threads, count);
                }
            }
        })
    }

    /// Gives the total what it must hold before the first task.
    ///
    /// # Safety
    /// The target is one of this job's, and no task is running.
    unsafe fn start(&self, target: &Target<'_>, threads: Threads<'_>, count: usize) {
        let output = target.plan;
        if output.clears {
            target.in_pieces(1, threads, count, &|piece| {
                let total = target
                    .total
                    .part(&piece)
                    .slice::<u8>(piece.len())
                    .cast::<u8>();
                // SAFETY: a total that is cleared is dense, and this piece is whole elements of it.
                unsafe {
                    match target.record {
                        Some(record) => record.clear(total, piece.len()),
                        None => total.write_bytes(0, piece.len()),
                    }
                }
            });
        } else if let Some(StandIn::Whole(loops)) = &output.stand_in {
            let array =
                self.arrays[output.operand].checked(output.stored.size(), || loops.in_array());
            let total = target
                .total
                .checked(output.dtype.size(), || loops.in_tile());
            // SAFETY: the loops cover the array and its stand-in.
            unsafe {
                loops.load(
                    self.level,
                    Conversion::new(output.stored, output.dtype),
                    array,
                    total,
                )
            };
        }
    }

    /// # Safety
    /// As for [`Self::scatter`]. The totals are started, and each target that needs them has room for `copies`.
    unsafe fn run_phases(
        &self,
        targets: &[Target<'_>],
        copies: usize,
        threads: Threads<'_>,
        count: usize,
        run: &RunTasks<'_>,
    ) {
        let Scatter {
            order, phase_ends, ..
        } = &self.plan.scatter;
        let run_task = |position: usize, part: Option<KeyedPart>| {
            let mut arrays = PerOperand::from_slice(self.arrays);
            let is_private =
                |target: &&Target<'_>| target.plan.has_copies && position != 0 && copies != 0;
            targets
                .iter()
                .for_each(|target| arrays[target.plan.operand] = target.total);
            for target in targets.iter().filter(is_private) {
                let (copy, bytes) = (target.copy((position - 1) % copies), target.plan.bytes);
                // SAFETY: the copy is this task's own.
                unsafe {
                    self.merger(target)
                        .fill(copy.slice::<u8>(bytes).cast(), bytes)
                };
                arrays[target.plan.operand] = copy;
            }
            let lazy = targets
                .iter()
                .filter_map(|target| Some((target.plan.operand, target.lazy.as_ref()?)));
            let lazy_copies = Vec::from_iter(lazy);
            let slices = targets.iter().filter_map(|Target { plan, .. }| {
                Slices::new(
                    plan,
                    self.arrays[plan.operand],
                    self.plan.bound.count,
                    self.level,
                )
            });
            let slices: Vec<_> = match slices.collect() {
                Ok(slices) => slices,
                Err(error) => return self.failure.report(None, || error),
            };
            let is_alone = lazy_copies.is_empty() && part.is_none();
            let mut slicings = targets.iter().filter_map(|target| target.plan.slicing());
            let all_rows = slicings.next().map(|slicing| KeyedPart {
                key: slicing.key,
                number: 0,
                of: 1,
            });
            let task = usize::from(order[position]);
            run(
                &Job {
                    arrays: &arrays,
                    lazy_copies: &lazy_copies,
                    slices: &slices,
                    part: part.or(all_rows),
                    nested_threads: if is_alone {
                        self.nested_threads
                    } else {
                        Threads::One
                    },
                    ..*self
                },
                &mut iter::once(task..task + 1),
            );
            // SAFETY: the keys are those of this thread's rows.
            slices.iter().for_each(|slices| unsafe { slices.store() });
            for target in targets.iter().filter(is_private).filter(|_| count == 1) {
                // SAFETY: there is no other thread, and the copy is filled.
                unsafe { self.merge(target, 1, 0..target.plan.bytes) };
            }
        };
        // A few rows are long, and their own loops get the threads.
        if let (Some(key), true) = (
            self.plan.scatter.key,
            count > 1 && self.plan.bound.count >= count,
        ) {
            return threads.share(count, count, self.plan.work, &|claims| {
                claims.flatten().for_each(|number| {
                    run_task(
                        0,
                        Some(KeyedPart {
                            key,
                            number,
                            of: count,
                        }),
                    )
                });
            });
        }
        let mut start = 0;
        for end in phase_ends.iter().map(|&end| usize::from(end)) {
            let work = self.plan.work / order.len() as u64 * (end - start) as u64;
            threads.share(count, end - start, work, &|claims| {
                claims
                    .flatten()
                    .for_each(|number| run_task(start + number, None));
            });
            start = end;
        }
    }

    /// Merges the first `copies` copies into the total, and stores that if it is a stand-in.
    ///
    /// # Safety
    /// Every task is done, and has filled its copy.
    unsafe fn finish(
        &self,
        target: &Target<'_>,
        copies: usize,
        threads: Threads<'_>,
        count: usize,
    ) {
        let output = target.plan;
        if output.has_copies && copies != 0 {
            // SAFETY: each piece is merged by one thread.
            target.in_pieces(copies, threads, count, &|piece| unsafe {
                self.merge(target, copies, piece)
            });
        }
        let narrow = Conversion::new(output.dtype, output.stored);
        if let Some(lazy) = &target.lazy {
            for block in (0..lazy.is_filled.len()).filter(|&number| lazy.is_filled[number].get()) {
                let block = lazy.block(block);
                let to =
                    self.arrays[output.operand].offset(block.start as isize, output.stored.size());
                // SAFETY: the block is filled, and is part of both arrays.
                unsafe {
                    narrow.line(
                        self.level,
                        to.slice::<u16>(block.len()).cast(),
                        lazy.copy.add(block.start).cast(),
                        block.len(),
                    )
                };
            }
        } else if let Some(StandIn::Whole(loops)) = &output.stand_in {
            // SAFETY: the loops cover the array and its stand-in.
            unsafe {
                store(
                    self.level,
                    loops,
                    narrow,
                    self.arrays[output.operand],
                    target.total,
                )
            };
        }
    }

    /// Merges these bytes of the first `copies` copies into the total, in order.
    ///
    /// # Safety
    /// The copies are filled, the bytes are whole elements, and no other thread is at work on them.
    unsafe fn merge(&self, target: &Target<'_>, copies: usize, piece: Range<usize>) {
        let bytes = |region: Region| region.part(&piece).slice::<u8>(piece.len()).cast::<u8>();
        for copy in (0..copies).map(|number| target.copy(number)) {
            // SAFETY: a total that has copies is dense, as they are.
            unsafe {
                self.merger(target)
                    .merge(bytes(target.total), bytes(copy), piece.len())
            };
        }
    }

    fn merger(&self, target: &Target<'_>) -> Merger {
        Merger {
            reducer: (target.plan.reducer).expect("an output that is stored to has no copies"),
            dtype: target.plan.dtype,
            record: target.record,
            level: self.level,
        }
    }
}

impl Target<'_> {
    fn copy(&self, number: usize) -> Region {
        let start = number * self.plan.pitch();
        self.copies.part(&(start..start + self.plan.bytes))
    }

    /// Calls `visit` with the bytes of each piece of the dense total. It goes over each `passes` times.
    fn in_pieces(
        &self,
        passes: usize,
        threads: Threads<'_>,
        count: usize,
        visit: &(dyn Fn(Range<usize>) + Sync),
    ) {
        let (bytes, piece) = (
            self.plan.bytes,
            PIECE_BYTES.next_multiple_of(self.record.map_or(1, |record| record.size)),
        );
        let work = (bytes as u64).saturating_mul(passes as u64 * WORK_PER_BYTE);
        let count = if work < THREADED_WORK { 1 } else { count };
        threads.share(count, bytes.div_ceil(piece), work, &|claims| {
            claims
                .flatten()
                .for_each(|number| visit(number * piece..bytes.min((number + 1) * piece)));
        });
    }
}
