//! Prints parallel loops. A float sum adds in one order whichever way the lanes lie: 64 running totals,
//! folded by halves, for each block of iterations, and then the blocks pairwise.

use super::values::{convert, mask_type, splat};
use super::{Emitter, each, tuple};
use crate::analysis::cost::Work;
use crate::cpu::schedule::plan::{Iterations, Step, Unrolling, VectorLoop};
use crate::ir::{Inst, InstKind, ParallelLoop, Reducer, Value};

/// One of a loop's reductions. The one with number `N` is held in the variable `totalN`.
struct Reduction {
    /// The name of the vector operation, such as `add_f32`.
    combine: String,
    identity: String,
    term: Value,
    /// Whether the order changes the bits.
    is_ordered: bool,
}

/// The work of one iteration, as an expression.
pub(super) fn work([fixed, per_position, per_pair]: Work) -> String {
    match (per_position, per_pair) {
        (0, 0) => fixed.to_string(),
        _ => format!("work_at_longest(frame, [{fixed}, {per_position}, {per_pair}])"),
    }
}

/// Prefetches `lanes` positions of an operand's next group of rows.
fn prefetch_row(n: usize, index: &str, lanes: &str) -> String {
    format!(
        "prefetch_lanes::<_, {lanes}>(data{n}.wrapping_add({index} as usize).wrapping_offset(distance{n}));"
    )
}

/// As [`prefetch_row`], for those of the operands that move.
fn prefetch_rows(operands: &[usize], index: &str, lanes: &str) -> String {
    let prefetch = |n: &usize| prefetch_row(*n, index, lanes);
    // The first input nearly always moves, and the others are often weights that all rows share.
    let Some((first, others)) = operands.split_first() else {
        return String::new();
    };
    let any = each(others, |n| format!(" | distance{n}"));
    let others = each(others, |n| {
        format!("if distance{n} != 0 {{ {} }}", prefetch(n))
    });
    format!("{} if 0{any} != 0 {{ cold(); {others} }}", prefetch(first))
}

