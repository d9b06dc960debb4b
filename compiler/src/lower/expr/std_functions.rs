//! The free functions of std that a kernel may call.

use super::call::last_arguments;
use crate::lower::{Lowerer, Place, Res, SymValue, Ty};
use std::rc::Rc;
use syn::{Path, PathArguments};

impl Lowerer {
    pub(super) fn std_function(
        &mut self,
        path: &Path,
        name: &str,
        args: &[SymValue],
        output: &Ty,
    ) -> Res<SymValue> {
        match (name, args) {
            ("cmp::min" | "cmp::max", [a, b]) => self.method(
                Place::of(a.clone()),
                &name["cmp::".len()..],
                vec![b.clone()],
                &Ty::Infer,
            ),
            ("iter::zip", [a, b]) => {
                let (a, b) = (self.iterator(a.clone())?, self.iterator(b.clone())?);
                self.zip(&a, b).map(|pairs| SymValue::Iter(Rc::new(pairs)))
            }
            ("iter::once", [item]) => {
                let item = self.materialize(item.clone())?;
                self.iterator(SymValue::array(vec![item]))
                    .map(SymValue::Iter)
            }
            ("iter::repeat", [item]) => {
                let item = self.materialize(item.clone())?;
                Ok(SymValue::Iter(self.repeated(item)))
            }
            ("mem::replace", [SymValue::Ref(place), new]) => {
                let old = self.read(place)?;
                self.write(place, new.clone()).map(|_| old)
            }
            ("mem::take", [SymValue::Ref(place)]) => {
                let old = self.read(place)?;
                let ty = self.type_of(&old);
                let default = self.default_value(&ty)?;
                self.write(place, default).map(|_| old)
            }
            ("mem::swap", [SymValue::Ref(a), SymValue::Ref(b)]) => {
                let (first, second) = (self.read(a)?, self.read(b)?);
                self.write(a, second).and_then(|_| self.write(b, first))
            }
            ("array::from_fn", [element]) => {
                self.array_from_fn(last_arguments(path), element, output)
            }
            _ => self.unsupported(
                path,
                &format!("`{name}`"),
                "move the call into a `#[fused_fn(opaque)]` helper",
            ),
        }
    }

    /// The length comes from a turbofish, or else from the type that the result is expected to have.
    pub(super) fn array_from_fn(
        &mut self,
        turbofish: &PathArguments,
        function: &SymValue,
        output: &Ty,
    ) -> Res<SymValue> {
        let output = self
            .types
            .deep(&match &Ty::arguments(turbofish, &self.generics())?[..] {
                [element, len, ..] if *len != Ty::Infer => {
                    Ty::Array(Box::new([element.clone(), len.clone()]))
                }
                _ => output.clone(),
            });
        let Some((element, len)) = output.as_array() else {
            let help = "bind it with its type: `let a: [f32; 8] = …;`";
            return self.error("the length of this array is not known here", help);
        };
        let indices = Vec::from_iter((0..len).map(|index| self.size(index).into()));
        self.collect(function, &indices, element)
    }
}
