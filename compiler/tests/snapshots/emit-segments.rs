#[fused_kernel]
fn segment_sum(x: &[f32], segment: u32, weight: f32, mut sums: ArrayViewMut2<f32>) {
    for (sum, v) in sums.row_mut(segment as usize).iter_mut().zip(x) {
        *sum += weight * v;
    }
}
