//! Times derivatives of loops, beside the peers and beside the same kernel's forward call.

mod jobs;
mod kernels;

use std::process::ExitCode;

use fused_kernel_suites::{Suite, SuiteKind, workloads};

const SUITE: Suite = Suite {
    name: "derivatives",
    kind: SuiteKind::Peers,
    workloads: workloads![
        jobs::selective_scan(1536),
        jobs::ewma(2048),
        jobs::asian(100_000),
        jobs::residual(1 << 20),
        jobs::group_norm(16),
        jobs::selective_scan_10_steps(65_536),
        jobs::selective_scan_100000_steps(32),
        jobs::ewma_10_steps(100_000),
        jobs::ewma_100000_steps(32),
        jobs::asian_10_steps(100_000),
        jobs::asian_100000_steps(64),
    ],
};

fn main() -> ExitCode {
    SUITE.main()
}
