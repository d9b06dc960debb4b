#[fused_kernel(grad(x))]
fn product(#[dim(m, n)] a: ArrayView2<f32>, x: &[f32], #[out] #[dim(m)] y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = (0..x.len()).map(|j| a[[i, j]] * x[j]).sum();
    }
}
