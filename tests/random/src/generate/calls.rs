//! Helpers and named closures.

use super::Generator;
use super::expressions::{bare, bare_tail};
use super::scope::{Access, Variable};
use super::types::{Ty, commas};
use crate::Scalar;

#[derive(Clone)]
pub(super) struct Helper {
    name: String,
    parameters: Vec<Ty>,
    result: Ty,
}

fn is_generic(ty: &Ty) -> bool {
    ty.to_string().contains("Real")
}

impl Generator {
    pub(super) fn call(&mut self, ty: &Ty) -> Option<String> {
        let closure = self.choose(
            Access::Read,
            |variable| matches!(&variable.ty, Ty::Closure(_, result) if **result == *ty),
        );
        if let Some(Variable {
            name,
            ty: Ty::Closure(parameters, _),
            ..
        }) = closure
        {
            return Some(format!("{name}({})", self.arguments(&parameters)));
        }
        let has_real = self.palette.contains(&Scalar::Real);
        let known = Vec::from_iter(
            self.helpers
                .iter()
                .filter(|helper| {
                    helper.result == *ty && (has_real || !helper.parameters.iter().any(is_generic))
                })
                .cloned(),
        );
        let helper = match self.pick_any(&known) {
            Some(helper) if !self.one_in(3) => helper,
            _ if self.statements == 0 => return None,
            _ => {
                if let Some(call) = self.call_with_row(ty) {
                    return Some(call);
                }
                let parameters = self.parameter_types();
                let helper = self.helper(None, parameters, ty.clone());
                self.helpers.push(helper.clone());
                helper
            }
        };
        Some(format!(
            "{}({})",
            helper.name,
            self.arguments(&helper.parameters)
        ))
    }

    fn call_with_row(&mut self, ty: &Ty) -> Option<String> {
        let row = self
            .choose(Access::Read, |variable| matches!(variable.ty, Ty::Row(..)))
            .filter(|_| self.rng.bool())?;
        let parameters = self.parameter_types();
        let helper = self.helper(Some((&row.ty, false)), parameters, ty.clone());
        Some(format!(
            "{}({}, {})",
            helper.name,
            row.name,
            self.frozen(|this| this.arguments(&helper.parameters))
        ))
    }

    /// A statement that passes `&mut place` to a new helper.
    pub(super) fn call_on(&mut self, place: &str, ty: &Ty) -> String {
        let parameters = self.parameter_types();
        let helper = self.helper(Some((ty, true)), parameters, Ty::Tuple(Vec::new()));
        format!(
            "{}(&mut {place}, {});",
            helper.name,
            self.arguments(&helper.parameters)
        )
    }

    fn parameter_types(&mut self) -> Vec<Ty> {
        (0..self.rng.u8(1..4)).map(|_| self.value_type()).collect()
    }

    fn arguments(&mut self, parameters: &[Ty]) -> String {
        // A helper's `types(..)` are chosen by its arguments.
        commas(parameters.iter().map(|ty| {
            bare(if is_generic(ty) {
                self.strong(ty)
            } else {
                self.written(ty)
            })
        }))
    }

    /// Defines a helper. `first` is a parameter by reference, and whether that is `&mut`.
    fn helper(
        &mut self,
        first: Option<(&Ty, bool)>,
        mut parameters: Vec<Ty>,
        result: Ty,
    ) -> Helper {
        // A build script compiles a kernel with every helper that has the name it calls.
        let name = self.name(&format!("helper{}_", self.seed));
        let is_generic = parameters
            .iter()
            .chain(first.map(|first| first.0))
            .chain([&result])
            .any(is_generic);
        let palette = self.palette.clone();
        if is_generic {
            parameters.push(Scalar::Real.into());
        } else {
            self.palette.retain(|&scalar| scalar != Scalar::Real);
        }
        let first = first.map(|(ty, is_mutable)| {
            (
                format!("first: &{}{ty}", if is_mutable { "mut " } else { "" }),
                ty,
            )
        });
        let first = first.as_ref().map(|(written, ty)| (written.as_str(), *ty));
        let function = self.function(first, &parameters, &result);
        self.palette = palette;
        let options = if is_generic {
            "(types(Real = [f32, f64]))"
        } else {
            ""
        };
        self.items += &format!("{}fn {name}{function}\n\n", self.helper_mark(options));
        Helper {
            name,
            parameters,
            result,
        }
    }

