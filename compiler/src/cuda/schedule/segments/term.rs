//! Cuts one addition's term out of its loop, as a function of the column and of values that the visit captures.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::analysis::cost::code_size;
use crate::analysis::memory::{Memory, Site};
use crate::cuda::schedule::VectorAccess;
use crate::cuda::schedule::loops::vector_loop;
use crate::ir::{Block, Effect, Function, Inst, InstKind, Op, Program, Scalar, SystemValue, Value};
use crate::rewrite::remove_dead_code;

/// The most instructions of a term.
const MAX_SIZE: usize = 256;

pub(in crate::cuda) struct Term {
    /// Its body runs for each column, and yields the term.
    pub(in crate::cuda) function: Function,
    /// The column.
    pub(in crate::cuda) index: Value,
    /// The values from outside that the visit keeps, and the instructions that give the others.
    pub(in crate::cuda) captures: Vec<Value>,
    pub(in crate::cuda) constants: Vec<Inst>,
    /// The loads of each column's own scalar that always run.
    pub(in crate::cuda) accesses: Vec<VectorAccess>,
    /// Whether the body may run for columns that do not exist.
    pub(in crate::cuda) is_speculatable: bool,
}

impl Term {
    pub(super) fn sources(&self) -> Vec<usize> {
        let memory = Memory::of(&self.function.body.insts);
        Vec::from_iter(memory.sites.iter().map(|site| site.access.operand))
    }
}

/// What is the same for every column, computed once more after the loop.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) output: usize,
    /// Each branch around the addition: what comes before it, its condition, and the arm to take.
    branches: Vec<(Vec<Inst>, Value, usize)>,
    /// What comes inside them all.
    innermost: Vec<Inst>,
    /// The indices of the destination, and the values of [`Term::captures`].
    pub(super) row: Vec<Value>,
    pub(super) captures: Vec<Value>,
}

impl Listing {
    /// Its instructions, with `last` at the place of the addition.
    pub(super) fn around(&self, last: Vec<Inst>) -> Vec<Inst> {
        let branches = self.branches.iter().rev();
        branches.fold([self.innermost.clone(), last].concat(), |inner, branch| {
            [branch.0.clone(), vec![guarded(branch.1, branch.2, inner)]].concat()
        })
    }

    fn enter(&mut self, condition: Value, arm: usize) {
        let before = std::mem::take(&mut self.innermost);
        self.branches.push((before, condition, arm));
    }
}

/// A branch with these instructions in one arm.
pub(super) fn guarded(condition: Value, arm: usize, insts: Vec<Inst>) -> Inst {
    let mut arms = <[Block; 2]>::default();
    arms[arm].insts = insts;
    Inst::new(InstKind::If(arms.into()), &[condition], &[])
}

pub(super) struct Slicer<'a> {
    program: &'a Program,
    read_only: &'a BTreeSet<usize>,
    /// The body that gets the listing.
    function: &'a mut Function,
    listing: Listing,
    /// The values that only the loop has, and the listing's copy of each other value in the loop.
    varying: HashSet<Value>,
    copies: HashMap<Value, Value>,
}

impl<'a> Slicer<'a> {
    pub(super) fn new(
        program: &'a Program,
        read_only: &'a BTreeSet<usize>,
        function: &'a mut Function,
    ) -> Self {
        Self {
            program,
            read_only,
            function,
            listing: Listing::default(),
            varying: HashSet::new(),
            copies: HashMap::new(),
        }
    }

    /// `None` unless the site is in a vector loop along one row, and its term needs only inputs.
    pub(super) fn slice(mut self, site: &Site) -> Option<(Term, Listing)> {
        let depth = (site.path.iter()).rposition(|it| it.0.loop_index().is_some())?;
        let (around, (&column, row)) = (site.path[depth].0, site.indices.split_last()?);
        let index = vector_loop(around).filter(|it| it.index == column)?.index;
        self.varying.insert(index);
        around.walk(&mut |inst| self.varying.extend(&inst.results));

        // An empty loop has checked none of its loads.
        let insts = &mut self.listing.innermost;
        let zero = (self.function).emit(insts, InstKind::Literal(0), &[], Scalar::U64);
        let test = [zero, around.trip_count()];
        let runs = (self.function).emit(insts, InstKind::Op(Op::Lt), &test, Scalar::Bool);
        self.listing.enter(runs, 0);
        let body = self.path(&site.path[depth..], site.inst, true)?;
        let term = self.term(body, index)?;
        let copies = |values: &[Value]| -> Option<_> {
            values.iter().map(|&value| self.copy_of(value)).collect()
        };
        let listing = Listing {
            output: site.access.operand,
            row: copies(row)?,
            captures: copies(&term.captures)?,
            ..self.listing
        };
        Some((term, listing))
    }

    /// The value as the listing has it, if it is the same for every column.
    fn copy_of(&self, value: Value) -> Option<Value> {
        let outer = (!self.varying.contains(&value)).then_some(value);
        outer.or(self.copies.get(&value).copied())
    }

