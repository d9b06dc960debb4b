#[fused_kernel]
fn fold_over(x: &mut [f32], count: usize, shift: usize) {
    for i in 0..count {
        x[i] += x[i + shift];
    }
}
