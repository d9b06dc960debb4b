//! Prints a [`Schedule`] as CUDA C++. It makes no decisions, and does not change the IR.

mod body;
mod control;
mod expression;
mod instructions;
mod memory;
mod opaque;
mod phase;
mod resident;
mod scan;
mod segments;
mod split;
mod text;
mod vector_loop;

use self::expression::type_name;
use self::opaque::Helpers;
use self::text::{Text, commas, emit};
use super::CudaSource;
use super::names::ascii;
use super::parameter::{ENUMS, STRUCTS};
use super::schedule::{BodyPlan, Entry, EntryKind, Schedule};
use crate::ir::{ProgramKind, Scalar};

/// `None` if an opaque helper has no CUDA C.
pub(super) fn source(schedule: &Schedule) -> Option<CudaSource> {
    let (name, bodies, finishers) = (&schedule.name, &schedule.bodies, &schedule.finishers);
    let helpers = Helpers::new(bodies)?;
    let entries = bodies
        .iter()
        .flat_map(|body| &body.entries)
        .chain(finishers);

    let (mut text, id, version) = (Text::default(), ascii(name), env!("CARGO_PKG_VERSION"));
    let flags = "-std=c++17 -fmad=false -ftz=false -prec-div=true -prec-sqrt=true";
    emit!(text, "// Kernel `{id}`, from fused-kernel {version}.");
    emit!(text, "// It needs: nvcc {flags}\n");
    let layout = format!("namespace fk {{\n\n{ENUMS}\n}}  // namespace fk");
    let rows = bodies.iter().any(BodyPlan::has_rows);
    let has = |kind| entries.clone().any(|entry| entry.kind == kind);
    let (reduces, scatters) = (
        has(EntryKind::Reduce),
        bodies.iter().any(BodyPlan::scatters),
    );
    let groups = rows || reduces || has(EntryKind::Finish);
    let elements = bodies.iter().any(|body| !body.has_rows());
    let transposes = entries.clone().any(|entry| entry.transposes);
    let scans = bodies.iter().any(|body| !body.scans.is_empty());
    #[rustfmt::skip]
    let prelude = [
        (true, include_str!("../prelude/scalars.cuh")),
        (true, &layout),
        (true, include_str!("../prelude/positions.cuh")),
        (true, include_str!("../prelude/memory.cuh")),
        (true, include_str!("../prelude/operands.cuh")),
        (groups, include_str!("../prelude/groups.cuh")),
        (elements || scatters, include_str!("../prelude/map.cuh")),
        (has(EntryKind::Dense), include_str!("../prelude/dense.cuh")),
        (has(EntryKind::Stencil), include_str!("../prelude/stencil.cuh")),
        (transposes, include_str!("../prelude/transpose.cuh")),
        (scatters, include_str!("../prelude/scatter.cuh")),
        (reduces, include_str!("../prelude/reduce.cuh")),
        (has(EntryKind::Finish), include_str!("../prelude/finish.cuh")),
        (rows, include_str!("../prelude/rows.cuh")),
        (scans, include_str!("../prelude/scan.cuh")),
        (has(EntryKind::Resident), include_str!("../prelude/row_groups.cuh")),
        (has(EntryKind::Resident), include_str!("../prelude/split.cuh")),
        (has(EntryKind::Resident), include_str!("../prelude/row_slots.cuh")),
        (has(EntryKind::Resident), include_str!("../prelude/resident.cuh")),
        (has(EntryKind::Sort), include_str!("../prelude/sort.cuh")),
        (has(EntryKind::Segments), include_str!("../prelude/segments.cuh")),
    ];
    for (_, part) in prelude.into_iter().filter(|(needed, _)| *needed) {
        // Going by lines undoes a checkout that changed their endings.
        part.lines().chain([""]).for_each(|line| text.line(line));
    }
    helpers.define(&mut text);

    text.line("namespace fk {\n");
    for body in bodies {
        let call = define_call(&mut text, &body.name, &body.entries[0], body.surveys());
        body::define(&mut text, body, &helpers);
        for entry in &body.entries {
            let output = match entry.kind {
                _ if body.kind == ProgramKind::Vjp => "Gradient",
                EntryKind::Map | EntryKind::Stencil => "Out",
                _ if body.program.is_summed => "Reduced",
                _ => "Out",
            };
            let (template, name) = match entry.kind {
                EntryKind::Map if body.scatters() => ("scatter".to_owned(), body.name.clone()),
                _ if entry.transposes => ("transposing".to_owned(), body.name.clone()),
                EntryKind::Resident => ("resident".to_owned(), body::resident_name(body)),
                EntryKind::Segments => ("segments".to_owned(), segments::terms_name(body)),
                kind => (format!("{kind:?}").to_lowercase(), body.name.clone()),
            };
            let narrow = entry.storage.map_or("any", Scalar::name);
            let (lanes, batch) = (entry.lanes, entry.batch);
            let rising = body.rising.filter(|_| entry.kind == EntryKind::Stencil);
            let more = String::from_iter(rising.map(|array| format!(", {array}")));
            let run = format!("run_{template}<{name}<{narrow}, {lanes}, {batch}, {output}>{more}>");
            define_entry(&mut text, entry, &call, &run);
        }
    }
    for entry in finishers {
        let call = define_call(&mut text, &entry.name, entry, false);
        let ty = entry.storage.expect("partial results have a type");
        let (register, partial) = (type_name(ty.register()), type_name(ty));
        let result = if ty == Scalar::F32 { "any" } else { partial };
        let run = match entry.kind {
            EntryKind::Finish => format!("run_finish<{register}, {partial}, {result}>"),
            EntryKind::Sort => "run_sort".to_owned(),
            _ => format!("run_settle<{register}, {result}>"),
        };
        define_entry(&mut text, entry, &call, &run);
    }
    text.line("}  // namespace fk");
    Some(CudaSource {
        name: name.clone(),
        text: text.finish(),
        has_user_code: !helpers.is_empty(),
        entries: entries.cloned().collect(),
    })
}

