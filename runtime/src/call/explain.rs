//! With `FUSED_KERNEL_EXPLAIN=1`, each distinct call says once, on standard error, how it runs.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, OnceLock};

use super::{Arg, ArgKind, Call, CallKind, Memory};
use crate::abi::{Operand, ProgramKind};
use crate::error::lock;

/// The most calls that are explained. A program whose shapes keep changing would otherwise keep using memory.
const MOST_CALLS: usize = 10_000;

/// Whether calls are to be explained. The first call reads the environment.
#[inline]
pub(crate) fn explains() -> bool {
    static IS_ON: OnceLock<bool> = OnceLock::new();
    *IS_ON.get_or_init(|| {
        std::env::var_os("FUSED_KERNEL_EXPLAIN")
            .is_some_and(|value| !value.is_empty() && value != "0")
    })
}

impl<M: Memory> Call<'_, '_, M> {
    /// Prints the call and the `lines` about it, unless such a call has been explained on this back end.
    #[cold]
    pub(crate) fn explain(&self, backend: &str, lines: impl FnOnce() -> Vec<String>) {
        static SEEN: Mutex<BTreeSet<(usize, String)>> = Mutex::new(BTreeSet::new());
        let arguments = Vec::from_iter(self.pairs().map(|(operand, arg)| argument(operand, arg)));
        let heading = format!(
            "{}::{}({}) on {backend}",
            self.kernel.name,
            self.method(),
            arguments.join(", ")
        );
        // Kernels of one name differ in their addresses.
        let key = (std::ptr::from_ref(self.kernel).addr(), heading.clone());
        let is_new = {
            let mut seen = lock(&SEEN);
            seen.len() < MOST_CALLS && seen.insert(key)
        };
        if is_new {
            let lines: String = lines().iter().map(|line| format!("  {line}\n")).collect();
            // A closed stream is no reason for the call to fail.
            _ = std::io::stderr().write_all(format!("fused-kernel: {heading}\n{lines}").as_bytes());
        }
    }

    fn method(&self) -> String {
        match (self.kind, self.kernel.program) {
            (_, ProgramKind::Jvp) => "jvp".into(),
            (_, ProgramKind::Jacobian) => "jacobian".into(),
            (_, ProgramKind::Combiner) => "combine".into(),
            (CallKind::Update, _) => "update".into(),
            (CallKind::Reduce(reduction, None), _) => {
                format!("reduce[{reduction:?} over all axes]")
            }
            (CallKind::Reduce(reduction, Some(axes)), _) => {
                format!("reduce[{reduction:?} over {axes:?}]")
            }
            (CallKind::Vjp { add: true }, _) => "vjp_add_into".into(),
            (CallKind::Vjp { add: false }, _) => "vjp".into(),
            _ => "map".into(),
        }
    }
}

/// An argument's name, type and shape, with its strides unless it is dense.
fn argument<M: Memory>(operand: &Operand, arg: &Arg<'_, M>) -> String {
    let (name, shape, strides) = (operand.name, arg.shape(), arg.strides());
    let ty = (operand.record).map_or_else(|| arg.ty().to_string(), |record| record.name.into());
    let mut axes = shape
        .iter()
        .zip(strides)
        .rev()
        .filter(|(len, _)| **len != 1);
    let follows = |next: isize, (&len, &stride): (&usize, &isize)| {
        (stride == next).then(|| next.wrapping_mul(len as isize))
    };
    match arg.kind() {
        ArgKind::Absent => format!("{name}: absent"),
        ArgKind::Value => format!("{name}: {ty}"),
        ArgKind::Fresh => format!("{name}: new {ty}"),
        ArgKind::Index if shape.is_empty() => format!("{name}: .."),
        ArgKind::Index => format!("{name}: {shape:?}"),
        _ if axes.try_fold(1, follows).is_some() => format!("{name}: {ty} {shape:?}"),
        _ => format!("{name}: {ty} {shape:?} by {strides:?}"),
    }
}
