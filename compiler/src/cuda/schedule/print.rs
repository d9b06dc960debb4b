//! A schedule as text, for dumps.

use std::fmt;

use super::{BodyPlan, Entry, Schedule};

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bodies
            .iter()
            .try_for_each(|body| writeln!(f, "{body}"))?;
        self.finishers
            .iter()
            .try_for_each(|entry| writeln!(f, "entry {entry}"))
    }
}

impl fmt::Display for BodyPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (control, operands) = (&self.control, &self.program.signature.operands);
        let name = |operand: &usize| &operands[*operand].name;
        writeln!(
            f,
            "body {}, speculatable: {}",
            self.name, self.is_speculatable
        )?;
        let read_only = self
            .read_only
            .iter()
            .map(|input| (name(input), "is read-only"));
        let redirected = self
            .redirected
            .iter()
            .map(|output| (name(output), "goes through a scratch row"));
        let replaced = self
            .replacements
            .iter()
            .map(|(_, input)| (name(input), "is replaced by `update`"));
        for (operand, fact) in read_only.chain(redirected).chain(replaced) {
            writeln!(f, "    {operand} {fact}")?;
        }
        for (index, vector) in &control.vector_loops {
            let rows = Vec::from_iter(vector.accesses.iter().map(|access| name(&access.operand)));
            writeln!(f, "    loop %{} moves vectors of {rows:?}", index.0)?;
        }
        for index in &control.unrolled {
            writeln!(f, "    loop %{} may be unrolled", index.0)?;
        }
        for position in &control.barriers {
            writeln!(f, "    barrier before instruction {position}")?;
        }
        self.entries
            .iter()
            .try_for_each(|entry| writeln!(f, "    entry {entry}"))
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "name: {:?}, lanes: {}, ", self.name, self.lanes)?;
        write!(f, "shares_rows: {}, ", self.shares_rows)?;
        write!(f, "max_axes: {}, spilled: {}", self.max_axes, self.spilled)
    }
}
