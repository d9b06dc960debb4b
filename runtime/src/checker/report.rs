//! Describes the worst element of a checked call.

use std::fmt;

use super::elements::{Scalar, Snapshot, unravel};
use crate::abi::{Addressing, Role};
use crate::call::{Call, HostMemory};
use crate::shape::{BoundCall, Usage};

/// The element at which a kernel was furthest from its plain function.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The name of the output.
    pub output: &'static str,
    /// The index in that output's array.
    pub index: Vec<usize>,
    /// Each parameter's name, and its scalars for that element or row; an index has its coordinates.
    /// Whole arrays are left out. A reduction and a shared output list none.
    pub inputs: Vec<(&'static str, Vec<f64>)>,
    /// What the kernel gave; of a `Complex` or a struct, the worst part.
    pub found: f64,
    /// What the plain function gave.
    pub expected: f64,
    /// The distance between the two, in ULP. It is `u64::MAX` if just one is NaN.
    pub ulps: u64,
    /// The text for `Display`, in which each number is formatted as its own type.
    text: String,
}

impl Report {
    /// For scalar number `scalar` of the operand at `position`. `before` has the call's inputs.
    pub(super) fn new(
        call: &Call<'_, '_, HostMemory>,
        bound: &BoundCall,
        before: &[Option<Snapshot>],
        position: usize,
        scalar: usize,
        found: &Snapshot,
        expected: &Snapshot,
    ) -> Self {
        let (kernel, output) = (call.kernel.name, call.kernel.operands[position].name);
        let index = unravel(scalar / found.per_element(), &found.shape);
        let has_one_source =
            !matches!(bound.usages[position], Usage::Reduce | Usage::Shared { .. });
        let mut inputs = Vec::new();
        for (at, (operand, input)) in
            (call.kernel.operands.iter().zip(before).enumerate()).filter(|_| has_one_source)
        {
            let outer = &index[..bound.shape.len()];
            let values = match (operand.addressing, operand.role, input) {
                (Addressing::Index, ..) => {
                    let ranges = bound.index_ranges(call, at);
                    let own = ranges.iter().zip(&outer[outer.len() - ranges.len()..]);
                    own.map(|(range, at)| Scalar::new(range.start + at % range.len()))
                        .collect()
                }
                (Addressing::Whole, ..) => continue,
                (_, Role::In | Role::InOut, Some(input)) => {
                    element(input, operand.inner_rank(), outer)
                }
                _ => continue,
            };
            inputs.push((operand.name, values));
        }

        let field = call.kernel.operands[position].record.map(|record| {
            let offset = record.fields[scalar % record.fields.len()].offset;
            format!(", at byte {offset} of the `{}`,", record.name)
        });
        let field = field.unwrap_or_default();
        let (found, expected) = (found.scalar(scalar), expected.scalar(scalar));
        let ulps = found.distance(expected);
        let mut text = format!(
            "kernel `{kernel}`: `{output}` at {index:?}{field} is {found}, and the plain function gives {expected}"
        );
        if ulps != u64::MAX && found.epsilon().is_some() {
            text += &format!(" ({ulps} ULP apart)");
        }
        for (number, (name, values)) in inputs.iter().enumerate() {
            let lead = if number == 0 { ", for" } else { "," };
            text += &format!("{lead} {name} = {}", list(values));
        }
        let inputs = inputs
            .into_iter()
            .map(|(name, values)| (name, values.into_iter().map(Scalar::to_f64).collect()));
        Self {
            output,
            index,
            inputs: inputs.collect(),
            found: found.to_f64(),
            expected: expected.to_f64(),
            ulps,
            text,
        }
    }
}

/// The scalars of the element or row of `input` that is broadcast to `index`.
fn element(input: &Snapshot, trailing: usize, index: &[usize]) -> Vec<Scalar> {
    let (outer, inner) = input.shape.split_at(input.shape.len() - trailing);
    let index = &index[index.len() - outer.len()..];
    let position = outer
        .iter()
        .zip(index)
        .fold(0, |position, (len, at)| position * len + at % len);
    let scalars = inner.iter().product::<usize>() * input.per_element();
    (0..scalars)
        .map(|scalar| input.scalar(position * scalars + scalar))
        .collect()
}

fn list(values: &[Scalar]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = values.iter().take(SHOWN).map(Scalar::to_string).collect();
    match values.len() {
        1 => shown.concat(),
        ..=SHOWN => format!("[{}]", shown.join(", ")),
        len => format!("[{}, and {} more]", shown.join(", "), len - SHOWN),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
