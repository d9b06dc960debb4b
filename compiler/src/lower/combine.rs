//! The programs behind `combine = helper`, whose runtime keeps an array of totals for each result.
//!
//! The *accumulator* runs the kernel and combines its results into totals. The *combiner* combines two
//! totals. Each takes a `bool` with which it leaves the helper out, so the operation needs no identity.
//!
//! The *tree accumulator* runs the kernel on several elements, its *leaves*, and combines their results
//! pairwise first. That saves loads and stores of the totals, and whatever is constant in a result, such
//! as a count of one, folds through the helper.

use std::ops::Range;
use std::rc::Rc;

use syn::Path;

use super::entry::lower_program;
use super::{Lowered, Lowerer, Res, Stop, SymValue, intern};
use crate::ir::{
    Addressing, Block, Inst, InstKind, Op, Operand, Program, Role, Scalar, Signature, SystemValue,
    Value,
};
use crate::syntax::ParsedFn;
use crate::syntax::error::refuse;

/// The most leaves of a tree accumulator, and the most inputs and instructions of all its leaves together.
const MOST_LEAVES: usize = 8;
const MOST_TREE_INPUTS: usize = 12;
const LARGEST_TREE: usize = 400;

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
    signature: &Signature,
    forward: &mut Lowered,
) -> syn::Result<Option<[Lowered; 2]>> {
    let Some(helper) = &kernel.options.combine else {
        return Ok(None);
    };
    let mut programs = [
        lower_program(kernel, types, accumulator_signature(signature, 1), |this| {
            this.accumulator(kernel, helper)
        })?,
        lower_program(kernel, types, combiner_signature(signature), |this| {
            this.combiner(helper)
        })?,
    ];
    for program in &mut programs {
        share_lists(forward, program);
    }
    for program in &mut programs {
        copy_lists(forward, program);
    }
    Ok(Some(programs))
}

/// The tree accumulator that goes with this compiled `accumulator`, if the kernel is small and takes only
/// elements. It names nothing that [`lower_combine`] has not listed.
pub(crate) fn lower_tree_accumulator(
    kernel: &Rc<ParsedFn>,
    types: &[Scalar],
    (signature, accumulator): (&Signature, &Program),
    forward: &mut Lowered,
) -> Option<Lowered> {
    let (helper, operands) = (kernel.options.combine.as_ref()?, &signature.operands);
    let inputs = operands.iter().filter(|it| it.role == Role::In).count();
    let room = MOST_LEAVES
        .min(MOST_TREE_INPUTS.checked_div(inputs)?)
        .min(LARGEST_TREE / accumulator.function.body.size());
    let is_element = |operand: &Operand| operand.addressing == Addressing::PerElement;
    if room < 2 || signature.rng.is_some() || !operands.iter().all(is_element) {
        return None;
    }
    let leaves = 1 << room.ilog2();
    let body = |this: &mut Lowerer| this.accumulator(kernel, helper);
    // Only a limit can refuse it, and the accumulator then does all the work.
    let mut tree = lower_program(
        kernel,
        types,
        accumulator_signature(signature, leaves),
        body,
    )
    .ok()?;
    share_lists(forward, &mut tree);
    copy_lists(forward, &mut tree);
    Some(tree)
}

