//! Checks a call, broadcasts its arguments and binds its core dimensions.

use std::fmt;

use self::reductions::{reduced_axes, reduces};
use super::{BoundCall, List, MAX_RANK, Usage, checked_len};
use crate::abi::{Addressing, Operand, Role};
use crate::call::{Arg, ArgKind, Call, CallKind, ElementType, Memory, Reduction};
use crate::error::Error;

/// The greatest alignment of a record, in bytes: that of working memory.
const MAX_ALIGN: usize = 64;

/// Returns an error of this class, which names the kernel.
macro_rules! refuse {
    ($call:expr, $class:ident, $($message:tt)*) => {
        return Err($call.kernel.error(Error::$class, format_args!($($message)*)))
    };
}

mod dims;
mod reductions;

/// Checks everything about a call that does not depend on the back end.
pub(crate) fn bind<M: Memory>(call: &Call<'_, '_, M>) -> Result<BoundCall, Error> {
    check_kernel(call)?;
    let usages = Usage::of_each(call);
    let is_input = |operand: &&Operand| operand.role == Role::In;
    let is_open = |arg: &Arg<'_, M>| arg.kind() == ArgKind::Index && arg.shape().is_empty();
    let binder = Binder {
        call,
        usages: &usages,
        inputs: call.kernel.operands.iter().filter(is_input).count(),
        has_open_index: call.args.iter().any(is_open),
        reduction: match call.kind {
            CallKind::Map | CallKind::Update | CallKind::Combine(_) => None,
            CallKind::Reduce(reduction, _) => Some(reduction),
            CallKind::Vjp { .. } => Some(Reduction::Sum),
        },
    };
    binder.present().try_for_each(|it| binder.check_type(it))?;
    binder.given().try_for_each(|it| binder.check_axes(it))?;
    let shape = binder.broadcast()?;
    (binder.present()).try_for_each(|it| binder.check_index(it, &shape))?;
    let bound = BoundCall {
        count: checked_len(&shape, 1).map_err(|error| call.kernel.error(Error::Limit, error))?,
        dims: binder.core_dimensions()?,
        usages: usages.clone(),
        reduction: binder.reduction,
        reduced: reduced_axes(call, &shape)?,
        shape,
    };
    (binder.present()).try_for_each(|it| binder.check_fit(it, &bound))?;
    Ok(bound)
}

/// Checks that the kernel can make this kind of call, and that the arguments which it needs are there.
fn check_kernel<M: Memory>(call: &Call<'_, '_, M>) -> Result<(), Error> {
    if let Some(helper) = call.kernel.shadowed_helper() {
        let remedy = "rename it, or mark it `#[fused_fn]`";
        refuse!(
            call,
            Argument,
            "an unmarked function hides the helper `{helper}`; {remedy}"
        );
    }
    if matches!(call.kind, CallKind::Vjp { .. }) && call.kernel.vjp.is_none() {
        refuse!(call, Argument, "it has no gradient; add the `grad` option");
    }
    if matches!(call.kind, CallKind::Combine(_)) && call.kernel.combiner.is_none() {
        refuse!(
            call,
            Argument,
            "it has no operation; add the `combine` option"
        );
    }
    let operands = call.program().operands;
    let visible = operands.iter().filter(|it| it.role != Role::Scratch);
    let (wanted, given) = (visible.count(), call.args.len());
    if given != wanted {
        refuse!(call, Argument, "it takes {wanted} arguments, not {given}");
    }
    for (operand, arg) in operands.iter().zip(&*call.args) {
        if !arg.is_present() && !operand.optional {
            refuse!(call, Argument, "`{}` is not optional", operand.name);
        }
        if let Some(input) = operand.gradient_of
            && operand.role != Role::In
            && arg.is_present()
            && !call.args[input].is_present()
        {
            let name = operands[input].name;
            refuse!(call, Argument, "`{name}` is absent, so it has no gradient");
        }
    }
    Ok(())
}

/// An argument that is present, with its operand. It is displayed as its name and shape.
#[derive(Clone, Copy)]
struct Argument<'b> {
    position: usize,
    operand: &'static Operand,
    usage: Usage,
    kind: ArgKind,
    shape: &'b [usize],
    /// A cotangent or a tangent broadcasts along its core and fixed axes too, and decides no shape.
    is_cotangent: bool,
}

impl<'b> Argument<'b> {
    /// The axes that broadcast: those before the core and fixed axes.
    fn outer_shape(self) -> &'b [usize] {
        &self.shape[..self.shape.len().saturating_sub(self.operand.inner_rank())]
    }

    /// The lengths that it gives a core dimension.
    fn lengths_of(self, dim: usize) -> impl Iterator<Item = usize> {
        let lens = self.shape.iter().rev().skip(self.operand.fixed.len());
        let core = self.operand.core.iter().rev().zip(lens).rev();
        core.filter_map(move |(&used, &len)| (used == dim).then_some(len))
    }
}

