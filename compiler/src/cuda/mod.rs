//! The CUDA back end: one self-contained source for a kernel, its variants and their gradients.
//!
//! Each program becomes a `struct` that lists its operands and has a `body`. The templates in
//! `prelude/` run that body, and each entry point is one instantiation of them.

mod barriers;
mod body;
mod entries;
mod expression;
mod manifest;
mod names;
mod opaque;
mod staging;
mod sweep;
mod text;
mod unit;

pub use manifest::CudaSource;

use crate::ir::Kernel;
use text::{Text, emit};
use unit::Unit;

/// The `.cu` text, or `None` if an opaque helper has no CUDA C.
///
/// It holds no source location, so that moving a kernel leaves its hash as it is.
pub(crate) fn source(kernel: &Kernel) -> Option<String> {
    let units = Unit::all(kernel);
    let helpers = opaque::Helpers::new(&units)?;

    let mut text = Text::default();
    emit!(
        text,
        "// Kernel `{}`, from fused-kernel {}.",
        names::ascii(&kernel.name),
        env!("CARGO_PKG_VERSION")
    );
    emit!(
        text,
        "// It needs: nvcc -std=c++17 -fmad=false -ftz=false -prec-div=true -prec-sqrt=true\n"
    );
    let rows = units.iter().any(Unit::has_rows);
    let folds = units.iter().any(|unit| unit.folds);
    let prelude = [
        (true, include_str!("prelude/scalars.cuh")),
        (true, include_str!("prelude/call.cuh")),
        (true, include_str!("prelude/memory.cuh")),
        (rows || folds, include_str!("prelude/groups.cuh")),
        (!rows || folds, include_str!("prelude/elements.cuh")),
        (folds, include_str!("prelude/folds.cuh")),
        (rows, include_str!("prelude/rows.cuh")),
    ];
    for (_, part) in prelude.into_iter().filter(|(needed, _)| *needed) {
        // Going by lines undoes a checkout that changed their endings.
        part.lines().chain([""]).for_each(|line| text.line(line));
    }
    helpers.define(&mut text);

    emit!(text, "namespace fk {{\n");
    let mut listed = Vec::new();
    for unit in &units {
        body::define(&mut text, unit, &helpers);
        listed.extend(entries::define(&mut text, kernel, unit));
    }
    listed.extend(entries::define_finishers(&mut text, kernel, &units));
    emit!(text, "}}  // namespace fk\n");
    Some(text.finish() + &manifest::manifest(&listed))
}