impl Emitter<'_> {
    pub(super) fn parallel_loop(
        self,
        inst: &Inst,
        parallel: &ParallelLoop,
        how: &Iterations,
        body: &[Step<'_>],
    ) -> String {
        let (results, count) = (self.names(&inst.results), inst.trip_count());
        match how {
            Iterations::InOrder => format!(
                "let {results} = {{ {} }};",
                self.in_order(parallel, count, body)
            ),
            Iterations::Threaded(cost) => {
                let (count, work) = (self.name(count), work(*cost));
                let (index, body) = (self.name(parallel.index), self.steps(body));
                format!(
                    "outer_loop(frame, {count}, {work}, move |{index}: u64| -> Outcome<(), Code> {{ {body} Ok(()) }})?;"
                )
            }
            Iterations::Vectorized(VectorLoop { work: cost, .. }) | Iterations::Scalar(cost) => {
                let (count, work, index) =
                    (self.name(count), work(*cost), self.name(parallel.index));
                let block = match how {
                    Iterations::Vectorized(plan) => self.block(parallel, plan, body),
                    _ => self.scalar_block(parallel, body),
                };
                let combined = tuple(self.reductions(parallel), |(n, reduction)| {
                    format!("scalar::{}(a.{n}, b.{n})", reduction.combine)
                });
                format!(
                    "let {results} = vector_loop(frame, {count}, {work},
                        move |mut {index}: u64, end: u64| -> Outcome<_, Code> {{ {block} }}, |a, b| {combined})?;"
                )
            }
        }
    }

    fn reductions(
        self,
        parallel: &ParallelLoop,
    ) -> impl Iterator<Item = (usize, Reduction)> + Clone {
        let terms = parallel.reducers.iter().zip(&parallel.body.yields);
        let reduction = move |(reducer, &term): (&Reducer, &Value)| {
            let ty = self.ty(term);
            Reduction {
                combine: format!("{}_{ty}", reducer.op().name()),
                identity: splat(reducer.identity(ty), ty),
                term,
                is_ordered: ty.is_float() && matches!(reducer, Reducer::Add | Reducer::Mul),
            }
        };
        terms.map(reduction).enumerate()
    }

    /// With lanes across rows, each lane has totals of its own. An ordered one is a `Tree`.
    fn in_order(self, parallel: &ParallelLoop, count: Value, body: &[Step<'_>]) -> String {
        let reductions = self.reductions(parallel);
        let mut ordered = reductions
            .clone()
            .filter(|(_, own)| own.is_ordered)
            .peekable();
        let mut start = String::new();
        if ordered.peek().is_some() {
            let terms = if self.varies(count) {
                "u64::MAX"
            } else {
                &self.name(count)
            };
            let types = tuple(ordered, |(_, own)| self.suffix(own.term).to_uppercase());
            start = format!(
                "let mut trees = Trees::new(&mut workspace, {terms}, size_of::<{types}>());"
            );
        }
        start += &each(reductions.clone(), |(n, own)| match own.is_ordered {
            true => format!("let mut total{n} = trees.take();"),
            false => format!("let mut total{n} = {};", own.identity),
        });
        let iterations = self.counted_loop(
            [parallel.index, count],
            self.varies(count),
            |inner, mask| {
                let updates = each(reductions.clone(), |(n, own)| {
                    let (combine, mut term) = (own.combine, self.vector(own.term));
                    if let Some(mask) = mask {
                        term = self.blend(mask, own.term, &term, &own.identity);
                    }
                    match own.is_ordered {
                        true => format!("push_{combine}(&mut total{n}, {term});"),
                        false => format!("total{n} = {combine}(total{n}, {term});"),
                    }
                });
                format!(
                    "{} {updates} {} += 1;",
                    inner.steps(body),
                    self.name(parallel.index)
                )
            },
        );
        let results = tuple(reductions, |(n, own)| match own.is_ordered {
            true => format!("finish_{}(total{n}, {})", own.combine, own.identity),
            false => format!("total{n}"),
        });
        format!("{start} {iterations} {results}")
    }

    /// The iterations of one block, from the loop's index to `end`, which give the block's totals.
    fn block(self, parallel: &ParallelLoop, plan: &VectorLoop, body: &[Step<'_>]) -> String {
        let index = self.name(parallel.index);
        let vector = self.iterations_in_lanes(parallel, body);
        let [prefetch, prefetch_64] =
            ["LANES", "64"].map(|lanes| prefetch_rows(&plan.prefetched, &index, lanes));
        if plan.overlaps {
            return self.overlapping_block(&index, plan, &(prefetch + &vector));
        }
        let mut loops = format!(
            "while {index} < end {{
                let (rest, part) = ((end - {index}) as usize, {index} as usize % 64 / LANES);
                {prefetch} {vector}
            }}"
        );
        if plan.rotates_totals(parallel) {
            loops = self.rotating_loop(parallel, &(prefetch + &vector));
        }
        let rounds = match plan.unrolling {
            Unrolling::None => None,
            Unrolling::Whole => Some(format!(
                "{prefetch_64} for part in 0..64 / LANES {{ let rest = LANES; {vector} }}"
            )),
            Unrolling::ByPart => Some(format!(
                "let (start, stop) = ({index}, rounds_end({index}, end));
                for part in 0..64 / LANES {{
                    {index} = start + (part * LANES) as u64;
                    while {index} < stop {{ let rest = LANES; {} {vector} {index} += (64 - LANES) as u64; }}
                }}
                {index} = stop;",
                each(&plan.prefetched, |n| prefetch_row(*n, &index, "LANES"))
            )),
        };
        if let Some(rounds) = rounds {
            let usual = each(&plan.assumed, |test| format!("{} && ", self.name(*test)));
            loops = format!("while {usual}end - {index} >= 64 {{ {rounds} }} {loops}");
        }
        if let Some(row) = plan.aligned_to.map(|row| self.origin(self.target(row))) {
            loops = format!(
                "let (last, mut end) = (end, aligned_end::<_, REGISTER_LANES>({row}, {index}, end));
                loop {{ {loops} if end == last {{ break; }} ({index}, end) = (end, last); }}"
            );
        }
        if plan.rotates_totals(parallel) {
            loops = format!("let length = end - {index}; {loops}");
        }
        let reductions = self.reductions(parallel);
        let totals = each(reductions.clone(), |(n, own)| {
            format!("let mut total{n} = [{}; 64 / LANES];", own.identity)
        });
        let folded = tuple(reductions, |(n, own)| {
            format!("fold_{}(total{n})", own.combine)
        });
        format!("{totals} {loops} Ok({folded})")
    }

    /// The vectors that end a block of `length` iterations. After each the totals rotate, so that the next is
    /// again the first and all can stay in registers. A fold by halves pairs the same totals in any rotation.
    fn rotating_loop(self, parallel: &ParallelLoop, vector: &str) -> String {
        let (index, reductions) = (self.name(parallel.index), self.reductions(parallel));
        let rotate = each(reductions.clone(), |(n, _)| {
            format!("total{n} = rotated(total{n});")
        });
        // The optimiser drops each addition of the identity.
        let alone = tuple(reductions, |(n, own)| {
            format!(
                "fold_{}(first_only(total{n}, {}))",
                own.combine, own.identity
            )
        });
        let exit = match parallel.reducers.iter().all(|it| *it == Reducer::Add) {
            true => format!("if length < LANES as u64 {{ return Ok({alone}); }}"),
            false => String::new(),
        };
        format!(
            "while {index} < end {{
                let (rest, part) = (if end - {index} < LANES as u64 {{ length as usize % LANES }} else {{ LANES }}, 0);
                {vector} if rest < LANES {{ {exit} break; }} {rotate}
            }}"
        )
    }

    /// As [`Self::block`], for a loop whose vectors may overlap. Only a block shorter than one has empty lanes.
    fn overlapping_block(self, index: &str, plan: &VectorLoop, vector: &str) -> String {
        let aligned = plan.aligned_to.map_or("end".to_owned(), |row| {
            format!(
                "aligned_end::<_, REGISTER_LANES>({}, {index}, end)",
                self.origin(self.target(row))
            )
        });
        format!(
            "if {index} == end {{ return Ok(()); }}
            let (rest, last) = (((end - {index}) as usize).min(LANES), end.saturating_sub(LANES as u64).max({index}));
            let mut next = {aligned}.min({index} + LANES as u64);
            loop {{
                let is_last = {index} == last;
                {vector}
                if is_last {{ break Ok(()); }}
                {index} = next.min(last); next = {index} + LANES as u64;
            }}"
        )
    }

    /// As [`Self::block`], one iteration at a time.
    fn scalar_block(self, parallel: &ParallelLoop, body: &[Step<'_>]) -> String {
        let (index, steps) = (self.name(parallel.index), self.steps(body));
        let reductions = self.reductions(parallel);
        let totals = each(reductions.clone(), |(n, own)| {
            let ty = self.ty(own.term);
            format!(
                "let mut total{n} = [{}; 64 / LANES]; let lanes{n} = total{n}.as_mut_ptr().cast::<{ty}>();",
                own.identity
            )
        });
        let updates = each(reductions.clone(), |(n, own)| {
            let (combine, term) = (own.combine, self.name(own.term));
            format!(
                "let lane = lanes{n}.add({index} as usize % 64); *lane = scalar::{combine}(*lane, {term});"
            )
        });
        let folded = tuple(reductions, |(n, own)| {
            format!("fold_{}(total{n})", own.combine)
        });
        format!("{totals} while {index} < end {{ {steps} {updates} {index} += 1; }} Ok({folded})")
    }

    /// One vector of iterations, whose terms go to the running totals numbered `part`.
    fn iterations_in_lanes(self, parallel: &ParallelLoop, body: &[Step<'_>]) -> String {
        let can_fail = parallel
            .body
            .contains(&|inst| matches!(inst.kind, InstKind::Check(_)));
        let fail = |lanes: &str| format!("return Err(first_failure(&codes, {lanes}));");
        let updates = each(self.reductions(parallel), |(n, own)| {
            let (ty, term) = (self.ty(own.term), self.vector(own.term));
            let (combine, identity) = (own.combine, own.identity);
            let running = if ty.is_float() && !own.is_ordered {
                "running_"
            } else {
                ""
            };
            let with_data = convert("first_lanes(rest)", "m32", mask_type(ty.bits()));
            format!(
                "let term = if rest < LANES {{ cold(); select_{ty}({with_data}, {term}, {identity}) }} else {{ {term} }};
                total{n}[part] = {running}{combine}(total{n}[part], term);"
            )
        });
        let steps = self.one_vector(body, can_fail, fail);
        let index = self.name(parallel.index);
        format!("{steps} {updates} {index} += LANES as u64;")
    }
}
