//! The operands that hold working memory, once its lengths and types are known.

use std::collections::{BTreeMap, HashMap};

use crate::ir::{
    Access, Addressing, Block, DimExpr, Function, Inst, InstKind, KernelKind, Op, Operand, Role,
    Scalar, Signature, SystemValue, Value,
};
use crate::lower::Lowerer;
use crate::syntax::error::refuse_at;
use crate::syntax::limits::OPERANDS;

/// The most bytes of local memory for one element. A GPU reserves them for every thread that it can run.
const LOCAL_BYTES: u64 = 4096;

/// The most operations in a length.
const LENGTH_OPERATIONS: usize = 64;

impl Lowerer {
    /// Gives each buffer its core dimension. The body's aliases are resolved, but not yet its calls.
    pub(crate) fn size_working_memory(&mut self, body: &mut Block) -> syn::Result<()> {
        if self.working.is_unsized || self.working.buffers.is_empty() {
            return Ok(());
        }
        let insts = body.flatten().into_iter();
        let definitions =
            HashMap::from_iter(insts.filter_map(|inst| Some((*inst.results.first()?, inst))));
        let mut dims = HashMap::new();
        // Code that was lowered only for its types has left buffers that nothing uses.
        for buffer in
            (self.working.buffers.iter()).filter(|it| definitions.contains_key(&it.capacity))
        {
            let mut len = [buffer.len];
            self.resolve_aliases(&mut len);
            let Some(len) = self.dim_expr(len[0], &definitions, &mut { LENGTH_OPERATIONS }) else {
                return Err(refuse_at(
                    buffer.span.unwrap_or(self.blamed()),
                    "the length of working memory must follow from the kernel's dimensions",
                    "compute it from literals and the `len()` of parameters, with `+`, `-`, `*`, `/`, `%`, `min`, `max` or `div_ceil`; or take the most that is needed, and slice that",
                ));
            };
            let dim = self.signature.computed_dim(len);
            self.signature.operands[buffer.operand].core = vec![dim];
            dims.insert(buffer.capacity, dim);
        }
        body.edit(&mut |block| {
            for inst in &mut block.insts {
                if let Some(dim) = inst.results.first().and_then(|result| dims.get(result)) {
                    inst.kind = InstKind::SystemValue(SystemValue::Dim(*dim));
                }
            }
        });
        Ok(())
    }

    /// A `usize` in terms of the dimensions, with at most `budget` operations. The body may never get to a
    /// subtraction below zero or a division by zero, so here those give some length and no error.
    fn dim_expr(
        &self,
        value: Value,
        definitions: &HashMap<Value, &Inst>,
        budget: &mut usize,
    ) -> Option<DimExpr> {
        if let Some(len) = self.known(value) {
            return Some(DimExpr::Literal(len as u64));
        }
        *budget = budget.checked_sub(1)?;
        let inst =
            (definitions.get(&value)).filter(|_| self.resolved_type(value) == Scalar::Usize)?;
        let (name, args) = match (&inst.kind, &inst.args[..]) {
            (InstKind::SystemValue(SystemValue::Dim(dim)), _) => {
                return Some(self.signature.dim_expr(*dim));
            }
            (InstKind::Op(Op::Cast), [from]) => return self.dim_expr(*from, definitions, budget),
            (InstKind::Op(op), &[a, b]) => (op.name(), [a, b]),
            (InstKind::Call(call), &[a, b]) => (&*call.name, [a, b]),
            _ => return None,
        };
        let [a, b] = args.map(|arg| self.dim_expr(arg, definitions, budget));
        let (a, b, binary) = (a?, b?, DimExpr::binary);
        let positive = |divisor| binary(Op::Max, divisor, DimExpr::Literal(1));
        Some(match name {
            "add" => binary(Op::Add, a, b),
            "mul" => binary(Op::Mul, a, b),
            "min" => binary(Op::Min, a, b),
            "max" => binary(Op::Max, a, b),
            "sub" | "saturating_sub" => binary(Op::Sub, a.clone(), binary(Op::Min, a, b)),
            "div" => binary(Op::Div, a, positive(b)),
            "rem" => binary(Op::Rem, a, positive(b)),
            "div_ceil" => a.div_ceil(positive(b)),
            _ => return None,
        })
    }

