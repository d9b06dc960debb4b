//! The two programs behind `combine = helper`, whose runtime keeps an array of totals for each result.
//!
//! The *accumulator* runs the kernel and combines its results into totals. The *combiner* combines two
//! totals. Each takes a `bool` with which it leaves the helper out, so the operation needs no identity.

use std::rc::Rc;

use syn::Path;

use super::{Lowered, Lowerer, Res, SymValue, intern};
use crate::ir::{Inst, InstKind, Op, Operand, Role, Scalar, Signature, SystemValue};
use crate::syntax::ParsedFn;
use crate::syntax::error::refuse;

/// Checks that the kernel gives nothing but returned values.
pub(super) fn check(helper: &Path, signature: &Signature) -> syn::Result<()> {
    let is_written_parameter = |operand: &&Operand| match operand.role {
        Role::In => false,
        Role::Out => !operand.core.is_empty(),
        _ => true,
    };
    match signature.operands.iter().find(is_written_parameter) {
        Some(Operand { name, .. }) => Err(refuse(
            helper,
            format!("`combine` takes only returned values, but this kernel writes `{name}`"),
            "return the value; a row of fixed length may be an array, `[T; N]`",
        )),
        None => Ok(()),
    }
}

/// The accumulator and the combiner of a kernel that has this signature and the option `combine`. All three
/// then share one list of constants and one of opaque helpers.
pub(crate) fn lower_combine(
    kernel: &Rc<ParsedFn>,
    types: &[Scalar],
    signature: Signature,
    forward: &mut Lowered,
) -> syn::Result<Option<[Lowered; 2]>> {
    let Some(helper) = &kernel.options.combine else {
        return Ok(None);
    };
    let is_result = |at: &usize| signature.operands[*at].role == Role::Out;
    let results = Vec::from_iter((0..signature.operands.len()).filter(is_result));
    let returns_tuple = signature.returns_tuple;
    let combination = Combination {
        helper,
        results: &results,
        returns_tuple,
    };
    let mut programs = [
        super::entry::lower_program(kernel, types, signature.clone(), |this| {
            this.accumulator(kernel, &combination)
        })?,
        super::entry::lower_program(kernel, types, signature, |this| this.combiner(&combination))?,
    ];
    for program in &mut programs {
        share_lists(forward, program);
    }
    for program in &mut programs {
        program.constants.clone_from(&forward.constants);
        program.opaques.clone_from(&forward.opaques);
        program.fast_math = forward.fast_math;
    }
    Ok(Some(programs))
}

/// Adds what `program` names to the lists of `forward`, and makes it refer to those.
fn share_lists(forward: &mut Lowered, program: &mut Lowered) {
    program.function.replace_each(&mut |_, insts, mut inst| {
        match &mut inst.kind {
            InstKind::Constant(at) | InstKind::LoadConst(at) => {
                *at = intern(&mut forward.constants, program.constants[*at].clone());
            }
            InstKind::Opaque(at) => {
                *at = intern(&mut forward.opaques, program.opaques[*at].clone());
            }
            _ => {}
        }
        insts.push(inst);
    });
}

struct Combination<'c> {
    helper: &'c Path,
    /// The positions of the kernel's results among its operands.
    results: &'c [usize],
    returns_tuple: bool,
}

impl Lowerer {
    /// Its operands are the kernel's, with totals to update in place of the results; whether there are no
    /// totals yet; and the row-major index of the launch's first element, for random numbers.
    fn accumulator(&mut self, kernel: &ParsedFn, combination: &Combination) -> Res<()> {
        for &result in combination.results {
            let total = &mut self.signature.operands[result];
            (total.role, total.narrow) = (Role::InOut, false);
        }
        let [is_first, first_index] = [("is first", Scalar::Bool), ("first index", Scalar::U64)]
            .map(|(name, ty)| self.add_input(name, ty));
        let first_index = self.load_operands(&[first_index], false)?.scalars()[0];
        let start = self.blocks[0].len();
        let result = self.call_kernel(kernel, &mut Vec::new())?;
        self.offset_indices(start, first_index);
        let is_first = self.load_operands(&[is_first], false)?.scalars()[0];
        let total = self.branch(is_first, &mut |_| Ok(result.clone()), &mut |this| {
            let total = this.load_operands(combination.results, combination.returns_tuple)?;
            this.combined(combination.helper, total, result.clone())
        })?;
        self.store_results(combination.results.iter().copied(), &total);
        Ok(())
    }

