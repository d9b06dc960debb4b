//! The verifier: checks every rule that the IR's documentation states about scopes, types and
//! instructions. Tests run it after each pass, so that a broken pass fails at that pass.

use super::{Access, Block, Function, Inst, InstKind, IrLevel, Op, Scalar, SystemValue, Value};
use super::{Addressing, Mode, Operand, Role, Signature};

type Verdict = Result<(), String>;

/// Returns the first broken rule, if there is one.
pub(crate) fn verify(function: &Function, signature: &Signature, level: IrLevel) -> Verdict {
    for info in &signature.operands {
        operand(info, signature).map_err(|problem| format!("`{}` {problem}", info.name))?;
    }
    let mut verifier = Verifier {
        function,
        signature,
        level,
        scope: vec![Scope::NotDefined; function.values.len()],
        parallel_depth: 0,
        stored_element: false,
    };
    verifier.block(&function.body, &function.params)
}

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}

/// Checks that an operand's addressing agrees with its other fields.
fn operand(info: &Operand, signature: &Signature) -> Verdict {
    let is_literal = |dim: &usize| signature.dims[*dim].literal().is_some();
    require!(
        info.core.iter().all(|dim| *dim < signature.dims.len()),
        "has an unknown dimension"
    );
    let agrees = match info.addressing {
        Addressing::PerElement => info.core.is_empty(),
        Addressing::PerRow => !info.core.is_empty(),
        Addressing::Whole => !info.core.is_empty() && (info.role == Role::In || info.is_shared()),
        Addressing::Index => {
            info.core.is_empty() && info.role == Role::In && info.scalar == Scalar::Usize
        }
        Addressing::Local => {
            info.role == Role::Scratch && matches!(&info.core[..], [dim] if is_literal(dim))
        }
    };
    require!(agrees, "cannot be addressed as {:?}", info.addressing);
    require!(
        info.in_place || !(info.is_shared() || info.addressing == Addressing::Whole),
        "must be reached in place"
    );
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    NotDefined,
    Visible,
    /// The block that defined the value has ended.
    Ended,
}

struct Verifier<'f> {
    function: &'f Function,
    signature: &'f Signature,
    level: IrLevel,
    scope: Vec<Scope>,
    /// The number of parallel loops around the current instruction.
    parallel_depth: usize,
    /// Whether an operand without core dimensions has been stored.
    stored_element: bool,
}

