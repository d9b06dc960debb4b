//! Random kernels agree with their plain functions, on every SIMD level and through real PTX.

use fused_random::{Campaign, Family};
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
    check(
        "programs",
        &[(Family::General, 0..40), (Family::Differentiable, 40..43)],
    );
}

#[test]
#[ignore = "slow: builds hundreds of kernels"]
fn many_more_kernels_agree_with_rustc() {
    check(
        "more-programs",
        &[(Family::General, 40..200), (Family::Differentiable, 0..24)],
    );
}