fn copy_lists(forward: &Lowered, program: &mut Lowered) {
    program.constants.clone_from(&forward.constants);
    program.opaques.clone_from(&forward.opaques);
    program.fast_math = forward.fast_math;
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

/// The kernel's inputs, for each leaf; totals to update in place of the results; whether there are no totals
/// yet; and the row-major index of the launch's first element, for random numbers.
fn accumulator_signature(kernel: &Signature, leaves: usize) -> Signature {
    let mut signature = kernel.clone();
    let inputs = Vec::from_iter(kernel.operands.iter().filter(|it| it.role == Role::In));
    let leaf = |number: usize| number * inputs.len()..(number + 1) * inputs.len();
    signature.leaves = (0..leaves).map(leaf).collect();
    for (at, input) in inputs
        .repeat(leaves)
        .into_iter()
        .enumerate()
        .skip(inputs.len())
    {
        let name = unused_name(&signature, format!("{}_{}", input.name, at / inputs.len()));
        signature.operands.insert(
            at,
            Operand {
                name,
                ..input.clone()
            },
        );
    }
    for total in signature
        .operands
        .iter_mut()
        .filter(|it| it.role == Role::Out)
    {
        (total.role, total.narrow) = (Role::InOut, false);
    }
    add_input(&mut signature, "is_first", Scalar::Bool);
    add_input(&mut signature, "first_index", Scalar::U64);
    signature
}

/// Two totals; whether the first is only to be copied; and the result.
fn combiner_signature(kernel: &Signature) -> Signature {
    let totals = |side: &'static str, role| {
        let results = kernel.operands.iter().filter(|it| it.role == Role::Out);
        results.map(move |result| Operand {
            name: format!("{side}{}", result.name),
            role,
            narrow: false,
            ..result.clone()
        })
    };
    let mut signature = Signature {
        operands: totals("left_", Role::In)
            .chain(totals("right_", Role::In))
            .collect(),
        returns_tuple: kernel.returns_tuple,
        ..Signature::default()
    };
    add_input(&mut signature, "is_alone", Scalar::Bool);
    signature.operands.extend(totals("", Role::Out));
    signature
}

fn unused_name(signature: &Signature, mut name: String) -> String {
    while signature.operands.iter().any(|other| other.name == name) {
        name.push('_');
    }
    name
}

fn add_input(signature: &mut Signature, name: &str, ty: Scalar) {
    let name = unused_name(signature, name.into());
    signature.operands.push(Operand {
        uniform: true,
        ..Operand::new(name, Role::In, ty)
    });
}

impl Lowerer {
    fn accumulator(&mut self, kernel: &ParsedFn, helper: &Path) -> Res<()> {
        let (operands, is_tuple) = (&self.signature.operands, self.signature.returns_tuple);
        let totals =
            Vec::from_iter((0..operands.len()).filter(|at| operands[*at].role == Role::InOut));
        let options = self
            .load_operands(&[operands.len() - 2, operands.len() - 1], true)?
            .scalars();
        let (is_first, first_index, start) = (options[0], options[1], self.blocks[0].len());
        let result = self.tree(kernel, helper, &self.signature.leaves.clone())?;
        self.offset_indices(start, first_index);
        let total = self.branch(is_first, &mut |_| Ok(result.clone()), &mut |this| {
            let total = this.load_operands(&totals, is_tuple)?;
            this.combined(helper, total, result.clone())
        })?;
        self.store_results(totals, &total);
        Ok(())
    }

    /// The kernel's results for the leaves with these inputs, combined by halves.
    fn tree(&mut self, kernel: &ParsedFn, helper: &Path, leaves: &[Range<usize>]) -> Res<SymValue> {
        if let [inputs] = leaves {
            return self.call_kernel(kernel, inputs.start, &mut Vec::new());
        }
        let (left, right) = leaves.split_at(leaves.len() / 2);
        let left = self.tree(kernel, helper, left)?;
        let right = self.tree(kernel, helper, right)?;
        self.combined(helper, left, right)
    }

    fn combiner(&mut self, helper: &Path) -> Res<()> {
        let (count, is_tuple) = (
            self.signature.operands.len() / 3,
            self.signature.returns_tuple,
        );
        let left = self.load_operands(&Vec::from_iter(0..count), is_tuple)?;
        let right = self.load_operands(&Vec::from_iter(count..2 * count), is_tuple)?;
        let is_alone = self.load_operands(&[2 * count], false)?.scalars()[0];
        let total = self.branch(is_alone, &mut |_| Ok(left.clone()), &mut |this| {
            this.combined(helper, left.clone(), right.clone())
        })?;
        self.store_results(2 * count + 1.., &total);
        Ok(())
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
        let (ty, option) = (self.type_of(&left), self.blamed().start());
        let total = self
            .helper(helper, vec![left, right])
            .and_then(|total| self.ascribe(total, &ty));
        total.map_err(|stop| match stop {
            Stop::Refused(error) if error.span().start() == option => {
                let help = "it takes two of the kernel's results, and returns one";
                refuse(helper, "this helper does not fit `combine`", help).into()
            }
            other => other,
        })
    }

    /// Adds `offset` to the element's index, wherever the body reads that from instruction `start` on.
    fn offset_indices(&mut self, start: usize, offset: Value) {
        let mut body = Block {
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
