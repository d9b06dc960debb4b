//! Fills in the parameter of a launch. `compiler/src/cuda/layout.rs` defines and explains its fields.

use self::layout::{Coordinate, Flag, Reducer};
use super::grid::{Axis, plane, positions};
use super::script::Encode;
use super::{Base, Blob, Dispatch, Launch, Limit, OperandPlan, Plan, Script, Word};
use crate::abi::{CudaEntry, DType, EntryKind, KernelKind};
use crate::call::Reduction;
use crate::shape::{List, Usage};

/// The layout as Rust types, which encode themselves as the CUDA compiler lays them out.
pub(super) mod layout {
    use super::{Blob, Encode, Word};

    macro_rules! layout {
        (@type u64) => { Word };
        (@type $ty:ident) => { $ty };
        (@type $ty:ident $len:ident) => { Vec<layout!(@type $ty)> };
        (@type $ty:ident if $condition:ident) => { Option<layout!(@type $ty)> };
        (
            $(enum $enum:ident { $($variant:ident $(= $value:literal)?,)* })*
            ;
            $(struct $name:ident { $($field:ident: $ty:ident $([$len:ident])? $(if $condition:ident)?,)* })*
        ) => {
            $(
                #[allow(clippy::enum_variant_names, reason = "in C++ they have no scope")]
                #[allow(dead_code, reason = "some variants are only for the CUDA source")]
                #[derive(Clone, Copy)]
                pub(crate) enum $enum { $($variant $(= $value)?,)* }
            )*
            $(
                pub(super) struct $name { $(pub(super) $field: layout!(@type $ty $($len)? $(if $condition)?),)* }

                impl Encode for $name {
                    fn encode(&self, blob: &mut Blob) {
                        $(self.$field.encode(blob);)*
                    }
                }
            )*
        };
    }
    fused_kernel_macros::cuda_layout!();
}

impl Plan<'_> {
    pub(in crate::cuda) fn into_script(mut self) -> Script {
        for launch in std::mem::take(&mut self.launches) {
            let entry = &self.entries[launch.entry];
            let mut parameter = Blob::default();
            self.parameter(&launch).encode(&mut parameter);
            parameter.pad_to(entry.parameter_bytes);
            if entry.spilled {
                parameter = Blob::of_words(&[self.upload(parameter)]);
            }
            let [height, depth] = plane(launch.layers).map(|len| len as u32);
            // A resident row's group is the first axis of its block.
            let group = match entry.kind {
                EntryKind::Resident => launch.width.min(launch.threads),
                _ => launch.threads,
            };
            self.script.launches.push(Dispatch {
                entry: launch.entry,
                grid: (launch.blocks as u32, height, depth),
                block: (group as u32, (launch.threads / group) as u32, 1),
                shared_bytes: launch.shared_bytes as u32,
                parameter,
            });
        }
        self.script
    }

    fn parameter(&mut self, launch: &Launch) -> layout::Call {
        let (entry, domain, lanes) = (&self.entries[launch.entry], &launch.domain, launch.lanes);
        let [parallel, reduction] = launch.nests(entry);
        let program = entry.program.map(|_| self.program);
        let dims = program.map_or(&[][..], |_| &self.bound.dims);
        let constants = program.map_or(0, |it| it.constants.len());
        let can_fail = program.is_some_and(|it| it.can_fail());
        let is_seeded = program.is_some_and(|it| it.random);
        let has_rows = program.is_some_and(|it| it.kind == KernelKind::Rows);

        let sets = launch.sets(entry);
        let inline = launch.inline_axes(entry, &sets);
        let (wide_axes, wide) = match inline {
            Some(_) => (0.into(), 0),
            None => (self.upload_axes(launch), Limit::AreWide as u8),
        };
        let reducer = match self.bound.reduction {
            None | Some(Reduction::Sum | Reduction::Mean) => Reducer::Add,
            Some(Reduction::Prod) => Reducer::Mul,
            Some(Reduction::Min) => Reducer::Minimum,
            Some(Reduction::Max) => Reducer::Maximum,
        };
        let is_batched =
            entry.kind == EntryKind::Reduce && inline.is_some() && matches!(reducer, Reducer::Add);
        let (failure, ticket) = match self.script.waits {
            true => (Word::new(Base::Workspace, 0), 0.into()),
            false => (Word::new(Base::Failure, 0), Word::new(Base::Ticket, 0)),
        };
        let words = launch.operands.iter().flat_map(|operand| {
            let strides = operand.inner.iter().map(|axis| Word::from(axis.1 as u64));
            strides.chain(operand.words.iter().copied())
        });
        let index_stride = domain.index_strides.first().copied().unwrap_or(0);
        let in_set = |(operand, &set)| flags(operand) | (set as u32) << Limit::FlagBits as u32;
        let mut steps = Vec::from_iter(sets.firsts.iter().map(|&array| launch.step(array)));
        steps.resize(entry.sets, 0);
        layout::Call {
            tasks: launch.tasks().into(),
            terms: positions(&launch.axes.reduction).into(),
            wide_axes,
            divisor: (self.bound.reduced_count() as u64).into(),
            lanes_left: domain.lens[0] as i64 - ((lanes.count - 1) * lanes.span) as i64,
            lane_index_step: index_stride * lanes.span as i64,
            failure: can_fail.then_some(failure),
            ticket: can_fail.then_some(ticket),
            seed_key: is_seeded.then_some(Word::new(Base::SeedKey, 0)),
            seed_offset: is_seeded.then_some(Word::new(Base::SeedOffset, 0)),
            exchange: has_rows.then_some(launch.exchange),
            addresses: launch.operands.iter().map(|it| it.address).collect(),
            dims: dims.iter().map(|&dim| Word::from(dim as u64)).collect(),
            constants: Vec::from_iter((0..constants).map(|n| Word::new(Base::Constant(n), 0))),
            words: words.collect(),
            flags: launch
                .operands
                .iter()
                .zip(&sets.of_array)
                .map(in_set)
                .collect(),
            steps,
            axes: inline.unwrap_or_else(|| unused_axes(entry)),
            term_step: (launch.splits * launch.terms_per_step) as u32,
            dense_terms: match entry.kind {
                EntryKind::Dense => self.bound.count as u32,
                _ if is_batched => launch.dense_terms() as u32,
                _ => 0,
            },
            lane_span: lanes.span as u32,
            row_parts: has_rows.then_some(launch.parts as u32),
            parallel_axes: parallel.len() as u8 + wide,
            reduction_axes: reduction.len() as u8 + wide,
            width_log2: launch.width.ilog2() as u8,
            parts_log2: launch.parts.ilog2() as u8,
            phase: launch.phase,
            published_loops: launch.published_loops,
            lanes_are_terms: reduction.iter().any(|axis| axis.source == 0).into(),
            reducer: reducer as u8,
        }
    }

    /// Describes a launch whose parameter has no room for that, and returns the address of its first axis.
    fn upload_axes(&mut self, launch: &Launch) -> Word {
        let (entry, mut blob) = (&self.entries[launch.entry], Blob::default());
        if entry.sets < launch.operands.len() {
            (0..launch.operands.len())
                .for_each(|array| i64::from(launch.step(array)).encode(&mut blob));
        }
        let first_axis = blob.len() as u64;
        let axes = launch.nests(entry).into_iter().flatten();
        axes.for_each(|axis| launch.wide_axis(axis).encode(&mut blob));
        self.upload(blob).plus(first_axis)
    }
}

