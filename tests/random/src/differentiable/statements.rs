//! Statements: loops with totals, branches, and stores to the outputs.

use super::Generator;
use super::parameters::{Parameter, Use};
use super::recurrences::STEPS;
use crate::Family;

/// A variable that a loop updates in one way throughout.
#[derive(Clone)]
pub(super) struct Total {
    name: String,
    /// `+`, `*`, `min` or `max`; or `=` for a recurrence, which the body may also read.
    operator: &'static str,
}

impl Total {
    pub(super) fn carried(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            operator: "=",
        }
    }
}

/// What a loop nest does with an output.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum RowUse {
    ReadOnly,
    /// Each iteration reads and writes only this element, which is its own.
    Element(String),
    /// It adds to any elements, and reads none.
    AddTo,
    /// It reads and writes any elements.
    Any,
}

/// The statements in braces, indented.
pub(super) fn block(statements: &[String]) -> String {
    let body = statements.join("\n").replace('\n', "\n    ");
    format!("{{\n    {body}\n}}")
}

impl Generator {
    pub(super) fn row_use(&self, output: &Parameter) -> RowUse {
        let found = self
            .scope
            .uses
            .iter()
            .find(|(name, _)| *name == output.name);
        found.map_or(RowUse::Any, |(_, used)| used.clone())
    }

    pub(super) fn statements(&mut self, most: u8) -> Vec<String> {
        Vec::from_iter((0..self.rng.u8(1..=most)).map(|_| self.statement()))
    }

    fn nested(&mut self, most: u8) -> String {
        self.scoped(|this| block(&this.statements(most)))
    }

    pub(super) fn statement(&mut self) -> String {
        let depth = self.scope.indices.len();
        let special = match (self.family, self.rng.u8(..100)) {
            (Family::Recurrences, ..5) if depth == 0 => Some(self.long_loop()),
            (Family::Recurrences, ..35) if depth == 0 => Some(self.open_loop()),
            (Family::Recurrences, ..8) if depth == 1 => Some(self.open_loop()),
            (Family::Recurrences, 90..) if depth > 0 => {
                Some(format!("if {} {{ break; }}", self.condition()))
            }
            (Family::Gathers, ..25) => self.scatter(),
            (Family::Gathers, ..35) if depth < 2 => {
                let array = self.rng.choice(self.arrays_of_rows());
                array.map(|array| self.along_row(array))
            }
            (Family::Structs, ..20) if depth == 0 && self.axes[0] == "n" => {
                Some(self.working_memory())
            }
            (Family::Structs, 20..45) if self.has("trail") => Some(self.store_point()),
            (Family::Gathers | Family::Structs, 50..) if depth == 0 && self.has("b") => {
                Some(self.view_update())
            }
            _ => None,
        };
        if let Some(text) = special {
            return text;
        }
        if self.percent(12) {
            return self.binding();
        }
        if depth == 0 && self.has("counts") && self.percent(15) {
            return self.counting_nest();
        }
        if depth < 3 && self.percent(if depth == 0 { 60 } else { 20 }) {
            return self.for_loop();
        }
        match self.rng.u8(..100) {
            0..10 => format!("if {} {}", self.condition(), self.nested(2)),
            10..20 => {
                let condition = self.condition();
                format!("if {condition} {} else {}", self.nested(2), self.nested(1))
            }
            20..25 if depth > 0 => format!("if {} {{ continue; }}", self.condition()),
            20..25 => format!("if {} {{ return {}; }}", self.condition(), self.result()),
            25..38 if !self.scope.totals.is_empty() => {
                let total = self.pick(&self.scope.totals.clone());
                self.update(&total)
            }
            38..58 if self.has("counts") => {
                let (index, operator) = (self.index("n"), self.pick(&["+=", "+=", "+=", "="]));
                format!("counts[{index}] {operator} {};", self.rng.u8(1..=3))
            }
            58..78 if self.has("poles") && depth <= 1 => {
                let index = match self.scope.indices.first() {
                    Some((index, "n")) => index.clone(),
                    Some(_) => return self.binding(),
                    None => self.index("n"),
                };
                format!("poles[{index}] = {};", self.singular())
            }
            78..82 if depth == 0 && self.has("y") => {
                let fill = format!("y.fill({});", self.leaf());
                let last = format!("y.swap(0, {} - 1);", self.axes[0]);
                let zip = "for (y, x) in y.iter_mut().zip(x.iter()) { *y *= x; }";
                (self.pick(&["y.copy_from_slice(&x[..]);", &fill, &last, zip])).to_owned()
            }
            _ => self.store().unwrap_or_else(|| self.binding()),
        }
    }

    fn binding(&mut self) -> String {
        let (name, value) = (self.name("f"), self.float(2));
        self.scope.floats.push(name.clone());
        format!("let {name}: Real = {value};")
    }

    fn store(&mut self) -> Option<String> {
        let mut outputs = self.parameters_used(Use::Write);
        outputs.retain(|output| self.row_use(output) != RowUse::ReadOnly);
        let output = self.rng.choice(outputs)?;
        let used = self.row_use(output);
        let operator = match used {
            RowUse::AddTo => self.pick(&["+=", "-="]),
            _ => self.pick(&["=", "=", "=", "+=", "*="]),
        };
        let element = match &used {
            RowUse::Element(element) => element.clone(),
            _ => self.element(output),
        };
        let mut text = format!("{element} {operator} {};", self.float(2));
        if used != RowUse::AddTo && self.percent(if used == RowUse::Any { 25 } else { 5 }) {
            text += &format!("\n{element} {} {element};", self.pick(&["+=", "+=", "*="]));
        }
        Some(text)
    }

