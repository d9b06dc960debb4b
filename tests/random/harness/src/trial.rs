//! One call: random arguments, what the plain function makes of them, and the comparison.

use crate::array::{Array, Layout};
use crate::{Case, Operand, Outcome, Role, Values, panics};
use fastrand::Rng;
use fused_kernel::Error;
use fused_kernel::cuda::cudarc::driver::CudaStream;
use fused_random::{Bits, Scalar};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

struct Argument {
    operand: &'static Operand,
    /// The axes that broadcast.
    outer: Vec<usize>,
    core: Vec<usize>,
    /// In row-major order. `None` if it is absent.
    before: Option<Vec<Bits>>,
    wanted: Option<Vec<Bits>>,
}

pub(crate) struct Trial {
    case: &'static Case,
    shape: Vec<usize>,
    arguments: Vec<Argument>,
    /// The elements at which the plain function panics, in order, and the line if it is the kernel's.
    failures: Vec<(usize, Option<u32>)>,
}

fn convert(bits: &[Bits], from: Scalar, to: Scalar) -> Vec<Bits> {
    let one = |bits: Bits| {
        from.float(bits[0])
            .filter(|_| from != to)
            .map_or(bits, |x| [to.float_bits(x), 0])
    };
    bits.iter().copied().map(one).collect()
}

impl Argument {
    fn inner(&self) -> Vec<usize> {
        [&self.core, self.operand.fixed].concat()
    }

    /// Where its values for an element of the broadcast shape are.
    fn span(&self, shape: &[usize], mut index: usize) -> std::ops::Range<usize> {
        let size: usize = self.inner().iter().product();
        let (mut start, mut stride) = (0, size);
        for (own, length) in self.outer.iter().rev().zip(shape.iter().rev()) {
            start += index % length % own * stride;
            (index, stride) = (index / length, stride * own);
        }
        start..start + size
    }

    fn show(&self, bits: &[Bits]) -> String {
        let shown = Vec::from_iter(
            bits.iter()
                .take(20)
                .map(|&bits| self.operand.stored.show(bits)),
        );
        format!(
            "[{}{}]",
            shown.join(", "),
            if bits.len() > 20 { ", .." } else { "" }
        )
    }
}

/// The broadcast shape, and the two core dimensions.
fn sizes(case: &Case, rng: &mut Rng) -> (Vec<usize>, [usize; 2]) {
    let has_matrix = case.operands.iter().any(|operand| operand.core.len() == 2);
    let has_rows = case.operands.iter().any(|operand| !operand.core.is_empty());
    let dims = [(); 2].map(|()| match rng.u8(..16) {
        _ if !has_rows => 1,
        0 if case.degree < 2 && !has_matrix => rng.usize(4000..9000),
        1 | 2 if case.degree < 2 && !has_matrix => rng.usize(70..600),
        3..7 => rng.usize(15..70),
        7 => 0,
        _ => rng.usize(1..10),
    });
    let work = dims[0].max(dims[1]).max(1).pow(case.degree.max(1));
    let most = (if has_rows { 1500 / work } else { 300 }).clamp(2, 300);
    let shape = match rng.u8(..20) {
        0 => vec![],
        1 => vec![rng.usize(..3), rng.usize(..2)],
        2..10 => vec![rng.usize(most / 4 + 1..=most)],
        roll => {
            let mut shape = Vec::from_iter((0..1 + roll % 2).map(|_| rng.usize(1..=4.min(most))));
            shape.push(rng.usize(1..=(most / shape.iter().product::<usize>()).max(1)));
            rng.shuffle(&mut shape);
            shape
        }
    };
    (shape, dims)
}

