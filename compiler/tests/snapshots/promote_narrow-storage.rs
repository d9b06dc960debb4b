#[fused_kernel(storage(bf16))]
fn running_total(x: &mut [f32]) {
    for i in 1..x.len() {
        x[i] += x[i - 1];
    }
}