fn flags(operand: &OperandPlan) -> u32 {
    let format = match operand.dtype {
        DType::F16 => Flag::IsF16 as u32,
        DType::Bf16 => Flag::IsBf16 as u32,
        _ => 0,
    };
    operand.flags | format
}

/// What stands in the parameter for axes that are uploaded.
fn unused_axes(entry: &CudaEntry) -> Vec<layout::Axis> {
    let unused = |_| layout::Axis {
        length: 0,
        magic: 0,
        shift: 0,
        strides: vec![0; entry.sets + Coordinate::Coordinates as usize],
    };
    (0..entry.axes).map(unused).collect()
}

/// The sets of strides of one launch.
struct Sets {
    /// The number of each array's set. It is 0 unless sets are shared.
    of_array: List<usize>,
    /// The first array of each set. There may be more than the parameter has room for.
    firsts: List<usize>,
}

impl Launch {
    /// Whether the entry's parameter has room for all the launch's axes and strides.
    pub(super) fn is_inline(&self, entry: &CudaEntry) -> bool {
        self.inline_axes(entry, &self.sets(entry)).is_some()
    }

    /// The parallel axes and the reduction axes that the parameter describes.
    fn nests(&self, entry: &CudaEntry) -> [&[Axis]; 2] {
        match entry.kind {
            // It goes along its terms by the first array's step.
            EntryKind::Finish => [&self.axes.parallel, &[]],
            _ => [&self.axes.parallel, &self.axes.reduction],
        }
    }

    fn step(&self, array: usize) -> i32 {
        let operand = &self.operands[array];
        // A step that does not fit is never taken: there is then only one lane, scratch row or term.
        let step = operand.outer[0].wrapping_mul(self.lanes.span as i64) as i32;
        operand.row_bytes.map_or(step, |bytes| (bytes / 16) as i32)
    }

    fn sets(&self, entry: &CudaEntry) -> Sets {
        let arrays = 0..self.operands.len();
        if entry.sets == arrays.len() {
            let (of_array, firsts) = (arrays.clone().map(|_| 0).collect(), arrays.collect());
            return Sets { of_array, firsts };
        }
        let strides = |array: usize| (self.step(array), &self.operands[array].outer);
        let mut firsts = List::new();
        let set_of = |array| {
            let earlier = firsts
                .iter()
                .position(|&first| strides(first) == strides(array));
            earlier.unwrap_or_else(|| {
                firsts.push(array);
                firsts.len() - 1
            })
        };
        let of_array = arrays.map(set_of).collect();
        Sets { of_array, firsts }
    }

