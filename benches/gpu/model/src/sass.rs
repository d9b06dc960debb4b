//! Reads a kernel's machine code (SASS) for sm_90, as cuobjdump prints it.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The numbers of the registers and predicates that read as zero and true. Uniform ones have numbers from 256 on.
pub(crate) const ZERO: usize = 255;
pub(crate) const UNIFORM: usize = 256;
pub(crate) const INSTRUCTION_BYTES: u32 = 16;

/// One kernel.
pub struct Code {
    pub(crate) name: String,
    /// For each thread.
    pub registers: u32,
    pub(crate) shared_bytes: u32,
    pub(crate) instructions: Vec<Instruction>,
}

pub(crate) struct Instruction {
    pub(crate) text: String,
    pub(crate) guard: Option<Operand>,
    /// Without the `U` of an instruction on uniform registers.
    pub(crate) opcode: String,
    pub(crate) is_uniform: bool,
    pub(crate) modifiers: Vec<String>,
    pub(crate) operands: Vec<Operand>,
    pub(crate) control: Control,
}

/// The scheduling that ptxas has encoded in an instruction. Scoreboard 7 is none.
#[derive(Clone, Copy)]
pub(crate) struct Control {
    /// The cycles until the warp may issue again.
    pub(crate) stall: u8,
    /// The scoreboards that are set until it has written its result, and until it has read its operands.
    pub(crate) on_write: u8,
    pub(crate) on_read: u8,
    /// A bit for each scoreboard that it waits for.
    pub(crate) awaited: u8,
}

#[derive(Clone, Debug)]
pub(crate) enum Operand {
    Register(usize),
    Predicate(usize),
    /// Written in hexadecimal, or in decimal.
    Bits(u64),
    Float(f64),
    /// The sum of the terms, as an address in memory or among the constants.
    Address(Vec<Operand>),
    Constant(Vec<Operand>),
    /// A register and the next one, in an address.
    Pair(usize),
    Negated(Box<Operand>),
    Inverted(Box<Operand>),
    Absolute(Box<Operand>),
    /// A special register, or a convergence barrier.
    Named(String),
}

impl Code {
    /// Disassembles the kernel `name` of a cubin or a fatbin, with the tools in the folder `toolkit`.
    pub fn load(toolkit: &Path, file: &Path, name: &str) -> Result<Self> {
        let output = Command::new(toolkit.join("cuobjdump"))
            .args(["-sass", "-res-usage", "-arch=sm_90", "-fun", name])
            .arg(file)
            .env("NVDISASM_PATH", toolkit)
            .output()
            .context("cannot run cuobjdump")?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let listing = String::from_utf8(output.stdout)?;
        let resource = |field: &str| -> Option<u32> {
            let (_, usage) = listing.split_once(&format!("Function {name}:"))?;
            usage.split_once(field)?.1.split(' ').next()?.parse().ok()
        };
        // An instruction takes two lines, each of which ends in half of its encoding.
        let lines = Vec::from_iter(listing.lines().filter(|line| line.contains("/* 0x")));
        let instructions = lines.chunks_exact(2).map(|pair| {
            Instruction::parse(pair[0], pair[1])
                .with_context(|| format!("cannot read `{}`", pair[0]))
        });
        Ok(Self {
            name: name.to_owned(),
            registers: resource("REG:")
                .with_context(|| format!("{} lacks {name}", file.display()))?,
            shared_bytes: resource("SHARED:").unwrap_or(0),
            instructions: instructions.collect::<Result<_>>()?,
        })
    }
}

impl Instruction {
    fn parse(first: &str, second: &str) -> Option<Self> {
        let text = first.split_once("*/")?.1.split_once(';')?.0.trim();
        let high = u64::from_str_radix(second.split_once("0x")?.1.get(..16)?, 16).ok()?;
        let field = |lowest: u32, bits: u32| (high >> (41 + lowest) & ((1 << bits) - 1)) as u8;
        let mut words = text
            .split([' ', ','])
            .filter(|word| !word.is_empty())
            .peekable();
        let guard = words
            .next_if(|word| word.starts_with('@'))
            .map(|word| Operand::parse(&word[1..]));
        let mut mnemonic = words.next()?.split('.');
        let opcode = mnemonic.next()?;
        Some(Self {
            text: text.to_owned(),
            guard,
            opcode: opcode.trim_start_matches('U').to_owned(),
            is_uniform: opcode.starts_with('U'),
            modifiers: mnemonic.map(str::to_owned).collect(),
            operands: words.map(Operand::parse).collect(),
            control: Control {
                stall: field(0, 4).max(1),
                on_write: field(5, 3),
                on_read: field(8, 3),
                awaited: field(11, 6),
            },
        })
    }

    pub(crate) fn has(&self, modifier: &str) -> bool {
        self.modifiers.iter().any(|own| own == modifier)
    }
}

impl Operand {
    fn parse(text: &str) -> Self {
        let text = text.trim_end_matches(".reuse");
        let inner = |rest| Box::new(Self::parse(rest));
        if let Ok(number) = text.replace("QNAN", "NaN").parse() {
            return Self::Float(number);
        } else if let Some((sign, digits)) = text.split_once("0x")
            && let ("" | "-", Ok(bits)) = (sign, u64::from_str_radix(digits, 16))
        {
            return Self::Bits(if sign == "-" {
                bits.wrapping_neg()
            } else {
                bits
            });
        }
        match text.split_at(1) {
            ("-", rest) => return Self::Negated(inner(rest)),
            ("~" | "!", rest) => return Self::Inverted(inner(rest)),
            ("|", rest) => return Self::Absolute(inner(rest.trim_end_matches('|'))),
            _ => {}
        }
        if let Some((space, sum)) = text.rsplit_once('[') {
            let terms = sum
                .trim_end_matches(']')
                .split('+')
                .map(Self::parse)
                .collect();
            return match space.starts_with('c') {
                true => Self::Constant(terms),
                false => Self::Address(terms),
            };
        }
        let (name, suffix) = text.split_once('.').unwrap_or((text, ""));
        let (base, plain) = name
            .strip_prefix('U')
            .map_or((0, name), |rest| (UNIFORM, rest));
        let (file, number) = plain.split_at(1);
        let number = match number {
            "Z" | "T" => Some(ZERO),
            digits => digits.parse().ok().map(|number: usize| base + number),
        };
        match (file, number) {
            ("R", Some(number)) if suffix == "64" => Self::Pair(number),
            ("R", Some(number)) => Self::Register(number),
            ("P", Some(number)) => Self::Predicate(number),
            _ => Self::Named(text.to_owned()),
        }
    }

    pub(crate) fn is_predicate(&self) -> bool {
        match self {
            Self::Inverted(inner) => inner.is_predicate(),
            other => matches!(other, Self::Predicate(_)),
        }
    }
}
