//! A schedule as text, for dumps.

use std::fmt;

use super::{BodyPlan, Entry, Part, Schedule};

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
        let redirected = (self.columns.iter().zip(operands))
            .filter(|(column, _)| matches!(column.part, Part::ScratchFor(_)))
            .map(|(_, row)| (&row.name, "stands in for an output"));
        let residents = self.resident.iter().flat_map(|it| &it.residents);
        let resident =
            (residents.flat_map(|it| &it.rows)).map(|row| (name(row), "stays in registers"));
        let replaced = self
            .replacements
            .iter()
            .map(|(_, input)| (name(input), "is replaced by `update`"));
        let listed = (self.segments.keys()).map(|output| (name(output), "is a segmented sum"));
        let facts = read_only.chain(redirected).chain(replaced).chain(resident);
        for (operand, fact) in facts.chain(listed) {
            writeln!(f, "    {operand} {fact}")?;
        }
        for (index, vector) in &control.vector_loops {
            let rows = Vec::from_iter(vector.accesses.iter().map(|access| name(&access.operand)));
            writeln!(f, "    loop %{} moves vectors of {rows:?}", index.0)?;
        }
        for (index, scan) in &self.scans {
            let joins = Vec::from_iter(scan.parts.iter().map(|part| part.join));
            writeln!(f, "    loop %{} is a scan by {joins:?}", index.0)?;
        }
        for (index, own) in self.split().iter().flat_map(|split| &split.loops) {
            let (index, phase) = (index.0, own.phase);
            let launch = own
                .centred
                .as_ref()
                .map_or("", |_| ", which needs no launch");
            writeln!(
                f,
                "    loop %{index} is phase {phase} of a split row{launch}"
            )?;
        }
        for (index, phase) in control
            .phases
            .loops
            .iter()
            .filter(|_| !self.splits_residents())
        {
            let (index, number) = (index.0, phase.number);
            writeln!(f, "    loop %{index} is phase {number} of a large row")?;
        }
        if self.checks_ahead.is_some() {
            writeln!(f, "    its checks run ahead")?;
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
        write!(
            f,
            "name: {:?}, lanes: {}, batch: {}, ",
            self.name, self.lanes, self.batch
        )?;
        write!(f, "shares_rows: {}, ", !self.shared_dims.is_empty())?;
        write!(
            f,
            "bytes: {}, spilled: {}",
            self.parameter_bytes, self.spilled
        )
    }
}
