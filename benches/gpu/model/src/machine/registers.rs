//! A warp's registers, and the values of operands in each of its threads.

use crate::memory::little_endian;
use crate::sass::{Operand, UNIFORM, ZERO};

/// A value for each thread of a warp. A *mask* has a bit for each.
pub(super) type Lanes<T = u32> = [T; 32];

const UNIFORM_REGISTERS: usize = 64;

pub(super) fn each<T>(value: impl FnMut(usize) -> T) -> Lanes<T> {
    std::array::from_fn(value)
}

pub(super) fn mask(test: impl Fn(usize) -> bool) -> u32 {
    (0..32).fold(0, |mask, lane| mask | u32::from(test(lane)) << lane)
}

pub(super) fn has(mask: u32, lane: usize) -> bool {
    mask >> lane & 1 == 1
}

pub(super) fn lanes_in(mask: u32) -> impl Iterator<Item = usize> {
    (0..32).filter(move |&lane| has(mask, lane))
}

pub(super) struct Registers<'a> {
    words: Vec<Lanes>,
    predicates: Vec<u32>,
    constants: &'a [u8],
    /// The block's place in the grid, and its threads along the first axis.
    block: [u32; 2],
    width: u32,
    pub(super) first_thread: u32,
    /// The threads that execute the current instruction.
    pub(super) active: u32,
}

impl<'a> Registers<'a> {
    pub(super) fn new(constants: &'a [u8], block: [u32; 2], width: u32, first_thread: u32) -> Self {
        Self {
            words: vec![[0; 32]; UNIFORM + UNIFORM_REGISTERS],
            predicates: vec![!0; UNIFORM + UNIFORM_REGISTERS],
            constants,
            block,
            width,
            first_thread,
            active: 0,
        }
    }

    pub(super) fn predicate(&self, operand: &Operand) -> u32 {
        match operand {
            Operand::Predicate(number) => self.predicates[*number],
            Operand::Inverted(inner) => !self.predicate(inner),
            other => panic!("{other:?} is not a predicate"),
        }
    }

    /// Word `n` of an operand that may take several registers.
    pub(super) fn word(&self, operand: &Operand, n: usize) -> Lanes {
        match operand {
            Operand::Register(ZERO) | Operand::Pair(ZERO) => [0; 32],
            Operand::Register(number) | Operand::Pair(number) => self.words[number + n],
            Operand::Bits(bits) => [(bits >> (32 * n)) as u32; 32],
            Operand::Constant(terms) => self.constant(terms, 4 * n, 4),
            Operand::Inverted(inner) => self.word(inner, n).map(|bits| !bits),
            Operand::Negated(inner) => self.word(inner, n).map(u32::wrapping_neg),
            Operand::Named(name) => match name.as_str() {
                "SR_TID.X" => each(|lane| (self.first_thread + lane as u32) % self.width),
                "SR_TID.Y" => each(|lane| (self.first_thread + lane as u32) / self.width),
                "SR_LANEID" => each(|lane| lane as u32),
                "SR_CTAID.X" => [self.block[0]; 32],
                "SR_CTAID.Y" => [self.block[1]; 32],
                "SR_CTAID.Z" | "SR_CgaCtaId" | "SR_SWINHI" | "SRZ" => [0; 32],
                other => panic!("the model lacks the register {other}"),
            },
            other => panic!("{other:?} is not an integer"),
        }
    }

    pub(super) fn constant(&self, terms: &[Operand], offset: usize, size: usize) -> Lanes {
        let read = |at: u64| {
            // An inactive thread's address may be anything.
            let bytes = self
                .constants
                .get((at as u32 as usize + offset)..)
                .and_then(|rest| rest.get(..size));
            bytes.map_or(0, little_endian) as u32
        };
        match terms {
            [Operand::Bits(at)] => [read(*at); 32],
            _ => self.sum(terms).map(read),
        }
    }

    pub(super) fn int(&self, operand: &Operand) -> Lanes {
        self.word(operand, 0)
    }

    pub(super) fn wide(&self, operand: &Operand) -> Lanes<u64> {
        if let Operand::Negated(inner) = operand {
            return self.wide(inner).map(u64::wrapping_neg);
        }
        let (low, high) = (self.word(operand, 0), self.word(operand, 1));
        each(|lane| u64::from(high[lane]) << 32 | u64::from(low[lane]))
    }

    /// An address.
    pub(super) fn sum(&self, terms: &[Operand]) -> Lanes<u64> {
        terms.iter().fold([0; 32], |sum, term| {
            let term = match term {
                Operand::Register(_) => self.int(term).map(u64::from),
                _ => self.wide(term),
            };
            each(|lane| sum[lane].wrapping_add(term[lane]))
        })
    }

    pub(super) fn float(&self, operand: &Operand) -> Lanes<f32> {
        match operand {
            Operand::Float(value) => [*value as f32; 32],
            Operand::Negated(inner) => self.float(inner).map(|value| -value),
            Operand::Absolute(inner) => self.float(inner).map(f32::abs),
            _ => self.int(operand).map(f32::from_bits),
        }
    }

    pub(super) fn double(&self, operand: &Operand) -> Lanes<f64> {
        match operand {
            Operand::Float(value) => [*value; 32],
            Operand::Negated(inner) => self.double(inner).map(|value| -value),
            Operand::Absolute(inner) => self.double(inner).map(f64::abs),
            _ => self.wide(operand).map(f64::from_bits),
        }
    }

    /// Sets word `n` of a result, in the active threads.
    pub(super) fn set_word(&mut self, result: &Operand, n: usize, values: Lanes) {
        match *result {
            Operand::Register(ZERO) => {}
            Operand::Register(number @ UNIFORM..) => {
                self.words[number + n] = [values[self.active.trailing_zeros() as usize]; 32]
            }
            Operand::Register(number) => {
                let old = self.words[number + n];
                self.words[number + n] = each(|lane| {
                    if has(self.active, lane) {
                        values[lane]
                    } else {
                        old[lane]
                    }
                });
            }
            _ => panic!("{result:?} is not a register"),
        }
    }

    pub(super) fn set(&mut self, result: &Operand, value: impl FnMut(usize) -> u32) {
        self.set_word(result, 0, each(value));
    }

    pub(super) fn set_wide(&mut self, result: &Operand, values: Lanes<u64>) {
        self.set_word(result, 0, values.map(|value| value as u32));
        self.set_word(result, 1, values.map(|value| (value >> 32) as u32));
    }

    pub(super) fn set_predicate(&mut self, result: &Operand, mask: u32) {
        match *result {
            Operand::Predicate(ZERO) => {}
            Operand::Predicate(number @ UNIFORM..) => {
                self.predicates[number] = if mask & self.active != 0 { !0 } else { 0 }
            }
            Operand::Predicate(number) => {
                self.predicates[number] =
                    self.predicates[number] & !self.active | mask & self.active
            }
            _ => panic!("{result:?} is not a predicate"),
        }
    }
}
