//! Each instruction against Rust's own arithmetic, or against the rule in the PTX ISA.

use crate::{Gpu, compile};
use half::{bf16, f16};

/// A value in the low bytes of a word.
trait Word: Copy {
    fn read(word: u64) -> Self;
    /// Equal for all NaNs.
    fn key(self) -> u64;
}

macro_rules! words {
    ($($int:ty),*; $($float:ty),*) => {
        $(impl Word for $int {
            fn read(word: u64) -> Self { word as Self }
            fn key(self) -> u64 { self as u64 }
        })*
        $(impl Word for $float {
            fn read(word: u64) -> Self { Self::from_bits(word as _) }
            fn key(self) -> u64 { if self.is_nan() { Self::NAN } else { self }.to_bits().into() }
        })*
    };
}
words!(i8, i16, u16, i32, u32, i64, u64; f16, bf16, f32, f64);

impl<T: Word> Word for [T; 2] {
    fn read(word: u64) -> Self {
        [T::read(word), T::read(word >> 16)]
    }
    fn key(self) -> u64 {
        self[0].key() | self[1].key() << 16
    }
}

/// All triples of awkward words, then seeded random ones.
fn inputs() -> Vec<u64> {
    let floats = [
        0.0,
        -0.0,
        0.5,
        -1.5,
        2.5,
        65520.0,
        3e9,
        -1e19,
        1e-40,
        f64::INFINITY,
        f64::NAN,
    ];
    let mut awkward = vec![1, 7, 31, 32, 33, 0x80, 0x8000, 0x7fff_ffff, u64::MAX];
    awkward.extend(
        floats
            .iter()
            .flat_map(|&x| [x.to_bits(), (x as f32).to_bits().into()]),
    );
    let n = awkward.len();
    let triples = (0..n.pow(3))
        .flat_map(|i| [i % n, i / n % n, i / n / n])
        .map(|i| awkward[i]);
    let random = std::iter::successors(Some(1_u64), |x| {
        Some(x.wrapping_mul(6364136223846793005).wrapping_add(1))
    });
    triples
        .chain(random.map(|x| x ^ x >> 32))
        .take(3 << 16)
        .collect()
}

struct Cases(Gpu, Vec<u64>);

impl Cases {
    fn run(&self, name: &str, inputs: &[u64], shape: [u32; 2]) -> Vec<u64> {
        let gpu = &self.0;
        let (inputs, out) = (
            gpu.upload(inputs),
            gpu.upload(&vec![0_u64; inputs.len() / 3]),
        );
        gpu.launch(
            name,
            shape,
            &[&[gpu.address(&inputs)], &[gpu.address(&out)]],
        );
        gpu.download(&out)
    }

    fn check<T: Word, R: Word>(&self, name: &str, f: impl Fn(T, T, T) -> R) {
        for (x, got) in self.1.chunks(3).zip(self.run(name, &self.1, [256, 256])) {
            let wanted = f(T::read(x[0]), T::read(x[1]), T::read(x[2]));
            assert_eq!(R::read(got).key(), wanted.key(), "{name} of {x:x?}");
        }
    }
}

#[test]
fn instructions_mean_what_the_isa_says() {
    for target in ["compute_75", "compute_90"] {
        let Some(image) = compile("arithmetic", &[target]) else {
            return;
        };
        let cases = Cases(Gpu::load(&image).unwrap(), inputs());
        integers(&cases);
        bits(&cases);
        floats(&cases);
        conversions(&cases);
    }
}

fn integers(t: &Cases) {
    t.check("mad_u32", |a: u32, b, c| a.wrapping_mul(b).wrapping_add(c));
    t.check("mad_u64", |a: u64, b, c| a.wrapping_mul(b).wrapping_sub(c));
    t.check("wide_i32", |a: i32, b, c| a as i64 * b as i64 + c as i64);
    t.check("wide_u32", |a: u32, b, _| a as u64 * b as u64);
    t.check("wide_i16", |a: i16, b, _| a as i32 * b as i32);
    t.check("high_i32", |a: i32, b, _| {
        ((a as i64 * b as i64) >> 32) as i32
    });
    t.check("high_i64", |a: i64, b, _| {
        ((a as i128 * b as i128) >> 64) as i64
    });
    t.check("high_u64", |a: u64, b, _| {
        ((a as u128 * b as u128) >> 64) as u64
    });
    t.check("carry_u64", |a: u64, b, c| {
        ((a as u128 * b as u128 + c as u128) >> 64) as u64
    });
    t.check(
        "div_i32",
        |a: i32, b, _| if b == 0 || b == -1 { 0 } else { a / b },
    );
    t.check("rem_i64", |a: i64, b, _| a.checked_rem(b).unwrap_or(0));
    t.check("div_u64", |a: u64, b, _| a.checked_div(b).unwrap_or(0));
    t.check(
        "div_i8",
        |a: i8, b, _| if b == 0 { 0 } else { a.wrapping_div(b) },
    );
    t.check("clamp_i16", |a: i16, b, c| a.max(b).min(c));
    t.check("clamp_u64", |a: u64, b, c| a.max(b).min(c));
    t.check("abs_i32", |a: i32, _, _| (a | 1).abs());
    t.check("saturate_i8", |a: i32, _, _| a.clamp(-128, 127));
    t.check("both", |a: i32, b, c| {
        i32::from(a < b || c != 0) + 2 * i32::from(a >= b || c != 0)
    });
}

