//! Statements and blocks.

use super::Generator;
use super::expressions::{bare, converted};
use super::scope::Access;
use super::types::{Ty, commas};
use crate::Scalar;

impl Generator {
    /// Up to `most` statements, then what `tail` writes.
    pub(super) fn block(&mut self, most: usize, tail: impl FnOnce(&mut Self) -> String) -> String {
        self.indent += 1;
        let lines = self.scoped(|this| {
            let first = this.variables.len();
            let mut lines = Vec::new();
            for _ in 0..this.rng.usize(most.div_ceil(3)..=most) {
                if this.statements > 0 {
                    this.statements -= 1;
                    lines.push(this.statement());
                }
            }
            if this.indent > 1 {
                lines.extend(this.keep_alive(first));
            }
            this.refuel();
            lines.push(tail(this));
            lines
        });
        let space = |depth: usize| {
            if self.inline {
                " ".to_owned()
            } else {
                format!("\n{}", "    ".repeat(depth))
            }
        };
        let lines = lines.iter().filter(|line| !line.is_empty());
        let body: String = lines.map(|line| space(self.indent) + line).collect();
        let text = format!("{{{body}{}}}", space(self.indent - 1));
        self.indent -= 1;
        text
    }

    /// A block that ends in an assignment, if any variable can be assigned.
    pub(super) fn body(&mut self) -> String {
        self.block(2, |this| this.assignment().unwrap_or_default())
    }

    fn refuel(&mut self) {
        if !self.inline {
            self.fuel = self.rng.usize(1..6);
        }
    }

    /// Adds a block's unused variable to an outer one, so that its code is not removed as dead.
    fn keep_alive(&mut self, first: usize) -> Option<String> {
        let unused = self.find(Access::Read, |variable| {
            !variable.is_used && !variable.is_weak
        });
        let unused = self.variables[unused.into_iter().find(|&at| at >= first)?].clone();
        let sums = self.find(Access::Write, |variable| {
            variable.ty.scalar().is_some_and(Scalar::is_number)
        });
        let sum = self.pick_any(&Vec::from_iter(sums.into_iter().filter(|&at| at < first)))?;
        let (sum, scalar) = (self.variables[sum].clone(), self.scalar_in(&unused.ty)?);
        self.fuel = 0;
        let term = converted(
            &self.project(&unused, &scalar.into()),
            scalar,
            sum.ty.scalar()?,
        );
        Some(format!("{} += {};", bare(sum.place), bare(term)))
    }

    fn statement(&mut self) -> String {
        self.refuel();
        if let Some(text) = self.family_statement() {
            return text;
        }
        let has_rows = !self
            .find(Access::Read, |variable| {
                matches!(variable.ty, Ty::Row(..) | Ty::Matrix(_))
            })
            .is_empty();
        let special = match self.rng.u8(..if has_rows { 52 } else { 34 }) {
            0..5 => self.assignment(),
            5..8 => Some(self.conditional()),
            8 => Some(
                self.on_one_line(|this| format!("{} _ => {{}} }}", this.match_arms(Self::body))),
            ),
            9..13 => self.counted_loop(),
            13 | 14 => self.for_each(),
            15..19 => self
                .jump()
                .map(|jump| format!("if {} {{ {jump}; }}", self.condition())),
            19 if self.may_fail => Some(self.assertion()),
            20 => Some(self.closure()),
            21 => self.mutation(),
            22 => Some(self.destructuring()),
            23 => self
                .choose(Access::Read, |variable| {
                    matches!(variable.ty, Ty::Option(_))
                })
                .map(|option| {
                    let (head, body) = self.if_let(&option, Self::body);
                    format!("{head} {body}")
                }),
            24 | 25 if self.may_loop(false) => Some(self.side_effects()),
            34 | 35 => self.sub_slice(),
            36..41 => self.row_loop(),
            41..44 => self.for_each(),
            44..47 => self.two_passes(),
            47 | 48 => self.row_method(),
            49 => self.scan(),
            50.. => self.matrix_row(),
            _ => None,
        };
        special.unwrap_or_else(|| self.binding())
    }

    fn binding(&mut self) -> String {
        let (ty, is_mutable) = (self.value_type(), self.rng.bool());
        let shadowed = if self.one_in(8) {
            self.choose(Access::Read, |variable| {
                variable.name.starts_with('v') && !variable.is_unique
            })
        } else {
            None
        };
        let name = shadowed.map_or_else(|| self.name("v"), |variable| variable.name);
        let head = format!("let {}{name}", if is_mutable { "mut " } else { "" });
        let number = ty.scalar().filter(|scalar| scalar.is_number());
        let mut is_weak = false;
        let text = match (self.rng.u8(..14), number) {
            (0 | 1, Some(scalar)) => {
                is_weak = true;
                format!("{head} = {};", bare(self.inferred(scalar)))
            }
            (2, _) => self.without(&name, |this| {
                let (condition, a, b) = (this.condition(), this.strong(&ty), this.weak(&ty));
                format!(
                    "{head}; if {condition} {{ {name} = {}; }} else {{ {name} = {}; }}",
                    bare(a),
                    bare(b)
                )
            }),
            (3, _) => format!(
                "{head}: {ty} = {};",
                self.named_constant(&ty)
                    .unwrap_or_else(|| self.literal(&ty, false))
            ),
            (4..8, _) => format!("{head}: {ty} = {};", bare(self.written(&ty))),
            _ => format!("{head} = {};", bare(self.strong(&ty))),
        };
        self.declare(&name, ty, is_mutable).is_weak = is_weak;
        text
    }