    /// A function from its parameter list on. `first` is a receiver or a parameter by reference, as
    /// it is written, and the type of what it refers to. If that is `&mut`, the function changes it.
    pub(super) fn function(
        &mut self,
        first: Option<(&str, &Ty)>,
        parameters: &[Ty],
        result: &Ty,
    ) -> String {
        self.statements = self.statements.saturating_sub(1);
        let variables = std::mem::take(&mut self.variables);
        let outer = (self.inline, self.indent, self.fuel, self.row_loops);
        (self.inline, self.indent) = (false, 0);
        let mut changed = None;
        let mut written = Vec::from_iter(first.map(|(written, ty)| {
            let name = if written.ends_with("self") {
                "self"
            } else {
                "first"
            };
            let variable = self.declare(name, ty.clone(), written.contains("&mut "));
            if written.contains('&') {
                variable.behind(1);
            }
            changed = variable.is_mutable.then(|| (format!("*{name}"), ty));
            written.to_owned()
        }));
        for ty in parameters {
            let (name, is_mutable) = (self.name("v"), self.one_in(3));
            self.declare(&name, ty.clone(), is_mutable);
            let binding = if is_mutable { "mut " } else { "" };
            written.push(format!("{binding}{name}: {ty}"));
        }
        let body = self.enclosed(Some(result.clone()), |this| {
            this.block(3, |this| match changed {
                Some((place, ty)) => this.store(&place, ty),
                None => bare_tail(this.written(result)),
            })
        });
        self.variables = variables;
        (self.inline, self.indent, self.fuel, self.row_loops) = outer;
        format!("({}) -> {result} {body}", commas(written))
    }

    /// The text of a closure, which may be called inside any loop.
    fn closure_text(&mut self, parameters: &[Ty], result: &Ty) -> String {
        let outer = std::mem::replace(&mut self.row_loops, 2);
        let degree = self.degree;
        let text = self.enclosed(Some(result.clone()), |this| {
            let written = commas(
                parameters
                    .iter()
                    .map(|ty| format!("{}: {ty}", this.bind(ty.clone()))),
            );
            format!(
                "|{written}| -> {result} {}",
                this.block(2, |this| bare_tail(this.written(result)))
            )
        });
        (self.row_loops, self.degree) = (outer, degree);
        text
    }

    /// Defines a closure, and calls it.
    pub(super) fn closure(&mut self) -> String {
        let (name, parameters, result) =
            (self.name("f"), self.parameter_types(), self.value_type());
        let write = |this: &mut Self| this.closure_text(&parameters, &result);
        let text = match self.rng.u8(..3) {
            0 => self.constant(write),
            1 => format!(
                "move {}",
                self.limited(
                    |variable| if variable.is_unique {
                        Access::Hidden
                    } else {
                        Access::Read
                    },
                    write
                )
            ),
            _ => {
                let text = write(self);
                let [first, second] =
                    [(); 2].map(|()| self.constant(|this| this.arguments(&parameters)));
                let condition = self.constant(Self::condition);
                let calls = format!(
                    "if {condition} {{ {name}({first}); }} let {} = {name}({second});",
                    self.bind(result)
                );
                return format!("let mut {name} = {text}; {calls}");
            }
        };
        let arguments = self.arguments(&parameters);
        self.declare(
            &name,
            Ty::Closure(parameters, Box::new(result.clone())),
            false,
        );
        format!(
            "let {name} = {text}; let {} = {name}({arguments});",
            self.bind(result)
        )
    }
}
