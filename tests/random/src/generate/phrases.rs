//! Phrases of the shared grammar in an exact kernel.

use super::Generator;
use super::expressions::{bare, converted};
use super::scope::{Access, Variable};
use super::types::{Ty, USIZE};
use crate::Scalar;
use crate::phrases::{Context, Input, Need, Phrase};

/// The type of the entries, if the variable has two core dimensions.
fn entry_of(variable: &Variable) -> Option<Scalar> {
    match &variable.ty {
        Ty::Matrix(scalar) => Some(*scalar),
        Ty::View(view) if view.axes.iter().map(|axis| axis.dim).eq([Some(1), Some(0)]) => {
            view.element.scalar()
        }
        _ => None,
    }
}

impl Generator {
    /// A phrase of this type; or one that reads a parameter's row or matrix, converted to it.
    pub(super) fn phrase(&mut self, ty: &Ty) -> Option<String> {
        let is_list = |it: &Variable| it.name.starts_with('p') && matches!(it.ty, Ty::Row(..));
        let matrix = (self.choose(Access::Read, |it| entry_of(it).is_some()))
            .filter(|_| self.row_loops == 0 && self.may_loop(true))
            .map(|matrix| (matrix, Need::Matrix));
        let list = (self.choose(Access::Read, is_list))
            .filter(|_| self.may_loop(true) && self.rng.bool())
            .map(|list| (list, Need::List));
        let Some(((source, need), wanted)) = matrix.or(list).zip(ty.scalar()) else {
            let phrase = self.context(ty, None).value(&mut self.rng);
            return Some(format!("({})", self.bound(&phrase, ty, "")));
        };
        let scalar = self.scalar_in(&source.ty)?;
        let mut context = self.context(&scalar.into(), Some(need));
        let is_read_only_list = need == Need::List && !source.is_mutable;
        context
            .met
            .extend(is_read_only_list.then_some(Need::ReadOnlyList));
        let phrase = context.value(&mut self.rng);
        let text = self.bound(&phrase, &scalar.into(), &source.name);
        Some(converted(&format!("({text})"), scalar, wanted))
    }

    /// A statement that changes a matrix by ndarray's methods.
    pub(super) fn view_update(&mut self) -> Option<String> {
        let output = (self.choose(Access::Write, |it| entry_of(it).is_some()))
            .filter(|_| self.row_loops == 0 && self.may_loop(true))?;
        let ty = entry_of(&output)?.into();
        let phrase = self.context(&ty, None).update(&mut self.rng);
        Some(self.on_one_line(|this| this.bound(&phrase, &ty, &output.name)))
    }

    fn context(&mut self, ty: &Ty, source: Option<Need>) -> Context {
        let is = |test: fn(Scalar) -> bool| ty.scalar().is_some_and(test);
        let needs = [
            (Need::Number, is(Scalar::is_number)),
            (Need::Int, is(Scalar::is_int)),
            (Need::AnyOrder, is(Scalar::is_int)),
            (Need::Float, is(Scalar::is_float)),
            (Need::Failure, self.may_fail),
            (Need::Module, self.in_module),
            (Need::NoModule, !self.in_module),
        ];
        let met = needs.into_iter().filter(|it| it.1).map(|it| it.0);
        Context {
            subject: ty.to_string(),
            met: met.chain(source).collect(),
            suffix: self.name(&format!("{}_", self.seed)),
        }
    }

    /// The phrase after its inputs. `source` names its row or matrix.
    fn bound(&mut self, phrase: &Phrase, ty: &Ty, source: &str) -> String {
        self.items += &phrase.items;
        self.degree = self.degree.max(self.row_loops + phrase.degree());
        phrase.block(|input| match input {
            Input::Value => bare(self.weak(ty)),
            Input::Test => self.condition(),
            Input::Position => format!("{} % 3", self.strong(&USIZE)),
            Input::List => format!("&{source}[..]"),
            Input::Matrix => format!("{source}.view()"),
            Input::Output => format!("{source}.view_mut()"),
        })
    }
}
