//! Phrases of the shared grammar in a differentiable kernel.

use super::Generator;
use crate::Family;
use crate::phrases::{Context, Input, Need, Phrase};

impl Generator {
    /// A float, from inputs that nest at most `depth` deep.
    pub(super) fn phrase(&mut self, depth: u8) -> String {
        let mut context = self.context();
        let loops = self.scope.indices.len();
        if loops == 0 && self.has("a") {
            context.met.push(Need::Matrix);
        } else if loops < 2 && self.axes[0] == "n" && self.rng.bool() {
            context.met.extend([Need::List, Need::ReadOnlyList]);
        }
        let phrase = context.value(&mut self.rng);
        format!("({})", self.bound(&phrase, depth))
    }

    /// A statement that changes the output matrix by ndarray's methods.
    pub(super) fn view_update(&mut self) -> String {
        let phrase = self.context().update(&mut self.rng);
        self.bound(&phrase, 1)
    }

    fn context(&mut self) -> Context {
        let place = match self.family {
            Family::Structs => Need::Module,
            _ => Need::NoModule,
        };
        let met = [Need::Number, Need::Float, Need::Smooth, Need::AnyOrder];
        Context {
            subject: "Real".to_owned(),
            met: met.into_iter().chain([place]).collect(),
            suffix: self.name(&format!("{}_", self.seed)),
        }
    }

    /// The phrase after its inputs.
    fn bound(&mut self, phrase: &Phrase, depth: u8) -> String {
        self.items += &phrase.items;
        self.degree = self.degree.max(self.scope.indices.len() + phrase.degree());
        phrase.block(|input| match input {
            Input::Value => self.float(depth),
            Input::Test => self.condition(),
            Input::Position if self.rng.bool() => format!("({}) % 3", self.index(self.axes[0])),
            Input::Position => format!("(({} + 1.317) * 3.0) as usize % 3", self.input()),
            Input::List => self.pick(&["x", "w"]).to_owned(),
            Input::Matrix => "a.view()".to_owned(),
            Input::Output => "b.view_mut()".to_owned(),
        })
    }
}