    /// The terms of a sum in which every lane has an element and every input is a vector, if they are on one axis.
    fn dense_terms(&self) -> u64 {
        let is_dense = |input: &OperandPlan| {
            input.usage != Usage::Read || input.has(Flag::Packed) || input.has(Flag::Immediate)
        };
        let is_given = |operand: &OperandPlan| operand.usage != Usage::Absent;
        match self.axes.reduction[..] {
            _ if !self.operands.iter().all(|it| is_dense(it) && is_given(it)) => 0,
            [axis] if axis.source == 0 && self.lanes.span == 1 => self.domain.lens[0] / axis.scale,
            [axis] if axis.source != 0 => axis.len,
            _ => 0,
        }
    }

    /// The stride of each operand along an axis, and then that of each coordinate.
    fn strides(&self, &Axis { len, source, scale }: &Axis) -> impl Iterator<Item = i64> {
        let (domain, operands) = (&self.domain, &self.operands);
        let mut coordinates = [0; Coordinate::Coordinates as usize];
        coordinates[Coordinate::RowMajorIndex as usize] =
            domain.index_strides.get(source).copied().unwrap_or(0);
        coordinates[Coordinate::LanesLeft as usize] = -i64::from(source == 0);
        if source == domain.lens.len() {
            coordinates[Coordinate::FirstTerm as usize] = self.terms_per_step as i64;
        }
        let strides = operands.iter().map(move |operand| operand.outer[source]);
        let scale = if len > 1 { scale as i64 } else { 0 };
        (strides.chain(coordinates)).map(move |stride| stride.wrapping_mul(scale))
    }

    fn wide_axis(&self, axis: &Axis) -> layout::WideAxis {
        let [magic, shift] = division(axis.len, 63);
        layout::WideAxis {
            length: axis.len.into(),
            magic: magic.into(),
            shift: shift.into(),
            strides: self.strides(axis).collect(),
        }
    }

    /// The parameter's axes, if the parallel and the reduction axes fit there.
    fn inline_axes(&self, entry: &CudaEntry, sets: &Sets) -> Option<Vec<layout::Axis>> {
        let [parallel, reduction] = self.nests(entry);
        let spare_sets = entry.sets.checked_sub(sets.firsts.len())?;
        let spare = entry.axes.checked_sub(parallel.len() + reduction.len())?;
        i32::try_from(positions(parallel).max(positions(reduction))).ok()?;
        let unused = Axis {
            len: 1,
            ..parallel[0]
        };
        let unused = std::iter::repeat_n(&unused, spare);
        let narrow = |axis: &Axis| {
            let [magic, shift] = division(axis.len, 31);
            let all = Vec::from_iter(self.strides(axis));
            let strides = (sets.firsts.iter().map(|&array| all[array]))
                .chain(std::iter::repeat_n(0, spare_sets))
                .chain(all[self.operands.len()..].iter().copied())
                .map(|stride| stride.try_into().ok());
            Some(layout::Axis {
                length: axis.len as u32,
                magic: magic as u32,
                shift: shift as u32,
                strides: strides.collect::<Option<_>>()?,
            })
        };
        let all = parallel.iter().chain(unused).chain(reduction.iter().rev());
        all.map(narrow).collect()
    }
}

/// The multiplier and shift with which the high half of `2 * n * multiplier`, shifted, is `n / by`,
/// for any `n` below 2^bits: the multiplier is rounded up by less than 2^shift / `by`.
fn division(by: u64, bits: u32) -> [u64; 2] {
    let shift = by.next_power_of_two().ilog2();
    let multiplier = (1u128 << (bits + shift)).div_ceil(by.max(1).into());
    [multiplier as u64, shift.into()]
}

#[cfg(test)]
mod tests {
    #[test]
    fn division_is_exact_up_to_the_largest_count() {
        for bits in [31, 63] {
            let top = (1 << bits) - 1;
            let edges = |at: u64| [at.saturating_sub(1), at, at + 1].map(|n| n.min(top));
            let numbers = || {
                (0..bits)
                    .flat_map(|bit| edges(1 << bit))
                    .chain([7, 641, 1_000_003, top / 3, top])
            };
            for by in numbers().filter(|&by| by > 0) {
                let [multiplier, shift] = super::division(by, bits);
                assert_eq!(multiplier >> bits, 1);
                for n in numbers().chain(edges(top / by * by)) {
                    let high = (u128::from(2 * n) * u128::from(multiplier)) >> (bits + 1);
                    assert_eq!(high as u64 >> shift, n / by, "{n} / {by}");
                }
            }
        }
    }
}
