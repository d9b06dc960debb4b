//! Expressions. Each is an atom or has parentheses, and stays on one line.

use super::Generator;
use super::scope::{Access, Target};
use super::templates;
use super::types::{BOOL, Ty, commas};
use crate::Scalar;

/// Drops the parentheses around a whole expression.
pub(super) fn bare(text: String) -> String {
    let mut depth = 0;
    for (at, c) in text.char_indices() {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        if depth == 0 && at + 1 < text.len() || depth == 1 && c == ',' {
            return text;
        }
    }
    text.strip_prefix('(')
        .map_or(text.clone(), |rest| rest[..rest.len() - 1].to_owned())
}

impl Generator {
    /// Whether to write another operation, which takes one from `fuel`, rather than a leaf.
    fn goes_on(&mut self) -> bool {
        let goes_on = self.fuel > 0 && !self.one_in(if self.inline { 4 } else { 12 });
        self.fuel -= usize::from(goes_on);
        goes_on
    }

    pub(super) fn strong(&mut self, ty: &Ty) -> String {
        if !self.goes_on() {
            return self.leaf(ty);
        }
        self.on_one_line(|this| {
            if let Some(text) = this.family_expression(ty) {
                return text;
            }
            let special = match this.rng.u8(..38) {
                0..3 => Some(this.if_expression(ty)),
                3 => Some(this.match_expression(ty)),
                4 => this.block_expression(ty),
                5 => this.unwrapping(ty),
                6 | 7 => this.call(ty),
                8 => this.place(ty, Access::Read).map(|(place, _)| place),
                9..14 => this.consumer(ty),
                14 => this.with_constant(ty),
                15 | 16 => this.with_reference(ty),
                17..22 => this.draw(ty),
                22 | 23 => this.related(ty),
                24..27 => this.guarded_read(ty),
                _ => None,
            };
            special.unwrap_or_else(|| this.construct(ty))
        })
    }