fn bits(t: &Cases) {
    t.check("shr_i64", |a: i64, b, _| a >> (b & 63));
    t.check("shr_u16", |a: u16, b, _| a >> (b & 15));
    t.check("rotate_u32", |a: u32, b, _| a.rotate_left(b));
    t.check("rotate_u64", |a: u64, b, _| a.rotate_left(b as u32));
    t.check("funnel", |a: u32, b, c| {
        (((b as u64) << 32 | a as u64) >> (c & 63).min(32)) as u32
    });
    t.check("counts", |a: u64, b, c| {
        let first = if a == 0 { 0 } else { a.trailing_zeros() + 1 };
        a.count_ones()
            + 100 * b.leading_zeros()
            + 10_000 * (c as u32).leading_zeros()
            + 1_000_000 * first
    });
    t.check("reverse", |a: u64, b, _| {
        a.reverse_bits() ^ (b as u32).reverse_bits() as u64
    });
    t.check("permute", |a: u32, b, c| {
        let bytes = [a.to_le_bytes(), b.to_le_bytes()].concat();
        u32::from_le_bytes([0, 4, 8, 12].map(|shift| bytes[(c >> shift) as usize & 7]))
    });
    t.check(
        "shl_clamped",
        |a: u32, b, _| if b > 31 { 0 } else { a << b },
    );
    t.check("shr_clamped", |a: u32, b, _| a as i32 >> b.min(31));
    t.check("extract", |a: u32, b, c| {
        let (start, length) = (b & 255, c & 255);
        let bit = |i: u32| {
            if length == 0 {
                0
            } else {
                a >> (start + i.min(length - 1)).min(31) & 1
            }
        };
        (0..32).map(|i| bit(i) << i).sum::<u32>()
    });
    t.check("insert", |a: u32, b, c| {
        let start = c & 255;
        (0..5).filter(|i| start + i < 32).fold(b, |x, i| {
            x & !(1 << (start + i)) | (a >> i & 1) << (start + i)
        })
    });
    t.check("majority", |a: u32, b, c| a & b | a & c | b & c);
    t.check("choose", |a: u32, b, c| a & b | !a & c);
}

fn rounded_down(exact: f64) -> f32 {
    let near = exact as f32;
    if f64::from(near) > exact {
        near.next_down()
    } else {
        near
    }
}

fn floats(t: &Cases) {
    t.check("unfused_f32", |a: f32, b, c| a * b - c);
    t.check("fused_f32", f32::mul_add);
    t.check("fused_f64", f64::mul_add);
    t.check("root_f32", |a: f32, b, c| a.sqrt() / b + 1.0 / c);
    t.check("root_f64", |a: f64, b, c| a.sqrt() / b + 1.0 / c);
    t.check("min_f32", |a: f32, b, _| {
        if b.is_nan() || a < b || a == b && a.is_sign_negative() {
            a
        } else {
            b
        }
    });
    t.check("max_f64", |a: f64, b, _| {
        if b.is_nan() || a > b || a == b && a.is_sign_positive() {
            a
        } else {
            b
        }
    });
    t.check("sign_f32", |a: f32, b, _| a.copysign(b));
    t.check("compare_f64", |a: f64, b, c| {
        let tests = [
            a < b,
            a < c || a.is_nan() || c.is_nan(),
            b != c,
            a.is_nan(),
            b.is_infinite(),
        ];
        (0..5).map(|i| i32::from(tests[i]) << i).sum::<i32>()
    });
    t.check("normal", |a: f32, _, _| {
        u32::from(a.is_normal() || a == 0.0)
    });
    t.check("round_f32", |a: f32, b, c| {
        a.floor() + b.ceil() * c.round_ties_even()
    });
    t.check("trunc_f64", |a: f64, _, _| a.trunc());
    t.check("down_f32", |a: f32, b, _| rounded_down(a as f64 * b as f64));
    t.check(
        "unit_f32",
        |a: f32, _, _| if a > 0.0 { a.min(1.0) } else { 0.0 },
    );
    t.check("mul_f16", |a: [f16; 2], b, _| [a[0] * b[0], a[1] * b[1]]);
}

fn conversions(t: &Cases) {
    t.check("f32_to_i32", |a: f32, _, _| a as i32);
    t.check("f32_to_u32", |a: f32, _, _| a.ceil() as u32);
    t.check("f32_to_i64", |a: f32, _, _| {
        if a.is_nan() {
            i64::MIN
        } else {
            a.round_ties_even() as i64
        }
    });
    t.check("f64_to_i32", |a: f64, _, _| {
        if a.is_nan() {
            i32::MIN
        } else {
            a.floor() as i32
        }
    });
    t.check(
        "f64_to_u64",
        |a: f64, _, _| if a.is_nan() { 1 << 63 } else { a as u64 },
    );
    t.check("u64_to_f32", |a: u64, _, _| a as f32);
    t.check("i64_to_f64", |a: i64, _, _| a as f64);
    t.check("f64_to_f32", |a: f64, _, _| a as f32);
    t.check("f64_down_to_f32", |a: f64, _, _| rounded_down(a));
    t.check("to_f16", |a: f32, b, _| [a, b].map(f16::from_f32));
    t.check("to_bf16", |a: f32, b, _| [a, b].map(bf16::from_f32));
    t.check("from_f16", |a: f16, _, _| a.to_f32());
    t.check("from_bf16", |a: bf16, _, _| a.to_f32());
    let just_above_a_tie = 1.0 + 0.5_f64.powi(11) + 0.5_f64.powi(30);
    assert_eq!(
        t.run("f64_to_f16", &[just_above_a_tie.to_bits(); 3], [1, 1]),
        [0x3c01]
    );
}
