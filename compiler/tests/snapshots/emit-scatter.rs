#[fused_kernel]
fn spread(#[index] i: usize, v: f32, mut a: ArrayViewMut1<f32>) {
    a[i.saturating_sub(1)] += v;
    a[i] += v;
}