    pub(super) fn weak(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Scalar(scalar) if scalar.is_number() && self.one_in(3) => self.inferred(*scalar),
            Ty::Option(_) if self.one_in(4) => "None".to_owned(),
            Ty::Array(element, length) if self.one_in(4) => {
                self.array_from_fn(element, &format!("::<_, {length}, _>"))
            }
            _ => self.strong(ty),
        }
    }

    /// As [`Self::weak`], for a place with a type annotation, from which an array's length is inferred too.
    pub(super) fn written(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Array(element, _) if self.one_in(4) => self.array_from_fn(element, ""),
            _ => self.weak(ty),
        }
    }

    fn array_from_fn(&mut self, element: &Ty, turbofish: &str) -> String {
        format!(
            "std::array::from_fn{turbofish}({})",
            self.lambda(|this| (this.bind(Scalar::Usize), this.strong(element)))
        )
    }

    /// An expression with nothing in it that gives its type.
    pub(super) fn inferred(&mut self, scalar: Scalar) -> String {
        let ty = scalar.into();
        if self.one_in(4) && self.goes_on() {
            let (a, b) = (self.inferred(scalar), self.inferred(scalar));
            return match self.rng.u8(..4) {
                0 => format!("(if {} {{ {a} }} else {{ {b} }})", self.condition()),
                1 if scalar.is_int() => format!("({a} << {})", self.rng.u8(..8)),
                _ => format!("({a} {} {b})", self.pick(&['+', '-', '*'])),
            };
        }
        match self.choose(Access::Read, |variable| {
            variable.is_weak && variable.ty == ty
        }) {
            Some(variable) if !self.one_in(3) => variable.place,
            _ => self.literal(&ty, false),
        }
    }

    pub(super) fn condition(&mut self) -> String {
        self.fuel = self.fuel.max(1);
        self.on_one_line(|this| {
            if this.one_in(4) {
                this.strong(&BOOL)
            } else {
                this.operation(Scalar::Bool)
            }
        })
    }

    pub(super) fn leaf(&mut self, ty: &Ty) -> String {
        if !self.one_in(8) {
            if let Some((place, _)) = self.place(ty, Access::Read) {
                return place;
            }
            let source = self.choose(Access::Read, |variable| {
                variable.ty.scalar().is_some_and(Scalar::is_number)
            });
            if let (Some(source), Some(scalar)) = (source, ty.scalar()) {
                return converted(&source.place, Scalar::I32, scalar);
            }
            if ty.scalar().is_none() {
                return self.on_one_line(|this| this.construct(ty));
            }
        }
        self.literal(ty, true)
    }

    /// A closure that is used at once. `body` gives its parameters and its result.
    pub(super) fn lambda(&mut self, body: impl FnOnce(&mut Self) -> (String, String)) -> String {
        let (parameters, result) = self.frozen(|this| this.enclosed(None, body));
        format!("|{parameters}| {}", bare(result))
    }

    fn construct(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Scalar(scalar) => self.operation(*scalar),
            Ty::Tuple(fields) => format!(
                "({})",
                commas(fields.iter().map(|field| self.strong(field)))
            ),
            Ty::Array(element, length) => {
                let source = self.choose(
                    Access::Read,
                    |variable| matches!(variable.ty, Ty::Array(_, n) if n == *length),
                );
                match (source, self.rng.u8(..5)) {
                    (Some(source), 0..3) => {
                        let item = source.ty.parts().remove(0);
                        format!(
                            "{}.map({})",
                            source.place,
                            self.lambda(|this| (this.bind(item), this.strong(element)))
                        )
                    }
                    (_, 3) => format!("[{}; {length}]", self.strong(element)),
                    _ => format!(
                        "[{}]",
                        commas((0..*length).map(|i| if i == 0 {
                            self.strong(element)
                        } else {
                            self.weak(element)
                        }))
                    ),
                }
            }
            Ty::Option(inner) => match self.rng.u8(..3) {
                0 => format!("Some({})", self.strong(inner)),
                1 => format!("{}.then_some({})", self.strong(&BOOL), self.strong(inner)),
                _ => format!(
                    "(if {} {{ Some({}) }} else {{ None }})",
                    self.condition(),
                    self.strong(inner)
                ),
            },
            Ty::Record(record) => self.construct_record(record),
            _ => unreachable!("{ty} is not a value"),
        }
    }

    fn operation(&mut self, scalar: Scalar) -> String {
        use templates::*;
        let mut subject = scalar;
        let table: Table = match self.rng.u8(..10) {
            roll if scalar == Scalar::Bool => {
                subject = self.scalar();
                match roll {
                    0 | 1 if self.fuel > 0 => LOGIC,
                    2 | 3 if subject.is_int() => INTEGER_TESTS,
                    5 if subject.is_signed() => SIGNED_TESTS,
                    5 if subject.is_int() => UNSIGNED_TESTS,
                    2 if subject.is_float() || subject.is_half() => FLOAT_TESTS,
                    _ if roll == 4 || subject.is_complex() => EQUALITY,
                    _ => ORDER,
                }
            }
            _ if scalar.is_half() => HALF,
            _ if scalar.is_complex() => COMPLEX,
            0 if self.may_fail && scalar.is_int() => FAILING_INTEGER,
            0 if self.dares() => FAILING_FLOAT,
            0..4 => NUMBER,
            4 if scalar.is_signed() => SIGNED,
            4 if scalar.is_int() => UNSIGNED,
            _ if scalar.is_int() => INTEGER,
            4 => MATH,
            _ => FLOAT,
        };
        let template = self.pick(table);
        // Operators that are trait methods, and `contains`, borrow their operands.
        let borrows = !subject.is_number() && subject != Scalar::Bool;
        if borrows {
            self.frozen(|this| this.fill(template, subject))
        } else {
            self.fill(template, subject)
        }
    }

    fn fill(&mut self, template: &str, subject: Scalar) -> String {
        let template = template.replace('$', &subject.to_string());
        let mut pieces = template.split('#');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (hole, rest) = piece.split_at(1);
            let scalar = match hole {
                "W" => subject.twin().part(),
                "I" => self.scalar_where(Scalar::is_int),
                "N" => self.scalar_where(Scalar::is_number),
                "b" => Scalar::Bool,
                "c" => Scalar::U8,
                "u" => Scalar::U32,
                "f" => Scalar::F32,
                "d" => Scalar::F64,
                _ => subject,
            };
            text += &match hole {
                "t" => self.weak(&scalar.into()),
                "i" | "x" => self.untyped(hole == "x", 2),
                "p" => self.pick(&[1, 2, 3, 4, 7, 10, 16, 100, 127]).to_string(),
                "k" => self.rng.u8(..8).to_string(),
                _ => self.strong(&scalar.into()),
            };
            text += rest;
        }
        text
    }

    fn draw(&mut self, ty: &Ty) -> Option<String> {
        self.choose(Access::Write, |variable| variable.ty == Ty::Rng)?;
        let draws = [
            ("uniform", Scalar::F32),
            ("uniform", Scalar::F64),
            ("uniform", Scalar::Bf16),
            ("normal", Scalar::F32),
            ("bits", Scalar::U32),
            ("bits", Scalar::U64),
        ];
        let (method, drawn) = self.pick(&draws);
        Some(converted(
            &format!("rng.{method}::<{drawn}>()"),
            drawn,
            ty.scalar()?,
        ))
    }

    fn with_constant(&mut self, ty: &Ty) -> Option<String> {
        ty.scalar().filter(|scalar| scalar.is_number())?;
        let constant = self.named_constant(ty)?;
        Some(format!(
            "({} {} {constant})",
            self.strong(ty),
            self.pick(&['+', '-', '*'])
        ))
    }

    /// Arithmetic on a shared reference, as in `|v| v * v`.
    fn with_reference(&mut self, ty: &Ty) -> Option<String> {
        ty.scalar().filter(|scalar| scalar.is_number())?;
        let item = self.choose(Access::Read, |v| {
            v.ty == *ty && !v.is_unique && v.place == format!("(*{})", v.name)
        })?;
        Some(format!(
            "({} {} {})",
            item.name,
            self.pick(&['+', '-', '*']),
            self.strong(ty)
        ))
    }

    /// The value of a branch whose sibling gives the type, or a `break`, `continue` or `return`.
    fn arm(&mut self, ty: &Ty) -> String {
        let jump = if self.one_in(6) { self.jump() } else { None };
        jump.unwrap_or_else(|| bare(self.weak(ty)))
    }

    fn if_expression(&mut self, ty: &Ty) -> String {
        let condition = self.condition();
        let mut arms = [self.strong(ty), format!("({})", self.arm(ty))].map(bare_tail);
        self.rng.shuffle(&mut arms);
        format!("(if {condition} {{ {} }} else {{ {} }})", arms[0], arms[1])
    }

    fn match_expression(&mut self, ty: &Ty) -> String {
        let arms = self.match_arms(|this| this.arm(ty));
        format!("({arms} _ => {} }})", self.strong(ty))
    }

    /// A `match` up to its last arm.
    pub(super) fn match_arms(&mut self, mut body: impl FnMut(&mut Self) -> String) -> String {
        let subject = self.value_type();
        let mut text = format!("match {} {{", self.strong(&subject));
        for _ in 0..self.rng.u8(1..4) {
            text += &self.scoped(|this| {
                let pattern = this.pattern(&subject);
                let guard = this
                    .one_in(4)
                    .then(|| format!(" if {}", this.frozen(Self::condition)));
                format!(" {pattern}{} => {},", guard.unwrap_or_default(), body(this))
            });
        }
        text
    }

    fn block_expression(&mut self, ty: &Ty) -> Option<String> {
        if self.statements == 0 {
            return None;
        }
        if self.one_in(3) && self.loops < 3 {
            return Some(self.loop_expression(ty));
        }
        let label = self.rng.bool().then(|| self.name("'l"));
        self.targets.extend(label.clone().map(|label| Target {
            label,
            is_loop: false,
            value: Some(ty.clone()),
        }));
        let block = self.block(2, |this| bare_tail(this.strong(ty)));
        Some(match label {
            Some(label) => {
                self.targets.pop();
                format!("({label}: {block})")
            }
            None => format!("({block})"),
        })
    }

    fn unwrapping(&mut self, ty: &Ty) -> Option<String> {
        let option = self.choose(Access::Read, |variable| {
            matches!(variable.ty, Ty::Option(_))
        })?;
        let Ty::Option(inner) = &option.ty else {
            return None;
        };
        if inner.is_value() && !option.is_unique && self.rng.bool() {
            let name = &option.place;
            return Some(match self.rng.u8(..3) {
                _ if *ty == BOOL => format!("{name}.{}()", self.pick(&["is_some", "is_none"])),
                0 if **inner == *ty && self.dares() => format!("{name}.unwrap()"),
                0 | 1 if **inner == *ty => format!("{name}.unwrap_or({})", self.weak(ty)),
                _ => format!(
                    "{name}.map_or({}, {})",
                    self.strong(ty),
                    self.lambda(|this| (this.bind((**inner).clone()), this.weak(ty)))
                ),
            });
        }
        let (head, some) = self.if_let(&option, |this| bare_tail(this.strong(ty)));
        Some(format!(
            "({head} {{ {some} }} else {{ {} }})",
            bare_tail(format!("({})", self.arm(ty)))
        ))
    }
}

/// As [`bare`], for the end of a block, where a leading block would end the statement.
pub(super) fn bare_tail(text: String) -> String {
    let inner = bare(text.clone());
    if ["{", "if ", "match ", "'"]
        .iter()
        .any(|start| inner.starts_with(start))
    {
        text
    } else {
        inner
    }
}

/// Converts a value from any scalar type to any other.
pub(super) fn converted(value: &str, from: Scalar, to: Scalar) -> String {
    match (from, to) {
        (Scalar::Bool, _) => converted(&format!("({value} as u8)"), Scalar::U8, to),
        _ if from.is_half() => converted(&format!("{value}.to_f32()"), Scalar::F32, to),
        _ if from.is_complex() => converted(&format!("({value}.re - {value}.im)"), from.part(), to),
        (_, Scalar::Bool) => format!("({value} as i64 % 2 == 1)"),
        _ if to.is_half() => format!("{to}::from_f32({value} as f32)"),
        _ if to.is_complex() => format!("Complex::new({value} as {}, 0.5)", to.part()),
        _ => format!("({value} as {to})"),
    }
}
