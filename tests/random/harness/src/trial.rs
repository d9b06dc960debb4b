//! One call: random arguments, what the plain function makes of them, and the comparison.

use crate::argument::{Argument, elements, lay_out};
use crate::plain::PlainCall;
use crate::sizes::Sizes;
use crate::{Addressing, Array, Calls, Case, Operand, Outcome, Role, Target};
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

/// Converts between the stored types and those that the function sees, which differ only for `storage`.
fn convert(mut bits: Vec<Bits>, from: &[Scalar], to: &[Scalar]) -> Vec<Bits> {
    for [word, _] in bits.iter_mut().filter(|_| from != to) {
        *word = to[0].float_bits(from[0].float(*word).expect("it is a float"));
    }
    bits
}

fn canonical(bits: &[Bits], operand: &Operand) -> Vec<Bits> {
    let each = bits.iter().zip(operand.stored_types());
    each.map(|(bits, ty)| ty.canonical(*bits)).collect()
}

impl Trial {
    pub(crate) fn new(case: &'static Case, sizes: Sizes, rng: &mut Rng) -> Self {
        let wildness = [0.0, 0.02, 0.3, 0.9][rng.usize(..4)];
        let arguments = Vec::from_iter(case.operands.iter().map(|operand| {
            Argument::new(operand, &sizes, rng, |ty, rng| match operand.role {
                // Small whole numbers have the same sum in any order.
                Role::Summed if operand.has_floats() => [ty.float_bits(rng.i8(-9..9).into()), 0],
                _ => ty.sample(rng, wildness),
            })
        }));
        let mut trial = Self {
            case,
            shape: sizes.shape,
            wanted: Vec::new(),
            arguments,
            failures: Vec::new(),
        };
        let mut plain = trial.plain();
        let outcomes = (0..trial.elements()).map(|index| Some((index, plain.run(index).err()?)));
        let failures = outcomes.flatten().collect();
        trial.wanted = (0..case.operands.len())
            .map(|at| trial.stored(&plain, at))
            .collect();
        trial.failures = failures;
        trial
    }

    fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    fn plain(&self) -> PlainCall<'_> {
        let operands = self.arguments.iter().map(
            |Argument {
                 before, operand, ..
             }| { Some(convert(before.clone()?, operand.stored, operand.scalars)) },
        );
        PlainCall::new(self.case, &self.shape, &self.arguments, operands.collect())
    }

    /// What an array would hold, after the elements that have run.
    fn stored(&self, plain: &PlainCall<'_>, at: usize) -> Option<Vec<Bits>> {
        let operand = &self.case.operands[at];
        let bits = convert(plain.operand(at)?, operand.scalars, operand.stored);
        Some(canonical(&bits, operand))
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
                let got = self.check_array(at, array, target)?;
                if outcome.is_ok() {
                    got.hash(digest);
                }
            }
            Ok(())
        });
        let layouts = Vec::from_iter(arrays.iter().map(|array| &array.layout));
        verdict.map_err(|problem| format!("{problem} Layouts: {layouts:?}"))?;
        match &self.case.reduce {
            Some((_, calls)) => self.check_combine(calls, target, rng),
            None => Ok(()),
        }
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
    fn check_array(&self, at: usize, array: &Array, target: &Target) -> Result<Vec<Bits>, String> {
        let (argument, operand) = (&self.arguments[at], &self.case.operands[at]);
        let (name, role) = (operand.name, operand.role);
        let (Some(got), Some(wanted)) =
            (elements(array, name, role != Role::In)?, &self.wanted[at])
        else {
            return Ok(Vec::new());
        };
        let got = canonical(&got, operand);
        if role == Role::In || self.case.reorders || got == *wanted {
            return Ok(got);
        }
        let has_rows = self.case.operands.iter().any(Operand::is_row);
        let size = argument.span(&self.shape, 0).len();
        let is_unspecified = |place: usize| match role.is_shared() {
            true => !self.failures.is_empty(),
            false => has_rows && self.failures.iter().any(|it| it.0 == place / size),
        };
        let mut wrong = Vec::from_iter(
            (0..got.len()).filter(|place| got[*place] != wanted[*place] && !is_unspecified(*place)),
        );
        if role == Role::Stored && target.name == "cuda" && !wrong.is_empty() {
            // On a GPU, what any element stored may stay.
            self.drop_stored(at, &got, &mut wrong);
        }
        let Some(&place) = wrong.first() else {
            return Ok(got);
        };
        let [got, wanted] = [&got, wanted].map(|bits| argument.show(bits, place));
        Err(format!(
            "`{name}` from position {} is {got}, not {wanted}; {}.",
            place % size,
            self.inputs(place / size)
        ))
    }

    /// Keeps those of the places of a shared output to which no element stores what `got` has there.
    fn drop_stored(&self, at: usize, got: &[Bits], places: &mut Vec<usize>) {
        // Each place starts as something else, so that a store of that value shows.
        let mut other = Self {
            shape: self.shape.clone(),
            arguments: self.arguments.clone(),
            wanted: Vec::new(),
            failures: Vec::new(),
            ..*self
        };
        let differing = got.iter().map(|bits| [u64::from(bits[0] == 0), 0]);
        other.arguments[at].before = Some(differing.collect());
        let mut plain = other.plain();
        for index in 0..self.elements() {
            _ = plain.run(index);
            let now = other.stored(&plain, at).expect("it is present");
            places.retain(|&place| now[place] != got[place]);
        }
    }

    /// `combine` over the first axis must give the exclusive or of the elements' results.
    fn check_combine(&self, calls: &Calls, target: &Target, rng: &mut Rng) -> Result<(), String> {
        let is_whole_shape = |it: &Argument| it.operand.role == Role::In && it.outer == self.shape;
        let has_terms = !self.shape.is_empty() && self.elements() > 0;
        if !has_terms
            || !self.failures.is_empty()
            || self.case.reorders
            || !self.arguments.iter().any(is_whole_shape)
        {
            return Ok(());
        }
        let mut arguments = self.arguments.clone();
        for output in arguments
            .iter_mut()
            .filter(|it| it.operand.role == Role::Out)
        {
            let terms = output.outer.remove(0);
            let before = output.before.as_mut().expect("a result is present");
            before.truncate(before.len() / terms);
        }
        let mut arrays = lay_out(&arguments, rng, &target.stream);
        (target.call(calls, &mut arrays)).map_err(|error| format!("in `combine`, {error}"))?;
        for ((array, operand), terms) in arrays.iter().zip(self.case.operands).zip(&self.wanted) {
            let got = elements(array, operand.name, operand.role == Role::Out)?;
            let (Some(got), Some(terms), Role::Out) = (got, terms, operand.role) else {
                continue;
            };
            let fold = |at| {
                terms[at..]
                    .iter()
                    .step_by(got.len())
                    .fold(0, |all, it: &Bits| all ^ it[0])
            };
            if let Some(at) = (0..got.len()).find(|at| got[*at][0] != fold(*at)) {
                let (name, got, wanted, shape) = (operand.name, got[at][0], fold(at), &self.shape);
                return Err(format!(
                    "after `combine` of {shape:?}, scalar {at} of `{name}` is {got:#x}, not {wanted:#x}"
                ));
            }
        }
        Ok(())
    }

    fn inputs(&self, index: usize) -> String {
        let inputs = self
            .arguments
            .iter()
            .filter(|it| it.operand.role != Role::Out);
        let inputs = inputs.map(|argument| {
            let before = argument.before.as_ref().filter(|_| index < self.elements());
            let values =
                before.map(|before| argument.show(&before[argument.span(&self.shape, index)], 0));
            let is_whole = argument.operand.addressing == Addressing::Whole;
            let shape = is_whole.then(|| format!(" of {:?}", argument.core));
            format!(
                "{}{} = {}",
                argument.operand.name,
                shape.unwrap_or_default(),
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
