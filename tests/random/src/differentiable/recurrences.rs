//! Loops whose iterations depend on each other: scans, open loops and folds.

use super::Generator;
use super::statements::{Total, block};

/// The next value of the state `¤`. Each stays modest, and remembers the past.
pub(super) const STEPS: &[&str] = &[
    "0.7 * ¤ + 0.3 * #",
    "¤ + 0.2 * (# - ¤)",
    "(¤ * #).sin()",
    "(¤ + #).tanh()",
    "0.9 * ¤ * ~# + 0.3",
    "¤.max(#) * 0.93",
    "if ¤ > 0.0123 { ¤ * 0.5 - 0.11 } else { ¤ + 0.3 * # }",
];

/// Each is a float.
const EXPRESSIONS: &[&str] = &[
    "x.iter().rev().fold(#, |sum, c| sum * 0.8 * k + c)",
    "x.iter().fold(#, |top, c| maximum(top, c * k))",
    "{ let (t, u) = x.iter().fold((#, k), |(t, u), c| (u * 0.6 + c, (t * c).sin())); t - u }",
    "{ let (m, e) = (#, 0.5 * ~#); let mut t = m; loop { let step = (t - e * t.sin() - m) / (1.0 - e * t.cos()); \
     t -= step; if !(step.abs() > 1e-5) { break t; } } }",
    "{ let (mut t, u) = (+#, 0.55 + 0.2 * ~#); while t > 0.317 && t < 1e3 { t *= u; } t }",
    "{ let mut t = #; 'scan: for c in x.iter() { for d in x.iter() { if c * d > 0.831 { break 'scan; } t = 0.8 * t + 0.2 * c * d; } } t }",
    "{ let mut best = # - 1.0; for &c in x.iter() { if c < -0.731 { continue; } if c * k > best { best = c * k; } } best }",
];

impl Generator {
    pub(super) fn recurrent_float(&mut self, depth: u8) -> String {
        self.degree = self.degree.max(self.scope.indices.len() + 2);
        self.fill_one_of(EXPRESSIONS, depth)
    }

    /// A loop along no axis, after its state. Its length is literal, or an argument, or depends on the state.
    pub(super) fn open_loop(&mut self) -> String {
        let names = Vec::from_iter((0..self.rng.u8(1..=2)).map(|_| self.name("s")));
        let mut text = String::from_iter(
            names
                .iter()
                .map(|name| format!("let mut {name}: Real = {};\n", self.leaf())),
        );
        let (counter, array) = (self.name("h"), self.percent(25).then(|| self.name("q")));
        if let Some(array) = &array {
            text += &format!(
                "let mut {array}: [Real; 3] = {};\n",
                self.fill("[#, #, #]", 0)
            );
            self.scope.floats.push(format!("{array}[1]"));
        }
        self.scope.floats.extend(names.clone());
        let most = match self.rng.u8(..4) {
            0 => self.pick(&["5", "20", "37"]).to_owned(),
            1 => format!("{} + 1", self.axes[0]),
            _ => "steps as usize % 12".to_owned(),
        };
        let body = self.scoped(|this| {
            this.scope.counters.push(counter.clone());
            this.scope.indices.push((counter.clone(), "any"));
            let totals = Vec::from_iter(names.iter().map(|name| Total::carried(name)));
            this.scope.totals.extend(totals.clone());
            let mut statements = this.statements(2);
            if let Some(array) = &array {
                let own = this
                    .fill_one_of(STEPS, 0)
                    .replace('¤', &format!("{array}[({counter} + 1) % 3]"));
                statements.push(format!("{array}[{counter} % 3] = {own};"));
            }
            statements.extend(totals.iter().map(|total| this.update(total)));
            block(&statements)
        });
        let (test, rest) = (format!("{} < 0.731", names[0]), &body[1..]);
        text + &match self.rng.u8(..4) {
            0 => format!(
                "let mut {counter}: usize = 0;\nwhile {counter} < {most} && {test} {{ {counter} += 1;{rest}"
            ),
            1 => format!(
                "let mut {counter}: usize = 0;\nloop {{ {counter} += 1; if {counter} > {most} {{ break; }}{rest}"
            ),
            _ => format!("for {counter} in 0..{most} {body}"),
        }
    }

    /// A small system of differential equations, with more steps than the gradient keeps at once.
    /// Every step has an equal part in the result.
    pub(super) fn long_loop(&mut self) -> String {
        let [p, q, force] = ["s", "s", "f"].map(|prefix| self.name(prefix));
        let starts = format!(
            "let (mut {p}, mut {q}, {force}): (Real, Real, Real) = {};",
            self.fill("(#, #, #)", 0)
        );
        let exit = self
            .pick(&["", "", &format!(" if {p} > 0.931 {{ break; }}")])
            .to_owned();
        self.degree = self.degree.max(2);
        self.scope.floats.extend([p.clone(), q.clone()]);
        format!(
            "{starts}\nfor t in 0..steps as usize % 12 * 128 {{ {p} += 0.001 * {q} * k; \
             {q} -= 0.001 * ({p} * {q} + {force} * (t % 3) as Real);{exit} }}"
        )
    }
}
