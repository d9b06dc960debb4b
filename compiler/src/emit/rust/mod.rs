//! The CPU back end: one loop in the vocabulary of the runtime's SIMD modules, which the runtime's
//! `per_level!` compiles for each level.

mod control;
mod cost;
mod delay;
mod lanes;
mod memory;
mod steady;
mod sweep;
mod writer;

use self::lanes::{Lanes, Mode};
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
    let mut w = Writer::new(program, mode, variant);
    let signature = &program.signature;
    put!(w, "use ::fused_kernel::__private::support::*;");
    (0..signature.operands.len())
        .for_each(|operand| put!(w, "let stream{operand} = stream(frame, {operand});"));
    (0..signature.dims.len()).for_each(|dim| put!(w, "let dim{dim} = dim(frame, {dim});"));
    let schedule = Schedule::of(program);
    schedule
        .iter()
        .for_each(|schedule| w.declare_kept(schedule));
    w.declare_held();
    put!(
        w,
        "let (mut at, count) = (0usize, frame.count); while at < count {{"
    );
    for (operand, info) in signature.operands.iter().enumerate() {
        let stored = memory::in_memory(info.scalar);
        match (mode, info.role) {
            (Mode::Across, Role::Out | Role::InOut) => put!(
                w,
                "let data{operand} = stream{operand}.ptr.cast::<{stored}>().wrapping_add(at);"
            ),
            _ => put!(w, "let data{operand} = stream{operand}.at::<{stored}>(at);"),
        }
    }
    match mode {
        Mode::Across => {
            put!(w, "let rest = count - at;");
            w.open_failures(!program.failures.is_empty());
            match &schedule {
                Some(schedule) => w.scheduled(schedule),
                None => w.block(&program.on_cpu().body),
            }
            if w.fallible {
                put!(
                    w,
                    "if any_{m}(failed) {{ report(frame, at, &codes, bits_{m}(failed)); }}",
                    m = w.native
                );
            }
            put!(w, "at += LANES; }}");
        }
        Mode::Along => {
            put!(w, "let row = move || -> Outcome<()> {{");
            w.block(&program.on_cpu().body);
            put!(
                w,
                "Ok(()) }}; if let Err(code) = row() {{ frame.host.fail(at, code); }} at += 1; }}"
            );
        }
    }
    Body {
        widths: cost::widths(program.on_cpu(), &w.lanes, !signature.dims.is_empty()),
        code: w.text,
    }
}