    /// The instructions on the way into these blocks to the addition, yielding its term. `is_certain`
    /// says that every column or none gets this far.
    fn path(&mut self, path: &[(&Inst, usize)], last: &Inst, is_certain: bool) -> Option<Block> {
        let (&(holder, arm), inner) = path.split_first()?;
        let next = inner.first().map_or(last, |step| step.0);
        let (mut block, insts) = (Block::default(), &holder.blocks().nth(arm)?.insts);
        for inst in insts.iter().take_while(|inst| !std::ptr::eq(*inst, next)) {
            let may_run = is_certain || inst.effect() == Effect::Pure;
            if !may_run || self.hoist(inst).is_none() {
                block.insts.push(inst.clone());
            }
        }
        let Some(&(_, arm)) = inner.first() else {
            block.yields.extend(last.args.last());
            return Some(block);
        };
        if let Some(condition) = self.copy_of(next.args[0]).filter(|_| is_certain) {
            self.listing.enter(condition, arm);
            let taken = self.path(inner, last, true)?;
            block.insts.extend(taken.insts);
            block.yields = taken.yields;
            return Some(block);
        }
        // Adding -0.0 changes nothing.
        let mut arms = <[Block; 2]>::default();
        arms[arm] = self.path(inner, last, false)?;
        let ty = self.function.ty(arms[arm].yields[0]);
        let (nothing, skipped) = (InstKind::Literal(1 << (ty.bits() - 1)), &mut arms[1 - arm]);
        (skipped.yields).push(self.function.emit(&mut skipped.insts, nothing, &[], ty));
        let branch = InstKind::If(arms.into());
        (block.yields).push(self.function.emit(&mut block.insts, branch, &next.args, ty));
        Some(block)
    }

    /// Copies the instruction to the listing, if its results are the same for every column.
    fn hoist(&mut self, inst: &Inst) -> Option<()> {
        let can_move = !inst.has_side_effect() && inst.blocks().len() == 0 && self.is_stable(inst);
        let args = inst.args.iter().map(|&arg| self.copy_of(arg));
        let args: Vec<_> = args.collect::<Option<_>>().filter(|_| can_move)?;
        let mut results = Vec::new();
        for &result in &inst.results {
            results.push(self.function.new_value(self.function.ty(result)));
        }
        (self.copies).extend(inst.results.iter().copied().zip(results.iter().copied()));
        (self.listing.innermost).push(Inst::new(inst.kind.clone(), &args, &results));
        Some(())
    }

    /// Whether it reads nothing that the call may change.
    fn is_stable(&self, inst: &Inst) -> bool {
        (inst.access()).is_none_or(|(access, ..)| self.read_only.contains(&access.operand))
    }

    fn term(&self, mut body: Block, index: Value) -> Option<Term> {
        // The loop itself still makes the checks and the stores.
        let stays = |inst: &Inst| inst.has_side_effect() && inst.results.is_empty();
        body.edit(&mut |block| block.insts.retain(|inst| !stays(inst)));
        let function = remove_dead_code(Function {
            values: self.function.values.clone(),
            params: Vec::new(),
            body,
        });
        let body = &function.body;
        let needs_row = |inst: &Inst| {
            let is_index = matches!(inst.kind, InstKind::SystemValue(SystemValue::Index));
            inst.has_side_effect() || !self.is_stable(inst) || is_index
        };
        let is_float = function.ty(body.yields[0]).is_float();
        if body.contains(&needs_row) || code_size(body) > MAX_SIZE || !is_float {
            return None;
        }

        let (mut own, mut outer) = (HashSet::from([index]), BTreeSet::new());
        body.walk(&mut |inst| own.extend(inst.results.iter().copied().chain(inst.block_params())));
        body.uses(&mut |value| outer.extend((!own.contains(&value)).then_some(value)));
        let definitions = self.program.function.definitions();
        let (mut captures, mut constants) = (Vec::new(), Vec::new());
        for value in outer {
            match definitions[value.index()].filter(|inst| is_constant(inst)) {
                Some(inst) => constants.push(inst.clone()),
                None => captures.push(value),
            }
        }

        let operands = &self.program.signature.operands;
        let is_vector = |inst: &&Inst| {
            inst.access().is_some_and(|(access, _, indices)| {
                operands[access.operand].inner_rank() == indices.len()
                    && indices.split_last().is_some_and(|(last, leading)| {
                        *last == index && !leading.iter().any(|it| own.contains(it))
                    })
            })
        };
        let vectors = body.insts.iter().filter(is_vector).filter_map(Inst::access);
        let accesses = Vec::from_iter(vectors.map(|(access, _, indices)| VectorAccess {
            operand: access.operand,
            indices: indices.to_vec(),
            loads: true,
            stores: false,
        }));
        let needs_column =
            |inst: &&Inst| inst.effect() != Effect::Pure || inst.loop_index().is_some();
        Some(Term {
            is_speculatable: body.flatten().into_iter().filter(needs_column).count()
                == accesses.len(),
            function,
            index,
            captures,
            constants,
            accesses,
        })
    }
}

/// Whether its result is the same throughout the call.
fn is_constant(inst: &Inst) -> bool {
    match inst.kind {
        InstKind::SystemValue(value) => value != SystemValue::Index,
        InstKind::Literal(_) | InstKind::Constant(_) => true,
        _ => false,
    }
}
