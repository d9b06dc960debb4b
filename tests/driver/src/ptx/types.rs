//! PTX's types. A register holds 64 bits, of which an instruction reads as many as its type has.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    Int(Int),
    Float(Format),
    /// Two 16-bit floats.
    Pair(Format),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Int {
    pub(super) bits: u32,
    pub(super) signed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

impl Type {
    pub(super) fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "pred" => Self::Int(Int {
                bits: 1,
                signed: false,
            }),
            "f16" => Self::Float(Format::F16),
            "bf16" => Self::Float(Format::Bf16),
            "f32" => Self::Float(Format::F32),
            "f64" => Self::Float(Format::F64),
            "f16x2" => Self::Pair(Format::F16),
            "bf16x2" => Self::Pair(Format::Bf16),
            _ => {
                let bits = name.strip_prefix(['b', 'u', 's'])?.parse().ok();
                let bits = bits.filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?;
                Self::Int(Int {
                    bits,
                    signed: name.starts_with('s'),
                })
            }
        })
    }

    /// The integer type that moves values of this one.
    pub(super) fn raw(self) -> Int {
        match self {
            Self::Int(int) => int,
            Self::Float(format) => Int {
                bits: format.bits(),
                signed: false,
            },
            Self::Pair(_) => Int {
                bits: 32,
                signed: false,
            },
        }
    }

    pub(super) fn size(self) -> usize {
        self.raw().bits.div_ceil(8) as usize
    }
}

impl Int {
    pub(super) fn truncate(self, x: u64) -> u64 {
        x & (u64::MAX >> (64 - self.bits))
    }

    fn sign(self) -> u64 {
        u64::from(self.signed) << (self.bits - 1)
    }

    /// Extends by sign or by zeros to 64 bits.
    pub(super) fn extend(self, x: u64) -> u64 {
        self.key(x).wrapping_sub(self.sign())
    }

    /// An unsigned number that orders as the value does.
    pub(super) fn key(self, x: u64) -> u64 {
        self.truncate(x) ^ self.sign()
    }

    pub(super) fn value(self, x: u64) -> i128 {
        i128::from(self.key(x)) - i128::from(self.sign())
    }

    pub(super) fn saturate(self, x: i128) -> u64 {
        let lowest = -i128::from(self.sign());
        x.clamp(lowest, lowest + i128::from(self.truncate(u64::MAX))) as u64
    }
}

impl Format {
    pub(super) fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub(super) fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The canonical NaN.
    pub(super) fn nan(self) -> u64 {
        self.sign() - 1
    }

    pub(super) fn infinity(self) -> u64 {
        match self {
            Self::F16 => 0x7c00,
            Self::Bf16 => 0x7f80,
            Self::F32 => 0x7f80_0000,
            Self::F64 => 0x7ff << 52,
        }
    }

    /// Every format's values are exact in `f64`.
    pub(super) fn value(self, x: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(x),
            Self::F32 => f32::from_bits(x as u32).into(),
            Self::Bf16 => f32::from_bits((x as u32) << 16).into(),
            Self::F16 => {
                let magnitude = match (x >> 10 & 31, x & 1023) {
                    (31, 0) => f64::INFINITY,
                    (31, _) => f64::NAN,
                    (0, fraction) => fraction as f64 / f64::from(1 << 24),
                    (exponent, fraction) => {
                        ((1024 + fraction) << exponent) as f64 / f64::from(1 << 25)
                    }
                };
                if x & self.sign() == 0 {
                    magnitude
                } else {
                    -magnitude
                }
            }
        }
    }

    /// Replaces a subnormal by the zero of its sign.
    pub(super) fn flush(self, x: u64) -> u64 {
        if x & self.infinity() == 0 {
            x & self.sign()
        } else {
            x
        }
    }
}