impl Trial {
    pub(crate) fn new(case: &'static Case, rng: &mut Rng) -> Self {
        let (shape, dims) = sizes(case, rng);
        let wildness = [0.0, 0.02, 0.3, 0.9][rng.usize(..4)];
        let argument = |operand: &'static Operand| {
            let mut outer = if operand.by_value {
                Vec::new()
            } else {
                shape.clone()
            };
            if operand.role == Role::In && rng.u8(..4) == 0 {
                outer.drain(..rng.usize(..=outer.len()));
                outer
                    .iter_mut()
                    .filter(|_| rng.bool())
                    .for_each(|length| *length = 1);
            }
            let core = Vec::from_iter(operand.core.iter().map(|&dim| dims[dim]));
            let count: usize = outer.iter().chain(&core).chain(operand.fixed).product();
            let is_present = !operand.is_optional || rng.u8(..3) > 0;
            let before = is_present
                .then(|| Vec::from_iter((0..count).map(|_| operand.stored.sample(rng, wildness))));
            Argument {
                operand,
                outer,
                core,
                wanted: before.clone(),
                before,
            }
        };
        let arguments = case.operands.iter().map(argument).collect();
        let mut trial = Self {
            case,
            shape,
            arguments,
            failures: Vec::new(),
        };
        (0..trial.shape.iter().product()).for_each(|index| trial.run_plain(index));
        trial
    }

    fn run_plain(&mut self, index: usize) {
        let values = self.arguments.iter().map(|argument| {
            let (span, operand) = (argument.span(&self.shape, index), argument.operand);
            let bits = argument.before.as_ref().map(|before| match operand.role {
                Role::Out => vec![[0; 2]; span.len()],
                _ => convert(&before[span], operand.stored, operand.scalar),
            });
            Values {
                bits,
                core: argument.core.clone(),
            }
        });
        let mut values = Vec::from_iter(values);
        if let Err(line) = panics::line_of(|| (self.case.plain)(&mut values, index as u64)) {
            return self.failures.push((index, line));
        }
        for (argument, values) in self.arguments.iter_mut().zip(values) {
            let (span, operand) = (argument.span(&self.shape, index), argument.operand);
            if let (Some(wanted), Some(bits), Role::InOut | Role::Out) =
                (&mut argument.wanted, values.bits, operand.role)
            {
                wanted[span].copy_from_slice(&convert(&bits, operand.scalar, operand.stored));
            }
        }
    }

    /// Runs a back end on a random layout. `digest` takes in what is promised to be repeatable.
    pub(crate) fn check(
        &self,
        rng: &mut Rng,
        stream: &Arc<CudaStream>,
        digest: &mut impl Hasher,
        call: impl FnOnce(&mut [Array]) -> Outcome,
    ) -> Result<(), String> {
        let are_standard = rng.bool();
        let (mut arrays, mut buffers) = (Vec::new(), Vec::new());
        for argument in &self.arguments {
            let is_standard = are_standard || rng.u8(..3) == 0;
            let layout = Layout::new(
                &[&argument.outer[..], &argument.inner()].concat(),
                rng,
                is_standard,
            );
            let mut buffer = vec![argument.operand.stored.sample(rng, 1.0); layout.buffer];
            layout
                .positions()
                .into_iter()
                .zip(argument.before.iter().flatten())
                .for_each(|(at, &bits)| buffer[at] = bits);
            arrays.push(Array::new(
                layout,
                argument.before.as_ref().map(|_| buffer.clone()),
                stream,
            ));
            buffers.push(buffer);
        }
        let outcome = call(&mut arrays);
        let verdict = self.check_outcome(&outcome).and_then(|()| {
            for ((argument, array), buffer) in self.arguments.iter().zip(&arrays).zip(buffers) {
                let got = self.check_array(argument, array, buffer)?;
                if outcome.is_ok() {
                    got.hash(digest);
                }
            }
            Ok(())
        });
        let layouts = Vec::from_iter(arrays.iter().map(|array| &array.layout));
        verdict.map_err(|problem| format!("{problem} Layouts: {layouts:?}"))
    }

    fn check_outcome(&self, outcome: &Outcome) -> Result<(), String> {
        let got = match outcome {
            Ok(()) => None,
            Err(Error::Failed { index, line, .. }) => Some((*index, *line)),
            Err(error) => return Err(format!("{error}.")),
        };
        let at = match (got, self.failures.first()) {
            _ if self.case.reorders => return Ok(()),
            (None, None) => return Ok(()),
            (Some(got), Some(&(index, line))) if got == (index, line.unwrap_or(got.1)) => {
                return Ok(());
            }
            (got, wanted) => got
                .map(|got| got.0)
                .into_iter()
                .chain(wanted.map(|wanted| wanted.0))
                .min(),
        };
        let inputs = at.map(|index| self.inputs(index)).unwrap_or_default();
        Err(format!(
            "{outcome:?}, but the first panic's index and line are {:?}; {inputs}.",
            self.failures.first()
        ))
    }

    /// Gives the array's elements.
    fn check_array(
        &self,
        argument: &Argument,
        array: &Array,
        mut before: Vec<Bits>,
    ) -> Result<Vec<Bits>, String> {
        let (Some(after), Some(wanted)) = (array.after(), &argument.wanted) else {
            return Ok(Vec::new());
        };
        let Operand {
            name, stored, role, ..
        } = *argument.operand;
        let positions = array.layout.positions();
        if role != Role::In {
            positions.iter().for_each(|&at| before[at] = after[at]);
        }
        if before != after {
            return Err(format!(
                "the buffer of `{name}` changed where nothing may be written."
            ));
        }
        let got = Vec::from_iter(positions.iter().map(|&at| after[at]));
        let canonical =
            |bits: &[Bits]| Vec::from_iter(bits.iter().map(|&bits| stored.canonical(bits)));
        let has_rows = self
            .arguments
            .iter()
            .any(|argument| !argument.core.is_empty());
        for index in
            (0..self.shape.iter().product()).filter(|_| role != Role::In && !self.case.reorders)
        {
            let is_unspecified = has_rows
                && self
                    .failures
                    .binary_search_by_key(&index, |failure| failure.0)
                    .is_ok();
            let span = argument.span(&self.shape, index);
            let (got, wanted) = (canonical(&got[span.clone()]), canonical(&wanted[span]));
            if let Some(at) = got
                .iter()
                .zip(&wanted)
                .position(|(a, b)| a != b)
                .filter(|_| !is_unspecified)
            {
                let [got, wanted] = [got, wanted].map(|bits| argument.show(&bits[at..]));
                return Err(format!(
                    "`{name}` from position {at} is {got}, not {wanted}; {}.",
                    self.inputs(index)
                ));
            }
        }
        Ok(canonical(&got))
    }

    fn inputs(&self, index: usize) -> String {
        let inputs = self
            .arguments
            .iter()
            .filter(|argument| argument.operand.role != Role::Out)
            .map(|argument| {
                let values = argument
                    .before
                    .as_ref()
                    .map(|before| argument.show(&before[argument.span(&self.shape, index)]));
                format!(
                    "{} = {}",
                    argument.operand.name,
                    values.as_deref().unwrap_or("None")
                )
            });
        format!(
            "element {index} of {:?} has {}",
            self.shape,
            Vec::from_iter(inputs).join(", ")
        )
    }
}
