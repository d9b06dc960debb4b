//! The backward pass: which recorded steps run, and what each is given.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::Root;
use super::graph::{Closure, KernelCall, Key, Node, Operand, Source, Step, Tensor, Value};
use super::kernels;
use super::record::is_differentiable_output;
use super::sums::{Arrays, GradientSums};
use super::view::{ErasedView, ViewOn, launch};
use crate::abi::Role;
use crate::args::ArrayMemory;
use crate::backend::Backend;
use crate::call::{Arg, CallKind, ElementType, Reduction};
use crate::error::Error;
use crate::shape::Geometry;

/// The source of an array whose gradient is asked for.
pub(super) fn source_of<M: ArrayMemory>(tensor: &Tensor<M>) -> Result<&Source<M>, Error> {
    let refuse = |message: &str| Err(Error::Argument(message.to_owned()));
    match &tensor.source {
        Some(source) if source.is_whole() => Ok(source),
        Some(_) => refuse("a view has no gradient of its own; ask for that of its base"),
        None => refuse("a constant has no gradient; make it with `Tape::variable`"),
    }
}

/// A backward pass that has been checked.
pub(super) struct Pass<M: ArrayMemory> {
    /// The roots, each with its cotangent if one is given.
    roots: Vec<(Source<M>, Option<ErasedView<M>>)>,
    /// The steps that lie between the chosen arrays and the roots, oldest first.
    steps: Vec<Arc<Node<M>>>,
    /// The ids of those steps.
    between: HashSet<u64>,
    /// The outputs whose gradients are asked for.
    pub(super) chosen: HashSet<Key>,
    /// Whether every variable is chosen, and not just those reached.
    pub(super) all: bool,
}

impl<M: ArrayMemory> Pass<M> {
    pub(super) fn new(
        roots: Vec<Root<M>>,
        variables: Vec<Option<Tensor<M>>>,
    ) -> Result<Self, Error> {
        let keys = (variables.iter().flatten()).map(|it| source_of(it).map(Source::key));
        let mut pass = Self {
            roots: Vec::new(),
            steps: Vec::new(),
            between: HashSet::new(),
            chosen: keys.collect::<Result<_, _>>()?,
            all: variables.iter().any(Option::is_none),
        };
        for Root { tensor, cotangent } in roots {
            let shape = tensor.elements.shape();
            let given = cotangent.as_ref().map_or(shape, ErasedView::shape);
            if given != shape {
                return Err(Error::Shape(format!(
                    "a root has shape {shape:?}, but its cotangent has {given:?}"
                )));
            }
            pass.roots
                .extend(tensor.source.map(|source| (source, cotangent)));
        }

        let mut nodes = BTreeMap::new();
        let mut pending: Vec<_> = pass.roots.iter().map(|it| it.0.node.clone()).collect();
        while let Some(node) = pending.pop() {
            if nodes.insert(node.id, node.clone()).is_none() {
                pending.extend(node.sources().map(|source| source.node.clone()));
            }
        }
        for node in nodes.into_values() {
            if pass.all && node.is_variable() {
                pass.chosen.insert((node.id, 0));
            }
            if node.sources().any(|source| pass.wants(source)) {
                node.operands()?;
                pass.between.insert(node.id);
                pass.steps.push(node);
            }
        }
        Ok(pass)
    }

    fn wants(&self, source: &Source<M>) -> bool {
        self.between.contains(&source.node.id) || self.chosen.contains(&source.key())
    }

    /// Adds the gradients to `results`, for which it may use the arrays in `spare`.
    pub(super) fn run<B: Backend<Memory = M>>(
        &mut self,
        backend: B,
        results: &mut Arrays<M>,
        spare: Arrays<M>,
    ) -> Result<(), Error> {
        // Earlier results are added to in place, except those of a step that runs: its gradient is
        // also its cotangent, and so must hold only this pass's terms.
        let resumed = results
            .extract_if(|key, _| self.chosen.contains(key) && !self.between.contains(&key.0));
        let mut sums = GradientSums {
            backend,
            gathered: resumed.collect(),
            spare,
        };
        let mut kept = Vec::new();
        let outcome = self.gather(&mut sums, &mut kept);
        kept.extend(sums.gathered.extract_if(|key, _| self.chosen.contains(key)));
        let added = kept.into_iter().map(|(key, gradient)| {
            let whole = Geometry::standard(gradient.shape());
            match results.get_mut(&key) {
                Some(total) => kernels::add(backend, (total, &whole), &gradient, 1),
                None => sums.own(gradient).map(|own| drop(results.insert(key, own))),
            }
        });
        added.fold(outcome, Result::and)
    }

