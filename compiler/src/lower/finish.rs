//! The end of lowering: types are resolved, and with them literals, constants and calls.

use std::mem::take;

use super::expr::Literal;
use super::{Assumption, Declared, Lowered, Lowerer, TyConstraint};
use crate::builtins::{library, operations};
use crate::ir::{Block, Call, Constant, Function, Inst, InstKind, Op, Scalar, Value, ValueInfo};
use crate::syntax::error::gather;
use crate::syntax::limits;

impl Lowerer {
    pub(super) fn finish(mut self, params: Vec<Value>, yields: Vec<Value>) -> syn::Result<Lowered> {
        if self.is_over_budget() {
            return Err(limits::too_large(self.blamed()));
        }
        gather(take(&mut self.errors))?;
        self.infer_conversions();
        self.classify_number_methods();
        let insts = self.blocks.pop().expect("the body is always open");
        let mut body = Block { insts, yields };
        self.rewrite(&mut body, &mut Self::wrap_to_constant);
        self.size_working_memory(&mut body)?;
        let (mut constants, mut declared) = (Vec::new(), Vec::new());
        let numbers = self.resolve_constants(&mut constants, &mut declared)?;
        self.rewrite(&mut body, &mut |this, inst| this.resolve(inst, &numbers));
        gather(take(&mut self.errors).into_iter().take(1))?;

        let info = |value: &super::emit::PendingValue| ValueInfo {
            ty: self.types.resolve(value.var),
            name: value.name.clone(),
        };
        let values = self.values.iter().map(info).collect();
        let mut signature = take(&mut self.signature);
        for operand in signature
            .operands
            .iter_mut()
            .filter(|each| !each.is_index())
        {
            let fields = operand
                .record
                .iter_mut()
                .flat_map(|record| &mut record.fields);
            for scalar in fields
                .map(|field| &mut field.scalar)
                .chain([&mut operand.scalar])
            {
                *scalar = self.on_target(*scalar);
            }
        }
        let mut function = Function {
            values,
            params,
            body,
        };
        self.lay_out_working_memory(&mut function, &mut signature)?;
        super::shared::form_updates(&mut function, &mut signature, self.blamed())?;
        Ok(Lowered {
            signature,
            function,
            constants,
            opaques: self.opaques,
            fast_math: false,
            declared,
            assumptions: [self.assumptions, self.scopes.guesses.take()].concat(),
        })
    }

    /// What is left when no IR is wanted: the named constants whose types are known, and the assumptions.
    pub(super) fn finish_declarations(mut self) -> Lowered {
        let (mut constants, mut declared) = (Vec::new(), Vec::new());
        for constant in take(&mut self.constants) {
            self.constants = vec![constant];
            let _ = self.resolve_constants(&mut constants, &mut declared);
        }
        Lowered {
            signature: self.signature,
            function: Function::default(),
            constants,
            opaques: Vec::new(),
            fast_math: false,
            declared,
            assumptions: [self.assumptions, self.scopes.guesses.take()].concat(),
        }
    }

    /// Hands each instruction to `replace`, which emits what takes its place. Aliases are resolved first.
    fn rewrite(&mut self, body: &mut Block, replace: &mut dyn FnMut(&mut Self, Inst)) {
        body.edit(&mut |block| {
            self.blocks.push(Vec::new());
            for mut inst in take(&mut block.insts) {
                self.resolve_aliases(&mut inst.args);
                self.span = inst.span;
                replace(self, inst);
            }
            self.resolve_aliases(&mut block.yields);
            block.insts = self.blocks.pop().expect("a block is open");
        });
    }

    pub(super) fn resolve_aliases(&self, values: &mut [Value]) {
        for value in values {
            while let Some(alias) = self.values[value.index()].alias {
                *value = alias;
            }
        }
    }

    /// Where only one type of a literal's kind converts to the target, rustc infers that type.
    fn infer_conversions(&mut self) {
        for (source, target) in take(&mut self.conversions) {
            if let (TyConstraint::Int, Some(Scalar::U8 | Scalar::I8))
            | (TyConstraint::Float, Some(Scalar::F32)) =
                (self.types.constraint(source), self.types.known(target))
            {
                let _ = self.types.unify_vars(target, source);
            }
        }
    }

    /// Finds the calls for which rustc could pick a trait's method.
    fn classify_number_methods(&mut self) {
        for (name, var, may_be_reference) in take(&mut self.number_methods) {
            let (ty, text) = (self.types.resolve(var), name.to_string());
            let is_missing_from_std = match text.as_str() {
                _ if ty.is_half() || operations::find(&text).is_none() => continue,
                // On a reference these are the methods of `Ord`, which agree.
                "min" | "max" | "clamp" if !ty.is_float() => continue,
                "div_ceil" | "next_multiple_of" | "is_multiple_of" | "is_power_of_two"
                | "next_power_of_two" => ty.is_signed(),
                "abs" | "signum" | "is_negative" | "is_positive" => ty.is_int() && !ty.is_signed(),
                _ => false,
            };
            if is_missing_from_std {
                self.assumptions.push(Assumption::TraitMethod(name));
            } else if may_be_reference {
                self.assumptions.push(Assumption::StdMethod(name));
            }
        }
    }

