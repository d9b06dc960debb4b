#[fused_kernel]
fn double(#[dim(l, m, n)] mut a: ArrayViewMut3<f32>) {
    let (l, m, n) = a.dim();
    for i in 0..l {
        for j in 0..m {
            for k in 0..n {
                a[[i, j, k]] *= 2.0;
            }
        }
    }
}
