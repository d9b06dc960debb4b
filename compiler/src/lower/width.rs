//! Integer types whose width the source does not show: `usize` and `isize`, and the type of a named
//! constant. The IR holds them in 64 bits, and results are wrapped to the real width.

use super::Lowerer;
use super::infer::{Class, Var};
use super::literal::Literal;
use crate::ir::{Inst, InstKind, Op, Scalar, Value};

impl Lowerer {
    /// Marks a result that could overflow its type.
    pub(super) fn wrapping(&mut self, value: Value) -> Value {
        self.values[value.index()].wraps = true;
        value
    }

    /// The type as the target stores it.
    pub(super) fn on_target(&self, ty: Scalar) -> Scalar {
        match ty {
            Scalar::Usize if self.is_32_bit => Scalar::U32,
            Scalar::Isize if self.is_32_bit => Scalar::I32,
            ty => ty,
        }
    }

    /// Makes an instruction work on 32-bit integers in place of `usize` and `isize`, if the target's
    /// are that narrow. Indices stay as they are. Gives the casts that widen its results again.
    pub(super) fn narrow(&mut self, inst: &mut Inst, block: &mut Vec<Inst>) -> Vec<Inst> {
        let result = inst
            .results
            .first()
            .map(|result| &self.values[result.index()]);
        let indices = match inst.kind {
            _ if !self.is_32_bit => return Vec::new(),
            InstKind::Load(_) | InstKind::LoadConst(_) | InstKind::Constant(_) => inst.args.len(),
            InstKind::Store(_) => inst.args.len() - 1,
            InstKind::Call(_) => 0,
            _ if result.is_some_and(|result| {
                result.wraps || matches!(result.literal, Some(Literal::Associated(_)))
            }) =>
            {
                0
            }
            _ => return Vec::new(),
        };
        for arg in &mut inst.args[indices..] {
            if let Some(narrow) = self.narrow_twin(*arg) {
                block.push(op(Op::Cast, &[std::mem::replace(arg, narrow)], narrow));
            }
        }
        let widen = |result: &mut Value| {
            let narrow = self.narrow_twin(*result)?;
            Some(op(Op::Cast, &[narrow], std::mem::replace(result, narrow)))
        };
        inst.results.iter_mut().filter_map(widen).collect()
    }

    fn narrow_twin(&mut self, value: Value) -> Option<Value> {
        let ty = self.types.resolve(self.var(value));
        let narrow = Some(self.on_target(ty)).filter(|narrow| *narrow != ty)?;
        let var = self.var_of(narrow);
        let twin = self.new_value(var);
        self.values[twin.index()].literal = self.values[value.index()].literal.clone();
        Some(twin)
    }

    /// Wraps each item of an open range such as `START..` to the constant's type, if inference has
    /// not found that type: `((item << spare) >> spare) & ones`, where rustc computes the constants.
    pub(super) fn wrap_to_constant(&mut self, mut inst: Inst, block: &mut Vec<Inst>) {
        let wrapped = inst
            .results
            .first()
            .copied()
            .filter(|result| self.values[result.index()].wraps);
        let open =
            |var: &Var| self.types.class(*var) == Class::Int && !self.types.is_computed(*var);
        let var = wrapped.map(|result| self.var(result)).filter(open);
        let Some((var, constants)) = var.and_then(|var| Some((var, self.width_constants(var)?)))
        else {
            return block.push(inst);
        };
        let [item, spare, ones, high, low] = [(); 5].map(|()| self.new_value(var));
        let result = std::mem::replace(&mut inst.results[0], item);
        block.push(inst);
        for (constant, value) in constants.into_iter().zip([spare, ones]) {
            block.push(Inst {
                kind: InstKind::Constant(constant),
                ..op(Op::Cast, &[], value)
            });
        }
        block.extend([
            op(Op::Shl, &[item, spare], high),
            op(Op::Shr, &[high, spare], low),
            op(Op::And, &[low, ones], result),
        ]);
    }
}

fn op(op: Op, args: &[Value], result: Value) -> Inst {
    Inst::new(InstKind::Op(op), args, &[result])
}
