//! Floats, conditions and indices.
//!
//! In a template, `#` stands for any float, `+#` for one of at least 1.5, `~#` for one between -0.9
//! and 0.9, and `@` for a complex number. Thresholds and offsets are odd numbers, which no
//! computation on literals hits exactly.

use super::Generator;
use super::helpers::HELPERS;
use super::parameters::{Parameter, Use, tuple};
use super::statements::RowUse;
use crate::Family;

#[rustfmt::skip]
const ARITHMETIC: &[&str] = &[
    "(# + #)", "(# + #)", "(# - #)", "(# - #)", "(# * #)", "(# * #)", "(# * #)", "(# * # + #)", "(# / +#)",
    "(# / (1.5 + k * k) + #)", "(-#)", "#.mul_add(#, #)", "#.max(#)", "#.min(#)", "#.abs()", "#.powi(2)",
    "#.clamp(-0.523, 0.531)", "#.exp()", "relu(#)",
];

#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "#.tanh()", "sigmoid(#)", "#.exp2()", "#.exp_m1()", "#.sin()", "#.cos()", "#.sin_cos().1", "#.atan()", "#.sinh()",
    "#.cosh()", "#.asinh()", "erf(#)", "erfc(#)", "#.powi(3)", "#.to_radians()", "#.hypot(+#)", "#.atan2(+#)",
    "#.midpoint(#)", "maximum(#, #)", "minimum(#, #)", "#.copysign(# + 0.123)", "(# + 0.123).floor()",
    "(# + 0.123).fract()", "(# + 0.123).signum()", "((# + 0.123) % +#)", "(# + 0.123).rem_euclid(0.71)",
    "floor_mod(# + 0.123, +#)", "+#.sqrt()", "+#.ln()", "+#.log2()", "+#.log10()", "+#.log(+#)", "+#.recip()",
    "+#.cbrt()", "+#.powi(-2)", "+#.powf(~#)", "+#.acosh()", "rsqrt(+#)", "lgamma(+#)", "~#.asin()", "~#.acos()",
    "~#.atanh()", "~#.tan()", "~#.ln_1p()", "(# + 0.123).ceil()", "(# + 0.123).round()", "(# + 0.123).trunc()",
    "(# + 0.123).round_ties_even()", "(# + 0.123).div_euclid(0.71)", "floor_div(# + 0.123, +#)", "sign(# + 0.123)",
    "(0.02 * #).to_degrees()", "(# + 0.123).next_up()", "(# + 0.123).next_down()", "(f64::from(#) as Real)",
    "{ let t: f64 = #.into(); t as Real }",
];

/// The offset keeps a part that is exactly zero away from the kinks of what uses it.
#[rustfmt::skip]
const OF_COMPLEX: &[&str] = &[
    "(@.re + 0.123)", "(@.im + 0.123)", "(@.re + 0.123)", "(@.im + 0.123)", "@.norm_sqr()", "(@ + 0.123).norm()",
    "((@ + 0.123).arg() + 0.123)", "(@ + 0.123).to_polar().0", "((@ + 0.123).to_polar().1 + 0.123)",
    "(@ + Complex::new(0.123, 0.317)).l1_norm()",
];

#[rustfmt::skip]
const COMPLEX: &[&str] = &[
    "(@ * @)", "(@ + @)", "(@ * #)", "(@ / Complex::new(+#, #))", "@.conj()", "@.exp()", "@.powi(2)", "@.sin()", "@.cos()",
    "@.sinh()", "@.cosh()", "@.tanh()", "@.tan()", "(@ + 2.123).sqrt()", "(@ + 2.123).ln()", "(@ + 2.123).inv()",
    "(@ + 2.123).finv()", "(@ + 2.123).powf(~#)", "(@ + 2.123).powc(@)", "Complex::from_polar(#, #)",
    "(@ - @)", "(-@)", "Complex::cis(#)", "@.scale(#)", "@.unscale(+#)", "@.powu(3)", "@.fdiv(Complex::new(+#, #))",
];

/// These are often infinite or NaN, and so are their slopes. The checks then give the output a zero
/// cotangent, which must keep it out of the gradient.
const SINGULAR: &[&str] = &[
    "{ let t = #; (t - t).ln() }",
    "{ let t = #; # / (t - t) }",
    "(# + 0.123).sqrt()",
    "(# * +#.powi(2) + 0.123).ln()",
];

impl Generator {
    /// Fills a template with expressions that nest at most `depth` deep.
    pub(super) fn fill(&mut self, template: &str, depth: u8) -> String {
        let mut text = String::new();
        for (at, piece) in template.char_indices() {
            let is_marker = matches!(piece, '+' | '~') && template[at + 1..].starts_with('#');
            text += &match (template[..at].chars().last(), piece) {
                _ if is_marker => continue,
                (Some('+'), '#') => format!("(1.5 + {}.powi(2))", self.float(depth)),
                (Some('~'), '#') => format!("(0.9 * {}.tanh())", self.float(depth)),
                (_, '#') => self.float(depth),
                (_, '@') => self.complex(depth),
                _ => piece.to_string(),
            };
        }
        match text.starts_with('{') {
            true => format!("({text})"),
            false => text,
        }
    }