    /// Its operands are two totals; whether the first is to be copied instead; and the result.
    fn combiner(&mut self, combination: &Combination) -> Res<()> {
        let kernel = std::mem::take(&mut self.signature);
        let add = |this: &mut Self, side: &str, role| {
            let first = this.signature.operands.len();
            let total = |result: &usize| Operand {
                name: format!("{side}{}", kernel.operands[*result].name),
                role,
                narrow: false,
                ..kernel.operands[*result].clone()
            };
            (this.signature.operands).extend(combination.results.iter().map(total));
            Vec::from_iter(first..this.signature.operands.len())
        };
        let sides = ["left_", "right_"].map(|side| add(self, side, Role::In));
        let is_alone = self.add_input("is alone", Scalar::Bool);
        let results = add(self, "", Role::Out);
        self.signature.returns_tuple = combination.returns_tuple;
        let [left, right] = sides.map(|side| self.load_operands(&side, combination.returns_tuple));
        let (left, right) = (left?, right?);
        let is_alone = self.load_operands(&[is_alone], false)?.scalars()[0];
        let total = self.branch(is_alone, &mut |_| Ok(left.clone()), &mut |this| {
            this.combined(combination.helper, left.clone(), right.clone())
        })?;
        self.store_results(results, &total);
        Ok(())
    }

    fn add_input(&mut self, description: &str, ty: Scalar) -> usize {
        let operands = &mut self.signature.operands;
        let mut name = description.replace(' ', "_");
        while operands.iter().any(|other| other.name == name) {
            name.push('_');
        }
        operands.push(Operand::new(name, Role::In, ty));
        operands.len() - 1
    }

    /// The elements of these operands, as a tuple or else as one value.
    fn load_operands(&mut self, operands: &[usize], is_tuple: bool) -> Res<SymValue> {
        let load = |operand: &usize| {
            let element = self.operand_view(*operand);
            self.load(&element)
        };
        let mut values: Vec<_> = operands.iter().map(load).collect::<Res<_>>()?;
        Ok(if is_tuple {
            SymValue::tuple(values)
        } else {
            values.remove(0)
        })
    }

    fn combined(&mut self, helper: &Path, left: SymValue, right: SymValue) -> Res<SymValue> {
        self.blame(helper.segments[helper.segments.len() - 1].ident.span());
        let ty = self.type_of(&left);
        let total = self
            .helper(helper, vec![left, right])
            .and_then(|total| self.ascribe(total, &ty));
        total.map_err(|stop| match stop {
            super::Stop::Refused(_) => {
                let help = "it takes two of the kernel's results, and returns one";
                refuse(helper, "this helper does not fit `combine`", help).into()
            }
            other => other,
        })
    }

    /// Adds `offset` to the element's index, wherever the body reads that from instruction `start` on.
    fn offset_indices(&mut self, start: usize, offset: crate::ir::Value) {
        let mut body = crate::ir::Block {
            insts: self.blocks[0].split_off(start),
            yields: Vec::new(),
        };
        body.edit(&mut |block| {
            for mut inst in std::mem::take(&mut block.insts) {
                if let InstKind::SystemValue(SystemValue::Index) = inst.kind {
                    let own = self.new_value(self.var(offset));
                    let index = std::mem::replace(&mut inst.results[0], own);
                    block.insts.push(inst);
                    inst = Inst::new(InstKind::Op(Op::Add), &[own, offset], &[index]);
                }
                block.insts.push(inst);
            }
        });
        self.blocks[0].append(&mut body.insts);
    }
}