/// Defines the type of an entry's parameter, and returns its name.
fn define_call(text: &mut Text, name: &str, entry: &Entry, surveys: bool) -> String {
    let extents = commas(
        entry
            .extents
            .named()
            .map(|(name, len)| format!("{name} = {len}")),
    );
    let (call, bytes) = (format!("{name}_call"), entry.parameter_bytes);
    let extents = format!("{extents}, surveys = {}", u8::from(surveys));
    text.open(&format!("struct {call}"));
    emit!(text, "struct Extents {{ enum {{ {extents} }}; }};");
    let columns = commas(0..entry.extents.columns());
    emit!(text, "using Columns = Numbers<{columns}>;");
    for (name, fields) in STRUCTS {
        let fields = Vec::from_iter(fields.iter().map(|field| entry.extents.declare(field)));
        match *name {
            "Call" => fields.iter().for_each(|field| text.line(field)),
            _ => emit!(text, "struct {name} {{ {} }};", fields.join(" ")),
        }
    }
    text.close(";");
    emit!(text, "static_assert(sizeof({call}) == {bytes});\n");
    call
}

/// Defines a `__global__` function that calls `run`, one of the prelude's templates.
fn define_entry(text: &mut Text, entry: &Entry, call: &str, run: &str) {
    let threads = match entry.kind {
        EntryKind::Resident => "ResidentThreads",
        _ => "BlockThreads",
    };
    let blocks = String::from_iter(entry.enough_blocks.map(|blocks| format!(", {blocks}")));
    let (pointer, star) = if entry.spilled {
        ("* __restrict__", "*")
    } else {
        ("", "")
    };
    let name = &entry.name;
    emit!(text, "// {entry}");
    text.open(&format!(
        "extern \"C\" __global__ void __launch_bounds__({threads}{blocks}) {name}(const {call}{pointer} call)"
    ));
    emit!(text, "{run}({star}call);");
    text.close("\n");
}
