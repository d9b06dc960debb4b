//! Integer types whose width the source does not show: `usize` and `isize`, and the type of a named
//! constant. The IR holds them in 64 bits, and results are wrapped to the real width.

use crate::ir::{Inst, InstKind, Op, Scalar, Value};
use crate::lower::expr::{Literal, PendingConstant};
use crate::lower::{Lowerer, Ty};

impl Lowerer {
    /// Marks a result that could overflow its type.
    pub(crate) fn wrapping(&mut self, value: Value) -> Value {
        self.values[value.index()].wraps = true;
        value
    }

    /// The type as the target stores it.
    pub(crate) fn on_target(&self, ty: Scalar) -> Scalar {
        match ty {
            Scalar::Usize if self.is_32_bit => Scalar::U32,
            Scalar::Isize if self.is_32_bit => Scalar::I32,
            ty => ty,
        }
    }

    /// Makes an instruction work on 32-bit integers in place of `usize` and `isize`, if the target's are
    /// that narrow. Indices stay as they are. Gives each new result, and the old one to widen it to.
    pub(crate) fn narrow(&mut self, inst: &mut Inst) -> Vec<(Value, Value)> {
        let depends_on_width = |result: &Value| {
            let result = &self.values[result.index()];
            result.wraps || matches!(result.literal, Some(Literal::Associated(_)))
        };
        let indices = match inst.kind {
            _ if !self.is_32_bit => return Vec::new(),
            InstKind::Load(access) if self.signature.operands[access.operand].is_index() => {
                return Vec::new();
            }
            InstKind::Load(_) | InstKind::LoadConst(_) | InstKind::Constant(_) => inst.args.len(),
            InstKind::Store(_) => inst.args.len() - 1,
            _ if matches!(inst.kind, InstKind::Call(_))
                || inst.results.iter().any(depends_on_width) =>
            {
                0
            }
            _ => return Vec::new(),
        };
        for arg in &mut inst.args[indices..] {
            let ty = self.resolved_type(*arg);
            if self.on_target(ty) != ty {
                *arg = self.cast_to(*arg, self.on_target(ty));
            }
        }
        let narrow_result = |result: &mut Value| {
            let ty = self.resolved_type(*result);
            let var = (self.on_target(ty) != ty).then(|| self.types.exactly(self.on_target(ty)))?;
            let narrow = self.new_value(var);
            self.values[narrow.index()].literal = self.values[result.index()].literal.clone();
            Some((narrow, std::mem::replace(result, narrow)))
        };
        inst.results.iter_mut().filter_map(narrow_result).collect()
    }

    /// Emits the instruction. If it is an item of an open range such as `START..`, and inference has not
    /// found the constant's type, wraps it to that type: `((item << spare) >> spare) & ones`. rustc
    /// computes `spare`, which is 64 less the type's width, and `ones`, its value with every bit set.
    pub(crate) fn wrap_to_constant(&mut self, inst: Inst) {
        let wrapped = inst
            .results
            .first()
            .filter(|result| self.values[result.index()].wraps);
        let var = wrapped
            .map(|result| self.var(*result))
            .filter(|var| self.types.is_any_integer(*var));
        let has_type = |each: &&PendingConstant| {
            !each.is_cast
                && matches!(each.ty, Ty::Var(_))
                && var.is_some_and(|var| self.types.root(var) == self.types.root(each.var))
        };
        let Some(start) = var.and_then(|_| self.constants.iter().find(has_type).cloned()) else {
            return self.push(inst.kind, inst.args, inst.results);
        };
        let (item, expr) = (self.emit(inst.kind, &inst.args, start.var), &start.expr);
        let spare = syn::parse_quote!(64 - 8 * ::core::mem::size_of_val(&#expr));
        let [spare, ones] = [spare, syn::parse_quote!(!#expr.wrapping_sub(#expr))].map(|expr| {
            let constant = self.add_constant(PendingConstant {
                expr,
                is_cast: true,
                ..start.clone()
            });
            self.emit(InstKind::Constant(constant), &[], start.var)
        });
        let high = self.op(Op::Shl, &[item, spare]);
        let low = self.op(Op::Shr, &[high, spare]);
        self.push(InstKind::Op(Op::And), vec![low, ones], inst.results);
    }
}
