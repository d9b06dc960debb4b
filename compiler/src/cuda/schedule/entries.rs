//! Chooses the entry points. Each costs nvcc time, so only the fast paths are specialised.

use std::collections::BTreeSet;

use super::bounds::Bounds;
use super::loops::vector_loop;
use super::phases::is_check;
use super::resident::SCALARS;
use super::segments::columns_per_thread;
use super::{BodyPlan, Column, Part, is_in_memory};
use crate::analysis::cost::code_size;
use crate::cuda::names::ascii;
use crate::cuda::parameter::{Extents, Limit, SortWord, TableWord};
use crate::ir::{Addressing, Operand, ProgramKind, Role, Scalar};

/// The most bytes of parameters that every driver accepts.
const MAX_PARAMETER_BYTES: usize = 4096;
/// The most arrays in a `Call` that is passed by value.
const MAX_ARRAYS: usize = 32;

/// The terms of a sum that a thread loads at once, and the most instructions that they may take.
const BATCH: usize = 4;
const MAX_BATCHED: usize = 320;
/// The fewest lanes with which a thread takes twice as many vectors.
const MIN_PAIRED_LANES: usize = 8;
/// The most instructions in a body whose time depends on the code around it.
const MAX_LEAN: usize = 96;
/// The most instructions in a body whose transposed inputs go through shared memory.
const MAX_TRANSPOSING: usize = 48;

const VECTOR_BYTES: usize = 16;
/// The unit of a memory transaction.
const SECTOR_BYTES: usize = 32;
/// The most instructions in a thread's unrolled lanes. Longer bodies are not bound by memory.
const MAX_UNROLLED: usize = 2048;
/// The most registers that hold a thread's elements.
const MAX_REGISTERS: usize = 160;
/// The lanes of a short stencil. With more, they share more of their neighbours.
const STENCIL_LANES: usize = 8;

/// The runtime's enum of this name explains the variants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EntryKind {
    Map,
    Dense,
    Stencil,
    Reduce,
    Rows,
    Resident,
    Segments,
    #[default]
    Finish,
    Settle,
    Sort,
}

/// One `__global__` function. The runtime's `CudaEntry` explains the fields.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) kind: EntryKind,
    pub(crate) program: Option<(usize, ProgramKind)>,
    pub(crate) columns: Vec<Column>,
    pub(crate) storage: Option<Scalar>,
    pub(crate) lanes: u32,
    pub(crate) shared_dims: Vec<usize>,
    pub(crate) phases: usize,
    pub(crate) reductions: usize,
    pub(crate) centred_phases: u16,
    pub(crate) has_tail: bool,
    pub(crate) transposes: bool,
    pub(crate) axes: usize,
    pub(crate) sets: usize,
    pub(crate) parameter_bytes: usize,
    pub(crate) spilled: bool,
    pub(crate) batch: usize,
    /// The blocks on a multiprocessor that ptxas is told are enough. Otherwise it may spill, so as to fit one more.
    pub(in crate::cuda) enough_blocks: Option<u32>,
    pub(in crate::cuda) extents: Extents,
}

impl Entry {
    /// An entry whose parameter has as many axes as fit, and at least `needed`.
    fn with_parameter(extents: Extents, needed: usize) -> Self {
        let extents = extents.with_room(needed);
        let parameter_bytes = extents.bytes();
        Self {
            lanes: 1,
            batch: 1,
            axes: extents.axes,
            sets: extents.sets,
            parameter_bytes,
            spilled: extents.arrays > MAX_ARRAYS || parameter_bytes > MAX_PARAMETER_BYTES,
            extents,
            ..Self::default()
        }
    }
}