    pub(super) fn fill_one_of(&mut self, templates: &[&str], depth: u8) -> String {
        let template = self.pick(templates);
        self.fill(template, depth)
    }

    /// An index below `length`, unless that is zero.
    pub(super) fn index(&mut self, length: &str) -> String {
        let own = self.own_index(length);
        if let Some(own) = own.clone().filter(|_| self.percent(70)) {
            return own;
        }
        let any = match self.scope.indices.clone() {
            indices if indices.is_empty() => "1usize".to_owned(),
            indices => self.pick(&indices).0,
        };
        let last = format!("{length} - 1");
        match (self.rng.u8(..10), own) {
            (0 | 1, _) if self.has("order") => {
                format!("order[{}] as usize % {length}", self.index("n"))
            }
            (2 | 3, _) if !self.scope.counters.is_empty() => {
                format!("{} % {length}", self.pick(&self.scope.counters.clone()))
            }
            (4, _) if self.has("shift") => format!("shift % {length}"),
            (5.., Some(own)) => self.pick(&[
                format!("{last} - {own}"),
                format!("{own} / 2"),
                format!("{own}.saturating_sub(1)"),
                format!("({own} + 1).min({last})"),
            ]),
            _ => self.pick(&[
                "0".to_owned(),
                format!("{any} % {length}"),
                format!("({any} + 1) % {length}"),
                format!("{any}.min({last})"),
                last.clone(),
            ]),
        }
    }

    /// The index of an enclosing loop along an axis of this length.
    fn own_index(&mut self, length: &str) -> Option<String> {
        let own = self.scope.indices.iter().filter(|index| index.1 == length);
        self.rng
            .choice(Vec::from_iter(own))
            .map(|index| index.0.clone())
    }

    pub(super) fn element(&mut self, parameter: &Parameter) -> String {
        let name = parameter.name;
        match *parameter.axes {
            [] => name.to_owned(),
            [length] => format!("{name}[{}]", self.index(length)),
            [length, "2usize"] => format!("{name}[{}][{}]", self.index(length), self.rng.u8(..2)),
            [rows, columns, ..] => {
                format!("{name}[[{}, {}]]", self.index(rows), self.index(columns))
            }
        }
    }

