//! Loads and stores, which go to an element's registers, a row's registers, local memory or an array.

use super::instructions::Writer;
use super::text::{commas, emit};
use crate::cuda::schedule::is_in_memory;
use crate::ir::{Access, Addressing, Inst, InstKind, Role};

/// Where an access goes.
enum Place {
    /// A C++ variable.
    Variable(String),
    /// An object with `get` and `set`, and the position in it.
    Registers(String, String),
    /// An `Operand`.
    Array(String),
}

impl Writer<'_> {
    fn place(&self, inst: &Inst, access: Access, indices: &[String]) -> Place {
        let (scope, Access { operand, component }) = (self.scope, access);
        let (info, name) = (&scope.operands[operand], scope.operand_name(operand));
        let open = self.open_loop.as_ref();
        let is_resident =
            (self.control.residents.as_ref()).is_some_and(|it| it.rows.contains(&operand));
        match open.and_then(|open| open.fragment(inst)) {
            Some(fragment) => Place::Registers(fragment, "lane".to_owned()),
            _ if is_resident && open.is_some_and(|it| inst.args[0] == it.index) => {
                Place::Registers(name, "step * Lanes + lane".to_owned())
            }
            _ if is_resident && info.role != Role::In => {
                Place::Registers(name, format!("slots.at({})", indices[0]))
            }
            _ if info.addressing == Addressing::Local => {
                Place::Variable(format!("{name}[{}][{component}]", indices[0]))
            }
            _ if scope.plan.has_rows() || is_in_memory(info) => {
                Place::Array(format!("{name}.at({})", commas(indices)))
            }
            _ => Place::Variable(format!("{name}[{component}]")),
        }
    }

    pub(super) fn load(&self, inst: &Inst, access: Access, indices: &[String]) -> String {
        let place = self.place(inst, access, indices);
        // A resident row has repeated the value already.
        let is_resident = self.control.residents.is_some() && matches!(place, Place::Registers(..));
        let value = match place {
            Place::Variable(variable) => variable,
            Place::Registers(row, slot) => format!("{row}.get({slot})"),
            Place::Array(array)
                if self.scope.plan.checks_ahead.is_some()
                    && self.scope.plan.read_only.contains(&access.operand) =>
            {
                let load = format!("{array}.load_mergeable({})", access.component);
                let ahead = self.scope.plan.checks_ahead.iter();
                let mut fetched = ahead.flat_map(|it| &it.fetched);
                match fetched.position(|&value| value == inst.results[0]) {
                    Some(at) if !self.is_fetching => format!("Checks ? {load} : fetched._{at}"),
                    _ => load,
                }
            }
            Place::Array(array) => format!("{array}.load({})", access.component),
        };
        let (scope, operand) = (self.scope, access.operand);
        let (ty, name) = (scope.operands[operand].scalar, scope.operand_name(operand));
        if scope.plan.repeatable.contains(&operand) && !is_resident {
            let test = format!("is_half<Narrow> && {name}.flags & Repeated");
            return format!("{test} ? load<f32, f32, true>({name}.address) : {value}");
        }
        match scope.is_widened(operand) {
            true => format!("f32_to_{ty}({value})"),
            false => value,
        }
    }

    /// A store, or one that combines.
    pub(super) fn store(&mut self, inst: &Inst, access: Access, args: &[String]) {
        let (scope, component) = (self.scope, access.component);
        let (value, indices) = args.split_last().expect("a store has a value");
        let (info, given) = (&scope.operands[access.operand], inst.args[indices.len()]);
        let is_bits = !self.function.ty(given).is_float();
        let value = match scope.is_widened(access.operand) && is_bits {
            true => format!("{}_to_f32({value})", info.scalar),
            false => value.clone(),
        };
        let statement = match self.place(inst, access, indices) {
            Place::Variable(variable) => return emit!(self.text, "{variable} = {value};"),
            Place::Registers(row, slot) => return emit!(self.text, "{row}.set({slot}, {value});"),
            Place::Array(_) if scope.plan.segments.contains_key(&access.operand) => {
                self.list_visit(inst, access.operand, args)
            }
            Place::Array(array) if matches!(inst.kind, InstKind::Combine(..)) => {
                let column = &scope.plan.columns[access.operand];
                let (atomics, counted) = (column.float_atomics, column.terms.is_none());
                format!("scatter<{atomics}, {counted}>({array}, {component}, {value})")
            }
            Place::Array(array) => format!("{array}.store({component}, {value})"),
        };
        // Outside a vector loop, all the threads of a group have the same value.
        let has_parts = !self.control.phases.loops.is_empty() || self.control.residents.is_some();
        let is_repeated = has_parts && self.open_phase.is_none();
        let guard = match () {
            _ if !self.control.shares_rows || self.open_loop.is_some() => "",
            _ if is_repeated => "if (group.rank == 0 && parts.is_last()) ",
            _ => "if (group.rank == 0) ",
        };
        emit!(self.text, "{guard}{statement};");
    }
}