    fn destructuring(&mut self) -> String {
        let ty = self.value_type();
        let value = self.strong(&ty);
        let jump = if self.one_in(3) { self.jump() } else { None };
        if let Some(jump) = jump {
            return format!("let {} = {value} else {{ {jump} }};", self.pattern(&ty));
        }
        let pattern = match ty {
            Ty::Tuple(fields) => format!(
                "({})",
                commas(fields.into_iter().map(|field| self.bind(field)))
            ),
            Ty::Array(element, length @ ..5) => format!(
                "[{}]",
                commas((0..length).map(|_| self.bind((*element).clone())))
            ),
            Ty::Array(element, _) => format!("[{}, .., _]", self.bind(*element)),
            Ty::Record(record) if !record.is_enum => self.record_pattern(&record, false),
            _ => "_".to_owned(),
        };
        format!("let {pattern} = {value};")
    }

    pub(super) fn assignment(&mut self) -> Option<String> {
        let variable = self.choose(Access::Write, |variable| match variable.ty {
            Ty::Option(_) => !variable.is_unique,
            Ty::Rng => false,
            _ => true,
        })?;
        if let Ty::Shared(..) = variable.ty {
            return Some(self.scatter_to(&variable));
        }
        let ty = match self.scalar_in(&variable.ty) {
            Some(scalar) if !variable.ty.is_value() || !self.one_in(4) => scalar.into(),
            None if !variable.ty.is_value() => variable.ty.parts().pop()?,
            _ => variable.ty.clone(),
        };
        let place = bare(self.project(&variable, &ty));
        Some(self.store(&place, &ty))
    }

    /// `place = ..;` or `place op= ..;`.
    pub(super) fn store(&mut self, place: &str, ty: &Ty) -> String {
        let operators: &[_] = match ty.scalar() {
            None => &[""],
            Some(Scalar::Bool) => &["", "&", "|", "^"],
            Some(scalar) if !scalar.is_int() => &["", "", "+", "+", "-", "*", "/"],
            Some(_) if self.dares() => &["/", "%"],
            Some(_) => &[
                "", "", "", "+", "+", "+", "-", "*", "^", "|", "&", "<<", ">>",
            ],
        };
        let operator = self.pick(operators);
        // An operator that is a trait method borrows the place first.
        let is_primitive = ty.scalar().is_some_and(Scalar::is_number);
        let value = if is_primitive {
            self.weak(ty)
        } else {
            self.frozen(|this| this.weak(ty))
        };
        if ty.scalar().is_some_and(|scalar| scalar.is_complex()) && !operator.is_empty() {
            return format!("{{ let t: {ty} = {value}; {place} {operator}= t; }}");
        }
        format!("{place} {operator}= {};", bare(value))
    }

    fn conditional(&mut self) -> String {
        let mut text = format!("if {} {}", bare_condition(self.condition()), self.body());
        if self.one_in(4) {
            text += &format!(" else if {} {}", self.condition(), self.body());
        }
        if self.rng.bool() {
            text += &format!(" else {}", self.body());
        }
        text
    }

    fn assertion(&mut self) -> String {
        let (a, b) = (self.condition(), self.condition());
        match self.rng.u8(..5) {
            0 => format!(
                "if {a} && {b} {{ {}; }}",
                self.pick(&["panic!(\"no\")", "unreachable!()"])
            ),
            1 => {
                let ty = self.scalar_where(Scalar::is_number).into();
                self.frozen(|this| format!("assert_ne!({}, {});", this.strong(&ty), this.weak(&ty)))
            }
            2 => format!("assert!({a} || {b}, \"out of range\");"),
            _ => format!("assert!({a} || {b});"),
        }
    }

    /// A change through a `&mut`.
    fn mutation(&mut self) -> Option<String> {
        let ty = self.operand_type();
        let (place, variable) = self.place(&ty, Access::Write)?;
        self.without(&variable.name, |this| match this.rng.u8(..4) {
            0 => this.place(&ty, Access::Write).map(|(other, _)| {
                format!("{{ let t = &mut {place}; std::mem::swap(t, &mut {other}); }}")
            }),
            1 => Some(this.call_on(&place, &ty)),
            2 => this.place(&ty, Access::Write).map(|(other, _)| {
                format!(
                    "({place}, {other}) = ({}, {});",
                    this.weak(&ty),
                    this.weak(&ty)
                )
            }),
            _ => {
                let name = this.name("v");
                this.declare(&name, ty.clone(), true).behind(1);
                Some(format!(
                    "{{ let {name} = &mut {place}; {} }}",
                    this.store(&format!("*{name}"), &ty)
                ))
            }
        })
    }

    fn sub_slice(&mut self) -> Option<String> {
        let row = self.choose(Access::Read, |variable| {
            matches!(variable.ty, Ty::Row(..)) && !variable.is_mutable
        })?;
        let (bounds, name) = (self.bounds(&row.name), self.name("v"));
        let ty = Ty::Row(self.scalar_in(&row.ty)?, 2 + self.names);
        self.declare(&name, ty, false);
        Some(format!("let {name} = &{}[{bounds}];", row.name))
    }
}

fn bare_condition(text: String) -> String {
    if text.contains('{') { text } else { bare(text) }
}