    /// Runs the steps, and drops each when it is done. `kept` gets the gradients of chosen outputs of those steps.
    fn gather<B: Backend<Memory = M>>(
        &mut self,
        sums: &mut GradientSums<B>,
        kept: &mut Vec<(Key, ErasedView<M>)>,
    ) -> Result<(), Error> {
        for (source, given) in std::mem::take(&mut self.roots) {
            if self.wants(&source) {
                let ones = || kernels::ones(sums.backend, source.base().ty, &source.part.shape);
                let cotangent = given.map_or_else(ones, Ok)?;
                sums.add(&source, cotangent)?;
            }
        }
        while let Some(node) = self.steps.pop() {
            let keys = (0..node.outputs.len()).map(|output| (node.id, output));
            let cotangents = keys.map(|key| {
                let cotangent = sums.gathered.remove(&key)?;
                kept.extend(self.chosen.contains(&key).then(|| (key, cotangent.clone())));
                Some(cotangent)
            });
            let cotangents: Vec<_> = cotangents.collect();
            let sources = node.inputs.iter().map(|input| input.source.as_ref());
            let sources: Vec<_> = sources.map(|it| it.filter(|it| self.wants(it))).collect();
            match &node.step {
                Step::Kernel(call) => {
                    let (own, held) = sources.split_at(sources.len() - call.added_to.len());
                    let passed = Vec::from_iter(
                        call.added_to
                            .iter()
                            .map(|&output| cotangents[output].clone()),
                    );
                    if own.iter().any(Option::is_some) {
                        let operands = kernel_operands(sums.backend, &node, call, cotangents)?;
                        sums.add_vjp(call, &operands, own)?;
                    }
                    // What a shared output held is one more term of its sums.
                    for (source, cotangent) in held.iter().zip(passed) {
                        if let (Some(source), Some(cotangent)) = (source, cotangent) {
                            sums.add(source, cotangent)?;
                        }
                    }
                }
                Step::Outside(closure) => outside(sums, &node, closure, cotangents, &sources)?,
                Step::Variable => unreachable!("a variable has no inputs"),
            }
        }
        Ok(())
    }
}

/// The call's inputs, and then a cotangent for each float output of its kernel.
fn kernel_operands<B: Backend>(
    backend: B,
    node: &Node<B::Memory>,
    call: &KernelCall,
    cotangents: Vec<Option<ViewOn<B>>>,
) -> Result<Vec<Operand<B::Memory>>, Error> {
    let mut operands = node.operands()?;
    operands.truncate(operands.len() - call.added_to.len());
    let mut values = unreduced(backend, call, &operands)?.into_iter();
    let outputs = (call.kernel.operands.iter()).filter(|operand| is_differentiable_output(operand));
    for ((operand, base), cotangent) in outputs.zip(&node.outputs).zip(cotangents) {
        let value = (operand.role == Role::Out).then(|| values.next()).flatten();
        let reduced = call.reduced.as_ref().filter(|_| operand.role == Role::Out);
        if !operand.dtype.is_float() {
            continue;
        }
        // A reduction's result may be wider than the kernel's output.
        let ty = reduced.map_or(base.ty, |_| ElementType::of(operand));
        operands.push(Value::Array(match (cotangent, reduced) {
            (None, _) => {
                let inner = &base.shape[base.shape.len() - operand.inner_rank()..];
                ErasedView::zeros(backend, ty, &[])?.repeated(inner)
            }
            (Some(cotangent), None) => cotangent,
            (Some(cotangent), Some(reduced)) => {
                let g = kernels::with_axes(cotangent, &reduced.axes);
                match (reduced.reduction, value) {
                    (kind, Some(y)) => kernels::shares(backend, kind, &reduced.axes, &y, &g)?,
                    (Reduction::Mean, _) => kernels::copy(backend, &g, ty, reduced.count)?,
                    _ if g.ty != ty => kernels::copy(backend, &g, ty, 1)?,
                    _ => g,
                }
            }
        }));
    }
    Ok(operands)
}

/// For each output, the values that a `reduce` combined, if its gradient depends on them.
fn unreduced<B: Backend>(
    backend: B,
    call: &KernelCall,
    inputs: &[Operand<B::Memory>],
) -> Result<Vec<ViewOn<B>>, Error> {
    let reduction = call.reduced.as_ref().map(|reduced| reduced.reduction);
    if let None | Some(Reduction::Sum | Reduction::Mean) = reduction {
        return Ok(Vec::new());
    }
    let (mut inputs, operands) = (inputs.iter(), call.kernel.operands.iter());
    let args = operands.filter_map(|operand| match operand.role {
        Role::In => inputs.next().map(Operand::arg),
        Role::Out => Some(Arg::fresh(ElementType::of(operand))),
        _ => None,
    });
    let mut args: Vec<_> = args.collect();
    launch(backend, call.kernel, CallKind::Map, call.seed, &mut args)
}

/// Runs the backward function of an outside operation, and adds what it gives to the sums.
fn outside<B: Backend>(
    sums: &mut GradientSums<B>,
    node: &Node<B::Memory>,
    closure: &Closure<B::Memory>,
    mut cotangents: Vec<Option<ViewOn<B>>>,
    sources: &[Option<&Source<B::Memory>>],
) -> Result<(), Error> {
    let mut cotangent = (cotangents.remove(0)).expect("a later step or a root gave it one");
    if !cotangent.geometry.is_standard() {
        cotangent = sums.own(cotangent)?;
    }
    let arrays = node.operands()?.into_iter().filter_map(|it| match it {
        Value::Array(array) => Some(array),
        _ => None,
    });
    let wanted: Vec<_> = sources.iter().map(Option::is_some).collect();
    let gradients = closure(&arrays.collect::<Vec<_>>(), &cotangent, &wanted)?;
    drop(cotangent);
    for (input, (source, gradient)) in sources.iter().zip(gradients).enumerate() {
        let Some(source) = source else { continue };
        let Some(gradient) = gradient else {
            return Err(Error::Argument(format!(
                "an outside operation gave no gradient for input {input}, which is wanted"
            )));
        };
        let (given, shape) = (gradient.shape(), &*source.part.shape);
        if given != shape {
            return Err(Error::Shape(format!(
                "an outside operation gave a gradient of shape {given:?} for input {input}, which has {shape:?}"
            )));
        }
        sums.add(source, gradient)?;
    }
    Ok(())
}
