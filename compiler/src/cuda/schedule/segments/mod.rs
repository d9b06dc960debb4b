//! Turns a float scatter-add of whole rows into a *segmented sum*, which `prelude/segments.cuh` explains.
//!
//! A *visit* is one run of a loop that adds a term to each column of one row of a shared output. The body
//! only lists its visits, and another entry computes their terms, in order of destination:
//!
//! ```text
//! parallel [i] n {                        combine add sums k, slot, 0, w
//!     v = load x i                  =>
//!     combine add sums k, i, w * v        term 0, of w and i:  w * load x i
//! }
//! ```
//!
//! The `Combine` that lists a visit has the row's indices, the visit's slot in the list, the number of its
//! [`Term`], and then the values that the term captures.

mod copies;
mod term;

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub(in crate::cuda) use self::term::Term;
use self::term::{Listing, Slicer};
use super::bounds::{Bounds, Monomial, Polynomial};
use super::loops::vector_loop;
use super::{Column, is_tabled};
use crate::analysis::cost::code_size;
use crate::analysis::memory::{Memory, Site};
use crate::ir::{
    Access, Addressing, Function, Inst, InstKind, KernelKind, Op, Operand, Program, Reducer,
    Scalar, SystemValue, Value,
};

/// The most additions to one output in the source.
const MAX_TERMS: usize = 4;
/// The most words that a visit keeps for its term.
const MAX_CAPTURED: usize = 16;
/// The most visits that one row makes in loops of literal length.
const MAX_LITERAL_VISITS: u64 = 64;
/// The most columns for a thread, and the most instructions in their terms.
const COLUMNS: usize = 16;
const MAX_UNROLLED: usize = 256;

/// The segmented sums of a body, by their outputs.
pub(super) type Segments = BTreeMap<usize, SegmentedSum>;

pub(in crate::cuda) struct SegmentedSum {
    /// One for each addition in the source.
    pub(in crate::cuda) terms: Vec<Term>,
    /// The inputs that they read. A visit captures where its own row of each is.
    pub(in crate::cuda) sources: BTreeSet<usize>,
}

/// The runtime's `CudaVisits` explains the fields.
#[derive(Clone, Debug)]
pub(crate) struct Visits {
    pub(crate) slots: Polynomial,
    pub(crate) captured: usize,
    pub(crate) columns: Width,
}

/// The least of a literal and of the lengths of some core dimensions.
pub(crate) type Width = (u64, BTreeSet<usize>);

/// One addition in the source.
struct Addition {
    term: Term,
    listing: Listing,
    /// The index of each loop around its vector loop, and a bound on that loop's trip count.
    nest: Vec<(Value, Monomial)>,
}

/// Rewrites the additions to each output that can be a segmented sum, and describes its visits in its column.
pub(super) fn separate(
    program: &mut Program,
    columns: &mut [Column],
    read_only: &BTreeSet<usize>,
) -> Segments {
    let mut segments = Segments::new();
    for (output, column) in columns.iter_mut().enumerate() {
        let info = &program.signature.operands[output];
        if is_tabled(program, info, column)
            && program.signature.kind == KernelKind::Rows
            && info.inner_rank() == info.core.len()
            && let Some((function, sum, visits)) = rewritten(program, output, read_only)
        {
            (program.function, column.visits) = (function, Some(visits));
            segments.insert(output, sum);
        }
    }
    segments
}

