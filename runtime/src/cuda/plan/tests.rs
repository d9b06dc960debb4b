//! Operands that the macro cannot yet produce, on a hand-written description.

use std::ptr;
use std::sync::OnceLock;

use super::{Flag, Plan, Setting};
use crate::abi::{
    Addressing, Body, ColumnPart, CudaColumn, CudaEntry, CudaImage, DType, EntryKind, Item, Kernel,
    KernelKind, Operand, Role,
};
use crate::call::{Arg, ArgKind, CallKind, Element, Seed};
use crate::cuda::Call;
use crate::shape::bind;

const fn row(role: Role, core: &'static [usize]) -> Operand {
    Operand {
        addressing: Addressing::PerRow,
        core,
        ..Operand::new("row", role, DType::F32)
    }
}

const NO_BODY: Body = |_| unreachable!("planning runs no body");

static CUBE: Kernel = Kernel {
    name: "cube",
    kind: KernelKind::Rows,
    operands: &[row(Role::InOut, &[0, 1, 2]), row(Role::Scratch, &[1, 1, 2])],
    dims: &["l", "m", "n"],
    leaves: 1,
    random: false,
    failures: &[],
    opaque: false,
    constants: &[],
    cost: [0; 3],
    profile: &crate::abi::Profile::EMPTY,
    across: Some([NO_BODY; 3]),
    along: None,
    hoisted: &[],
    reference: None,
    vjp: None,
    variant: 0,
    program: crate::abi::ProgramKind::Forward,
    jvp: None,
    jacobian: None,
    accumulator: None,
    tree_accumulator: None,
    combiner: None,
    computed_dims: &[],
    cuda: CudaImage::Missing("planning loads no code"),
    item: &Item {
        name: "cube",
        function: std::any::TypeId::of::<()>,
        constants: &[],
        callees: &[],
        opaque: None,
    },
    shadowed: OnceLock::new(),
};

const fn column(operand: usize) -> CudaColumn {
    CudaColumn {
        operand,
        part: ColumnPart::All,
        words: 0,
        float_atomics: false,
        terms: None,
        visits: None,
    }
}

const ENTRY: CudaEntry = CudaEntry {
    name: "cube",
    kind: EntryKind::Rows,
    program: Some((0, crate::abi::ProgramKind::Forward)),
    columns: &[column(0), column(1)],
    storage: Some(DType::F32),
    lanes: 4,
    shared_dims: &[2],
    phases: 0,
    reductions: 0,
    centred_phases: 0,
    has_tail: false,
    batch: 1,
    transposes: false,
    axes: 6,
    sets: 2,
    parameter_bytes: 512,
    spilled: false,
};

#[test]
fn operands_have_any_rank_and_scratch_rows_any_extents() {
    // Only the stride of the first core axis decides whether vectors are aligned.
    for (stride, is_packed) in [(24, true), (25, false)] {
        let (shape, strides) = ([5, 2, 3, 8], [64, stride, 8, 1]);
        // SAFETY: planning reads no element.
        let arg =
            unsafe { Arg::strided(ArgKind::Unique, f32::TYPE, ptr::null(), &shape, &strides) };
        let call = Call {
            kernel: &CUBE,
            kind: CallKind::Map,
            seed: Seed::new(0, 0),
            args: &mut [arg],
        };
        let bound = bind(&call).unwrap();
        let setting = Setting {
            entries: &[ENTRY],
            multiprocessors: 4,
            misalignments: &[0],
            defers: false,
        };
        let plan = Plan::new(&call, &bound, &setting).unwrap();
        let [cube, scratch] = &plan.launches[0].operands[..] else {
            panic!("it has two operands")
        };
        assert_eq!(cube.inner[..], [(2, 4 * stride as i64), (3, 32), (8, 4)]);
        assert_eq!(cube.has(Flag::Packed), is_packed);
        assert_eq!(scratch.inner[..], [(3, 96), (3, 32), (8, 4)]);
        assert_eq!(
            (scratch.row_bytes, plan.script.workspace_bytes),
            (Some(288), 5 * 288)
        );
    }
}