impl BodyPlan {
    /// `storage` has the types in the kernel's `storage(..)`.
    pub(super) fn choose_entries(&mut self, storage: &[Scalar], variant: usize) {
        let (program, signature) = (&self.program, &self.program.signature);
        let arrays = || self.arrays().map(|(_, info)| info);
        // A gradient that sums nothing is a reduction with one term.
        let kinds: &[_] = match () {
            _ if self.splits_residents() => &[EntryKind::Resident],
            _ if self.resident.is_some() => &[EntryKind::Rows, EntryKind::Resident],
            _ if self.has_rows() => &[EntryKind::Rows],
            _ if !program.is_summed || arrays().all(|info| info.role != Role::Out) => {
                &[EntryKind::Map, EntryKind::Dense, EntryKind::Stencil]
            }
            _ if self.kind == ProgramKind::Vjp => &[EntryKind::Reduce, EntryKind::Dense],
            _ => &[
                EntryKind::Map,
                EntryKind::Dense,
                EntryKind::Stencil,
                EntryKind::Reduce,
            ],
        };
        let is_narrow = arrays().any(|operand| operand.narrow);
        let narrow = storage.iter().copied().filter(|_| is_narrow);
        let mut storages: Vec<_> = [Scalar::F32].into_iter().chain(narrow).map(Some).collect();
        // An entry for rows takes any strides. One for elements needs a strided entry beside it.
        if !self.has_rows() {
            let is_wide = |info: &Operand| info.components() != 1 && !is_in_memory(info);
            let pays = arrays().any(|info| is_wide(info) || (info.narrow && is_in_memory(info)));
            storages.retain(|storage| pays || self.lanes(*storage) > 1);
            storages.push(None);
        }

        let columns = Vec::from_iter(self.arrays().map(|(at, _)| self.columns[at].clone()));
        let own: usize = columns.iter().map(|column| column.words).sum();
        let strides: usize = arrays().map(Operand::inner_rank).sum();
        let extents = Extents {
            arrays: columns.len(),
            dims: signature.dims.len(),
            constants: program.constants.len(),
            words: strides + own,
            can_fail: !program.failures.is_empty(),
            is_seeded: signature.rng.is_some(),
            has_rows: self.has_rows(),
            ..Extents::default()
        };
        // A sum has an axis of terms and one of splits, and an elementwise one an axis of results too.
        let needed = if self.has_rows() { 2 } else { 3 };
        let mut entries = Vec::new();
        let sums = (!self.segments.is_empty()).then_some(EntryKind::Segments);
        for &kind in kinds.iter().chain(&sums) {
            for &storage in &storages {
                if !self.needs_entry(kind, storage) {
                    continue;
                }
                let suffix = match storage {
                    Some(storage) if is_narrow => format!("_{storage}"),
                    Some(_) => String::new(),
                    None => "_strided".to_owned(),
                };
                let lanes = self.lanes(storage);
                entries.push(Entry {
                    name: format!("{}_{kind:?}{suffix}", self.name).to_lowercase(),
                    kind,
                    program: Some((variant, self.kind)),
                    columns: columns.clone(),
                    storage,
                    lanes: lanes as u32,
                    shared_dims: self.shared_dims(kind),
                    transposes: kind == EntryKind::Map && self.needs_tiles(storage),
                    batch: self.batch(kind, storage),
                    enough_blocks: match (kind, program.is_summed) {
                        (EntryKind::Reduce, _) if self.kind != ProgramKind::Vjp => Some(1),
                        (EntryKind::Resident, false) if self.has_few_residents() => Some(2),
                        (EntryKind::Resident, _) => Some(1),
                        // Only a short body has a resident entry, and 64 registers hold it.
                        (EntryKind::Rows, false) if self.resident.is_some() => Some(4),
                        _ => None,
                    },
                    ..self.with_phases(Entry::with_parameter(extents, needed))
                });
            }
        }
        self.entries = entries;
    }

    fn has_few_residents(&self) -> bool {
        let mut residents = self.resident.iter().flat_map(|it| &it.residents);
        residents.any(|it| it.are_few(&self.program))
    }

