#[fused_kernel]
fn argmax(x: &[i32]) -> usize {
    let (mut best, mut at) = (i32::MIN, 0);
    for i in 0..x.len() {
        if x[i] > best {
            (best, at) = (x[i], i);
        }
    }
    at
}
