//! Checks a call, broadcasts its arguments and binds its core dimensions.

use std::fmt::Display;

use super::{List, MAX_RANK};
use crate::abi::{DType, Kernel, Operand, Role};
use crate::backend::Memory;
use crate::call::{Arg, Call, Op, Place};
use crate::element::Kind;
use crate::error::Error;
use crate::reduction::Reduction;

/// The shapes of a call that is valid.
#[derive(Debug)]
pub(crate) struct Bound {
    /// The broadcast shape, without core or fixed axes.
    pub(crate) shape: List<usize>,
    /// The number of elements or rows in it. At most `isize::MAX`.
    pub(crate) count: usize,
    /// The length of each core dimension.
    pub(crate) dims: List<usize>,
    /// For a `reduce`, a bit for each axis of `shape` that it removes.
    pub(crate) reduced: u64,
}

/// Checks everything about a call that does not depend on the back end.
pub(crate) fn bind<M: Memory>(call: &Call<'_, '_, M>) -> Result<Bound, Error> {
    let binder = Binder {
        call,
        program: call.program(),
    };
    binder.check_kernel()?;
    for (operand, arg) in binder.pairs() {
        binder.check_type(operand, arg)?;
    }
    for (operand, arg) in binder.given() {
        binder.check_trailing_axes(operand, arg)?;
    }
    let shape = binder.broadcast()?;
    let bound = Bound {
        count: checked_len(&shape, 1).map_err(|error| binder.error(Error::Limit, error))?,
        dims: binder.core_dimensions()?,
        reduced: binder.reduced_axes(&shape)?,
        shape,
    };
    binder.check_results(&bound)?;
    Ok(bound)
}

/// The number of elements in an array of this shape, if its bytes can be addressed.
pub(crate) fn checked_len(shape: &[usize], size: usize) -> Result<usize, Error> {
    // As in ndarray, an empty axis does not excuse the others.
    let bytes = shape
        .iter()
        .try_fold(size, |n, &len| n.checked_mul(len.max(1)));
    if bytes.is_none_or(|bytes| bytes > isize::MAX as usize) {
        return Err(Error::Limit(format!(
            "shape {shape:?} is past the limit of {} bytes",
            isize::MAX
        )));
    }
    Ok(shape.iter().product())
}

impl Bound {
    /// The shape that the `Out` or `InOut` argument at `position` has, or is to be given.
    pub(crate) fn result_shape<M: Memory>(
        &self,
        call: &Call<'_, '_, M>,
        position: usize,
    ) -> List<usize> {
        let operand = &call.program().operands[position];
        if let Some(input) = operand.gradient_of {
            return List::from_slice(call.args[input].shape());
        }
        let removed = if operand.role == Role::Out {
            self.reduced
        } else {
            0
        };
        let outer = self.shape.iter().enumerate();
        let outer = outer.filter_map(|(axis, &len)| (removed >> axis & 1 == 0).then_some(len));
        let core = operand.core.iter().map(|&dim| self.dims[dim]);
        outer
            .chain(core)
            .chain(operand.fixed.iter().copied())
            .collect()
    }

    /// How many values a `reduce` combines into each result.
    pub(crate) fn reduced_count(&self) -> usize {
        let axes = self.shape.iter().enumerate();
        axes.filter(|(axis, _)| self.reduced >> axis & 1 == 1)
            .map(|(_, len)| len)
            .product()
    }
}

struct Binder<'b, 'c, 'a, M: Memory> {
    call: &'b Call<'c, 'a, M>,
    program: &'static Kernel,
}

