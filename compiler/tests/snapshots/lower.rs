#[fused_fn]
fn magnitude(v: [f32; 2]) -> f32 {
    v[0].hypot(v[1])
}

#[fused_kernel]
fn early_return(v: [f32; 2], limit: Option<f32>) -> f32 {
    let Some(limit) = limit else { return 0.0 };
    magnitude(v).min(limit)
}
