//! Runs a long elementwise body as several loops over one batch of elements, which hand values on
//! through buffers in the first-level cache.
//!
//! AVX2 has too few registers to hide a math function's latency by interleaving. Short loops let the
//! core overlap its steps instead.

use std::collections::{BTreeMap, BTreeSet};

use super::cuts;
use super::memory::{stores, stores_last};
use super::steady::{Schedule, Section};
use super::writer::{MOST_LETS, Writer, put};
use crate::ir::{Context, Inst, Kind, Value};
use crate::program::Program;

/// More would not fit the cache.
const MOST_BUFFERS: usize = 16;

/// The instructions of one loop.
struct Phase<'p> {
    insts: Vec<&'p Inst>,
    /// The kept group that they are part of.
    group: Option<usize>,
    used: BTreeSet<Value>,
    /// The operands whose next batch it asks the cache for.
    prefetched: Vec<usize>,
}

/// Where a value waits for later phases.
struct Buffer {
    number: usize,
    /// The phase that computes the value.
    source: usize,
    /// The kept group that it is a result of, and which one.
    kept: Option<(usize, usize)>,
}

/// A body in phases.
pub(super) struct Phases<'p> {
    /// What is the same for all elements, and runs before the loops.
    constant: Vec<&'p Inst>,
    /// What each phase that needs it reads from where it lies.
    inputs: BTreeMap<Value, &'p Inst>,
    phases: Vec<Phase<'p>>,
    buffers: BTreeMap<Value, Buffer>,
    /// Until which phase each buffer is in use.
    busy: Vec<usize>,
}

fn is_input(inst: &Inst) -> bool {
    matches!(inst.kind, Kind::Load(_) | Kind::Context(Context::Index))
}

/// Whether elements may take turns without that being seen.
fn suits(program: &Program) -> bool {
    let body = &program.on_cpu().body;
    program.signature.dims.is_empty()
        && program.failures.is_empty()
        && body.insts.len() <= MOST_LETS
        && !body.contains(&|inst| matches!(inst.kind, Kind::Opaque(_) | Kind::Loop(_)))
        && stores_last(body)
}

impl<'p> Phases<'p> {
    /// `None` if one loop is best.
    pub(super) fn of(w: &Writer<'p>, schedule: Option<&Schedule<'p>>) -> Option<Self> {
        let function = suits(w.program).then(|| w.program.on_cpu())?;
        let whole = [Section::plain(function.body.insts.iter().collect())];
        let sections = schedule.map_or(&whole[..], |schedule| &schedule.sections);
        let mut this = Self {
            constant: Vec::new(),
            inputs: BTreeMap::new(),
            phases: Vec::new(),
            buffers: BTreeMap::new(),
            busy: Vec::new(),
        };
        let (mut work, mut groups, mut known) = (Vec::new(), Vec::new(), BTreeSet::new());
        for section in sections {
            for &inst in &section.insts {
                match inst.results[..] {
                    [result] if is_input(inst) => _ = this.inputs.insert(result, inst),
                    [result]
                        if !w.lanes.varies(result)
                            && inst.blocks().next().is_none()
                            && inst.args.iter().all(|arg| known.contains(arg)) =>
                    {
                        known.insert(result);
                        this.constant.push(inst);
                    }
                    _ => {
                        work.push(inst);
                        groups.push(section.group);
                    }
                }
            }
        }

        // An output may be an input too, so no phase starts after a store.
        let first_store = work.iter().position(|inst| stores(inst))?;
        for range in cuts::choose(function, &work, &groups, first_store)? {
            let (group, insts) = (groups[range.start], work[range].to_vec());
            let mut used = BTreeSet::new();
            for inst in &insts {
                inst.uses(&mut |value| _ = used.insert(value));
            }
            this.phases.push(Phase {
                insts,
                group,
                used,
                prefetched: Vec::new(),
            });
        }
        this.assign_buffers(sections);
        // Memory is touched in bursts, so the next batch is fetched evenly, behind the arithmetic.
        for operand in 0..w.program.signature.operands.len() {
            let room = |phase: &&mut Phase| 16 * phase.insts.len() / (1 + phase.prefetched.len());
            let phase = this.phases.iter_mut().max_by_key(room)?;
            phase.prefetched.push(operand);
        }
        (this.busy.len() <= MOST_BUFFERS).then_some(this)
    }

