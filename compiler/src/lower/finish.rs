//! The end of lowering: types are resolved, and with them literals, constants and calls.

use std::sync::Arc;

use super::infer::Class;
use super::literal::Literal;
use super::{Assumption, Lowered, Lowerer, Res};
use crate::ir::{Block, Call, Function, Inst, InstKind, Op, Scalar, Value, ValueInfo};
use crate::syntax::error::{gather, refuse_at};
use crate::{builtins::library, builtins::operations, syntax::limits};

impl Lowerer {
    /// Lowers a body that gives the function's yields.
    pub(super) fn finish(
        mut self,
        params: Vec<Value>,
        body: impl FnOnce(&mut Self) -> Res<Vec<Value>>,
    ) -> syn::Result<Lowered> {
        let whole = self.span;
        let outcome = body(&mut self);

        let yields = outcome.map_err(|stop| self.note(stop)).unwrap_or_default();
        if self.is_spent() {
            return Err(limits::too_large(whole));
        }

        gather(std::mem::take(&mut self.errors))?;
        self.span = whole;

        self.settle_conversions();
        self.check_number_methods();
        let mut body = Block {
            insts: self.blocks.pop().expect("the body is always open"),
            yields,
        };
        body.edit(&mut |block| {
            for inst in std::mem::take(&mut block.insts) {
                self.wrap_to_constant(inst, &mut block.insts);
            }
        });
        let (mut constants, mut numbers, mut declared) =
            (Vec::new(), Vec::new(), Vec::<super::Declared>::new());
        for number in 0..self.constants.len() {
            let (constant, declaration) = self.resolve_constant(number)?;
            numbers.push(
                constants
                    .iter()
                    .position(|known| *known == constant)
                    .unwrap_or(constants.len()),
            );
            if numbers[number] == constants.len() {
                declared.extend(constant.route.is_empty().then_some(declaration));
                constants.push(constant);
            }
        }

        body.edit(&mut |block| {
            for inst in std::mem::take(&mut block.insts) {
                self.resolve(inst, &numbers, &mut block.insts);
            }
            block
                .yields
                .iter_mut()
                .for_each(|value| *value = self.unaliased(*value));
        });
        gather(std::mem::take(&mut self.errors).into_iter().take(1))?;
        let info = |draft: &super::Draft| ValueInfo {
            ty: self.types.resolve(draft.var),
            name: draft.name.clone(),
        };
        let function = Function {
            values: self.values.iter().map(info).collect(),
            params,
            body,
        };
        for operand in 0..self.signature.operands.len() {
            self.signature.operands[operand].scalar =
                self.on_target(self.signature.operands[operand].scalar);
        }
        self.assumptions.extend(self.scopes.guesses.take());
        Ok(Lowered {
            signature: self.signature,
            function,
            constants,
            opaques: self.opaques,
            fast_math: false,
            declared,
            assumptions: self.assumptions,
        })
    }

    /// Where only one type of a literal's kind converts to the target, rustc infers that type.
    fn settle_conversions(&mut self) {
        for (source, target) in std::mem::take(&mut self.conversions) {
            let only = matches!(
                (self.types.class(source), self.types.known(target)),
                (Class::Int, Some(Scalar::U8 | Scalar::I8)) | (Class::Float, Some(Scalar::F32))
            );
            if only {
                let _ = self.types.unify(target, source);
            }
        }
    }

    /// Notes the calls for which rustc could pick a trait's method.
    fn check_number_methods(&mut self) {
        for (name, var, by_reference) in std::mem::take(&mut self.number_methods) {
            let (ty, text) = (self.types.resolve(var), name.to_string());
            match text.as_str() {
                _ if ty.is_half() || operations::find(&text).is_none() => {}
                "div_ceil" | "next_multiple_of" | "is_multiple_of" | "is_power_of_two"
                | "next_power_of_two"
                    if ty.is_signed() =>
                {
                    self.assumptions.push(Assumption::TraitMethod(name))
                }
                "abs" | "signum" | "is_negative" | "is_positive"
                    if ty.is_int() && !ty.is_signed() =>
                {
                    self.assumptions.push(Assumption::TraitMethod(name))
                }
                // On a reference these are the methods of `Ord`, which agree.
                "min" | "max" | "clamp" if !ty.is_float() => {}
                _ if by_reference => self.assumptions.push(Assumption::StdMethod(name)),
                _ => {}
            }
        }
    }

