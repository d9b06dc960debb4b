//! The CPU back ends and the process around them: memory, threads, panics and `fork`.

mod allocations;
mod explain;
#[cfg(unix)]
mod guarded;
mod threads;

use fused_kernel::prelude::*;

#[fused_kernel(reduce, grad, storage(f16))]
fn scale(x: f32, by: f32) -> f32 {
    x * by
}

#[fused_kernel(types(T = [u8, i16, f32, f64]))]
fn add(a: T, b: T) -> T {
    a + b
}

#[fused_kernel]
fn normalise(x: &[f32], #[out] y: &mut [f32]) {
    let total: f32 = x.iter().map(|v| v.exp()).sum();
    for i in 0..x.len() {
        y[i] = x[i].exp() / total;
    }
}

#[test]
#[ignore = "slow: needs 4 GiB"]
fn more_elements_than_32_bits_can_count() {
    for len in [(1 << 31) + 1, (1 << 32) + 1] {
        let mut x = vec![0u8; len];
        add::update(&mut x, 1).unwrap();
        assert!(
            x.chunks(1 << 20)
                .all(|piece| piece.iter().fold(true, |ones, &x| ones & (x == 1)))
        );
    }
}