    /// A buffer is free after the last phase that reads it, unless later batches read it too.
    fn assign_buffers(&mut self, sections: &[Section<'p>]) {
        let mut kept = BTreeMap::new();
        for section in sections {
            let results = section.kept.iter().enumerate();
            kept.extend(results.filter_map(|(at, value)| Some((*value, (section.group?, at)))));
        }
        for (source, phase) in self.phases.iter().enumerate() {
            for value in phase.insts.iter().flat_map(|inst| &inst.results) {
                let last = self.phases.iter().rposition(|p| p.used.contains(value));
                let Some(last) = last.filter(|last| *last > source) else {
                    continue;
                };
                let kept = kept.get(value).copied();
                let is_free = |until: &usize| *until < source && kept.is_none();
                let number = self.busy.iter().position(is_free).unwrap_or_else(|| {
                    self.busy.push(0);
                    self.busy.len() - 1
                });
                self.busy[number] = if kept.is_some() { usize::MAX } else { last };
                let buffer = Buffer {
                    number,
                    source,
                    kept,
                };
                self.buffers.insert(*value, buffer);
            }
        }
    }
}

impl<'p> Writer<'p> {
    /// The loops over all the elements.
    pub(super) fn phased(&mut self, all: &Phases<'p>) {
        all.constant.iter().for_each(|inst| self.inst(inst));
        let reads = |phase: &Phase| phase.used.iter().any(|v| all.inputs.contains_key(v));
        self.delay_only_if(all.phases.last().is_some_and(reads));
        self.declare_held();
        put!(
            self,
            "let mut room = empty_slot::<[Batch; {}]>(); let buffers = in_memory(&mut room).cast::<Batch>();",
            all.busy.len()
        );
        put!(
            self,
            "let (mut first, count, leads) = (0usize, frame.count, frame.prefetch_distances); while first < count {{ let end = batch_end(first, count);"
        );
        for (value, Buffer { number, kept, .. }) in &all.buffers {
            let own = format!("buffers.add({number})");
            let place = match kept {
                Some((group, at)) => format!("memo{group}.batch({at}, first, count, {own})"),
                None => own,
            };
            put!(self, "let buffer{} = {place};", value.0);
        }
        (0..all.phases.len()).for_each(|number| self.phase(all, number));
        put!(self, "first = end; }}");
    }

    fn phase(&mut self, all: &Phases<'p>, number: usize) {
        let Phase {
            insts, group, used, ..
        } = &all.phases[number];
        // A steady group runs in the call's first step only, and its results stand for every step.
        let end = match group {
            Some(n) => {
                format!("if memo{n}.is_filled {{ 0 }} else if steady{n} {{ 1 }} else {{ end }}")
            }
            None => "end".to_owned(),
        };
        put!(
            self,
            "let (mut at, mut step, stop) = (first, 0usize, {end}); while at < stop {{ let rest = count - at;"
        );
        self.point_at_step();
        for operand in &all.phases[number].prefetched {
            put!(
                self,
                "prefetch_batch::<_, LANES>(data{operand}, leads, {operand});"
            );
        }
        for value in used {
            if let Some(input) = all.inputs.get(value) {
                self.inst(input);
            }
            if let Some(buffer) = all.buffers.get(value).filter(|b| b.source < number) {
                put!(
                    self,
                    "let {} = {};",
                    self.name(*value),
                    self.place(*value, buffer)
                );
            }
        }
        if number + 1 == all.phases.len() {
            self.release_held();
        }
        insts.iter().for_each(|inst| self.inst(inst));
        for (value, buffer) in all.buffers.iter().filter(|(_, b)| b.source == number) {
            put!(
                self,
                "{} = {};",
                self.place(*value, buffer),
                self.name(*value)
            );
        }
        put!(self, "at += LANES; step += 1; }}");
    }

    /// Where this step has the value.
    fn place(&self, value: Value, buffer: &Buffer) -> String {
        let ty = match self.lanes.varies(value) {
            true => self.suffix(value).to_uppercase(),
            false => self.ty(value).to_string(),
        };
        let step = match buffer.kept {
            Some((group, _)) => format!("step * (!steady{group} as usize)"),
            None => "step".to_owned(),
        };
        format!("*buffer{}.cast::<{ty}>().add({step})", value.0)
    }
}
