//! The types that an array can hold, and values of them that are likely to find faults.

use fastrand::Rng;
use half::{bf16, f16};

/// An element's bits, zero-extended. Only a complex number uses the second word.
pub type Bits = [u64; 2];

/// An element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are those of the Rust types")]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    Isize,
    U8,
    U16,
    U32,
    U64,
    Usize,
    F16,
    Bf16,
    F32,
    F64,
    C32,
    C64,
    /// The parameter of `types(..)`, which only the generator sees.
    Real,
    /// The position of a variant of an enum that has so many.
    Variant(u8),
}

use Scalar::*;

pub(crate) const SIGNED: [Scalar; 5] = [I8, I16, I32, I64, Isize];
pub(crate) const UNSIGNED: [Scalar; 5] = [U8, U16, U32, U64, Usize];

impl std::fmt::Display for Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            C32 | C64 => write!(f, "Complex<{}>", self.part()),
            Real => f.write_str("Real"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

impl Scalar {
    /// The type with this name, if it is a real number or `bool`.
    pub fn from_name(name: &str) -> Option<Self> {
        let others = [F64, F32, Bool, F16, Bf16];
        let mut all = others.into_iter().chain(UNSIGNED).chain(SIGNED);
        all.find(|ty| ty.to_string() == name)
    }

    pub(crate) fn is_signed(self) -> bool {
        SIGNED.contains(&self)
    }

    pub(crate) fn is_int(self) -> bool {
        self.is_signed() || UNSIGNED.contains(&self)
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, F32 | F64 | Real)
    }

    pub(crate) fn is_half(self) -> bool {
        matches!(self, F16 | Bf16)
    }

    pub(crate) fn is_complex(self) -> bool {
        matches!(self, C32 | C64)
    }

    /// Whether it has literals and `as`.
    pub(crate) fn is_number(self) -> bool {
        self.is_int() || self.is_float()
    }

    /// How many words of its [`Bits`] it uses.
    pub fn words(self) -> usize {
        1 + usize::from(self.is_complex())
    }

    pub(crate) fn part(self) -> Self {
        match self {
            C32 => F32,
            C64 => F64,
            _ => self,
        }
    }

    /// The integer type of the same width and the other signedness.
    pub(crate) fn twin(self) -> Self {
        let mut pairs = SIGNED
            .into_iter()
            .zip(UNSIGNED)
            .flat_map(|(a, b)| [(a, b), (b, a)]);
        pairs
            .find(|pair| pair.0 == self)
            .map_or(self, |pair| pair.1)
    }

    pub(crate) fn width(self) -> u32 {
        match self.part() {
            Bool => 1,
            I8 | U8 => 8,
            I16 | U16 | F16 | Bf16 => 16,
            I32 | U32 | F32 | Real => 32,
            _ => 64,
        }
    }

    pub(crate) fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.width();
        if self.is_signed() {
            ((bits << spare) as i64 >> spare).into()
        } else {
            (bits << spare >> spare).into()
        }
    }

    /// The value of a float, or of a complex number's part. `None` for other types.
    pub fn float(self, bits: u64) -> Option<f64> {
        match self.part() {
            F16 => Some(f16::from_bits(bits as u16).to_f64()),
            Bf16 => Some(bf16::from_bits(bits as u16).to_f64()),
            F32 | Real => Some(f32::from_bits(bits as u32).into()),
            F64 => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// The bits of the float of this type that is nearest to `x`.
    pub fn float_bits(self, x: f64) -> u64 {
        match self.part() {
            F16 => f16::from_f32(x as f32).to_bits().into(),
            Bf16 => bf16::from_f32(x as f32).to_bits().into(),
            F64 => x.to_bits(),
            _ => (x as f32).to_bits().into(),
        }
    }

    /// The bits, with every NaN replaced by one pattern, so that NaNs compare equal.
    pub fn canonical(self, bits: Bits) -> Bits {
        bits.map(|word| {
            if self.float(word).is_some_and(f64::is_nan) {
                u64::MAX
            } else {
                word
            }
        })
    }

    /// The value, as a literal would give it.
    pub fn show(self, [bits, imaginary]: Bits) -> String {
        match self.float(bits) {
            None => self.integer(bits).to_string(),
            Some(re) if self.is_complex() => {
                format!("{re:?}+{}i", self.part().show([imaginary, 0]))
            }
            Some(x) if self == F64 => format!("{x:?}"),
            Some(x) => format!("{:?}", x as f32),
        }
    }

    /// A small value, or with the probability `wildness` an awkward or arbitrary one.
    pub fn sample(self, rng: &mut Rng, wildness: f64) -> Bits {
        let mut word = || {
            let is_wild = rng.f64() < wildness;
            if let Variant(count) = self {
                return rng.u8(..count).into();
            }
            let bits = match self.float(0) {
                _ if is_wild && rng.u8(..4) == 0 => rng.u64(..),
                Some(_) if is_wild => self.awkward_float(rng),
                Some(_) if rng.bool() => self.float_bits(f64::from(rng.i8(-12..=12)) / 2.0),
                Some(_) => self.float_bits(rng.f64() * 16.0 - 6.0),
                None if is_wild => self.awkward_integer(rng),
                None => rng.i64(if self.is_signed() { -6 } else { 0 }..12) as u64,
            };
            bits & u64::MAX >> (64 - self.width())
        };
        [word(), if self.is_complex() { word() } else { 0 }]
    }

    fn awkward_integer(self, rng: &mut Rng) -> u64 {
        let top = 1 << (self.width() - 1);
        let centre = [
            0,
            0,
            top,
            top,
            self.width().into(),
            1_u64 << rng.u32(..self.width()),
        ][rng.usize(..6)];
        centre.wrapping_add_signed(rng.i64(-1..=1))
    }

    fn awkward_float(self, rng: &mut Rng) -> u64 {
        let edges = [
            7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64, -14, -24, -126, 127,
        ];
        let magnitude = match rng.u8(..8) {
            0 | 1 => 0.0,
            2 => f64::INFINITY,
            3 => f64::NAN,
            4 => [0.5, 1.0, 2.5, 255.5, 65520.0, 1e-40, 1e-310][rng.usize(..7)],
            _ => 2_f64.powi(edges[rng.usize(..edges.len())]),
        };
        let bits = self.float_bits(if rng.bool() { magnitude } else { -magnitude });
        bits.wrapping_add_signed([0, 0, 0, 1, -1][rng.usize(..5)])
    }
}
