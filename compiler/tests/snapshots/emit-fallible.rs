#[fused_kernel]
fn collatz_steps(mut n: u32) -> u32 {
    assert!(n > 0);
    let mut steps = 0;
    while n != 1 {
        n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
        steps += 1;
    }
    steps
}
