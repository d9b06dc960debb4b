//! Times kernels that read neighbours and tables, or write shared arrays.

mod stencils;
mod tables;

use std::process::ExitCode;

use fused_kernel_suites::{Suite, SuiteKind, workloads};

const SUITE: Suite = Suite {
    name: "arrays",
    kind: SuiteKind::Peers,
    workloads: workloads![
        stencils::blur(1080),
        stencils::sobel(1080),
        stencils::jacobi(1000),
        stencils::heat(120),
        stencils::warp(1080),
        stencils::warp_backward(1080),
        stencils::depthwise(128),
        tables::histogram(1 << 21),
        tables::embedding(4096),
        tables::embedding_backward(4096),
        tables::sparse_dot(200_000),
    ],
};

fn main() -> ExitCode {
    SUITE.main()
}

#[test]
fn every_workload_agrees_with_its_plain_loop() -> anyhow::Result<()> {
    SUITE.check(4)
}
