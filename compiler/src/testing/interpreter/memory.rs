//! The operands' memory, in which every access is checked.

use std::ops::Range;

use super::{Arguments, Stop};
use crate::ir::{Access, Operand, Role, Signature};

#[derive(Clone, Copy, Default)]
struct Cell {
    /// `None` until it is written.
    bits: Option<u64>,
    /// The [`Memory::clock`] at the last store.
    stored_at: u64,
    /// The clock at a load: one by a concurrent iteration if there was any, else the last.
    loaded_at: u64,
}

pub(super) struct Memory<'a> {
    signature: &'a Signature,
    dims: &'a [usize],
    /// The scalars of each operand that is present.
    cells: Vec<Option<Vec<Cell>>>,
    /// Counts the iterations of parallel loops that have begun.
    clock: u64,
    /// For each parallel loop that is running, the clock values of its finished iterations. A back
    /// end may run those at the same time as the current one.
    concurrent: Vec<Range<u64>>,
}

pub(super) fn scalars_in(operand: &Operand, dims: &[usize]) -> usize {
    let elements: usize = operand.core.iter().map(|dim| dims[*dim]).product();
    elements * operand.components()
}

impl<'a> Memory<'a> {
    /// `zero_rows` starts output rows as zeros, which the front end's IR takes for granted.
    pub(super) fn new(
        signature: &'a Signature,
        dims: &'a [usize],
        arguments: &Arguments,
        zero_rows: bool,
    ) -> Self {
        let cell = |bits| Cell {
            bits,
            ..Cell::default()
        };
        let cells = signature.operands.iter().enumerate().map(|(at, operand)| {
            let is_zeroed = zero_rows && !operand.core.is_empty();
            let fields = operand.record.as_ref().map(|record| &record.fields);
            let zero = |at: usize| fields.map_or(0, |fields| fields[at % fields.len()].zero);
            let blank = |at| cell(is_zeroed.then(|| zero(at)));
            let blanks = || Vec::from_iter((0..scalars_in(operand, dims)).map(blank));
            match operand.role {
                Role::Scratch => Some(blanks()),
                Role::Out => arguments[at].as_ref().map(|_| blanks()),
                Role::In | Role::InOut | Role::Shared(_) => (arguments[at].as_ref())
                    .map(|values| values.iter().map(|bits| cell(Some(*bits))).collect()),
            }
        });
        Self {
            signature,
            dims,
            cells: cells.collect(),
            clock: 0,
            concurrent: Vec::new(),
        }
    }

    pub(super) fn is_present(&self, operand: usize) -> bool {
        self.cells[operand].is_some()
    }

    pub(super) fn begin_parallel_loop(&mut self) {
        self.concurrent.push(self.clock + 1..self.clock + 1);
    }

    pub(super) fn begin_iteration(&mut self) {
        self.clock += 1;
        self.concurrent.last_mut().expect("a loop has begun").end = self.clock;
    }

    pub(super) fn end_parallel_loop(&mut self) {
        self.concurrent.pop();
    }

    fn is_concurrent(&self, time: u64) -> bool {
        self.concurrent.iter().any(|times| times.contains(&time))
    }

    fn fault(&self, access: Access, indices: &[u64], problem: &str) -> Stop {
        let name = &self.signature.operands[access.operand].name;
        Stop::Fault(format!("`{name}{indices:?}` {problem}"))
    }

    fn cell(&mut self, access: Access, indices: &[u64]) -> Result<&mut Cell, Stop> {
        let operand = &self.signature.operands[access.operand];
        let mut element = 0;
        for (index, dim) in indices.iter().zip(&operand.core) {
            if *index >= self.dims[*dim] as u64 {
                return Err(self.fault(access, indices, "is out of range"));
            }
            element = element * self.dims[*dim] + *index as usize;
        }
        if !self.is_present(access.operand) {
            return Err(self.fault(access, indices, "is in an absent operand"));
        }
        let cells = self.cells[access.operand].as_mut().expect("it is present");
        Ok(&mut cells[element * operand.components() + access.component])
    }

    pub(super) fn load(&mut self, access: Access, indices: &[u64]) -> Result<u64, Stop> {
        let cell = *self.cell(access, indices)?;
        if self.is_concurrent(cell.stored_at) {
            let problem = "is read by one iteration of a parallel loop and written by another";
            return Err(self.fault(access, indices, problem));
        }
        if !self.is_concurrent(cell.loaded_at) {
            self.cell(access, indices)?.loaded_at = self.clock;
        }
        let unwritten = || self.fault(access, indices, "is read before it is written");
        cell.bits.ok_or_else(unwritten)
    }

    pub(super) fn store(&mut self, access: Access, indices: &[u64], bits: u64) -> Result<(), Stop> {
        let cell = *self.cell(access, indices)?;
        if self.signature.operands[access.operand].role == Role::In {
            return Err(self.fault(access, indices, "is an input, but is written"));
        }
        if self.is_concurrent(cell.stored_at) || self.is_concurrent(cell.loaded_at) {
            let problem = "is written by one iteration of a parallel loop and used by another";
            return Err(self.fault(access, indices, problem));
        }
        *self.cell(access, indices)? = Cell {
            bits: Some(bits),
            stored_at: self.clock,
            ..cell
        };
        Ok(())
    }

    /// Updates an element, and gives its new bits. The iterations of a parallel loop may all combine
    /// into one element of a shared output, but of no other operand.
    pub(super) fn combine(
        &mut self,
        access: Access,
        indices: &[u64],
        update: impl Fn(u64) -> u64,
    ) -> Result<u64, Stop> {
        let bits = update(self.load(access, indices)?);
        match self.signature.operands[access.operand].is_shared() {
            true => self.cell(access, indices)?.bits = Some(bits),
            false => self.store(access, indices, bits)?,
        }
        Ok(bits)
    }

    /// What the caller sees at the end.
    pub(super) fn into_arguments(self) -> Result<Arguments, Stop> {
        let operands = self.signature.operands.iter().zip(self.cells);
        let passed = operands.filter(|(operand, _)| operand.role != Role::Scratch);
        let arguments = passed.map(|(operand, cells)| {
            let bits = |(at, cell): (usize, Cell)| {
                let name = &operand.name;
                let unwritten = || Stop::Fault(format!("scalar {at} of `{name}` is not written"));
                cell.bits.ok_or_else(unwritten)
            };
            cells
                .map(|cells| cells.into_iter().enumerate().map(bits).collect())
                .transpose()
        });
        arguments.collect()
    }
}
