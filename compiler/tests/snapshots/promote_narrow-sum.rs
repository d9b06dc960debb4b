#[fused_kernel(grad(table))]
fn gathered(table: &[f32], #[dim(m)] at: &[u8]) -> f32 {
    at.iter().map(|i| table[*i as usize]).sum()
}
