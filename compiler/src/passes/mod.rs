//! The pipeline: every pass between the front end's IR and what the back ends print, in order.
//!
//! Each pass has a file of its own, whose header shows some IR before and after it. After each pass
//! the function is shown to the dump, and in tests it is verified.

mod approximate;
mod blocked_sum;
mod collapse_loops;
mod contract;
mod drop_custom_rules;
mod form_combines;
mod forward_stores;
mod fuse_loops;
mod hoist_checks;
mod if_convert;
mod inline;
mod interior;
mod legalize;
mod merge_combines;
mod parallelize;
mod pipeline;
mod promote_narrow;
mod reuse_across_loops;
mod sink;
mod split_extremes;
mod unroll;
mod vectorize_selections;
mod version_overlaps;
mod zero_init;

use self::inline::Inline;
pub(crate) use self::pipeline::Observer;
use self::pipeline::Pipeline;
use self::unroll::Unroll;
use self::vectorize_selections::Extent;
use crate::analysis::memory::{is_stencil, sparse_rows};
use crate::autodiff::{self, NotDifferentiable};
use crate::ir::{Function, IrLevel, KernelKind, Program, ProgramKind, Scalar, Signature};
use crate::lower::{Lowered, library};

/// The kernel itself. `is_summed` says whether `reduce` may sum its outputs.
pub(crate) fn forward(lowered: &Lowered, is_summed: bool, observer: Observer) -> Program {
    optimize(start(lowered, observer), lowered, is_summed)
}

/// The gradient by the operands `inputs`.
pub(crate) fn backward(
    lowered: &Lowered,
    inputs: &[usize],
    observer: Observer,
) -> Result<Program, NotDifferentiable> {
    let mut p = start(lowered, observer);
    flatten(&mut p);
    p.run("forward_stores", |f, signature| {
        forward_stores::forward_stores(f, signature)
    });
    p.run("form_combines", |f, _| form_combines::form_combines(f));
    // A loop whose stores may overlap is reversed backwards, which makes its loads gathers.
    if has_lanes(&p) && version_overlaps::survives_differentiation(&p.function, &p.signature) {
        test_for_overlaps(&mut p);
    }
    p.try_run("preaccumulate", |f, signature| {
        autodiff::forward::preaccumulate(f, signature, inputs, &lowered.opaques)
    })?;
    p.try_run("differentiate", |f, signature| {
        autodiff::reverse::differentiate(f, signature, inputs, &lowered.opaques)
    })?;
    Ok(optimize(p, lowered, true))
}

/// The kernel with its tangents, or its Jacobian, by the operands `inputs`.
pub(crate) fn tangents(
    lowered: &Lowered,
    (kind, inputs): (ProgramKind, &[usize]),
    observer: Observer,
) -> Result<Program, NotDifferentiable> {
    let mut p = start(lowered, observer);
    flatten(&mut p);
    p.try_run("differentiate", |f, signature| {
        autodiff::forward::differentiate(f, signature, (kind, inputs), &lowered.opaques)
    })?;
    Ok(optimize(p, lowered, false))
}

/// One of the library's functions, as the back ends see it where it is inlined.
pub(crate) fn library_function(name: &str, ty: Scalar) -> Function {
    let function = Function::clone(&library::lowered(name, ty));
    for_back_end(Pipeline::new(function, Signature::default(), &|_, _, _| {}))
}

/// The front end's function, with the rows of which it touches only a part marked as reached in place.
fn start<'a>(lowered: &Lowered, observer: Observer<'a>) -> Pipeline<'a> {
    let mut signature = lowered.signature.clone();
    for row in sparse_rows(&lowered.function, &lowered.signature) {
        signature.operands[row].in_place = true;
    }
    Pipeline::new(lowered.function.clone(), signature, observer)
}

/// Inlining can make a trip count a literal or a body small, so unrolling comes after it as well as before.
fn flatten(p: &mut Pipeline) {
    p.rewrite_if(unroll::applies, "unroll", &Unroll);
    p.rewrite("inline", &Inline::AllButMath);
    p.rewrite_if(unroll::applies, "unroll", &Unroll);
}

