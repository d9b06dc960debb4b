//! A kernel in forms that people can read.

use std::cell::RefCell;
use std::rc::Rc;

use crate::cuda::{self, CudaSource};
use crate::ir::{InstKind, Kernel, Listing};
use crate::syntax::ParsedFn;
use crate::{cpu, driver};

/// The environment variable that names the folder for dumps.
pub const DUMP_VARIABLE: &str = "FUSED_KERNEL_DUMP";

/// Pairs of a file's name, less the kernel's own, and its text.
pub(crate) type Dump = Vec<(String, String)>;

/// The final IR, with how each loop runs; the CPU schedule; the Rust; the CUDA C and its
/// schedule; and the IR after each pass.
pub(crate) fn forms(source: &Rc<ParsedFn>, kernel: &Kernel, cuda: Option<&CudaSource>) -> Dump {
    let [mut ir, mut schedules, mut rust] = [const { String::new() }; 3];
    for (number, variant) in kernel.variants.iter().enumerate() {
        let types: String = variant.types.iter().map(|ty| format!("_{ty}")).collect();
        for (kind, program) in variant.programs() {
            let name = format!("{}{types}{}", kernel.name, kind.suffix());
            let schedule = cpu::Schedule::of(program);
            ir += &format!(
                "kernel {name}\n{}\n{}\n",
                loops(&schedule),
                Listing(program.on_cpu(), &program.signature)
            );
            schedules += &format!("kernel {name}\n{schedule}\n");
            for body in cpu::bodies(&schedule, number) {
                let mode = format!("{:?}", body.vectorization).to_lowercase();
                let [avx512, avx2, baseline] = body.widths;
                let note = format!(
                    "/// Interleaves {avx512} registers on AVX-512, {avx2} on AVX2 and {baseline} on the baseline."
                );
                let function = |suffix: &str, code: &str| {
                    format!("unsafe fn {name}_{mode}{suffix}(frame: &Frame) {{\n{code}}}\n")
                };
                let mut text = format!("{note}\n{}", function("", &body.code));
                text.extend(body.on_avx2.map(|code| function("_on_avx2", &code)));
                rust += &syn::parse_file(&text).map_or(text, |file| prettyplease::unparse(&file));
            }
        }
    }
    [("ir", ir), ("schedule", schedules), ("rs", rust)]
        .into_iter()
        .chain(cuda.map(|cuda| ("cu", cuda.text.clone())))
        .chain([("cuda-schedule", cuda::Schedule::of(kernel).to_string())])
        .map(|(extension, text)| (format!(".{extension}"), text))
        .chain(passes(source))
        .collect()
}

/// Compiles the kernel again, to list each program's IR after each pass: `/vjp/03-differentiate.ir`.
fn passes(source: &Rc<ParsedFn>) -> Dump {
    let files = RefCell::new(Dump::new());
    let _ = driver::observed_kernel(source, &|program, pass, function, signature| {
        let (mut files, folder) = (files.borrow_mut(), format!("/{program}/"));
        let step = files
            .iter()
            .filter(|(name, _)| name.starts_with(&folder))
            .count();
        let text = Listing(function, signature).to_string();
        files.push((format!("{folder}{step:02}-{pass}.ir"), text));
    });
    files.into_inner()
}

/// A line for each loop, which says how it runs.
fn loops(schedule: &cpu::Schedule) -> String {
    let mut report = String::new();
    for inst in schedule.program.on_cpu().body.flatten() {
        let how = match &inst.kind {
            InstKind::ParallelLoop(parallel) if schedule.has_lanes_along(parallel.index) => {
                "lanes along the row".to_owned()
            }
            InstKind::ParallelLoop(parallel) if parallel.is_innermost() => {
                "one element at a time, since lanes would read large elements apart".to_owned()
            }
            InstKind::ParallelLoop(_) => "threads, with lanes in the loop inside it".to_owned(),
            InstKind::SerialLoop(serial) if serial.is_fallback => continue,
            InstKind::SerialLoop(serial) => match &serial.serial_because {
                Some(reason) => format!("serial, because {reason}"),
                None if schedule.has_lanes_across() => "serial in each lane".to_owned(),
                None => "serial, in a body that is faster without lanes".to_owned(),
            },
            _ => continue,
        };
        report += &match inst.span {
            Some(span) => format!("  the loop on line {}: {how}\n", span.start().line),
            None => format!("  a loop that the compiler added: {how}\n"),
        };
    }
    report
}