    fn unaliased(&self, mut value: Value) -> Value {
        while let Some(alias) = self.values[value.index()].alias {
            value = alias;
        }
        value
    }

    fn resolved(&self, value: Value) -> Scalar {
        self.types.resolve(self.var(value))
    }

    fn resolve(&mut self, mut inst: Inst, constants: &[usize], block: &mut Vec<Inst>) {
        inst.args
            .iter_mut()
            .for_each(|arg| *arg = self.unaliased(*arg));
        let widening = self.narrow(&mut inst, block);
        match &mut inst.kind {
            InstKind::Constant(number) | InstKind::LoadConst(number) => {
                *number = constants[*number]
            }
            InstKind::Literal(bits) => {
                let (result, ty) = (inst.results[0], self.resolved(inst.results[0]));
                let literal = self.values[result.index()]
                    .literal
                    .clone()
                    .expect("it was emitted as one");
                *bits = literal.bits(ty);
                if ty.is_half() && !matches!(literal, Literal::Associated(_)) {
                    let single = self.var_of(Scalar::F32);
                    let wide = self.new_value(single);
                    block.push(Inst::new(
                        InstKind::Literal(literal.bits(Scalar::F32)),
                        &[],
                        &[wide],
                    ));
                    inst = Inst::new(InstKind::Op(Op::Cast), &[wide], &[result]);
                }
            }
            InstKind::Call(call) => {
                let call = call.clone();
                inst.kind = self.resolve_call(call, &inst);
            }
            InstKind::Op(op) => self.check_operand(*op, inst.args[0], inst.results[0]),
            _ => {}
        }
        block.push(inst);
        block.extend(widening);
    }

    /// rustc reports these too. They must not reach the passes.
    fn check_operand(&mut self, op: Op, operand: Value, result: Value) {
        let (ty, to) = (self.resolved(operand), self.resolved(result));
        let fits = match op {
            Op::And | Op::Or | Op::Xor | Op::Not => !ty.is_float(),
            Op::Neg | Op::Add | Op::Mul => ty != Scalar::Bool,
            Op::Div | Op::Rem => ty.is_int(),
            Op::Cast => to != Scalar::Bool || ty == to,
            _ => true,
        };
        if !fits {
            self.errors.push(refuse_at(
                self.span,
                format!("`{}` does not apply to `{ty}`", op.name()),
                "convert with `as`, or compare",
            ));
        }
    }

    fn resolve_call(&mut self, call: Call, inst: &Inst) -> InstKind {
        let operation = operations::find(&call.name);
        if operation.is_none() && library::has(&call.name) {
            return InstKind::Call(call);
        }
        let ty = self.resolved(if operation.is_some() {
            inst.args[0]
        } else {
            inst.results[0]
        });
        let ordered = ty != Scalar::Bool || matches!(&*call.name, "min" | "max");
        let class = if ty.is_float() { "float" } else { "int" };
        let names = [
            format!("{}_{ty}", call.name),
            format!("{}_{class}", call.name),
        ];
        match (
            operation.and_then(|operation| operation.primitive_for(ty)),
            names.into_iter().find(|name| library::has(name)),
        ) {
            (Some(Op::Min), _) if ty == Scalar::Bool => InstKind::Op(Op::And),
            (Some(Op::Max), _) if ty == Scalar::Bool => InstKind::Op(Op::Or),
            (Some(op), _) if ordered => InstKind::Op(op),
            (_, Some(name)) if ordered => InstKind::Call(Call {
                name: Arc::from(name),
                ..call
            }),
            _ => {
                let problem = format!(
                    "`{}` is not available for `{ty}` (line {})",
                    call.name,
                    inst.span.map_or(0, |span| span.start().line)
                );
                self.errors.push(refuse_at(
                    self.span,
                    problem,
                    "convert to another type first",
                ));
                InstKind::Call(call)
            }
        }
    }
}