    pub(super) fn update(&mut self, Total { name, operator }: &Total) -> String {
        let depth = self.pick(&[1, 1, 2]);
        let term = self.float(depth);
        let update = match *operator {
            "+" => format!("{name} {} {term};", self.pick(&["+=", "-="])),
            "*" => format!("{name} *= 1.0 + 0.3 * {term};"),
            "=" => format!(
                "{name} = {};",
                self.fill_one_of(STEPS, depth - 1).replace('¤', name)
            ),
            method => format!("{name} = {name}.{method}({term});"),
        };
        match self.percent(20) {
            true => format!("if {} {{ {update} }}", self.condition()),
            false => update,
        }
    }

    /// An inner loop with a total and a side effect, in an outer loop that uses both. The gradient
    /// needs the total again, but must not repeat the effect.
    fn counting_nest(&mut self) -> String {
        let [outer, inner, i, j] = ["s", "s", "i", "i"].map(|prefix| self.name(prefix));
        let body = self.scoped(|this| {
            this.scope.indices.push((i.clone(), "n"));
            let inner_body = this.scoped(|this| {
                this.scope.indices.push((j.clone(), "n"));
                let (counted, term) = (this.index("n"), this.float(1));
                format!("counts[{counted}] += 1; {inner} += {term};")
            });
            block(&[
                format!("let mut {inner}: Real = 0.0;"),
                format!("for {j} in 0..n {{ {inner_body} }}"),
                format!(
                    "{outer} += {inner} * (0.03 * counts[{}] as Real);",
                    this.index("n")
                ),
            ])
        });
        self.scope.floats.push(outer.clone());
        format!("let mut {outer}: Real = 0.0;\nfor {i} in 0..n {body}")
    }

    /// Decides what the nest whose outermost loop has this index does with each output.
    fn plan_uses(&mut self, index: &str, length: &str) {
        for output in self.parameters_used(Use::Write) {
            let name = output.name;
            let used = match (self.rng.u8(..100), output.axes) {
                (0..6, _) => RowUse::Any,
                (..40, _) if self.family == Family::Recurrences => RowUse::Any,
                (..65, [own]) if *own == length => RowUse::Element(format!("{name}[{index}]")),
                (..65, [own, "2usize"]) if *own == length => {
                    RowUse::Element(format!("{name}[{index}][{}]", self.rng.u8(..2)))
                }
                (..85, _) => RowUse::AddTo,
                _ => RowUse::ReadOnly,
            };
            self.scope.uses.push((name, used));
        }
    }

    /// A loop, after the variables that it updates.
    fn for_loop(&mut self) -> String {
        let (length, index) = (self.pick(self.axes), self.name("i"));
        let range = self.range(length);
        let (mut text, mut totals) = (String::new(), Vec::new());
        for _ in 0..self.pick(&[0, 0, 1, 1, 2]) {
            let (name, operator) = (self.name("s"), self.pick(&["+", "+", "*", "max", "min"]));
            let is_carried = self.family != Family::Differentiable && self.percent(40);
            let operator = if is_carried { "=" } else { operator };
            text += &format!("let mut {name}: Real = {};\n", self.leaf());
            totals.push(Total { name, operator });
        }
        let counter = self.percent(15).then(|| self.name("h"));
        if let Some(counter) = &counter {
            text += &format!("let mut {counter}: usize = 0;\n");
            self.scope.counters.push(counter.clone());
        }
        let names = Vec::from_iter(totals.iter().map(|total| total.name.clone()));
        let body = self.scoped(|this| {
            if this.scope.indices.is_empty() {
                this.plan_uses(&index, length);
            }
            // A loop with literal bounds may carry any state, so its body may read its totals.
            if length == "3usize" && this.scope.indices.is_empty() && range == "0..3usize" {
                this.scope.floats.extend(names.clone());
            }
            let carried = totals.iter().filter(|total| total.operator == "=");
            this.scope
                .floats
                .extend(carried.map(|total| total.name.clone()));
            this.scope.indices.push((index.clone(), length));
            this.scope.totals.extend(totals.clone());
            let outer_floats = this.scope.floats.len();
            let mut statements = this.statements(3);
            // What the body computed should reach a result, or its gradient is never built.
            if let Some(sum) = this.scope.totals.iter().find(|total| total.operator == "+") {
                let locals = this.scope.floats[outer_floats..].iter();
                statements.extend(locals.map(|local| format!("{} += 0.3 * {local};", sum.name)));
            }
            statements.extend(totals.iter().map(|total| this.update(total)));
            statements.extend(counter.map(|counter| match this.rng.bool() {
                true => format!("{counter} += 1;"),
                false => format!("if {} {{ {counter} += 1; }}", this.condition()),
            }));
            block(&statements)
        });
        self.scope.floats.extend(names);
        format!("{text}for {index} in {range} {body}")
    }
}
