//! Random kernels agree with their plain functions, on every SIMD level and through real PTX.

use fused_random::Campaign;
use fused_random::Family::{self, *};
use std::ops::Range;

/// Builds and runs the kernels in a crate of this name.
fn check(name: &str, batches: &[(Family, Range<u64>)]) {
    let report = Campaign::new(name).run(batches).unwrap();
    let findings = Vec::from_iter(report.findings.iter().map(ToString::to_string));
    assert!(
        findings.is_empty(),
        "`fused-random show FAMILY SEED` prints a kernel:\n{}",
        findings.join("\n")
    );
    let count = |test: fn(Family) -> bool| {
        let seeds = batches.iter().filter(|batch| test(batch.0));
        seeds.map(|batch| batch.1.clone().count()).sum::<usize>()
    };
    assert_eq!(report.ran, count(|_| true));
    assert!(
        report.gradients >= 3 * count(Family::is_smooth),
        "only {} gradients were compared",
        report.gradients
    );
}

#[test]
fn random_kernels_agree_with_rustc() {
    // `planted.rs` shows that these general kernels find a fault in either back end.
    let batches = [
        (General, 0..20),
        (Arrays, 20..26),
        (Types, 26..32),
        (Differentiable, 32..33),
        (Recurrences, 33..35),
        (Gathers, 35..37),
        (Structs, 37..38),
        // On a GPU this one has a segmented sum.
        (Gathers, 82..83),
    ];
    check("programs", &batches);
}

#[test]
#[ignore = "slow: builds hundreds of kernels"]
fn many_more_kernels_agree_with_rustc() {
    for family in Family::ALL {
        let count = if family.is_smooth() { 20 } else { 100 };
        check("more-programs", &[(family, 100..100 + count)]);
    }
}