    pub(super) fn parameters_used(&self, used: Use) -> Vec<&'static Parameter> {
        let parameters = self.parameters.iter().copied();
        Vec::from_iter(parameters.filter(|parameter| parameter.used == used))
    }

    /// An element of an output that may be read here.
    fn read_back(&mut self) -> Option<String> {
        let output = self.rng.choice(self.parameters_used(Use::Write))?;
        match self.row_use(output) {
            RowUse::AddTo => None,
            RowUse::Element(element) => Some(element),
            RowUse::ReadOnly | RowUse::Any => Some(self.element(output)),
        }
    }

    pub(super) fn leaf(&mut self) -> String {
        let special = match self.rng.u8(..50) {
            0..12 => {
                let recent = self.scope.floats.iter().rev().take(4);
                self.rng.choice(recent).cloned()
            }
            12 | 13 => Some(format!("({} as Real)", self.pick(&[0.3, 0.5, 0.7, 1.5]))),
            14..18 if self.has("bias") => Some(format!(
                "bias.map_or(0.5 as Real, |bias| bias[{}])",
                self.index("n")
            )),
            18..21 if self.has("gain") => Some("gain.unwrap_or(k)".to_owned()),
            21..24 if self.has("rng") && !self.scope.in_closure => {
                Some("(rng.uniform::<f32>() as Real)".to_owned())
            }
            24..26 => (self.rng.choice(&self.scope.counters))
                .map(|counter| format!("(0.1 * {counter} as Real)")),
            26..30 if self.has("counts") => {
                Some(format!("(0.1 * counts[{}] as Real)", self.index("n")))
            }
            30..38 => self.read_back(),
            38.. if self.family == Family::Gathers => self.gather(),
            _ => None,
        };
        special.unwrap_or_else(|| self.input())
    }

    /// An element of an input.
    pub(super) fn input(&mut self) -> String {
        let input = self.pick(&self.parameters_used(Use::Read));
        self.element(input)
    }

    pub(super) fn condition(&mut self) -> String {
        let index = self.rng.choice(&self.scope.indices).cloned();
        match (self.rng.u8(..20), index) {
            (0..5, Some((index, length))) if length != "any" => self.pick(&[
                format!("{index} % 2 == 0"),
                format!("{index} > 0"),
                format!("{index} + 1 < {length}"),
                format!("{index} < 2"),
            ]),
            (5, _) => self.pick(&[
                format!("{} > 2", self.axes[0]),
                "x.iter().any(|x| *x > k)".to_owned(),
                "x.iter().all(|x| *x < 1.1)".to_owned(),
            ]),
            (6 | 7, _) => {
                let operator = self.pick(&["&&", "||"]);
                format!("({} {operator} {})", self.condition(), self.condition())
            }
            _ => format!("{} > {}", self.leaf(), self.pick(&[0.0123, -0.317, 0.431])),
        }
    }

    /// Indices along an axis of this length.
    pub(super) fn range(&mut self, length: &str) -> String {
        match (self.rng.u8(..16), self.own_index(length)) {
            (0, _) => format!("1..{length}"),
            (1, _) => format!("(0..{length}).rev()"),
            (2, _) => format!("(0..{length}).step_by(2)"),
            (3, _) => format!("0..{length} / 2"),
            (4, _) => format!("0..{length}.min(2)"),
            (5, Some(outer)) => format!("0..={outer}"),
            (6, Some(outer)) => format!("{outer}..{length}"),
            _ => format!("0..{length}"),
        }
    }

    /// A sum, product, minimum or maximum along an axis.
    fn reduction(&mut self, depth: u8) -> String {
        let (length, index) = (self.pick(self.axes), self.name("j"));
        let (range, first) = (self.range(length), self.leaf());
        self.scoped(|this| {
            this.scope.indices.push((index.clone(), length));
            this.scope.in_closure = true;
            let mut terms = format!("({range})");
            if this.percent(20) {
                terms += &format!(".filter(|&{index}| {})", this.condition());
            }
            let term = match this.scope.indices.len() < 2 && this.percent(20) {
                true => this.reduction(depth),
                false => this.float(depth),
            };
            match this.rng.u8(..6) {
                0 => format!("{terms}.map(|{index}| 1.0 + 0.3 * {term}).product::<Real>()"),
                1 => format!("{terms}.map(|{index}| {term}).fold({first}, Real::max)"),
                2 => format!("{terms}.map(|{index}| {term}).fold({first}, Real::min)"),
                _ => format!("{terms}.map(|{index}| {term}).sum::<Real>()"),
            }
        })
    }

    /// A float that can be a method's receiver.
    pub(super) fn float(&mut self, depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.leaf();
        };
        let is_shallow = self.scope.indices.len() < 2;
        let family = self.family;
        let special = match family {
            Family::Recurrences if is_shallow && self.percent(6) => {
                Some(self.recurrent_float(depth))
            }
            Family::Gathers if self.percent(25) => self.gather(),
            Family::Gathers if self.percent(8) => Some(self.phrase(depth)),
            Family::Structs if self.percent(20) => Some(self.of_structs(depth)),
            Family::Structs if self.percent(25) => Some(self.phrase(depth)),
            _ => None,
        };
        if let Some(text) = special {
            return text;
        }
        let has_complex = self.has("c") || self.has("waves");
        match self.rng.u8(..100) {
            0..15 => self.leaf(),
            15..20 => self.fill_one_of(FUNCTIONS, depth),
            20..23 => {
                let helper = self.rng.usize(..HELPERS.len());
                self.helpers.insert(helper);
                self.fill(HELPERS[helper].call, depth)
            }
            23..25 => {
                let index = self.index(self.axes[0]);
                format!("{}[({index}) % 3]", self.fill("[#, #, #]", depth))
            }
            25..33 => {
                let condition = self.condition();
                format!("(if {condition} {})", self.arms(depth))
            }
            33..48 if self.scope.indices.len() < 2 => self.reduction(depth),
            48..62 if has_complex => self.fill_one_of(OF_COMPLEX, depth + 1),
            _ => self.fill_one_of(ARITHMETIC, depth),
        }
    }

    fn arms(&mut self, depth: u8) -> String {
        format!(
            "{{ {} }} else {{ {} }}",
            self.float(depth),
            self.float(depth)
        )
    }

    fn complex(&mut self, depth: u8) -> String {
        match self.rng.u8(..10) {
            0..7 if depth > 0 => self.fill_one_of(COMPLEX, depth - 1),
            0..8 if self.has("waves") => format!("waves[{}]", self.index("n")),
            0..9 if self.has("c") => "c".to_owned(),
            _ => self.fill("Complex::new(#, #)", 0),
        }
    }

    pub(super) fn singular(&mut self) -> String {
        self.fill_one_of(SINGULAR, 0)
    }

    /// What the kernel returns.
    pub(super) fn result(&mut self) -> String {
        let returned = self.parameters.clone().into_iter();
        let returned = returned.filter(|parameter| parameter.is_returned);
        tuple(&Vec::from_iter(returned.map(|result| match result.name {
            "value" => {
                let depth = self.rng.u8(1..=2);
                let value = self.float(depth);
                // Most variables get a share in the result, so that few loops are dead code.
                let shares = self.scope.floats[1..]
                    .iter()
                    .filter(|_| self.rng.u8(..5) > 0);
                shares.fold(value, |sum, variable| format!("{sum} + 0.3 * {variable}"))
            }
            "wave" => self.complex(1),
            "point" => self.point(2),
            "pole" => self.singular(),
            name => name.to_owned(),
        })))
    }
}