impl Verifier<'_> {
    fn types(&self, values: &[Value]) -> Vec<Scalar> {
        let known = values
            .iter()
            .filter_map(|value| self.function.values.get(value.index()));
        known.map(|info| info.ty).collect()
    }

    fn define(&mut self, values: &[Value]) -> Verdict {
        for value in values {
            let scope = self.scope.get(value.index());
            require!(
                scope == Some(&Scope::NotDefined),
                "%{} is defined twice",
                value.0
            );
            let ty = self.function.ty(*value);
            require!(
                self.level.value_type(ty) == ty,
                "%{} is `{ty}`, which no register holds",
                value.0
            );
            self.scope[value.index()] = Scope::Visible;
        }
        Ok(())
    }

    fn used(&self, values: &[Value]) -> Verdict {
        for value in values {
            let scope = self.scope.get(value.index());
            require!(
                scope == Some(&Scope::Visible),
                "%{} is not in scope",
                value.0
            );
        }
        Ok(())
    }

    fn block(&mut self, block: &Block, params: &[Value]) -> Verdict {
        self.define(params)?;
        for inst in &block.insts {
            self.used(&inst.args)?;
            self.inst(inst)
                .map_err(|problem| match inst.blocks().next() {
                    Some(_) => problem,
                    None => format!("{problem}: {inst:?}"),
                })?;
            self.define(&inst.results)?;
        }
        self.used(&block.yields)?;
        for value in block
            .insts
            .iter()
            .flat_map(|inst| &inst.results)
            .chain(params)
        {
            self.scope[value.index()] = Scope::Ended;
        }
        Ok(())
    }

    fn inst(&mut self, inst: &Inst) -> Verdict {
        use Scalar::{Bool, U32, U64, Usize};
        let (args, results) = (self.types(&inst.args), self.types(&inst.results));
        let (args, results, size) = (&args[..], &results[..], self.level.value_type(Usize));
        let reads = matches!(inst.kind, InstKind::Load(_) | InstKind::Check(_));
        require!(
            !(reads && self.stored_element),
            "a load or check follows the store of an element"
        );
        let role = inst
            .access()
            .and_then(|(access, ..)| self.signature.operands.get(access.operand))
            .map(|info| info.role);
        if let Some(Role::Shared(reducer)) = role {
            let fits = match inst.kind {
                InstKind::Store(_) => reducer.is_none(),
                InstKind::Combine(_, by) => reducer == Some(by),
                _ => false,
            };
            require!(fits, "a shared output is read, or written in another way");
        }
        let is_high = match inst.kind {
            InstKind::Combine(..) => !matches!(role, Some(Role::Shared(_))),
            InstKind::DynamicExtract
            | InstKind::Assume
            | InstKind::ReassocOp(_)
            | InstKind::CustomRule(_) => true,
            _ => false,
        };
        let allowed = !is_high || self.level == IrLevel::High;
        require!(
            allowed,
            "this instruction must be gone at level {:?}",
            self.level
        );
        let well_typed = match &inst.kind {
            InstKind::Literal(bits) => match (args, results) {
                ([], [Bool]) => *bits <= 1,
                ([], [ty]) => ty.wrap((*bits).into()) == *bits,
                _ => false,
            },
            InstKind::Op(op) => matches!(results, [ty] if self.applies(*op, args, *ty)),
            InstKind::SystemValue(context) => {
                let ty = match *context {
                    SystemValue::Dim(dim) => self.signature.dims.get(dim).map(|_| size),
                    SystemValue::Present(operand) => {
                        let info = self.signature.operands.get(operand);
                        info.filter(|info| info.optional).map(|_| Bool)
                    }
                    SystemValue::Index | SystemValue::SeedKey | SystemValue::SeedOffset => {
                        Some(U64)
                    }
                };
                args.is_empty() && ty.is_some_and(|ty| results == [ty])
            }
            InstKind::Constant(_) => args.is_empty() && results.len() == 1,
            InstKind::LoadConst(_) => args == [size] && results.len() == 1,
            InstKind::LiteralTable(table) => {
                !table.is_empty() && args == [U32] && results.len() == 1
            }
            InstKind::Load(access) => results == [self.access(*access, args)?],
            InstKind::Store(access) | InstKind::Combine(access, _) => {
                let (value, indices) = args.split_last().ok_or("a store needs a value")?;
                let ty = self.access(*access, indices)?;
                require!(role != Some(Role::In), "an input is written");
                self.stored_element |= indices.is_empty();
                let stored = self.signature.operands[access.operand].scalar_of(access.component);
                let converts = matches!(inst.kind, InstKind::Combine(..))
                    && value.is_float()
                    && stored.is_float();
                (*value == ty || converts) && results.is_empty()
            }
            InstKind::Check(_) | InstKind::Assume => args == [Bool] && results.is_empty(),
            InstKind::Opaque(_) => true,
            InstKind::Call(call) => {
                !args.is_empty() && (self.level == IrLevel::High || !call.can_fail)
            }
            InstKind::DynamicExtract => match (args, results) {
                ([index, choices @ ..], [ty]) => {
                    *index == size && !choices.is_empty() && choices.iter().all(|each| each == ty)
                }
                _ => false,
            },
            InstKind::ReassocOp(_) => matches!(results, [ty] if args == [*ty; 2] && *ty != Bool),
            InstKind::If(arms) => {
                arms.iter().try_for_each(|arm| self.block(arm, &[]))?;
                args == [Bool] && arms.iter().all(|arm| self.types(&arm.yields) == results)
            }
            InstKind::SerialLoop(serial) => {
                self.block(&serial.body, &[&[serial.index], &serial.state[..]].concat())?;
                self.types(&[serial.index]) == [size]
                    && self.types(&serial.state) == results
                    && args == [&[size], results].concat()
                    && self.types(&serial.body.yields) == [&[Bool], results].concat()
            }
            InstKind::ParallelLoop(parallel) => {
                require!(
                    parallel.is_innermost()
                        || (parallel.reducers.is_empty() && self.parallel_depth == 0),
                    "a parallel loop around another has reducers, or is inside a third"
                );
                self.parallel_depth += 1;
                self.block(&parallel.body, &[parallel.index])?;
                self.parallel_depth -= 1;
                self.types(&[parallel.index]) == [size]
                    && args == [size]
                    && parallel.reducers.len() == results.len()
                    && self.types(&parallel.body.yields) == results
                    && !results.contains(&Bool)
            }
            InstKind::CustomRule(rule) => {
                self.block(&rule.body, &rule.seeds)?;
                let (seeds, yields) = (self.types(&rule.seeds), self.types(&rule.body.yields));
                let (inputs, outputs) = match rule.mode {
                    Mode::Forward => (seeds, yields),
                    Mode::Reverse => (yields, seeds),
                };
                outputs == results && args == [inputs, outputs].concat()
            }
        };
        require!(
            well_typed,
            "wrong types, {args:?} -> {results:?}, for {:?}",
            inst.results
        );
        Ok(())
    }

    /// The type of the scalar that is accessed.
    fn access(&self, access: Access, indices: &[Scalar]) -> Result<Scalar, String> {
        let info = self
            .signature
            .operands
            .get(access.operand)
            .ok_or("no such operand")?;
        require!(access.component < info.components(), "no such component");
        require!(
            indices == vec![self.level.value_type(Scalar::Usize); info.core.len()],
            "`{}` needs one index for each core dimension",
            info.name
        );
        Ok(self.level.value_type(info.scalar_of(access.component)))
    }

    /// Whether the operation takes these types, and gives `to`.
    fn applies(&self, op: Op, args: &[Scalar], to: Scalar) -> bool {
        use Op::*;
        use Scalar::{Bool, F32, U32, U64, Usize};
        let Some(&from) = args.last() else {
            return false;
        };
        let uniform = |arity: usize| args == vec![to; arity];
        let takes_bool = self.level < IrLevel::Legal || (from != Bool && to != Bool);
        match op {
            Add | Sub | Mul | Div | Min | Max => uniform(2) && to != Bool,
            Neg | Abs => uniform(1) && to != Bool,
            Rem | Shl | Shr => uniform(2) && to.is_int(),
            Sqrt | Floor | Ceil | Trunc | RoundTiesEven | Exponent | Mantissa => {
                uniform(1) && to.is_float()
            }
            Copysign | Scale | ModerateDiv => uniform(2) && to.is_float(),
            MulAdd => uniform(3) && to.is_float(),
            And | Or | Xor => uniform(2) && !to.is_float(),
            Not => uniform(1) && !to.is_float(),
            MulHi => uniform(2) && matches!(to, U32 | U64 | Usize),
            CountOnes | LeadingZeros => uniform(1) && matches!(to, U32 | U64 | Usize),
            Eq | Ne | Lt | Le => {
                args == [from; 2] && to == Bool && (self.level < IrLevel::Legal || from != Bool)
            }
            Select => args == [Bool, to, to],
            Cast => args.len() == 1 && takes_bool && (to != Bool || from == Bool),
            ToBits => args.len() == 1 && from.is_float() && to == from.unsigned(),
            FromBits => args.len() == 1 && to.is_float() && from == to.unsigned(),
            F16ToF32 => args == [U32] && to == F32,
            F32ToF16 => args == [F32] && to == U32,
            ApproxExp2 | ApproxLog2 | ApproxSqrt | ApproxRsqrt => uniform(1) && to == F32,
            ApproxDiv => uniform(2) && to == F32,
        }
    }
}

#[cfg(test)]
mod tests;
