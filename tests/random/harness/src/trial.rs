//! One call: random arguments, what the plain function makes of them, and the comparison.

use crate::argument::{Argument, elements, lay_out};
use crate::{Array, Case, Operand, Outcome, Role, Target, Values, panics};
use fastrand::Rng;
use fused_kernel::Error;
use fused_random::{Bits, Scalar};
use std::hash::{Hash, Hasher};

pub(crate) struct Trial {
    case: &'static Case,
    shape: Vec<usize>,
    arguments: Vec<Argument>,
    /// What the plain function leaves in each argument.
    wanted: Vec<Option<Vec<Bits>>>,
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
        let arguments = Vec::from_iter(case.operands.iter().map(|operand| {
            Argument::new(operand, &shape, dims, rng, |rng| {
                operand.stored.sample(rng, wildness)
            })
        }));
        let mut trial = Self {
            case,
            shape,
            wanted: arguments.iter().map(|it| it.before.clone()).collect(),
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
        for ((argument, wanted), values) in self.arguments.iter().zip(&mut self.wanted).zip(values)
        {
            let (span, operand) = (argument.span(&self.shape, index), argument.operand);
            if let (Some(wanted), Some(bits), Role::InOut | Role::Out) =
                (wanted, values.bits, operand.role)
            {
                wanted[span].copy_from_slice(&convert(&bits, operand.scalar, operand.stored));
            }
        }
    }

    /// Runs a back end on a random layout. `digest` takes in the results, which must be the same
    /// at every SIMD level.
    pub(crate) fn check(
        &self,
        target: &Target,
        rng: &mut Rng,
        digest: &mut impl Hasher,
    ) -> Result<(), String> {
        let mut arrays = lay_out(&self.arguments, rng, &target.stream);
        let outcome = target.call(&self.case.map, &mut arrays);
        let verdict = self.check_outcome(&outcome).and_then(|()| {
            for (at, array) in arrays.iter().enumerate() {
                let got = self.check_array(at, array)?;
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
    fn check_array(&self, at: usize, array: &Array) -> Result<Vec<Bits>, String> {
        let argument = &self.arguments[at];
        let Operand {
            name, stored, role, ..
        } = *argument.operand;
        let (Some(got), Some(wanted)) =
            (elements(array, name, role != Role::In)?, &self.wanted[at])
        else {
            return Ok(Vec::new());
        };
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
