//! The CPU back end: one loop in the vocabulary of the runtime's SIMD modules, which the runtime's
//! `per_level!` compiles for each level.

mod control;
mod cost;
mod cuts;
mod delay;
mod lanes;
mod memory;
mod phases;
mod prefetch;
mod stages;
mod steady;
mod sweep;
mod writer;

use self::lanes::{Lanes, Mode};
use self::phases::Phases;
use self::steady::Schedule;
use self::writer::{Writer, put};
use crate::ir::{Block, Inst, Kind};
use crate::program::Program;
use crate::signature::Role;

/// The Rust of one program, for the fields of the runtime's `Kernel`.
pub(crate) struct Bodies {
    pub(crate) across: Body,
    pub(crate) along: Option<Body>,
    pub(crate) cost: [u32; 3],
    pub(crate) scans: bool,
    /// The operands and the number of results of each piece of work that can be kept.
    pub(crate) kept: Vec<(u128, usize)>,
}

pub(crate) struct Body {
    /// The registers to interleave on AVX-512, AVX2 and the baseline.
    pub(crate) widths: [u32; 3],
    /// Statements over `frame`.
    pub(crate) code: String,
    /// Those that AVX2 runs instead, where its few and narrow registers call for other loops.
    pub(crate) on_avx2: Option<String>,
}

/// The code names `CONSTANTS_{variant}` and `OPAQUES_{variant}`, which its surroundings define.
pub(crate) fn bodies(program: &Program, variant: usize) -> Bodies {
    let (function, has_rows) = (program.on_cpu(), !program.signature.dims.is_empty());
    let scans = has_rows && scans(&function.body);
    let mut across = body(program, Mode::Across, variant);
    if has_rows {
        // Each lane needs a whole row in the cache. Only a scan in one register is short of independent work.
        let is_short = scans && !cost::has_doubles(function, &Lanes::of(function, Mode::Across));
        across.widths = across
            .widths
            .map(|width| width.min(1 + u32::from(is_short)));
    }
    Bodies {
        across,
        along: has_rows.then(|| body(program, Mode::Along, variant)),
        cost: cost::of(function, &function.body, has_rows),
        scans,
        kept: Schedule::of(program).map_or(Vec::new(), |schedule| schedule.kept()),
    }
}

/// Whether a serial loop outside the sweeps walks along a row.
fn scans(block: &Block) -> bool {
    let is_sweep = |inst: &Inst| matches!(inst.kind, Kind::Sweep(_));
    block.insts.iter().any(|inst| match &inst.kind {
        Kind::Sweep(sweep) if sweep.is_innermost() => false,
        Kind::Loop(_) if !inst.contains(&is_sweep) => true,
        _ => inst.blocks().any(scans),
    })
}

fn body(program: &Program, mode: Mode, variant: usize) -> Body {
    let (function, schedule) = (program.on_cpu(), Schedule::of(program));
    let start = || {
        let mut w = Writer::new(program, mode, variant);
        w.declare(schedule.as_ref());
        w
    };
    let mut w = start();
    let mut widths = cost::widths(function, &w.lanes);
    let is_light = |inst: &Inst| matches!(&inst.kind, Kind::Sweep(s) if sweep::is_light(s));
    let on_avx2 = if let Some(phases) = Phases::of(&w, schedule.as_ref()) {
        widths[1] = 2 - u32::from(cost::has_doubles(function, &w.lanes));
        let mut w = start();
        w.phased(&phases);
        Some(w.text)
    } else if mode == Mode::Along && function.body.contains(&is_light) {
        let mut w = start();
        w.unrolls = true;
        w.in_stages();
        Some(w.text)
    } else {
        None
    };
    match mode {
        Mode::Across => w.in_one_loop(schedule.as_ref()),
        Mode::Along => w.in_stages(),
    }
    Body {
        widths,
        code: w.text,
        on_avx2,
    }
}

impl<'p> Writer<'p> {
    /// What comes before the loops.
    fn declare(&mut self, schedule: Option<&Schedule<'p>>) {
        let signature = &self.program.signature;
        put!(self, "use ::fused_kernel::__private::support::*;");
        for (operand, info) in signature.operands.iter().enumerate() {
            let rank = info.core.len();
            put!(
                self,
                "let view{operand} = view::<{rank}>(frame, {operand});"
            );
        }
        (0..signature.dims.len()).for_each(|dim| put!(self, "let dim{dim} = dim(frame, {dim});"));
        if let Some(schedule) = schedule {
            self.declare_kept(schedule);
        }
    }

    /// Names where each operand's element or row `at` lies.
    fn point_at_step(&mut self) {
        for (operand, info) in self.program.signature.operands.iter().enumerate() {
            let stored = memory::in_memory(info.scalar);
            match (self.mode, info.role) {
                (Mode::Across, Role::Out | Role::InOut) => put!(
                    self,
                    "let data{operand} = view{operand}.ptr.cast::<{stored}>().wrapping_add(at);"
                ),
                (Mode::Along, Role::Scratch) => put!(
                    self,
                    "let data{operand} = view{operand}.at::<{stored}>(at - first);"
                ),
                _ => put!(
                    self,
                    "let data{operand} = view{operand}.at::<{stored}>(at);"
                ),
            }
        }
    }

    fn in_one_loop(&mut self, schedule: Option<&Schedule<'p>>) {
        let body = &self.program.on_cpu().body;
        if let Some(schedule) = schedule {
            self.declare_slots(schedule);
        }
        self.declare_held();
        if body.contains(&|inst| matches!(&inst.kind, Kind::Sweep(s) if !s.reducers.is_empty())) {
            put!(
                self,
                "let mut stack = TreeStack::uninit(); let mut workspace = Workspace::new(&mut stack);"
            );
        }
        put!(
            self,
            "let (mut at, count, leads) = (0usize, frame.count, frame.prefetch_distances); while at < count {{"
        );
        self.point_at_step();
        put!(self, "let rest = count - at;");
        self.prefetch_inputs();
        self.open_failures(!self.program.failures.is_empty());
        match schedule {
            Some(schedule) => self.scheduled(schedule),
            None => self.block(body),
        }
        if self.fallible {
            put!(
                self,
                "if any_{m}(failed) {{ report(frame, at, &codes, bits_{m}(failed)); }}",
                m = self.native
            );
        }
        put!(self, "at += LANES; }}");
    }
}