impl<'b, 'a, M: Memory> Binder<'b, '_, 'a, M> {
    #[cold]
    fn error(&self, class: fn(String) -> Error, message: impl Display) -> Error {
        class(format!("kernel `{}`: {message}", self.call.kernel.name))
    }

    /// The arguments that are present.
    fn pairs(&self) -> impl Iterator<Item = (&'static Operand, &'b Arg<'a, M>)> {
        let pairs = self.program.operands.iter().zip(&*self.call.args);
        pairs.filter(|(_, arg)| arg.is_present())
    }

    /// The arguments that have a shape already.
    fn given(&self) -> impl Iterator<Item = (&'static Operand, &'b Arg<'a, M>)> {
        self.pairs().filter(|(_, arg)| arg.place != Place::Fresh)
    }

    /// The arguments that decide the broadcast shape: neither cotangents nor what is summed into.
    fn deciding(&self) -> impl Iterator<Item = (&'static Operand, &'b Arg<'a, M>)> {
        let decides = match self.call.op {
            Op::Map | Op::Update => self.call.args.len(),
            Op::Reduce(..) => usize::MAX,
            Op::Vjp { .. } => self.inputs(),
        };
        let pairs = self
            .program
            .operands
            .iter()
            .zip(&*self.call.args)
            .take(decides);
        pairs.filter(move |(operand, arg)| {
            let reduced = decides == usize::MAX && operand.role == Role::Out;
            !matches!(arg.place, Place::Absent | Place::Fresh) && !reduced
        })
    }

    fn inputs(&self) -> usize {
        let operands = self.call.kernel.operands.iter();
        operands.filter(|operand| operand.role == Role::In).count()
    }

    /// Whether the operand's core and fixed axes broadcast too, as those of a cotangent do.
    fn is_cotangent(&self, operand: &Operand) -> bool {
        let mut rest = self.program.operands.iter().skip(self.inputs());
        self.program.gradient && operand.role == Role::In && rest.any(|o| std::ptr::eq(o, operand))
    }

    fn check_kernel(&self) -> Result<(), Error> {
        let (kernel, args) = (self.call.kernel, &*self.call.args);
        let refuse = |message: String| Err(self.error(Error::Argument, message));
        if let Some(helper) = kernel.shadowed.get_or_init(|| kernel.item.shadowed()) {
            return refuse(format!(
                "an unmarked function hides the helper `{helper}`; rename it, or mark it `#[fused_fn]`"
            ));
        }
        if matches!(self.call.op, Op::Vjp { .. }) && kernel.vjp.is_none() {
            return refuse("it has no gradient; add the `grad` option".to_owned());
        }
        let operands = self.program.operands;
        let wanted = operands
            .iter()
            .filter(|operand| operand.role != Role::Scratch)
            .count();
        if args.len() != wanted {
            return refuse(format!("it takes {wanted} arguments, not {}", args.len()));
        }
        for (operand, arg) in operands.iter().zip(args) {
            if !arg.is_present() && !operand.optional {
                return refuse(format!("`{}` is not optional", operand.name));
            }
            if let Some(input) = operand.gradient_of
                && arg.is_present()
                && !args[input].is_present()
            {
                let name = operands[input].name;
                return refuse(format!("`{name}` is absent, so it has no gradient"));
            }
        }
        Ok(())
    }

    fn check_type(&self, operand: &Operand, arg: &Arg<'_, M>) -> Result<(), Error> {
        let name = operand.name;
        let refuse = |message: String| Err(self.error(Error::Argument, message));
        let mut kind = Kind {
            dtype: operand.dtype,
            complex: operand.complex,
        };
        let reduction = match self.call.op {
            Op::Reduce(reduction, _) if operand.role == Role::Out => Some(reduction),
            _ => None,
        };
        if let Some(reduction) = reduction {
            if !reduces(reduction, kind) {
                let remedy = if kind.complex {
                    ""
                } else {
                    "; convert it in the kernel, with `as`"
                };
                return refuse(format!(
                    "`{reduction:?}` does not apply to `{name}`, of type `{kind}`{remedy}"
                ));
            }
            if is_half(kind.dtype) {
                kind.dtype = DType::F32;
            }
        }
        let narrow = operand.narrow && reduction.is_none() && arg.place != Place::Value;
        if arg.kind != kind && !(narrow && is_half(arg.kind.dtype) && !kind.complex) {
            return refuse(format!("`{name}` takes `{kind}`, not `{}`", arg.kind));
        }
        let fits = match arg.place {
            Place::Absent | Place::Unique => true,
            Place::Shared => operand.role == Role::In,
            Place::Value => operand.role == Role::In || reduction.is_some(),
            Place::Fresh => operand.role == Role::Out,
        };
        match (fits, operand.role) {
            (true, _) => Ok(()),
            (false, Role::In) => refuse(format!("`{name}` needs a value")),
            (false, _) => refuse(format!("`{name}` needs a mutable array")),
        }
    }

    fn check_trailing_axes(&self, operand: &Operand, arg: &Arg<'_, M>) -> Result<(), Error> {
        let (name, shape) = (operand.name, arg.shape());
        if shape.len() > MAX_RANK {
            let message = format!(
                "`{name}` has {} axes, past the limit of {MAX_RANK}",
                shape.len()
            );
            return Err(self.error(Error::Limit, message));
        }
        let trailing = operand.core.len() + operand.fixed.len();
        if trailing == 0 || (shape.len() >= trailing && shape.ends_with(operand.fixed)) {
            return Ok(());
        }
        let mut fixed = shape.iter().rev().zip(operand.fixed.iter().rev());
        if self.is_cotangent(operand) && fixed.all(|(&len, &all)| len == 1 || len == all) {
            return Ok(());
        }
        let core = operand
            .core
            .iter()
            .map(|&dim| self.program.dims[dim].to_owned());
        let wanted: Vec<_> = core
            .chain(operand.fixed.iter().map(usize::to_string))
            .collect();
        let message = format!(
            "`{name}` has shape {shape:?}, but must end in [{}]",
            wanted.join(", ")
        );
        Err(self.error(Error::Shape, message))
    }

    fn broadcast(&self) -> Result<List<usize>, Error> {
        let ranks = self
            .deciding()
            .map(|(operand, arg)| arg.outer_shape(operand).len());
        let mut shape = List::from_elem(1, ranks.max().unwrap_or(0));
        for (operand, arg) in self.deciding() {
            let own = arg.outer_shape(operand).iter().rev();
            for (back, (all, &len)) in shape.iter_mut().rev().zip(own).enumerate() {
                if *all == 1 {
                    *all = len;
                } else if len != 1 && len != *all {
                    let (first, first_arg) = self
                        .deciding()
                        .find(|(o, a)| a.outer_shape(o).iter().nth_back(back) == Some(all))
                        .expect("an earlier argument gave the length");
                    let remedy = match operand.role {
                        Role::Out => "; an output is not resized",
                        _ => "",
                    };
                    let message = format!(
                        "`{}` {:?} and `{}` {:?} do not broadcast together{remedy}",
                        first.name,
                        first_arg.shape(),
                        operand.name,
                        arg.shape()
                    );
                    return Err(self.error(Error::Shape, message));
                }
            }
        }
        Ok(shape)
    }

    fn core_dimensions(&self) -> Result<List<usize>, Error> {
        let mut dims = List::new();
        for (dim, name) in self.program.dims.iter().enumerate() {
            let uses = self.given().flat_map(|(operand, arg)| {
                let lens = arg.shape().iter().rev().skip(operand.fixed.len());
                let uses = operand.core.iter().rev().zip(lens).rev();
                uses.filter(move |(used, _)| **used == dim)
                    .map(move |(_, &len)| (len, operand, arg.shape()))
            });
            let mut is_given = false;
            let mut uses = uses.filter(|&(len, operand, _)| {
                is_given = true;
                len != 1 || !self.is_cotangent(operand)
            });
            let Some((len, first, first_shape)) = uses.next() else {
                drop(uses);
                if !is_given && self.pairs().any(|(operand, _)| operand.core.contains(&dim)) {
                    let remedy = match self.program.gradient {
                        true => "a cotangent that has that axis",
                        false => "the output to the `_into` form of this call",
                    };
                    let message = format!("no input gives core dimension `{name}`; pass {remedy}");
                    return Err(self.error(Error::Shape, message));
                }
                dims.push(usize::from(is_given));
                continue;
            };
            if let Some((other_len, other, shape)) = uses.find(|found| found.0 != len) {
                let (first, other) = (first.name, other.name);
                let message = format!(
                    "core dimension `{name}` is {len} in `{first}` {first_shape:?} but {other_len} in `{other}` {shape:?}"
                );
                return Err(self.error(Error::Shape, message));
            }
            dims.push(len);
        }
        Ok(dims)
    }

    fn reduced_axes(&self, shape: &[usize]) -> Result<u64, Error> {
        let Op::Reduce(reduction, axes) = self.call.op else {
            return Ok(0);
        };
        let refuse = |message: String| Err(self.error(Error::Shape, message));
        let mut reduced = 0u64;
        for position in 0..axes.map_or(shape.len(), <[usize]>::len) {
            let axis = axes.map_or(position, |axes| axes[position]);
            if axis >= shape.len() {
                return refuse(format!(
                    "cannot reduce axis {axis} of the broadcast shape {shape:?}"
                ));
            }
            if reduced >> axis & 1 == 1 {
                return refuse(format!("axis {axis} is listed twice"));
            }
            if shape[axis] == 0 && matches!(reduction, Reduction::Min | Reduction::Max) {
                return refuse(format!(
                    "`{reduction:?}` of nothing: axis {axis} of the broadcast shape {shape:?} is empty"
                ));
            }
            reduced |= 1 << axis;
        }
        Ok(reduced)
    }

    /// Checks the arguments that may not enlarge the broadcast shape, or be enlarged to it.
    fn check_results(&self, bound: &Bound) -> Result<(), Error> {
        let pairs = self
            .program
            .operands
            .iter()
            .zip(&*self.call.args)
            .enumerate();
        for (position, (operand, arg)) in pairs.filter(|(_, (_, arg))| arg.is_present()) {
            let (name, shape) = (operand.name, arg.shape());
            let updated = self.call.op == Op::Update && arg.place == Place::Unique;
            if operand.role == Role::In && !updated {
                let own = arg.outer_shape(operand);
                let mut lens = own.iter().rev().zip(bound.shape.iter().rev());
                if own.len() > bound.shape.len() || lens.any(|(&len, &all)| len != 1 && len != all)
                {
                    let message = format!(
                        "`{name}` {shape:?} does not fit the inputs' broadcast shape {:?}",
                        bound.shape
                    );
                    return Err(self.error(Error::Shape, message));
                }
                continue;
            }
            let wanted = bound.result_shape(self.call, position);
            if arg.place == Place::Fresh {
                checked_len(&wanted, arg.kind.size())
                    .map_err(|error| self.error(Error::Limit, error))?;
            } else if *shape != *wanted {
                let inputs = self.deciding().filter(|(o, a)| {
                    let aliased = self.call.op == Op::Update && o.role == Role::Out;
                    o.name != name && !aliased && !a.shape().is_empty()
                });
                let inputs: Vec<_> = inputs
                    .map(|(o, a)| format!("`{}` {:?}", o.name, a.shape()))
                    .collect();
                let given = if inputs.is_empty() {
                    String::new()
                } else {
                    format!(", given {}", inputs.join(", "))
                };
                let message =
                    format!("`{name}` has shape {shape:?}, but must have {wanted:?}{given}");
                return Err(self.error(Error::Shape, message));
            }
        }
        Ok(())
    }
}

fn is_half(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::Bf16)
}

fn reduces(reduction: Reduction, kind: Kind) -> bool {
    let float = is_half(kind.dtype) || matches!(kind.dtype, DType::F32 | DType::F64);
    match reduction {
        Reduction::Sum => kind.dtype != DType::Bool,
        Reduction::Mean => float,
        Reduction::Prod => kind.dtype != DType::Bool && !kind.complex,
        Reduction::Min | Reduction::Max => !kind.complex,
    }
}