impl fmt::Display for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {:?}", self.operand.name, self.shape)
    }
}

struct Binder<'b, 'c, 'a, M: Memory> {
    call: &'b Call<'c, 'a, M>,
    usages: &'b [Usage],
    /// How many inputs the kernel has. In its gradient, the cotangents follow them.
    inputs: usize,
    /// Whether an index is given as `..`. A gradient's cotangents then stand in for the outputs.
    has_open_index: bool,
    reduction: Option<Reduction>,
}

impl<'b, M: Memory> Binder<'b, '_, '_, M> {
    fn present(&self) -> impl Iterator<Item = Argument<'b>> + Clone {
        let program = self.call.program();
        let argument = |(position, arg): (usize, &'b Arg<'_, M>)| {
            let (operand, usage) = (&program.operands[position], self.usages[position]);
            let is_derivative = operand.gradient_of.is_some()
                || (program.is_gradient()
                    && position >= self.inputs
                    && operand.addressing != Addressing::Whole);
            arg.is_present().then(|| Argument {
                position,
                operand,
                usage,
                kind: arg.kind(),
                shape: arg.shape(),
                is_cotangent: usage == Usage::Read && is_derivative,
            })
        };
        self.call.args.iter().enumerate().filter_map(argument)
    }

    /// The arguments that have a shape already.
    fn given(&self) -> impl Iterator<Item = Argument<'b>> + Clone {
        self.present().filter(|it| it.kind != ArgKind::Fresh)
    }

    /// The arguments that decide the broadcast shape.
    fn deciding(&self) -> impl Iterator<Item = Argument<'b>> {
        let cotangents_decide = self.has_open_index && self.call.program().is_gradient();
        self.given().filter(move |it| match it.usage {
            Usage::Reduce | Usage::Gradient { .. } | Usage::Shared { .. } => false,
            _ => !it.is_cotangent || cotangents_decide,
        })
    }

    fn check_type(&self, it: Argument<'_>) -> Result<(), Error> {
        let (call, Operand { name, role, .. }) = (self.call, it.operand);
        let (mut ty, given) = (ElementType::of(it.operand), call.args[it.position].ty());
        let reduction = self.reduction.filter(|_| it.usage == Usage::Reduce);
        if let Some(reduction) = reduction {
            if let Some(record) = it.operand.record {
                let (ty, remedy) = (record.name, "return a tuple or an array, or use `combine`");
                refuse!(
                    call,
                    Argument,
                    "`{reduction:?}` does not apply to `{name}`, of type `{ty}`; {remedy}"
                );
            }
            if !reduces(reduction, ty) {
                let remedy = "; convert it in the kernel, with `as`";
                let remedy = if ty.complex { "" } else { remedy };
                refuse!(
                    call,
                    Argument,
                    "`{reduction:?}` does not apply to `{name}`, of type `{ty}`{remedy}"
                );
            }
            ty.dtype = ty.dtype.widened();
        }
        if ty.align() > MAX_ALIGN {
            refuse!(
                call,
                Limit,
                "the type of `{name}` is aligned past the limit of {MAX_ALIGN} bytes"
            );
        }
        let narrow = it.operand.narrow && it.usage != Usage::Reduce && it.kind != ArgKind::Value;
        if given != ty && !(narrow && given.dtype.is_half() && !ty.complex) {
            refuse!(call, Argument, "`{name}` takes `{ty}`, not `{given}`");
        }
        let is_total = it.kind == ArgKind::Value && it.usage == Usage::Reduce;
        match role {
            _ if (it.kind == ArgKind::Index) != (it.usage == Usage::Index) => {
                refuse!(
                    call,
                    Argument,
                    "`{name}` takes a shape only if it is an `#[index]`"
                )
            }
            _ if it.kind.serves(*role) || is_total => Ok(()),
            Role::In => refuse!(call, Argument, "`{name}` needs a value"),
            _ => refuse!(call, Argument, "`{name}` needs a mutable array"),
        }
    }

    /// Checks the rank, and that the core and fixed axes are there.
    fn check_axes(&self, it: Argument<'_>) -> Result<(), Error> {
        let (call, Operand { name, fixed, .. }, shape) = (self.call, it.operand, it.shape);
        let rank = shape.len();
        if rank > MAX_RANK {
            refuse!(
                call,
                Limit,
                "`{name}` has {rank} axes, past the limit of {MAX_RANK}"
            );
        }
        let has_rank = match it.operand.addressing {
            Addressing::Index => return Ok(()),
            Addressing::Whole => rank == it.operand.inner_rank(),
            _ => rank >= it.operand.inner_rank(),
        };
        let may_lack_axes =
            it.operand.addressing != Addressing::Whole || rank <= it.operand.inner_rank();
        if (has_rank && shape.ends_with(fixed))
            || (it.is_cotangent && last_axes_broadcast(shape, fixed) && may_lack_axes)
        {
            return Ok(());
        }
        if it.operand.addressing == Addressing::Whole && !has_rank {
            let wanted = it.operand.inner_rank();
            refuse!(
                call,
                Shape,
                "`{name}` has shape {shape:?}, but must have rank {wanted}: a whole array is not broadcast"
            );
        }
        let dims = call.program().dims;
        let core = it.operand.core.iter().map(|&dim| dims[dim].to_owned());
        let core = core.filter(|_| it.operand.addressing != Addressing::Whole);
        let wanted: Vec<_> = core.chain(fixed.iter().map(usize::to_string)).collect();
        let wanted = wanted.join(", ");
        refuse!(
            call,
            Shape,
            "`{name}` has shape {shape:?}, but must end in [{wanted}]"
        )
    }

    fn broadcast(&self) -> Result<List<usize>, Error> {
        let ranks = self.deciding().map(|it| it.outer_shape().len());
        let mut shape = List::from_elem(1, ranks.max().unwrap_or(0));
        for it in self.deciding() {
            let own = it.outer_shape().iter().rev();
            for (back, (all, &len)) in shape.iter_mut().rev().zip(own).enumerate() {
                if *all == 1 {
                    *all = len;
                } else if len != 1 && len != *all {
                    let first = self
                        .deciding()
                        .find(|it| it.outer_shape().iter().nth_back(back) == Some(all))
                        .expect("an earlier argument gave the length");
                    let remedy = match it.operand.role {
                        Role::Out => "; an output is not resized",
                        _ => "",
                    };
                    refuse!(
                        self.call,
                        Shape,
                        "{first} and {it} do not broadcast together{remedy}"
                    );
                }
            }
        }
        Ok(shape)
    }

    /// Checks that an index has a coordinate for each of its axes.
    fn check_index(&self, it: Argument<'_>, all: &[usize]) -> Result<(), Error> {
        let (call, name, rank) = (self.call, it.operand.name, it.operand.index_rank());
        match it.shape.len() {
            _ if it.usage != Usage::Index => Ok(()),
            0 if all.len() < rank => refuse!(
                call,
                Shape,
                "`..` cannot give the index `{name}` of rank {rank} a shape, since the other arguments broadcast to {all:?}; pass its shape"
            ),
            given if given != 0 && given != rank => {
                refuse!(call, Shape, "{it} must have rank {rank}")
            }
            _ => Ok(()),
        }
    }

    /// Checks that what is read fits the broadcast shape, and that what is written has its result's shape.
    fn check_fit(&self, it: Argument<'_>, bound: &BoundCall) -> Result<(), Error> {
        let (call, name, shape, all) = (self.call, it.operand.name, it.shape, &bound.shape);
        let is_replaced = call.kind == CallKind::Update && it.kind == ArgKind::Unique;
        if matches!(it.usage, Usage::Read | Usage::Index) && !is_replaced {
            if it.outer_shape().len() > all.len() || !last_axes_broadcast(it.outer_shape(), all) {
                refuse!(
                    call,
                    Shape,
                    "{it} does not fit the inputs' broadcast shape {all:?}"
                );
            }
            return Ok(());
        }
        let wanted = bound.result_shape(call, it.position);
        if it.kind == ArgKind::Fresh {
            let len = checked_len(&wanted, call.args[it.position].ty().size());
            len.map_err(|error| call.kernel.error(Error::Limit, error))?;
        } else if *shape != *wanted {
            let others = self.deciding().filter(|other| {
                let is_alias = matches!(other.usage, Usage::Replace { .. });
                other.position != it.position && !is_alias && !other.shape.is_empty()
            });
            let others: Vec<_> = others.map(|other| other.to_string()).collect();
            let given = if others.is_empty() { "" } else { ", given " };
            let others = others.join(", ");
            let is_one_row = it.usage == Usage::ReadWrite && it.outer_shape().is_empty();
            let remedy = match it.operand.core.len() {
                rank @ 1..=5 if is_one_row => format!(
                    "; for one array that every element writes, declare `mut {name}: ArrayViewMut{rank}<{}>`, with no `#[dim]`",
                    it.operand.record.map_or_else(
                        || ElementType::of(it.operand).to_string(),
                        |record| record.name.into()
                    )
                ),
                _ => String::new(),
            };
            refuse!(
                call,
                Shape,
                "`{name}` has shape {shape:?}, but must have {wanted:?}{given}{others}{remedy}"
            );
        }
        Ok(())
    }
}

/// Whether each of the last axes that both have is equal, or 1 in `shape`.
fn last_axes_broadcast(shape: &[usize], to: &[usize]) -> bool {
    let mut lens = shape.iter().rev().zip(to.iter().rev());
    lens.all(|(&len, &all)| len == 1 || len == all)
}
