//! One instruction's guard, modifiers and operands. A modifier that no decoder takes is an error.

use super::link::{Linker, Symbol};
use super::tokens::Tokens;
use super::types::Type;
use super::{control, convert, float, integer, transfer};
use crate::error::{Error, Result, ensure, error};
use crate::machine::{Instruction, Op, Register, lanewise};

#[derive(Clone)]
pub(super) enum Operand<'t> {
    Name(&'t str),
    Number(u64),
    Not(&'t str),
    /// `a|b`.
    Both(&'t str, &'t str),
    /// In braces or parentheses.
    List(Vec<Operand<'t>>),
    /// `[base+offset]`, or the same without brackets.
    Offset(Box<Operand<'t>>, u64),
}

pub(super) struct Decoder<'l, 'm, 't> {
    pub(super) linker: &'l mut Linker<'m>,
    pub(super) name: &'t str,
    pub(super) operands: Vec<Operand<'t>>,
    modifiers: Vec<&'t str>,
    guard: Option<(Register, bool)>,
}

fn operand<'t>(tokens: &mut Tokens<'t>) -> Result<Operand<'t>> {
    if tokens.at_number() {
        return tokens.number().map(Operand::Number);
    }
    Ok(match tokens.take()? {
        "{" => Operand::List(tokens.list("}", operand)?),
        "(" => Operand::List(tokens.list(")", operand)?),
        "!" => Operand::Not(tokens.take()?),
        "[" => {
            let address = operand(tokens)?;
            tokens.expect("]")?;
            address
        }
        name if tokens.eat("|") => Operand::Both(name, tokens.take()?),
        name if tokens.eat("+") => Operand::Offset(Box::new(Operand::Name(name)), tokens.number()?),
        name => Operand::Name(name),
    })
}

pub(super) fn decode(linker: &mut Linker, tokens: &mut Tokens) -> Result {
    let text = tokens.rest.split(';').next().unwrap_or_default();
    linker.program.sources.push(text.into());
    decode_parts(linker, tokens).map_err(|error| error.within(format_args!("`{text}`")))
}

fn decode_parts(linker: &mut Linker, tokens: &mut Tokens) -> Result {
    let guard = if tokens.eat("@") {
        Some((!tokens.eat("!"), tokens.take()?))
    } else {
        None
    };
    let mut words = tokens.take()?.split('.');
    let mut d = Decoder {
        linker,
        name: words.next().unwrap_or_default(),
        modifiers: words.collect(),
        operands: tokens.list(";", operand)?,
        guard: None,
    };
    if let Some((wanted, name)) = guard {
        let mut predicate = d.register(&Operand::Name(name))?;
        if matches!(d.operands.first(), Some(Operand::Both(..))) {
            // It becomes several operations, of which the first may overwrite the guard.
            predicate = d.temporary([predicate], |[p]| p);
        }
        d.guard = Some((predicate, wanted));
    }
    match d.name {
        "ld" | "ldu" | "st" | "atom" | "red" | "mov" | "cvta" | "selp" => transfer::decode(&mut d)?,
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "membar" | "fence" | "bar"
        | "barrier" | "shfl" | "vote" | "redux" | "activemask" | "prefetch" => {
            control::decode(&mut d)?
        }
        "cvt" => convert::cvt(&mut d)?,
        "setp" | "set" => convert::compare(&mut d)?,
        _ => match d.ty().map_err(|_| d.unknown())? {
            Type::Int(int) => integer::decode(&mut d, int)?,
            Type::Float(format) => float::decode(&mut d, format, false)?,
            Type::Pair(format) => float::decode(&mut d, format, true)?,
        },
    }
    ensure!(
        d.modifiers.is_empty(),
        INVALID_PTX,
        "unknown modifier `.{}`",
        d.modifiers[0]
    );
    Ok(())
}

impl<'t> Decoder<'_, '_, 't> {
    pub(super) fn unknown(&self) -> Error {
        error!(INVALID_PTX, "unknown instruction")
    }