    /// Replaces each placeholder by one operand for each type of scalar in its elements.
    pub(crate) fn lay_out_working_memory(
        &self,
        function: &mut Function,
        signature: &mut Signature,
    ) -> syn::Result<()> {
        if self.working.is_unsized || self.working.buffers.is_empty() {
            return Ok(());
        }
        let (mut homes, mut local_bytes) = (HashMap::new(), 0u64);
        let has_rows = signature.kind == KernelKind::Rows;
        for buffer in &self.working.buffers {
            // A loop over a row may be parallel, but not one over local memory.
            let may_be_local = buffer.is_array || !has_rows;
            for (scalar, components) in components_by_type(function, buffer.operand) {
                let (dim, count) = (signature.operands[buffer.operand].core[0], components.len());
                let scalars = signature.dims[dim]
                    .literal()
                    .map(|len| len.saturating_mul(count as u64));
                let bytes =
                    scalars.map(|len| len.saturating_mul(u64::from(scalar.bits()).div_ceil(8)));
                let operand = match scalars.zip(bytes) {
                    Some((len @ 1.., bytes))
                        if may_be_local && bytes <= LOCAL_BYTES - local_bytes =>
                    {
                        local_bytes += bytes;
                        signature.add_local("array", scalar, len)
                    }
                    _ => {
                        signature.kind = KernelKind::Rows;
                        let extents = Operand {
                            fixed: Vec::from_iter((count > 1).then_some(count)),
                            ..Operand::new("vec".into(), Role::Scratch, scalar).with_core(vec![dim])
                        };
                        signature.add_scratch(&extents, scalar)
                    }
                };
                for (component, from) in components.into_iter().enumerate() {
                    homes.insert(from, (Access { operand, component }, count));
                }
            }
        }
        function.replace_each(&mut |function, insts, mut inst| {
            if let InstKind::Load(access) | InstKind::Store(access) = &mut inst.kind
                && let Some(&(home, count)) = homes.get(access)
            {
                *access = home;
                // Local memory has single scalars, so an element's lie side by side.
                if count > 1 && signature.operands[home.operand].addressing == Addressing::Local {
                    for (op, by) in [(Op::Mul, count), (Op::Add, home.component)] {
                        let by =
                            function.emit(insts, InstKind::Literal(by as u64), &[], Scalar::Usize);
                        let args = [inst.args[0], by];
                        inst.args[0] = function.emit(insts, InstKind::Op(op), &args, Scalar::Usize);
                    }
                    access.component = 0;
                }
            }
            insts.push(inst);
        });
        signature.arrange_scratch(&mut [function]);
        if signature.operands.len() > OPERANDS {
            return Err(refuse_at(
                self.blamed(),
                format!(
                    "with its working memory, this kernel has more operands than the limit of {OPERANDS}"
                ),
                "use one `vec!` again in place of a new one, or slice a long one",
            ));
        }
        Ok(())
    }
}

/// The components of an operand that the function reads or writes, grouped by their type.
fn components_by_type(function: &Function, operand: usize) -> Vec<(Scalar, Vec<Access>)> {
    let mut types = BTreeMap::new();
    function.body.walk(&mut |inst| {
        if let Some((access, ..)) = inst
            .access()
            .filter(|(access, ..)| access.operand == operand)
        {
            let scalar = inst.results.first().or(inst.args.last());
            types.insert(access, function.ty(*scalar.expect("an access has a value")));
        }
    });
    let mut groups: Vec<(Scalar, Vec<Access>)> = Vec::new();
    for (access, scalar) in types {
        match groups.iter_mut().find(|(of, _)| *of == scalar) {
            Some((_, components)) => components.push(access),
            None => groups.push((scalar, vec![access])),
        }
    }
    groups
}