fn rewritten(
    program: &Program,
    output: usize,
    read_only: &BTreeSet<usize>,
) -> Option<(Function, SegmentedSum, Visits)> {
    let program = &Program {
        function: copies::forward_copies(program, read_only),
        signature: program.signature.clone(),
        ..Program::default()
    };
    let (original, operands) = (&program.function, &program.signature.operands);
    let (memory, definitions) = (Memory::of(&original.body.insts), original.definitions());
    if !(1..=MAX_TERMS).contains(&memory.to(output).count()) {
        return None;
    }
    let (mut function, mut additions, mut widths) = (original.clone(), Vec::new(), BTreeSet::new());
    for site in memory.to(output) {
        let mut width = width(&definitions, site.loops().last()?.trip_count())?;
        width.1.insert(*operands[output].core.last()?);
        widths.insert(width);
        let (term, listing) = Slicer::new(program, read_only, &mut function).slice(site)?;
        let nest = nest(program, site)?;
        additions.push(Addition {
            term,
            listing,
            nest,
        });
    }

    let slots = Polynomial::from_iter(additions.iter().map(Addition::slots));
    for (number, addition) in additions.iter().enumerate() {
        let before = &slots[..number];
        let list = addition.list(&mut function, &operands[output], number, [before, &slots]);
        replace(&mut function, addition, list);
    }
    let terms = Vec::from_iter(additions.into_iter().map(|it| it.term));
    let sources = terms.iter().flat_map(Term::sources).collect();
    let sum = SegmentedSum { terms, sources };
    let visits = Visits {
        slots,
        captured: sum.captured(),
        columns: widths.pop_first()?,
    };
    (widths.is_empty() && visits.captured <= MAX_CAPTURED)
        .then(|| (copies::without_unread_rows(program, function), sum, visits))
}

impl SegmentedSum {
    /// The words that a visit keeps: the addresses of its destination and its sources, the number of
    /// its term if there are several, and that term's values.
    pub(in crate::cuda) fn captured(&self) -> usize {
        let values = self.terms.iter().map(|term| term.captures.len());
        self.first_value() + values.max().unwrap_or(0)
    }

    pub(in crate::cuda) fn first_value(&self) -> usize {
        1 + self.sources.len() + usize::from(self.terms.len() > 1)
    }
}

/// The columns that a thread sums. Their loads are under way at once, and their terms are unrolled.
pub(super) fn columns_per_thread(segments: &Segments) -> usize {
    let terms = segments.values().flat_map(|sum| &sum.terms);
    let size: usize = terms
        .clone()
        .map(|term| code_size(&term.function.body))
        .sum();
    let is_wide = |term: &Term| {
        let Function { body, .. } = &term.function;
        term.accesses.len() > 1 || term.function.ty(body.yields[0]) == Scalar::F64
    };
    match terms.clone().any(is_wide) || size > MAX_UNROLLED / COLUMNS {
        true => COLUMNS / 2,
        false => COLUMNS,
    }
}

/// The trip count, if the host can tell it.
fn width(definitions: &[Option<&Inst>], count: Value) -> Option<Width> {
    let inst = definitions[count.index()]?;
    match inst.kind {
        InstKind::Literal(bits) => Some((bits, BTreeSet::new())),
        InstKind::SystemValue(SystemValue::Dim(dim)) => Some((u64::MAX, [dim].into())),
        InstKind::Op(Op::Min) => {
            let [a, b] = [0, 1].map(|at| width(definitions, inst.args[at]));
            a.zip(b).map(|(a, b)| (a.0.min(b.0), &a.1 | &b.1))
        }
        _ => None,
    }
}

/// The loops around the site's own, if they are short or go along a list of indices that the row has.
/// A loop over the output's own rows would make the list as long as the product of the two arrays.
fn nest(program: &Program, site: &Site) -> Option<Vec<(Value, Monomial)>> {
    let (function, operands) = (&program.function, &program.signature.operands);
    let bounds = Bounds::new(function);
    let mut loops = Vec::from_iter(site.loops());
    vector_loop(loops.pop()?)?;
    let bounded = |inst: &&Inst| inst.loop_index().zip(bounds.of(inst.trip_count()));
    let nest: Vec<_> = loops.iter().map(bounded).collect::<Option<_>>()?;

    let mut from_data = HashSet::<Value>::new();
    function.body.walk(&mut |inst| {
        let mut depends = inst.contains(&|inst| matches!(inst.kind, InstKind::Load(_)));
        inst.uses(&mut |value| depends |= from_data.contains(&value));
        from_data.extend(inst.results.iter().filter(|_| depends));
    });
    let is_list = |dim: &usize| {
        let has_it = |info: &Operand| {
            info.addressing == Addressing::PerRow && !info.in_place && info.core.contains(dim)
        };
        operands.iter().any(has_it) && site.indices.iter().any(|it| from_data.contains(it))
    };
    let mut counts = nest.iter().map(|(_, bound)| bound);
    let factor = (counts.clone()).fold(1u64, |all, bound| all.saturating_mul(bound.0));
    (factor <= MAX_LITERAL_VISITS && counts.all(|bound| bound.1.iter().all(is_list)))
        .then_some(nest)
}