    /// Lists each distinct constant once, and gives the position there of each use.
    fn resolve_constants(
        &mut self,
        constants: &mut Vec<Constant>,
        declared: &mut Vec<Declared>,
    ) -> syn::Result<Vec<usize>> {
        // An integer that is only compared, counted to or cast is the same in any type that holds it.
        let uses = take(&mut self.constants);
        let widened = Vec::from_iter(uses.iter().map(|each| self.types.is_any_integer(each.var)));
        let resolve = |(each, widened): (&super::expr::PendingConstant, bool)| {
            if widened {
                let _ = self
                    .types
                    .constrain(each.var, TyConstraint::Is(Scalar::I64));
            }
            let (constant, declaration) = self.resolve_constant(each, widened)?;
            if constant.callee_path.is_empty() && !constants.contains(&constant) {
                declared.push(declaration);
            }
            Ok(crate::lower::intern(constants, constant))
        };
        uses.iter().zip(widened).map(resolve).collect()
    }

    pub(super) fn resolved_type(&self, value: Value) -> Scalar {
        self.types.resolve(self.var(value))
    }

    fn resolve(&mut self, mut inst: Inst, constants: &[usize]) {
        let widened = self.narrow(&mut inst);
        let [first, result] = [&inst.args, &inst.results]
            .map(|values| values.first().map(|value| self.resolved_type(*value)));
        match (&mut inst.kind, first, result) {
            (InstKind::Constant(number) | InstKind::LoadConst(number), ..) => {
                *number = constants[*number]
            }
            (InstKind::Literal(bits), _, Some(ty)) => match self.values[inst.results[0].index()]
                .literal
                .clone()
            {
                Some(literal @ (Literal::Int(_) | Literal::Float(_))) if ty.is_half() => {
                    let single = self.types.exactly(Scalar::F32);
                    inst.args =
                        vec![self.emit(InstKind::Literal(literal.bits(Scalar::F32)), &[], single)];
                    inst.kind = InstKind::Op(Op::Cast);
                }
                literal => *bits = literal.expect("it was emitted as one").bits(ty),
            },
            (InstKind::Call(call), Some(first), Some(result)) => {
                inst.kind = self.resolve_call(call.clone(), first, result)
            }
            (InstKind::Op(op), Some(first), Some(result)) => self.check_operand(*op, first, result),
            _ => {}
        }
        self.push(inst.kind, inst.args, inst.results);
        for (narrow, wide) in widened {
            self.push(InstKind::Op(Op::Cast), vec![narrow], vec![wide]);
        }
    }

    fn refuse_late(&mut self, problem: String, help: &str) {
        self.errors.push(crate::syntax::error::refuse_at(
            self.blamed(),
            problem,
            help,
        ));
    }

    /// rustc reports these mistakes too, but they must not reach the passes.
    fn check_operand(&mut self, op: Op, ty: Scalar, result: Scalar) {
        let fits = match op {
            Op::And | Op::Or | Op::Xor | Op::Not => !ty.is_float(),
            Op::Neg | Op::Add | Op::Mul => ty != Scalar::Bool,
            Op::Div | Op::Rem => ty.is_int(),
            Op::Cast => result != Scalar::Bool || ty == result,
            _ => true,
        };
        if !fits {
            let problem = format!("`{}` does not apply to `{ty}`", op.name());
            self.refuse_late(problem, "convert with `as`, or compare");
        }
    }

    /// Chooses the primitive or the library function for a call. An operation goes by the type of its
    /// first argument, and a random draw by that of its result.
    fn resolve_call(&mut self, mut call: Call, first: Scalar, result: Scalar) -> InstKind {
        let (operation, name) = (operations::find(&call.name), call.name.clone());
        if operation.is_none() && library::has(&name) {
            return InstKind::Call(call);
        }
        let ty = if operation.is_some() { first } else { result };
        let class = if ty.is_float() { "float" } else { "int" };
        let candidates = [format!("{name}_{ty}"), format!("{name}_{class}")];
        let function = || candidates.into_iter().find(|name| library::has(name));
        match (
            ty,
            operation.and_then(|operation| operation.primitive_for(ty)),
        ) {
            (Scalar::Bool, Some(Op::Min)) => return InstKind::Op(Op::And),
            (Scalar::Bool, Some(Op::Max)) => return InstKind::Op(Op::Or),
            (_, Some(op)) if ty != Scalar::Bool => return InstKind::Op(op),
            _ => {}
        }
        match function().filter(|_| ty != Scalar::Bool) {
            Some(function) => call.name = function.into(),
            None => self.refuse_late(
                format!("`{name}` is not available for `{ty}`"),
                "convert to another type first",
            ),
        }
        InstKind::Call(call)
    }
}