    /// Takes the first modifier that is among `choices`.
    pub(super) fn choice(&mut self, choices: &[&str]) -> Option<&'t str> {
        let at = self
            .modifiers
            .iter()
            .position(|word| choices.contains(word))?;
        Some(self.modifiers.remove(at))
    }

    pub(super) fn required(&mut self, choices: &[&str]) -> Result<&'t str> {
        self.choice(choices)
            .ok_or_else(|| error!(INVALID_PTX, "expected a modifier of {choices:?}"))
    }

    pub(super) fn flag(&mut self, name: &str) -> bool {
        self.choice(&[name]).is_some()
    }

    /// Takes modifiers that cannot change a result here.
    pub(super) fn ignore(&mut self, hints: &[&str]) {
        self.modifiers.retain(|word| !hints.contains(word));
    }

    /// Takes the first type.
    pub(super) fn ty(&mut self) -> Result<Type> {
        let found = self
            .modifiers
            .iter()
            .enumerate()
            .find_map(|(at, word)| Some((at, Type::parse(word)?)));
        let (at, ty) = found.ok_or_else(|| error!(INVALID_PTX, "unknown type"))?;
        self.modifiers.remove(at);
        Ok(ty)
    }

    pub(super) fn operands<const N: usize>(&self) -> Result<[Operand<'t>; N]> {
        self.operands
            .clone()
            .try_into()
            .map_err(|_| error!(INVALID_PTX, "expected {N} operands"))
    }

    pub(super) fn register(&mut self, operand: &Operand) -> Result<Register> {
        match *operand {
            Operand::Number(value) => Ok(self.linker.constant(value)),
            Operand::Name(name) => match self.linker.symbol(name)? {
                Symbol::Register(register) => Ok(register),
                Symbol::Variable { address, .. } => Ok(self.linker.constant(address)),
                _ => Err(error!(INVALID_PTX, "`{name}` is not a value")),
            },
            Operand::Not(name) => {
                let predicate = self.register(&Operand::Name(name))?;
                Ok(self.temporary([predicate], |[p]| !p))
            }
            Operand::Offset(ref base, offset) => {
                let base = self.register(base)?;
                Ok(self.temporary([base], move |[base]| base.wrapping_add(offset)))
            }
            Operand::Both(..) | Operand::List(_) => Err(error!(INVALID_PTX, "expected one value")),
        }
    }

    /// The registers of a vector, of `a|b`, or of a single value.
    pub(super) fn registers(&mut self, operand: &Operand) -> Result<Vec<Register>> {
        match *operand {
            Operand::List(ref items) => items.iter().map(|item| self.register(item)).collect(),
            Operand::Both(a, b) => {
                self.registers(&Operand::List(vec![Operand::Name(a), Operand::Name(b)]))
            }
            _ => Ok(vec![self.register(operand)?]),
        }
    }

    /// The registers of the operands after the first.
    pub(super) fn sources<const N: usize>(&mut self) -> Result<[Register; N]> {
        let operands = Operand::List(self.operands.iter().skip(1).cloned().collect());
        self.registers(&operands)?
            .try_into()
            .map_err(|_| error!(INVALID_PTX, "expected {} operands", N + 1))
    }

    pub(super) fn destinations(&mut self) -> Result<Vec<Register>> {
        let first = self.operands.first().ok_or_else(|| self.unknown())?.clone();
        self.registers(&first)
    }

    pub(super) fn destination(&mut self) -> Result<Register> {
        match self.destinations()?[..] {
            [register] => Ok(register),
            _ => Err(error!(INVALID_PTX, "expected one destination")),
        }
    }

    pub(super) fn emit(&mut self, op: Op) {
        let source = self.linker.program.sources.len() - 1;
        self.linker.program.code.push(Instruction {
            guard: self.guard,
            op,
            source,
        });
    }

    pub(super) fn assign<const N: usize>(
        &mut self,
        to: Register,
        from: [Register; N],
        f: impl Scalar<N>,
    ) {
        self.emit(lanewise(to, from, f));
    }

    pub(super) fn temporary<const N: usize>(
        &mut self,
        from: [Register; N],
        f: impl Scalar<N>,
    ) -> Register {
        let to = self.linker.register();
        self.assign(to, from, f);
        to
    }

    /// The usual form: the first operand becomes a function of the others.
    pub(super) fn compute<const N: usize>(&mut self, f: impl Scalar<N>) -> Result {
        let (from, to) = (self.sources()?, self.destination()?);
        self.assign(to, from, f);
        Ok(())
    }
}

/// What an instruction does in one lane.
pub(super) trait Scalar<const N: usize>:
    Fn([u64; N]) -> u64 + Send + Sync + 'static
{
}

impl<const N: usize, F: Fn([u64; N]) -> u64 + Send + Sync + 'static> Scalar<N> for F {}
