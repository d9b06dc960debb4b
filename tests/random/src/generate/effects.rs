//! Code whose result depends on hidden state or on the order of side effects.
//!
//! Each piece is a block that starts from two numbers, `a` (below 9) and `b`, and mixes what it
//! observes into `hash`. In a template, `ITEMS` stands for an iterator of `u32`.

use super::Generator;
use super::expressions::converted;
use super::scope::Access;
use super::types::Ty;
use crate::Scalar::U32;

/// The statement that declares the state, and then the steps to draw from.
type Scenario = (&'static str, &'static [&'static str]);

/// An iterator in a variable resumes where the last step left it.
const ITERATOR: Scenario = (
    "let mut it = ITEMS;",
    &[
        "hash += it.position(|t| t % 3 == b % 3).unwrap_or(77) as u32;",
        "hash += it.any(|t| t % 4 == 1) as u32;",
        "hash += it.all(|t| t != a) as u32;",
        "hash += (&mut it).take(2).sum::<u32>();",
        "for t in &mut it { hash += t; if t % 3 == 1 { break; } }",
        "if b % 2 == 0 { hash += it.any(|t| t > 2) as u32; }",
        "hash += it.clone().sum::<u32>();",
        "hash += it.clone().count() as u32;",
    ],
);

/// A `move` closure owns its state, so each copy of it has its own.
const CLOSURE: Scenario = (
    "let mut state = b; let mut f = move |t: u32| { state = state * 3 + t; state }; let mut g = f;",
    &[
        "hash += f(a);",
        "hash += g(1);",
        "hash += ITEMS.map(f).sum::<u32>();",
        "hash += ITEMS.map(&mut f).sum::<u32>();",
        "hash += ITEMS.map(&mut g).fold(0, |t, u| t ^ u);",
        "if b % 2 == 0 { hash += f(2); }",
        "{ let mut copy = f; hash += copy(5) + copy(6); }",
        "state += 1; hash += state;",
    ],
);

/// Guards, lazy adapters and receivers run as often as Rust says, and in its order.
const COUNTER: Scenario = (
    "let mut runs = 0_u32;",
    &[
        "hash += match a { 1 | 2 | 0..=4 | 2 if { runs += 1; runs % 2 == b % 2 } => 10 + runs, _ => runs };",
        "hash += match (a % 3, b % 3) { (0, _) | (_, 0) if { runs += 1; a > 4 } => 7, _ => runs };",
        "hash += matches!(a, 0..=5 | 3..=8 if { runs += 1; runs % 3 == 0 }) as u32 + runs;",
        "hash += (0..a).map(|t| { runs += 1; runs * t }).take(3).rev().sum::<u32>();",
        "hash += (0..a).map(|t| { runs += 1; runs + t }).zip(0..3_u32).rev().map(|(t, u)| t * u).sum::<u32>();",
        "hash += runs.wrapping_sub({ runs += 5; 1 }) + runs;",
        "hash += (a > 3 && { runs += 1; b % 2 == 0 } || { runs += 2; false }) as u32 + runs;",
        "hash += [{ runs += 1; runs }, { runs *= 2; runs }][a as usize % 2];",
    ],
);

/// An assignment evaluates its right side first, except with an operator that is a trait method.
const ASSIGNMENT: Scenario = (
    "let (mut at, mut words, mut zs) = (a as usize, [b, 1, 2], [Complex::new(a as f32, 0.0); 3]);",
    &[
        "words[{ at += 1; at % 3 }] = at as u32; hash += words[0] + 2 * words[1];",
        "words[{ at += 1; at % 3 }] += at as u32; hash += words[1] + 2 * words[2];",
        "words[at % 3] *= { at += 1; 3 }; hash += words[0] + 2 * words[2];",
        "(words[at % 3], at) = (7, at + 1); hash += words[0] + 2 * words[1];",
        "(at, words[at % 3]) = (at + 1, 9); hash += words[1] + 2 * words[2];",
        "zs[{ at += 1; at % 3 }] += Complex::new(at as f32, 1.0); hash += (zs[0].re + 2.0 * zs[1].re) as u32;",
        "zs[at % 3] += { at += 1; Complex::new(3.0, 1.0) }; hash += (zs[1].re + 2.0 * zs[2].re) as u32;",
    ],
);

impl Generator {
    /// An iterator of `u32`. A kernel cannot count positions after `filter`, as `take` does.
    fn items(&mut self, may_filter: bool) -> String {
        let adapter = self.pick(&["", "", ".rev()", ".skip(1)", ".step_by(2)", ".take(5)"]);
        let row = self.choose(Access::Read, |variable| matches!(variable.ty, Ty::Row(..)));
        let items = match row.filter(|_| self.may_loop(true) && self.rng.bool()) {
            Some(row) => {
                self.nested(true, |_| ());
                let element = self.scalar_in(&row.ty).expect("a row holds scalars");
                let item = converted("t", element, U32);
                format!("{}.iter(){adapter}.map(|&t| {item})", row.name)
            }
            None => {
                let sources = ["(0..a)", "(a..=a + 5)", "[a, b, 3, b / 7].into_iter()"];
                format!("{}{adapter}", self.pick(&sources))
            }
        };
        match self.rng.u8(..5) {
            0 if may_filter => items + ".filter(|t| *t != 2)",
            1 => items + ".enumerate().map(|(t, u)| t as u32 + u)",
            _ => items,
        }
    }

    /// Binds a `u32` that a few steps of one scenario compute.
    pub(super) fn side_effects(&mut self) -> String {
        let [a, b] = [(); 2].map(|()| self.strong(&U32.into()));
        let (state, steps) = self.pick(&[ITERATOR, ITERATOR, CLOSURE, COUNTER, ASSIGNMENT]);
        let mut body = state.to_owned();
        for _ in 0..self.rng.u8(2..5) {
            body += &format!(" hash *= 31; {}", self.pick(steps));
        }
        if body.contains("ITEMS") {
            body = body.replace("ITEMS", &self.items(!body.contains(".take(")));
        }
        let name = self.bind(U32);
        format!("let {name} = {{ let (a, b, mut hash) = ({a} % 9, {b}, 0_u32); {body} hash }};")
    }
}
