//! Times kernels over the user's own types, a selection and a reduction of the user's own.

mod jobs;
mod kernels;

use std::process::ExitCode;

use fused_kernel_suites::{Suite, SuiteKind, workloads};

const SUITE: Suite = Suite {
    name: "structs",
    kind: SuiteKind::Peers,
    workloads: workloads![
        jobs::acceleration(4096),
        jobs::advance(1 << 20),
        jobs::dequantise(1 << 17),
        jobs::quantised_dot(4096),
        jobs::argmax(128_256),
        jobs::moments(1 << 20),
        jobs::moments_from_memory(1 << 24),
    ],
};

fn main() -> ExitCode {
    SUITE.main()
}

#[test]
fn every_workload_agrees_with_its_plain_loop() -> anyhow::Result<()> {
    SUITE.check(37)
}
