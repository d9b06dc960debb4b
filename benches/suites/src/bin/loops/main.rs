//! Times everyday jobs on arrays from `Vec`, beside the plain function in a serial loop and in a
//! rayon loop.

mod data;
mod dense;
mod layouts;
mod rows;
mod searches;
mod sweeps;

use std::process::ExitCode;

use fused_kernel_suites::{Suite, SuiteKind, workloads};

const USUAL: usize = 1 << 20;

const SUITE: Suite = Suite {
    name: "loops",
    kind: SuiteKind::Loops(sweeps::SWEEPS),
    workloads: workloads![
        dense::axpby(USUAL),
        dense::add_f64(USUAL),
        dense::saturating_add_u8(USUAL),
        dense::blend_u8(USUAL),
        dense::clamp_i16(USUAL),
        dense::hash_u32(USUAL),
        dense::hash_u64(USUAL),
        dense::divide_i32(USUAL),
        dense::less(USUAL),
        dense::to_bytes(USUAL),
        dense::from_bytes(USUAL),
        dense::widen_f16(USUAL),
        dense::add_bf16(USUAL),
        dense::logistic(USUAL),
        dense::complex_product(USUAL),
        dense::complex_power_f64(USUAL),
        dense::cross(USUAL),
        dense::grey(USUAL),
        dense::swap_channels(USUAL),
        dense::relu_in_place(USUAL),
        layouts::stride_2(USUAL),
        layouts::reversed(USUAL),
        layouts::transposed(USUAL),
        layouts::five_of_8_columns(USUAL),
        layouts::bias_on_rows_of_12(USUAL),
        layouts::column_on_rows_of_100(USUAL),
        layouts::seven_views_of_126(USUAL),
        rows::sum_rows_of_8(USUAL),
        rows::sum_rows_of_20(USUAL),
        rows::sum_rows_of_1000(USUAL),
        rows::sum_down_64_columns(USUAL),
        rows::reduce_rows_of_12(USUAL),
        rows::sum_one_row(USUAL),
        rows::peak_rows_of_1000(USUAL),
        rows::welford_down_8_columns(USUAL),
        rows::cumsum_rows_of_256(USUAL),
        rows::rms_norm_rows_of_64(USUAL),
        rows::rope(USUAL),
        rows::rope_interleaved(USUAL),
        searches::take(USUAL),
        searches::bucket(USUAL),
        searches::top_k(USUAL),
        searches::sort_u32(USUAL),
        searches::argsort(USUAL),
        searches::leaves_within(USUAL),
        searches::shortest_paths(USUAL),
    ],
};

fn main() -> ExitCode {
    SUITE.main()
}

#[test]
fn every_job_agrees_with_its_plain_loops() -> anyhow::Result<()> {
    SUITE.check(2100)
}
