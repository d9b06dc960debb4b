//! Operands that the macro cannot yet produce, on a hand-written description.

use std::ptr;
use std::sync::OnceLock;

use super::{Flag, Plan};
use crate::abi::{
    Addressing, Body, CudaEntry, CudaImage, DType, EntryKind, Item, Kernel, KernelKind, Operand,
    Role,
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

const ENTRY: CudaEntry = CudaEntry {
    name: "cube",
    kind: EntryKind::Rows,
    variant: 0,
    gradient: false,
    storage: Some(DType::F32),
    lanes: 4,
    shares_rows: true,
    redirected: &[],
    max_axes: 34,
    parameter_bytes: 4096,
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
        let plan = Plan::new(&call, &bound, &[256], &[ENTRY], 4).unwrap();
        let [cube, scratch] = &plan.launches[0].operands[..] else {
            panic!("it has two operands")
        };
        assert_eq!(cube.inner[..], [(2, 4 * stride as i64), (3, 32), (8, 4)]);
        assert_eq!(cube.has(Flag::Packed), is_packed);
        assert_eq!(scratch.inner[..], [(3, 96), (3, 32), (8, 4)]);
        assert_eq!((scratch.step, plan.workspace_bytes), (Some(288), 5 * 288));
    }
}