fn optimize(mut p: Pipeline, lowered: &Lowered, is_summed: bool) -> Program {
    let (fast_math, observer) = (lowered.fast_math, p.observer);
    p.run("drop_custom_rules", |f, signature| {
        drop_custom_rules::drop_custom_rules(f, signature)
    });
    flatten(&mut p);
    if fast_math {
        p.run("contract", |f, _| contract::contract(f));
    }
    p.run("zero_init", |f, signature| {
        zero_init::zero_init(f, signature)
    });
    p.run("promote_narrow", promote_narrow::promote_narrow);
    p.run("sink", |f, _| sink::sink(f));
    let has_lanes = has_lanes(&p);
    if has_lanes {
        find_parallel_loops(&mut p, fast_math);
    }
    let arrange = |p: &mut Pipeline, search| {
        if has_lanes {
            arrange_parallel_loops(p, search);
        }
        p.run("merge_combines", |f, signature| {
            merge_combines::merge_combines(f, signature)
        });
        p.run("fuse_loops", |f, _| fuse_loops::fuse_loops(f));
        if fast_math {
            p.run("approximate", |f, _| approximate::approximate(f));
        }
    };

    // The CPU gets a function of its own only where that differs from the GPU's.
    let selects = has_lanes && vectorize_selections::applies(&p.function);
    let mut cpu = selects.then(|| p.fork(".cpu"));
    (cpu.iter_mut()).for_each(|cpu| arrange(cpu, Extent::Blocks));
    arrange(&mut p, Extent::WholeRow);
    let (signature, mut cpu) = (p.signature.clone(), cpu.unwrap_or_else(|| p.fork(".cpu")));
    let reused = reuse_across_loops::reuse_across_loops(&cpu.function, &signature);
    let differs = selects || fast_math || reused.is_some();
    if fast_math {
        p.rewrite("gpu_intrinsics", &approximate::GpuIntrinsics);
    }
    let function = for_back_end(p);
    cpu.run("reuse_across_loops", |f, _| reused.unwrap_or(f));
    let program = Program {
        function,
        cpu: differs.then(|| for_back_end(cpu)),
        signature,
        is_summed,
        fast_math,
        constants: lowered.constants.clone(),
        opaques: lowered.opaques.clone(),
        ..Program::default()
    };
    let mut program = pipeline::link(program, for_back_end);
    program.interior = interior::interior(&program, observer);
    program
}

/// Whether the body's own loops may get lanes.
fn has_lanes(p: &Pipeline) -> bool {
    p.signature.kind == KernelKind::Rows && !is_stencil(&p.function, &p.signature)
}

fn test_for_overlaps(p: &mut Pipeline) {
    let overlaps = version_overlaps::VersionOverlaps::new(&p.function);
    if overlaps.applies(&p.function) {
        p.rewrite("version_overlaps", &overlaps);
    }
}

/// Gives the loops along a row to lanes and threads.
fn find_parallel_loops(p: &mut Pipeline, fast_math: bool) {
    if p.function.body.contains(&split_extremes::applies) {
        p.run("split_extremes", |f, _| split_extremes::split_extremes(f));
    }
    test_for_overlaps(p);
    p.run("parallelize", |f, signature| {
        parallelize::parallelize(f, signature, fast_math)
    });
}

/// Makes parallel loops of selections too, and then simplifies them all.
fn arrange_parallel_loops(p: &mut Pipeline, search: Extent) {
    p.run("vectorize_selections", |f, signature| {
        vectorize_selections::vectorize_selections(f, signature, search)
    });
    while let nests = collapse_loops::CollapseLoops::new(&p.function)
        && nests.applies(&p.function)
    {
        p.rewrite("collapse_loops", &nests);
    }
    let checks = hoist_checks::HoistChecks::new(&p.function);
    if checks.applies(&p.function, &p.signature) {
        p.rewrite("hoist_checks", &checks);
    }
}

fn for_back_end(mut p: Pipeline) -> Function {
    // Selections, unlike branches, are shared, so this can make two calls equal.
    p.rewrite_if(if_convert::applies, "if_convert", &if_convert::IfConvert);
    p.rewrite("inline_math", &Inline::All);
    p.rewrite_if(unroll::applies, "unroll", &Unroll);
    p.rewrite_if(
        blocked_sum::applies,
        "blocked_sum",
        &blocked_sum::BlockedSum,
    );
    p.rewrite_if(if_convert::applies, "if_convert", &if_convert::IfConvert);
    p.level = IrLevel::Legal;
    p.rewrite("legalize", &legalize::Legalize);
    p.rewrite_if(if_convert::applies, "if_convert", &if_convert::IfConvert);
    p.function
}
