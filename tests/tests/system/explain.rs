//! What `FUSED_KERNEL_EXPLAIN` prints. The test runs itself in another process, which has the variable.

use std::process::Command;

use fused_kernel::ndarray::Array2;
use fused_kernel::prelude::*;
use fused_kernel_tests::pool;

const VARIABLE: &str = "FUSED_KERNEL_EXPLAIN";

#[fused_kernel]
fn mean(x: &[f32]) -> f32 {
    let mut total = 0.0;
    for v in x {
        total += v;
    }
    total / x.len() as f32
}

#[test]
#[cfg_attr(
    not(target_arch = "x86_64"),
    ignore = "under an emulator, a program cannot start itself"
)]
fn the_guide_shows_what_is_printed() {
    if std::env::var_os(VARIABLE).is_some() {
        let (pool, x) = (pool(2), Array2::<f32>::zeros((4000, 500)));
        for _ in 0..3 {
            mean::on(&pool).map(x.t()).unwrap();
            mean::on(&pool).map(x.column(0)).unwrap();
        }
        return;
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "explain::the_guide_shows_what_is_printed"])
        .envs([(VARIABLE, "1"), ("FUSED_KERNEL_SIMD", "baseline")])
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stderr).unwrap();
    let guide = include_str!("../../../docs/guide.md").replace('\r', "");
    assert!(
        guide.contains(&format!("```text\n{printed}```")),
        "the guide should show:\n{printed}"
    );
}
