//! Splits operands into *columns*: arrays of one scalar type, which is all that the prelude knows.
//!
//! An index has a column for each coordinate, and a record one for each run of like fields:
//!
//! ```text
//! p: Particle { position: [f32; 3], id: u32 }     =>      p: [f32; 3], p: u32
//! ```

use super::bounds::Polynomial;
use super::segments::Visits;
use crate::ir::{
    Access, Addressing, Inst, InstKind, Operand, Program, Record, RecordField, Scalar, SystemValue,
};

/// The runtime's `CudaColumn` explains the fields.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub(crate) operand: usize,
    pub(crate) part: Part,
    pub(crate) words: usize,
    pub(crate) float_atomics: bool,
    pub(crate) terms: Option<Polynomial>,
    pub(crate) visits: Option<Visits>,
}

/// The runtime's `ColumnPart` explains the variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    All,
    Coordinate(usize),
    Fields(RecordField, usize),
    ScratchFor(usize),
}

impl Column {
    pub(super) fn new(operand: usize, part: Part) -> Self {
        Self {
            operand,
            part,
            words: 0,
            float_atomics: false,
            terms: None,
            visits: None,
        }
    }
}

/// Makes each column an operand of its own, and returns where each comes from.
pub(super) fn split(program: &mut Program, is_gradient: bool) -> Vec<Column> {
    let operands = std::mem::take(&mut program.signature.operands);
    let mut columns = Vec::new();
    // For each operand, the column and the component in it of each scalar of a record or an index.
    let mut places: Vec<Vec<Access>> = Vec::new();
    let mut firsts = Vec::new();
    for (position, operand) in operands.iter().enumerate() {
        firsts.push(columns.len());
        places.push(Vec::new());
        for part in parts(operand) {
            let (info, count) = narrowed(operand, part);
            let operand = columns.len();
            places[position].extend((0..count).map(|component| Access { operand, component }));
            program.signature.operands.push(info);
            columns.push(Column::new(position, part));
        }
    }

    let split = &program.signature.operands;
    let place = |Access { operand, component }| match &places[operand][..] {
        [] => Access {
            operand: firsts[operand],
            component,
        },
        scalars => {
            let place = scalars[component % scalars.len()];
            let run = scalars.iter().filter(|it| it.operand == place.operand);
            Access {
                component: component / scalars.len() * run.count() + place.component,
                ..place
            }
        }
    };
    // Sums would spoil a gradient's other fields, so the runtime sets those.
    let fixed_bits = |column: usize| match columns[column].part {
        Part::Fields(field, _) if is_gradient && split[column].gradient_of.is_some() => {
            (!field.scalar.is_float()).then_some(field)
        }
        _ => None,
    };
    program.function.replace_each(&mut |_, insts, mut inst| {
        match &mut inst.kind {
            InstKind::Load(access) | InstKind::Store(access) | InstKind::Combine(access, _) => {
                *access = place(*access);
                if let Some(RecordField { scalar, zero, .. }) = fixed_bits(access.operand) {
                    let zero = InstKind::Literal(scalar.register().wrap(scalar.integer(zero)));
                    let is_load = !inst.results.is_empty();
                    return insts.extend(is_load.then(|| Inst::new(zero, &[], &inst.results)));
                }
            }
            InstKind::SystemValue(SystemValue::Present(operand)) => {
                let mut own = (0..columns.len()).filter(|&at| columns[at].operand == *operand);
                let written = own.find(|&column| fixed_bits(column).is_none());
                *operand = written.unwrap_or(firsts[*operand]);
            }
            _ => {}
        }
        insts.push(inst);
    });
    columns
}

fn parts(operand: &Operand) -> Vec<Part> {
    match &operand.record {
        Some(record) => runs(record),
        None if operand.is_index() => (0..operand.components()).map(Part::Coordinate).collect(),
        None => vec![Part::All],
    }
}

fn runs(record: &Record) -> Vec<Part> {
    let size = |ty: Scalar| ty.bits() as usize / 8;
    let continues = |a: &RecordField, b: &RecordField| {
        (a.scalar, a.zero, a.offset + size(a.scalar)) == (b.scalar, b.zero, b.offset)
    };
    let runs = record.fields.chunk_by(continues);
    runs.map(|run| Part::Fields(run[0], run.len())).collect()
}

/// The operand that is one part of another, and how many of a record's or an index's scalars it has.
fn narrowed(operand: &Operand, part: Part) -> (Operand, usize) {
    let mut info = operand.clone();
    match part {
        Part::Coordinate(_) => {
            debug_assert_eq!(info.addressing, Addressing::Index);
            info.fixed.clear();
            (info, 1)
        }
        Part::Fields(field, count) => {
            (info.record, info.scalar, info.narrow) = (None, field.scalar, false);
            info.fixed.push(count);
            (info, count)
        }
        _ => (info, 0),
    }
}
