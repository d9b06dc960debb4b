#[fused_kernel]
fn next_entry(at: f32, table: ArrayView1<f32>) -> f32 {
    table[at as usize + 1]
}
