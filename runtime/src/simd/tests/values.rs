//! Awkward arguments, as bit patterns.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Bool,
    Integer(u32),
    F32,
    F64,
}

pub(super) trait Bits: Copy {
    const KIND: Kind;
    fn with_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($($t:ident $kind:expr, |$bits:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Bits for $t {
            const KIND: Kind = $kind;
            fn with_bits($bits: u64) -> Self { $from }
            fn bits(self) -> u64 { let $value = self; $to }
        }
    )*};
}
bits! {
    bool Kind::Bool, |bits| bits != 0, |value| value.into();
    i32 Kind::Integer(32), |bits| bits as i32, |value| (value as u32).into();
    u32 Kind::Integer(32), |bits| bits as u32, |value| value.into();
    i64 Kind::Integer(64), |bits| bits as i64, |value| value as u64;
    u64 Kind::Integer(64), |bits| bits, |value| value;
    f32 Kind::F32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64 Kind::F64, |bits| f64::from_bits(bits), |value| value.to_bits();
}

impl Kind {
    fn width(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Integer(width) => width,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    fn cut(self, bits: u64) -> u64 {
        bits & u64::MAX >> (64 - self.width())
    }

    fn float(self, value: f64) -> u64 {
        match self {
            Self::F32 => (value as f32).bits(),
            _ => value.bits(),
        }
    }

    fn is_nan(self, bits: u64) -> bool {
        self == Self::F32 && f32::with_bits(bits).is_nan()
            || self == Self::F64 && f64::with_bits(bits).is_nan()
    }

    /// Values to try in every combination. Infinity's neighbour is a signalling NaN.
    fn special(self) -> Vec<u64> {
        let top = 1 << (self.width() - 1);
        let centres = match self {
            Self::Bool => return vec![0, 1],
            Self::Integer(_) => vec![0, 7, top],
            _ => [0.0, 1.0, f64::INFINITY]
                .map(|value| self.float(value))
                .to_vec(),
        };
        self.around(centres)
    }

    /// Powers of two, and the ties of every narrower type's rounding just above them.
    fn boundaries(self) -> Vec<u64> {
        let ties = [0, 1, 2, 11, 24, 53];
        let centres = match self {
            Self::Bool => return self.special(),
            Self::Integer(_) => (0..64)
                .flat_map(|power| ties.map(|place| 1u64 << power | 1 << power >> place))
                .collect(),
            _ => (-27..=66)
                .chain([-1074, -1022, -150, -149, -126, 127, 128, 1023])
                .flat_map(|power| {
                    ties.map(|place| f64::from(power).exp2() * (1.0 + f64::from(-place).exp2()))
                })
                .chain([65520.0, 2.5, 2147483647.5, 4294967295.5])
                .map(|value| self.float(value))
                .collect(),
        };
        self.around(centres)
    }

    fn around(self, centres: Vec<u64>) -> Vec<u64> {
        let negate = |bits: u64| match self {
            Self::Integer(_) => bits.wrapping_neg(),
            _ => bits ^ 1 << (self.width() - 1),
        };
        (centres.into_iter())
            .flat_map(|centre| [centre.wrapping_sub(1), centre, centre.wrapping_add(1)])
            .flat_map(|bits| [self.cut(bits), self.cut(negate(bits))])
            .collect()
    }
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    /// In [-1, 1).
    fn signed(&mut self) -> f64 {
        self.next() as i64 as f64 / 2f64.powi(63)
    }

    /// Of modest size, so that results neither overflow nor hide an operand.
    fn ordinary(&mut self, kind: Kind) -> u64 {
        match kind {
            Kind::F32 | Kind::F64 => kind.float(self.signed() * 4.0),
            _ => kind.cut(self.next() >> (13 + self.next() % 51)),
        }
    }
}

/// The argument lists on which to try an operation.
pub(super) fn cases(name: &str, kinds: &[Kind]) -> Vec<Vec<u64>> {
    let (mut random, kind) = (Random(1), kinds[0]);
    if name == "f16_to_f32" {
        return (0..1 << 16).map(|bits| vec![bits | bits << 16]).collect();
    }
    if name.starts_with("scale") {
        let limit = if kind == Kind::F32 { 200 } else { 1600 };
        let edges = [0.0, -0.0, f64::NAN, 1.0, 16777216.0, -1.0 / 16777216.0];
        return (-limit..=limit)
            .flat_map(|k| {
                edges
                    .into_iter()
                    .chain([1.5 + random.signed()])
                    .map(move |x| (x, k))
            })
            .map(|(x, k)| vec![kind.float(x), kind.float(k.into())])
            .collect();
    }
    let mut cases = kinds.iter().fold(vec![vec![]], |cases, kind| {
        let extend = |case: Vec<u64>| {
            kind.special()
                .into_iter()
                .map(move |value| [&case[..], &[value]].concat())
        };
        cases.into_iter().flat_map(extend).collect()
    });
    let pools: Vec<_> = kinds.iter().map(|kind| kind.boundaries()).collect();
    for &first in &pools[0] {
        let rest = pools[1..]
            .iter()
            .map(|pool| pool[random.next() as usize % pool.len()]);
        cases.push([first].into_iter().chain(rest).collect());
    }
    cases.extend((0..512).map(|_| kinds.iter().map(|kind| kind.cut(random.next())).collect()));
    cases.extend((0..512).map(|_| kinds.iter().map(|&kind| random.ordinary(kind)).collect()));
    if name.starts_with("shl") || name.starts_with("shr") {
        cases
            .iter_mut()
            .for_each(|case| case[1] %= u64::from(kind.width()));
    }
    cases
}

pub(super) fn unspecified(name: &str, arguments: &[u64]) -> bool {
    match name {
        "exponent_f32" | "mantissa_f32" => !f64::from(f32::with_bits(arguments[0])).is_normal(),
        "exponent_f64" | "mantissa_f64" => {
            let x = f64::with_bits(arguments[0]);
            !x.is_finite() || x == 0.0
        }
        "running_min_f32" | "running_max_f32" => {
            Kind::F32.is_nan(arguments[0]) && arguments[0] >> 22 & 1 == 0
        }
        "running_min_f64" | "running_max_f64" => {
            Kind::F64.is_nan(arguments[0]) && arguments[0] >> 51 & 1 == 0
        }
        "div_f32" | "div_f64" => false,
        _ => (name.starts_with("div") || name.starts_with("rem")) && arguments[1] == 0,
    }
}

/// Equal bits, or two NaNs.
pub(super) fn same(name: &str, kind: Kind, a: u64, b: u64) -> bool {
    let is_nan = |bits: u64| {
        kind.is_nan(bits) || name == "f32_to_f16" && bits & !0x8000 > 0x7c00 && bits < 1 << 16
    };
    a == b || is_nan(a) && is_nan(b)
}

pub(super) fn rows_of_64(kind: Kind) -> Vec<Vec<u64>> {
    let (mut random, special) = (Random(2), kind.special());
    let mut rows: Vec<Vec<u64>> = (0..32)
        .map(|_| (0..64).map(|_| random.ordinary(kind) | 1).collect())
        .collect();
    for pair in special.windows(2) {
        rows.push((0..64).map(|_| pair[random.next() as usize % 2]).collect());
    }
    rows
}

pub(super) fn halve(lanes: &[u64], combine: &dyn Fn(u64, u64) -> u64) -> u64 {
    if let &[only] = lanes {
        return only;
    }
    let (low, high) = lanes.split_at(lanes.len() / 2);
    let halved: Vec<_> = low.iter().zip(high).map(|(&a, &b)| combine(a, b)).collect();
    halve(&halved, combine)
}

/// No lane, every lane, each lane alone, and random ones.
pub(super) fn masks(lanes: usize) -> Vec<Vec<u64>> {
    let mut random = Random(3);
    ([0, u64::MAX].into_iter())
        .chain((0..lanes).map(|lane| 1 << lane))
        .chain((0..16).map(|_| random.next()))
        .map(|bits| (0..lanes).map(|lane| bits >> lane & 1).collect())
        .collect()
}

/// Memory after which, on Unix, any access faults.
pub(super) struct GuardedPage(Box<Pages>);

/// Two of the largest pages in use.
#[repr(C, align(65536))]
struct Pages([[u8; 65536]; 2]);

impl GuardedPage {
    pub(super) fn new() -> Self {
        let mut page = Self(Box::new(Pages([[0; 65536]; 2])));
        page.guard(true);
        page
    }

    #[cfg_attr(
        not(unix),
        expect(unused_variables, reason = "only Unix guards the page")
    )]
    fn guard(&mut self, on: bool) {
        #[cfg(unix)]
        {
            let access = if on {
                libc::PROT_NONE
            } else {
                libc::PROT_READ | libc::PROT_WRITE
            };
            assert_eq!(
                unsafe { libc::mprotect((&raw mut self.0.0[1]).cast(), 65536, access) },
                0
            );
        }
    }

    /// The last `count` numbers before the guard, zeroed.
    pub(super) fn end<T>(&mut self, count: usize) -> &mut [T] {
        let bytes = &mut self.0.0[0][65536 - count * size_of::<T>()..];
        bytes.fill(0);
        unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), count) }
    }
}

impl Drop for GuardedPage {
    fn drop(&mut self) {
        self.guard(false);
    }
}
