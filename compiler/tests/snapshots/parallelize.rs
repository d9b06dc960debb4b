#[fused_kernel]
fn share_of_total(x: &[f32], #[out] y: &mut [f32]) {
    let total: f32 = x.iter().sum();
    let mut running = 0.0;
    for i in 0..x.len() {
        running += x[i];
        y[i] = running / total;
    }
}
