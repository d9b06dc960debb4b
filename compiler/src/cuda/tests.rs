//! Operands that the front end cannot yet produce, on hand-written IR.

use super::CudaSource;
use crate::ir::{Dim, IrLevel, Kernel, KernelKind, Operand, Program, Role, Scalar, Variant};
use crate::rewrite::rows::copy_row;

#[test]
fn operands_have_any_rank_and_scratch_rows_any_extents() {
    let row = |name: &str, role, core: [usize; 3]| {
        Operand::new(name.to_owned(), role, Scalar::F32).with_core(core.into())
    };
    let mut forward = Program::default();
    let Program {
        function,
        signature,
        ..
    } = &mut forward;
    signature.kind = KernelKind::Rows;
    signature.dims = ["l", "m", "n"].map(Dim::named).into();
    signature.operands = vec![
        row("x", Role::In, [0, 1, 2]),
        row("y", Role::Out, [0, 1, 2]),
        row("work", Role::Scratch, [1, 1, 2]),
    ];
    function.body.insts = copy_row(function, signature, 1, [0, 1], IrLevel::Legal);
    let kernel = Kernel {
        name: "cube".to_owned(),
        generics: Vec::new(),
        storage: Vec::new(),
        reduce: false,
        combine: false,
        variants: vec![Variant {
            forward,
            ..Variant::default()
        }],
    };
    let text = CudaSource::of(&kernel).unwrap().text;
    let (_, own) = text.rsplit_once("namespace fk {\n").unwrap();
    for expected in [
        "n_words = 9",
        "using O2 = Operand<2, 6, 0, Scratch, false, f32, f32, 3>;",
        "v2 < call.dims[0] && v4 < call.dims[1]",
        "(x_o0.at(v2, v4), first);",
        "y_o1.at(v2, v4, v9).store(0, v10);",
        "replace(group, y_o1, x_o0, call.dims[0], call.dims[1], call.dims[2]);",
    ] {
        assert!(own.contains(expected), "no `{expected}` in {own}");
    }
}
