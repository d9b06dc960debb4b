//! Says in words how a plan runs, for `FUSED_KERNEL_EXPLAIN`.

use super::{Access, Mode, OperandPlan, Plan, SharedOutput, StandIn};
use crate::abi::{DType, KernelKind, LoopKind, Operand};
use crate::shape::Usage;

impl Plan {
    /// One line for each fact about the lanes, the copies, the gathers and the serial loops.
    pub(in crate::cpu) fn explanation(&self) -> Vec<String> {
        let operands = self.program.operands.iter().zip(&self.operands).enumerate();
        let copies =
            operands.filter_map(|(position, (operand, plan))| self.copy(position, operand, plan));
        let shared = self
            .scatter
            .outputs
            .iter()
            .map(|output| self.shared_output(output));
        let prefetch = (!self.prefetch_distances.is_empty())
            .then(|| "prefetching: on, since the arrays exceed the cache".to_owned());
        [self.lanes()]
            .into_iter()
            .chain(copies)
            .chain(shared)
            .chain(prefetch)
            .chain(self.gathers())
            .chain(self.serial_loops())
            .collect()
    }

    fn lanes(&self) -> String {
        let line: usize = self.space.lens[..self.tile.collapsed_axes].iter().product();
        match (self.mode, self.program.kind) {
            (Mode::Plain, _) => "lanes: none, since this is the plain function".into(),
            _ if !self.mode.has_lanes(self.program) => {
                "lanes: none, since scalar code is estimated to be faster".into()
            }
            (Mode::Across, KernelKind::Elementwise) => {
                format!("lanes: consecutive elements, in runs of {line}")
            }
            (Mode::Across, _) if self.column_threads.is_some() => {
                "lanes: one row each; many go through a loop together, to read memory in order"
                    .into()
            }
            (Mode::Across, KernelKind::Rows) => {
                format!("lanes: one row each, in runs of {line} rows")
            }
            _ => "lanes: along each row".into(),
        }
    }

    fn copy(&self, position: usize, operand: &Operand, plan: &OperandPlan) -> Option<String> {
        let name = operand.name;
        let cause = match (plan.access, self.bound.usages[position]) {
            (Access::Summed, _) => {
                return Some(format!("`{name}`: combined over axes, from a tile"));
            }
            (Access::NonTemporal, _) => {
                return Some(format!(
                    "`{name}`: stored past the cache, which the arrays exceed"
                ));
            }
            (Access::Splatted, _) if !operand.core.is_empty() => {
                "each lane needs its own copy of the row"
            }
            (Access::Staged, _) if plan.stored != plan.dtype => "it is stored narrow",
            (Access::Staged, Usage::Gradient { add: true }) if !operand.can_add => {
                "it is added to what the array holds"
            }
            (Access::Staged, Usage::Replace { .. }) if !operand.core.is_empty() => {
                "it replaces a row that is still read"
            }
            (Access::Staged, _) if self.mode == Mode::Across => {
                "the lanes' values are not adjacent in it"
            }
            (Access::Staged, Usage::Read)
                if self.align_to_operand.is_some()
                    && self.space.axes(position).all(|(_, stride)| stride == 0) =>
            {
                "all rows share it, and a copy can be aligned with the output"
            }
            (Access::Staged, _) => "its rows or elements are not dense",
            _ => return None,
        };
        Some(format!("`{name}`: copied through a tile, since {cause}"))
    }

    fn shared_output(&self, output: &SharedOutput) -> String {
        let (name, tasks, phases) = (
            self.program.operands[output.operand].name,
            self.scatter.order.len(),
            self.scatter.phase_ends.len(),
        );
        let how = match tasks {
            1 => match self.scatter.key {
                Some(key) => format!(
                    "written by any threads, which split the rows by `{}`",
                    self.program.operands[key].name
                ),
                None => "written by one task".into(),
            },
            _ if output.has_copies => format!(
                "written by {tasks} tasks, in private copies of {} bytes that are then merged",
                output.bytes
            ),
            _ if phases == 1 => format!("written by {tasks} tasks, at places that lie apart"),
            _ => format!("written by {tasks} tasks, in {phases} phases whose places lie apart"),
        };
        let stand_in = match output.stand_in {
            None => "",
            Some(StandIn::Slices(_) | StandIn::Blocks) => {
                "; through a copy in `f32` of the parts that are touched"
            }
            Some(_) if output.dtype != output.stored && output.dtype == DType::F64 => {
                "; through a copy in `f64`"
            }
            Some(_) if output.dtype != output.stored => "; through a copy in `f32`",
            Some(_) => "; through a dense copy",
        };
        format!("`{name}`: {how}{stand_in}")
    }

    fn gathers(&self) -> Option<String> {
        let loops = self
            .mode
            .loops(self.program)
            .iter()
            .filter(|_| self.mode != Mode::Plain);
        let count: u32 = loops.map(|it| it.gathers).sum();
        (count != 0).then(|| {
            format!("gathers: {count} in the body, where each lane has an index of its own")
        })
    }

    /// Only a body that runs along a row loses lanes to a serial loop.
    fn serial_loops(&self) -> Vec<String> {
        let (loops, mut lines) = (self.program.profile.along, Vec::new());
        let has_lanes = |mut at: usize| loop {
            match loops[at].kind {
                LoopKind::Vectorized => return true,
                _ if at == 0 => return false,
                _ => at = loops[at].parent,
            }
        };
        for (at, profile) in loops
            .iter()
            .enumerate()
            .filter(|_| self.mode == Mode::Along)
        {
            if let (LoopKind::Serial(Some(cause)), false) = (profile.kind, has_lanes(at)) {
                let line = format!("serial loop: {cause}");
                lines.extend((!lines.contains(&line)).then_some(line));
            }
        }
        lines
    }
}
