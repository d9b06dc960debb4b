//! Side effects happen in Rust's order, and as often.

use fused_kernel::prelude::*;

like_rust!(compiled: reversal_runs_dropped_closures assignment_operators guard_runs_for_each_case receiver_comes_first);

#[fused_kernel]
fn reversal_runs_dropped_closures(n: i32) -> [i32; 3] {
    let (mut a, mut b, mut c) = (0, 0, 0);
    let taken = (0..n)
        .map(|_| {
            a += 1;
            a
        })
        .take(2)
        .rev()
        .sum();
    let zipped = (0..n + 3)
        .map(|_| {
            b += 1;
            b
        })
        .zip(0..3)
        .rev()
        .map(|(b, i)| b * i)
        .sum();
    let forwards = (0..n)
        .map(|_| {
            c += 1;
            c
        })
        .take(2)
        .rev()
        .rev()
        .sum();
    [taken, zipped, forwards]
}

/// Primitive numbers evaluate the right side first, and other types the left.
#[fused_kernel]
fn assignment_operators(n: i32) -> [f32; 3] {
    let (mut z, mut i) = ([Complex::new(n as f32, 0.0); 2], 0);
    z[{
        i += 1;
        i
    }] += Complex::new(i as f32, 0.0);
    let (mut x, mut j) = ([n as f32; 2], 0);
    x[{
        j += 1;
        j
    }] += j as f32;
    let (mut h, mut k) = ([f16::from_f32(n as f32); 2], 0);
    h[{
        k += 1;
        k
    }] += f16::from_f32(k as f32);
    [z[1].re, x[1], h[1].to_f32()]
}

#[fused_kernel]
#[allow(
    unreachable_patterns,
    clippy::manual_range_patterns,
    reason = "the cases must overlap"
)]
fn guard_runs_for_each_case(n: i32) -> i32 {
    let mut runs = 0;
    match n {
        3 | 7 | 1..=7 | 7
            if {
                runs += 1;
                (runs == 2 && n == 3) || (runs == 1 && n == 7)
            } =>
        {
            -runs
        }
        _ => runs,
    }
}

#[fused_kernel]
#[allow(unused_assignments, reason = "the arguments overwrite the receivers")]
fn receiver_comes_first(n: i32) -> [i32; 3] {
    let (mut value, mut option, mut array) = (n, (n > 2).then_some(n), [n, 1]);
    let reference = &mut value;
    [
        reference.wrapping_sub({
            *reference = 100;
            1
        }),
        option.unwrap_or({
            option = Some(100);
            1
        }),
        array.map({
            array[0] = 100;
            |v| v + 1
        })[0],
    ]
}