impl Addition {
    /// The most visits that it makes for one row.
    fn slots(&self) -> Monomial {
        let bounds = self.nest.iter().map(|(_, bound)| bound);
        let dims = bounds.clone().flat_map(|bound| bound.1.iter().copied());
        (bounds.map(|bound| bound.0).product(), dims.collect())
    }

    /// The instructions that list a visit. A row has `all` slots, and the earlier additions have `before` of them.
    fn list(
        &self,
        function: &mut Function,
        output: &Operand,
        number: usize,
        [before, all]: [&[Monomial]; 2],
    ) -> Vec<Inst> {
        let mut code = Arithmetic(function, Vec::new());
        let mut visit = code.literal(0);
        for (index, bound) in &self.nest {
            let count = code.sum(std::slice::from_ref(bound));
            visit = code.multiply_add(visit, count, *index);
        }
        let (row, before, all) = (
            code.system(SystemValue::Index),
            code.sum(before),
            code.sum(all),
        );
        let first = code.multiply_add(row, all, before);
        let numbers = [code.op(Op::Add, first, visit), code.literal(number as u64)];

        // A row that got no term has not been checked.
        let Listing { row, captures, .. } = &self.listing;
        let mut in_range = Vec::new();
        for (&index, &dim) in row.iter().zip(&output.core) {
            let length = code.system(SystemValue::Dim(dim));
            in_range.push(code.op(Op::Lt, index, length));
        }
        let access = Access {
            operand: self.listing.output,
            component: 0,
        };
        let args = [row, &numbers[..], captures].concat();
        let mut insts = vec![Inst::new(
            InstKind::Combine(access, Reducer::Add),
            &args,
            &[],
        )];
        for test in in_range {
            insts = vec![term::guarded(test, 0, insts)];
        }
        code.1.append(&mut insts);
        self.listing.around(code.1)
    }
}

/// Appends `u64` arithmetic to a list of instructions.
struct Arithmetic<'f>(&'f mut Function, Vec<Inst>);

impl Arithmetic<'_> {
    fn literal(&mut self, bits: u64) -> Value {
        (self.0).emit(&mut self.1, InstKind::Literal(bits), &[], Scalar::U64)
    }

    fn system(&mut self, value: SystemValue) -> Value {
        (self.0).emit(&mut self.1, InstKind::SystemValue(value), &[], Scalar::U64)
    }

    fn op(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = if op == Op::Lt {
            Scalar::Bool
        } else {
            Scalar::U64
        };
        self.0.emit(&mut self.1, InstKind::Op(op), &[a, b], ty)
    }

    fn multiply_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        let product = self.op(Op::Mul, a, b);
        self.op(Op::Add, product, c)
    }

    fn sum(&mut self, monomials: &[Monomial]) -> Value {
        let mut total = self.literal(0);
        for (factor, dims) in monomials {
            let mut product = self.literal(*factor);
            for &dim in dims {
                let length = self.system(SystemValue::Dim(dim));
                product = self.op(Op::Mul, product, length);
            }
            total = self.op(Op::Add, total, product);
        }
        total
    }
}

/// Takes the additions out of their loop, and lists the visit after it, where the loop's checks have passed.
fn replace(function: &mut Function, addition: &Addition, mut list: Vec<Inst>) {
    let Listing { output, .. } = addition.listing;
    function.replace_each(&mut |_, insts, mut inst| {
        let index = inst.loop_index();
        if index == Some(addition.term.index) {
            let adds = |inst: &Inst| inst.access().is_some_and(|it| it.0.operand == output);
            (inst.blocks_mut()).for_each(|it| it.edit(&mut |it| it.insts.retain(|it| !adds(it))));
        } else if let InstKind::SerialLoop(serial) = &mut inst.kind {
            // Without its vector loop it would look like a scan, and leave the whole row to one thread.
            serial.is_fallback |= addition.nest.iter().any(|it| Some(it.0) == index);
        }
        insts.push(inst);
        if index == Some(addition.term.index) {
            insts.append(&mut list);
        }
    });
}
