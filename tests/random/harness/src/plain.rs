//! The plain function on each element of a call, in row-major order.

use crate::argument::Argument;
use crate::{Addressing, Bits, Case, Role, Values, panics};

pub(crate) struct PlainCall<'a> {
    case: &'a Case,
    shape: &'a [usize],
    arguments: &'a [Argument],
    /// The scalars of each operand, in the types that the function sees. A whole array's are in `values`.
    operands: Vec<Option<Vec<Bits>>>,
    /// What the function gets.
    values: Vec<Values>,
}

impl<'a> PlainCall<'a> {
    pub(crate) fn new(
        case: &'a Case,
        shape: &'a [usize],
        arguments: &'a [Argument],
        mut operands: Vec<Option<Vec<Bits>>>,
    ) -> Self {
        let values = arguments.iter().zip(&mut operands).map(|(argument, bits)| {
            let whole = bits.take_if(|_| argument.operand.addressing == Addressing::Whole);
            Values::new(whole, &argument.core)
        });
        Self {
            values: values.collect(),
            case,
            shape,
            arguments,
            operands,
        }
    }

    /// Runs one element. After a panic its outputs are as they were, and the error has the line if that is the kernel's.
    pub(crate) fn run(&mut self, index: usize) -> Result<(), Option<u32>> {
        let each = self.arguments.iter().zip(&self.operands);
        for ((argument, bits), values) in each.zip(&mut self.values) {
            let Some(bits) = bits else { continue };
            let span = argument.span(self.shape, index);
            values.bits = Some(match argument.operand.role {
                Role::Out => vec![[0; 2]; span.len()],
                _ => bits[span].to_vec(),
            });
        }
        panics::line_of(|| (self.case.plain)(&mut self.values, index as u64))?;
        let each = self.arguments.iter().zip(&mut self.operands);
        for ((argument, bits), values) in each.zip(&self.values) {
            if let (Some(bits), Some(new), Role::InOut | Role::Out) =
                (bits, &values.bits, argument.operand.role)
            {
                bits[argument.span(self.shape, index)].copy_from_slice(new);
            }
        }
        Ok(())
    }

    /// What an operand holds now.
    pub(crate) fn operand(&self, at: usize) -> Option<Vec<Bits>> {
        match self.arguments[at].operand.addressing {
            Addressing::Whole => self.values[at].current(),
            _ => self.operands[at].clone(),
        }
    }
}
