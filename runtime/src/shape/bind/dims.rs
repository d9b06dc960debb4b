//! Finds the length of each core dimension: from the arguments' shapes, or by arithmetic on the others.

use super::{Argument, Binder};
use crate::call::Memory;
use crate::error::Error;
use crate::shape::List;

impl<'b, M: Memory> Binder<'b, '_, '_, M> {
    pub(super) fn core_dimensions(&self) -> Result<List<usize>, Error> {
        let (call, mut dims) = (self.call, self.given_dimensions()?);
        for (dim, expr) in call.program().computed_dims {
            let name = call.program().dims[*dim];
            let Some(len) = expr.evaluate(&dims) else {
                let given = self.given().filter(|it| !it.operand.core.is_empty());
                let given = Vec::from_iter(given.map(|it| it.to_string())).join(", ");
                refuse!(
                    call,
                    Shape,
                    "core dimension `{name}` is negative, overflows or divides by zero, given {given}"
                );
            };
            let differs = |it: &Argument<'_>| {
                (it.lengths_of(*dim)).any(|own| own != len && (own != 1 || !it.is_cotangent))
            };
            if let Some(it) = self.given().find(differs) {
                refuse!(
                    call,
                    Shape,
                    "core dimension `{name}` is {len}, which does not fit {it}"
                );
            }
            dims[*dim] = len;
        }
        Ok(dims)
    }

    /// The lengths that the arguments give the core dimensions, with 0 for those that are computed.
    fn given_dimensions(&self) -> Result<List<usize>, Error> {
        let (call, mut dims) = (self.call, List::new());
        for (dim, name) in call.program().dims.iter().enumerate() {
            if call.program().computed_dims.iter().any(|it| it.0 == dim) {
                dims.push(0);
                continue;
            }
            let lengths = |it: Argument<'b>| it.lengths_of(dim).map(move |len| (len, it));
            let uses = || self.given().flat_map(lengths);
            let mut exact = uses().filter(|(len, it)| *len != 1 || !it.is_cotangent);
            if let Some((len, first)) = exact.next() {
                if let Some((other_len, other)) = exact.find(|found| found.0 != len) {
                    refuse!(
                        call,
                        Shape,
                        "core dimension `{name}` is {len} in {first} but {other_len} in {other}"
                    );
                }
                dims.push(len);
            } else if uses().next().is_some() {
                dims.push(1);
            } else if self.present().any(|it| it.operand.core.contains(&dim)) {
                let remedy = match call.program().is_gradient() {
                    true => "a cotangent that has that axis",
                    false => "the output to the `_into` form of this call",
                };
                refuse!(
                    call,
                    Shape,
                    "no input gives core dimension `{name}`; pass {remedy}"
                );
            } else {
                dims.push(0);
            }
        }
        Ok(dims)
    }
}