    /// Says in the entry how it splits a long row.
    fn with_phases(&self, entry: Entry) -> Entry {
        let phases = &self.control.phases;
        match self.split() {
            Some(split) => Entry {
                phases: split.loops.len(),
                reductions: split.words,
                centred_phases: split.centred_sums().map(|(own, _)| 1 << own.phase).sum(),
                has_tail: split.has_tail,
                ..entry
            },
            None => Entry {
                phases: phases.count,
                reductions: phases.reductions,
                has_tail: phases.has_tail,
                ..entry
            },
        }
    }

    fn needs_entry(&self, kind: EntryKind, storage: Option<Scalar>) -> bool {
        let is_stencil = self.rising.is_some() && storage.is_some();
        match kind {
            EntryKind::Map => !is_stencil,
            EntryKind::Stencil => is_stencil,
            EntryKind::Dense => !is_stencil && self.needs_lean_code(storage),
            _ => true,
        }
    }

    /// Whether tests of flags would slow it down. Beside a long body, a second entry would only cost nvcc's time.
    fn needs_lean_code(&self, storage: Option<Scalar>) -> bool {
        let body = &self.program.function.body;
        let is_straight = match self.kind {
            ProgramKind::Vjp => self.is_speculatable,
            _ => !self.scatters() && (self.checks_ahead.is_some() || !body.contains(&is_check)),
        };
        is_straight && self.lanes(storage) > 1 && code_size(body) <= MAX_LEAN
    }

    /// Whether the loads of a transposed input would decide its time.
    fn needs_tiles(&self, storage: Option<Scalar>) -> bool {
        let is_streamed = |info: &Operand| {
            (info.role, info.components()) == (Role::In, 1)
                && !is_in_memory(info)
                && !info.is_index()
        };
        self.arrays().any(|(_, info)| is_streamed(info))
            && self.is_speculatable
            && self.lanes(storage) > 1
            && code_size(&self.program.function.body) <= MAX_TRANSPOSING
    }

    /// The vectors of each input whose loads a thread has under way at once.
    fn batch(&self, kind: EntryKind, storage: Option<Scalar>) -> usize {
        let size = code_size(&self.program.function.body);
        // Of sums, only a short body that stores nothing else waits for its loads.
        let is_short = size.saturating_mul(self.lanes(storage) * BATCH) <= MAX_BATCHED;
        let only_sums = self.kind != ProgramKind::Vjp
            && (self.arrays()).all(|(_, info)| matches!(info.role, Role::In | Role::Out));
        let lanes = self.lanes(storage);
        match kind {
            // A narrow row's time goes to instructions, of which a third are the same for any number of scalars.
            EntryKind::Resident if lanes >= MIN_PAIRED_LANES && self.has_few_residents() => {
                2 * SCALARS / lanes
            }
            EntryKind::Resident => SCALARS / lanes,
            EntryKind::Segments => (columns_per_thread(&self.segments) / lanes).max(1),
            // The second is a prefetch. A gradient of wide elements has enough loads under way without it.
            EntryKind::Dense if self.kind != ProgramKind::Vjp || lanes >= MIN_PAIRED_LANES => 2,
            _ if storage.is_none() || !self.is_speculatable => 1,
            EntryKind::Reduce if only_sums && is_short => BATCH,
            _ => 1,
        }
    }

    /// The core dimensions that a group's threads divide among them.
    fn shared_dims(&self, kind: EntryKind) -> Vec<usize> {
        let residents = self.resident.iter().flat_map(|it| &it.residents);
        let mut dims = BTreeSet::new();
        if kind == EntryKind::Resident {
            dims.extend(residents.flat_map(|it| &it.dims));
        } else if self.control.shares_rows {
            let bounds = Bounds::new(&self.program.function);
            self.program
                .function
                .body
                .walk(&mut |inst| match vector_loop(inst)
                    .map(|_| bounds.within_dim(inst.trip_count()))
                {
                    Some(Some(dim)) => dims.extend([dim]),
                    Some(None) => dims.extend(self.likely_dims()),
                    None => {}
                });
        }
        dims.into_iter().collect()
    }

