//! Operators and conversions of marked types, which are methods of std's traits.

use super::Trait;
use super::calls::IN_MODULE;
use crate::lower::{Lowerer, Place, Res, SymValue, Ty};

impl Lowerer {
    /// Calls the method of this name that a marked `impl` of a trait of std's gives to the receiver.
    pub(super) fn std_trait_method(
        &mut self,
        receiver: &Place,
        name: &str,
        args: &[SymValue],
    ) -> Res<Option<SymValue>> {
        let (_, value) = self.autoderef(receiver.clone())?;
        // Where `impl`s for several types would fit, a named constant is a number.
        let (types, as_numbers) = (
            self.referent_types(args)?,
            Vec::from_iter(args.iter().map(|arg| self.type_of(arg))),
        );
        let has_constant = args.iter().any(|arg| matches!(arg, SymValue::Path(_)));
        let mut found = self
            .methods(
                &value,
                name,
                Some(if has_constant { &as_numbers } else { &types }),
            )
            .1;
        if found.is_empty() && has_constant {
            found = self.methods(&value, name, Some(&types)).1;
        }
        found.retain(|each| matches!(each.of, Some(Trait::Foreign(_))));
        let found = self.sole(found, name)?;
        if let (Some(found), [right]) = (&found, &types[..]) {
            let left = self.referent_type(&value)?;
            self.claim_sole_operator(found, [&left, right]);
        }
        found
            .map(|found| self.call_method(found, receiver, args.to_vec(), &[], &Ty::Infer))
            .transpose()
    }

    /// The type of an operator's right operand, if its left one is marked and takes only one.
    pub(crate) fn right_operand_type(&mut self, left: &SymValue, name: &str) -> Ty {
        if !left.is_marked() {
            return Ty::Infer;
        }
        let (owner, found) = self.methods(left, name, None);
        let types = Vec::from_iter(
            found
                .iter()
                .filter_map(|each| self.hints(each, &owner).pop()),
        );
        types
            .first()
            .filter(|first| types.iter().all(|ty| ty == *first))
            .cloned()
            .unwrap_or(Ty::Infer)
    }

    /// An operator with a marked operand, by the name of its trait's method.
    pub(crate) fn marked_operator(
        &mut self,
        left: Place,
        name: &str,
        args: Vec<SymValue>,
    ) -> Res<SymValue> {
        let (mut left, mut value) = (left.clone(), self.autoderef(left)?.1);
        if let SymValue::Path(_) = value {
            // A named constant is a number if some `impl` takes one there, and else of the other's type.
            let (number, types) = (self.type_of(&value), self.referent_types(&args)?);
            let takes_number = !self.candidates(&number, name, Some(&types)).is_empty();
            value = self.ascribe(value, if takes_number { &number } else { &types[0] })?;
            left = Place::of(value.clone());
        }
        if let Some(result) = self.std_trait_method(&left, name, &args)? {
            return Ok(result);
        }
        let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
        let of: String = name
            .replace("bit", "bit_")
            .split('_')
            .map(capitalised)
            .collect();
        let right = args
            .first()
            .map(|right| format!(", with {} on the right", right.describe()));
        let problem = format!(
            "kernels see no `impl {of}` for {}{}",
            value.describe(),
            right.unwrap_or_default()
        );
        self.error(problem, IN_MODULE)
    }

    /// `value.into()`, if that is by a marked `impl From`.
    pub(super) fn marked_into(&mut self, value: &SymValue, expected: &Ty) -> Res<Option<SymValue>> {
        let target = self.types.deep(expected);
        if !value.is_marked() && !target.is_marked() {
            return Ok(None);
        }
        let source = [self.referent_type(value)?];
        let mut found = self.candidates(&target, "from", Some(&source));
        found.retain(|each| each.of.as_ref().is_some_and(|of| of.is("From")));
        let is_identity = self.types.fits(&target, &source[0], &mut []);
        match (self.sole(found, "from")?, is_identity) {
            (None, true) if target != Ty::Infer => Ok(Some(value.clone())),
            (Some(found), _) => {
                let frame = self.candidate_frame(found, &target)?;
                self.instantiate(frame, &[], vec![value.clone()], expected)
                    .map(Some)
            }
            _ => self.error("kernels see no `impl From` for this `into`", IN_MODULE),
        }
    }
}
