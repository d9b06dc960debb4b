//! Shared outputs: tables for float sums, and copies in shared memory for small integer outputs.
//! `compiler/src/cuda/prelude/scatter.cuh` explains both.

use super::parameter::layout::{Cell, PrivateWord, TableWord};
use super::{Domain, Flag, Launch, OperandPlan, Plan, aligned};
use crate::abi::{EntryKind, Polynomial};
use crate::error::Error;
use crate::shape::{List, Usage};

const CELL_BYTES: u64 = Cell::CellBytes as u64;
const KEY_BYTES: u64 = 8;
/// The fewest places whose cells take longer to clear and to read than two more launches do.
const MIN_COUNTED_PLACES: u64 = 1 << 16;
/// The most shared memory for a block's copies.
const MAX_PRIVATE_BYTES: u64 = 32 << 10;
/// The elements that a block should take for each place that it copies.
const ELEMENTS_PER_PLACE: u64 = 8;
/// The blocks that fill a multiprocessor.
const BLOCKS_AT_ONCE: u64 = 8;

impl Plan<'_> {
    /// Gives each block a copy of every small, dense integer output that many elements update.
    pub(super) fn privatise(&self, launch: &mut Launch) {
        if self.entries[launch.entry].kind != EntryKind::Map {
            return;
        }
        let elements = self.bound.count as u64;
        for output in launch.operands.iter_mut().filter(|it| it.is_shared()) {
            if !output.is_present() || output.words.len() != PrivateWord::PrivateWords as usize {
                continue;
            }
            let (lowest, places, is_dense) = output.span(&launch.domain);
            let bytes = places * output.dtype.size() as u64;
            let end = launch.shared_bytes + aligned(bytes);
            let blocks = elements / ELEMENTS_PER_PLACE / places.max(1);
            if is_dense && lowest == output.address && end <= MAX_PRIVATE_BYTES && blocks > 0 {
                output.set(Flag::Private);
                output.words[PrivateWord::Home as usize] = lowest;
                output.words[PrivateWord::PrivateBytes as usize] = bytes.into();
                output.address = launch.shared_bytes.into();
                launch.shared_bytes = end;
                launch.blocks =
                    (launch.blocks.min(blocks)).min(self.multiprocessors * BLOCKS_AT_ONCE);
            }
        }
    }

    /// Appends the launches of one pass, and those that finish its float sums. For a table they first run as a survey.
    pub(super) fn push_with_tables(&mut self, mut launches: Vec<Launch>) -> Result<(), Error> {
        let lists = self.allocate_lists(&mut launches)?;
        let lister = lists.first().map(|_| launches[0].clone());
        let (domain, mut tabled) = (launches[0].domain.clone(), Vec::new());
        for at in 0..launches[0].operands.len() {
            let mut output = launches[0].operands[at].clone();
            let is_atomic = output.column.float_atomics && !output.dtype.is_half();
            let is_listed = output.column.visits.is_some();
            if output.is_float_sum() && output.is_present() && !is_atomic && !is_listed {
                let slots = self.allocate_table(&domain, &mut output);
                (launches.iter_mut()).for_each(|launch| launch.operands[at] = output.clone());
                tabled.push((output, slots));
            }
        }
        let mut surveys = Vec::from_iter(launches.iter().filter(|_| !tabled.is_empty()).cloned());
        let outputs = surveys.iter_mut().flat_map(|survey| &mut survey.operands);
        (outputs.filter(|it| it.usage != Usage::Scratch)).for_each(|it| it.set(Flag::Surveys));
        self.prepare_counted(&surveys, &tabled)?;
        self.launches.extend(surveys.into_iter().chain(launches));
        for (output, slots) in tabled.into_iter().filter(|(_, slots)| *slots > 0) {
            self.settle(output, slots)?;
        }
        (lists.iter().zip(lister.iter().cycle()))
            .try_for_each(|(list, lister)| self.sum_segments(lister, list))
    }

    /// Appends the launches that count the terms of each `Counted` table, and then clear enough of its cells.
    fn prepare_counted(
        &mut self,
        surveys: &[Launch],
        tabled: &[(OperandPlan, u64)],
    ) -> Result<(), Error> {
        let counted = Vec::from_iter(tabled.iter().filter(|it| it.0.has(Flag::Counted)).cloned());
        for mut count in surveys.iter().filter(|_| !counted.is_empty()).cloned() {
            let outputs = count.operands.iter_mut().filter(|it| it.has(Flag::Counted));
            outputs.for_each(|output| output.set(Flag::Prepares));
            self.launches.push(count);
        }
        counted.into_iter().try_for_each(|(mut output, slots)| {
            output.set(Flag::Prepares);
            self.settle(output, slots)
        })
    }

    /// A polynomial in the core dimensions, times the call's elements or rows.
    pub(super) fn total_of(&self, polynomial: Polynomial) -> Option<u64> {
        let length = |&dim: &usize| self.bound.dims[dim] as u64;
        let terms = polynomial.iter();
        let each =
            terms.map(|(factor, dims)| dims.iter().map(length).fold(*factor, u64::saturating_mul));
        (each.fold(0, u64::saturating_add)).checked_mul(self.bound.count as u64)
    }

    /// Gives the output a table, and returns its number of cells: one for each place or, if that is
    /// less memory, at least two for each term.
    fn allocate_table(&mut self, domain: &Domain, output: &mut OperandPlan) -> u64 {
        let (lowest, places, _) = output.span(domain);
        let hashed = (output.column.terms.and_then(|terms| self.total_of(terms)))
            .and_then(|terms| terms.checked_mul(2)?.checked_next_power_of_two())
            .filter(|&slots| slots < places / (CELL_BYTES + KEY_BYTES) * CELL_BYTES);
        let slots = hashed.unwrap_or(places);
        let bytes = slots.saturating_mul(CELL_BYTES + hashed.map_or(0, |_| KEY_BYTES));
        let cells = if output.column.terms.is_none() && places >= MIN_COUNTED_PLACES {
            let count = self.reserve(bytes.saturating_add(CELL_BYTES));
            self.fill(count, 0, CELL_BYTES);
            output.set(Flag::Counted);
            count.plus(CELL_BYTES)
        } else {
            let cells = self.reserve(bytes);
            self.fill(cells, 0, bytes);
            cells
        };
        output.set(Flag::Tabled);
        output.words[TableWord::Cells as usize] = cells;
        output.words[TableWord::Slots as usize] = slots.into();
        output.words[TableWord::Lowest as usize] = lowest;
        if hashed.is_some() {
            output.words[TableWord::Keys as usize] = cells.plus(slots.wrapping_mul(CELL_BYTES));
        }
        slots
    }

    fn settle(&mut self, mut output: OperandPlan, slots: u64) -> Result<(), Error> {
        let entry = self.entry(EntryKind::Settle, Some(output.dtype.widened()));
        let entry = entry.expect("each type of table has an entry");
        let mut launch = self.linear_launch(entry, slots, 1)?;
        if output.has(Flag::Counted) {
            launch.blocks = launch.blocks.min(self.multiprocessors * BLOCKS_AT_ONCE);
        }
        output.inner.clear();
        output.outer = List::from_slice(&[0, 0]);
        launch.operands.push(output);
        self.launches.push(launch);
        Ok(())
    }
}