    /// The core dimensions that a loop of unknown length may go along.
    fn likely_dims(&self) -> Vec<usize> {
        let rows = self.arrays().filter(|(_, info)| !info.core.is_empty());
        let is_walked = |info: &Operand| info.addressing == Addressing::PerRow && !info.in_place;
        let has_walked = rows.clone().any(|(_, info)| is_walked(info));
        let rows = rows.filter(|(_, info)| is_walked(info) || !has_walked);
        rows.map(|(_, row)| row.core[row.core.len() - 1]).collect()
    }

    /// The elements that a thread takes at a time, so that its accesses are whole vectors.
    fn lanes(&self, storage: Option<Scalar>) -> usize {
        let Some(storage) = storage else { return 1 };
        let has_lanes = |(_, operand): &(usize, &Operand)| match self.has_rows() {
            true => !operand.core.is_empty() && operand.components() == 1,
            false => !is_in_memory(operand) && !operand.is_index(),
        };
        let (mut lanes, mut widest, mut registers) = (1, 1, 0);
        for (_, operand) in self.arrays().filter(has_lanes) {
            let stored = if operand.narrow {
                storage
            } else {
                operand.scalar
            };
            let size = stored.bits() as usize / 8;
            let alignment = (size * operand.components()) | VECTOR_BYTES;
            lanes = lanes.max(VECTOR_BYTES >> alignment.trailing_zeros());
            widest = widest.max(size);
            registers += operand.components() * size.div_ceil(4);
        }
        // Beyond this, the threads of a warp would each use only part of a sector at a time.
        lanes = lanes.min(SECTOR_BYTES / widest);
        let instructions = code_size(&self.program.function.body);
        if self.rising.is_some() && instructions <= MAX_LEAN && !self.program.is_summed {
            lanes = STENCIL_LANES;
        }
        while lanes > 1
            && (instructions > MAX_UNROLLED / lanes || registers > MAX_REGISTERS / lanes)
        {
            lanes /= 2;
        }
        lanes
    }
}

/// The entries that combine partial results or fill an array, and those that settle a table of sums or sort a list of visits.
pub(super) fn finishers(kernel: &str, bodies: &[BodyPlan]) -> Vec<Entry> {
    let mut wanted = BTreeSet::new();
    for body in bodies {
        for (at, info) in body.arrays() {
            let column = &body.columns[at];
            let ty = match info.scalar {
                half if half.is_half() => Scalar::F32,
                ty => ty,
            };
            // Where failures are deferred, a record that fails must still hold valid fields.
            let is_record = matches!(column.part, Part::Fields(..));
            let is_filled = match info.role {
                Role::Out => {
                    body.program.is_summed || (is_record && !body.program.failures.is_empty())
                }
                Role::Shared(_) => body.kind != ProgramKind::Forward,
                _ => false,
            };
            wanted.extend(is_filled.then_some((EntryKind::Finish, ty)));
            let is_tabled = info.is_shared() && column.words == TableWord::TableWords as usize;
            wanted.extend(is_tabled.then_some((EntryKind::Settle, ty)));
            wanted.extend(
                column
                    .visits
                    .as_ref()
                    .map(|_| (EntryKind::Sort, Scalar::U64)),
            );
        }
    }
    let finisher = |(kind, ty)| {
        let (arrays, words) = match kind {
            EntryKind::Finish => (2, 2 * Limit::FinishedOutputs as usize + 1),
            EntryKind::Sort => (1, SortWord::SortWords as usize),
            _ => (1, TableWord::TableWords as usize),
        };
        let extents = Extents {
            arrays,
            words,
            ..Extents::default()
        };
        Entry {
            name: format!("{}_{kind:?}_{ty}", ascii(kernel)).to_lowercase(),
            kind,
            storage: Some(ty),
            enough_blocks: (kind == EntryKind::Sort).then_some(2),
            ..Entry::with_parameter(extents, 1)
        }
    };
    wanted.into_iter().map(finisher).collect()
}
