//! Hand-written derivatives: a helper's `vjp = rule` and `jvp = rule`.
//!
//! A [`CustomRule`] relates scalars. A row's derivative passes through working memory, which a loop of
//! small rules connects to the row's elements. That loop sums a *token*: a zero whose only purpose is to
//! be an input of the helper's rule, so that derivatives flow through both in the right order.
//!
//! ```text
//! token = loop [i] n { sum of custom_vjp [_] x[i], 0.0 { yield d_x[i] } }
//! y = custom_vjp [g] token, r { d_x = zeros; rule(x, g, d_x); yield 1.0 }
//! ```

use quote::ToTokens;
use syn::Path;

use super::expr::Literal;
use super::{Consume, Lowerer, Place, Res, Root, Storage, SymValue, Ty, View};
use crate::ir::{
    Addressing, Block, CustomRule, InstKind, Mode, Operand, OtherMode, Reducer, Role, Scalar, Value,
};
use crate::syntax::error::refuse;
use crate::syntax::{ParsedFn, params};

/// An argument of a helper that has a rule.
#[derive(Clone)]
enum Argument {
    /// Numbers that are passed by value.
    Numbers(SymValue),
    /// An array that is passed as a row.
    Array(SymValue),
    /// A row of floats.
    Row(View),
    /// A row without floats.
    Inert,
}

impl Lowerer {
    /// Refuses the arguments that a helper with a rule cannot take.
    pub(super) fn check_rule_arguments(&self, callee: &ParsedFn, args: &[SymValue]) -> Res<()> {
        for (param, arg) in params(&callee.function.sig).zip(args) {
            let (problem, help) = match arg {
                SymValue::View(view) if !matches!(self.ty(&param.ty)?, Ty::Mut(_)) => {
                    // On its own, a helper is lowered with rows that stand for any.
                    if !self.with_rules || self.working.is_unsized || !self.is_mutable(view) {
                        continue;
                    }
                    (
                        "this is given a row that the kernel writes, which may have changed by the time that the rule runs",
                        "pass a row of one of the kernel's inputs, or give the rule to the helper that fills this one",
                    )
                }
                SymValue::Adt(def, _) if !def.is_enum() => continue,
                SymValue::View(_) | SymValue::Adt(..) | SymValue::Ref(_) => (
                    "a helper with its own rule cannot take this",
                    "take numbers, tuples, structs and fixed arrays by value, and rows to read",
                ),
                _ => continue,
            };
            return Err(refuse(&param.ty, problem, help).into());
        }
        Ok(())
    }

    /// Gives a helper's `result` the derivatives that its options name.
    pub(super) fn with_own_rules(
        &mut self,
        callee: &ParsedFn,
        args: &[SymValue],
        mut result: SymValue,
    ) -> Res<SymValue> {
        let mut arguments = Vec::new();
        for (param, arg) in params(&callee.function.sig).zip(args) {
            let is_row = matches!(self.ty(&param.ty)?, Ty::View(..));
            arguments.push(match arg {
                SymValue::View(view) if !view.is_constant() => {
                    let element = self.view_type(view).args()[0].clone();
                    let sample = self.build_numbers(&element, &mut Self::new_value)?;
                    match self.floats(&sample).is_empty() {
                        true => Argument::Inert,
                        false => Argument::Row(view.clone()),
                    }
                }
                _ if is_row => Argument::Array(self.deref_value(arg.clone())?),
                _ => Argument::Numbers(self.deref_value(arg.clone())?),
            });
        }
        let options = &callee.options;
        let other_mode = match (&options.vjp, &options.jvp_rule) {
            (Some(_), Some(_)) => OtherMode::OwnRule,
            _ if arguments.iter().any(|it| matches!(it, Argument::Row(_))) => OtherMode::Missing,
            _ => OtherMode::Transposed,
        };
        if let Some(rule) = &options.vjp {
            result =
                self.reverse_rule(rule, (&arguments, other_mode), result, &mut |this, more| {
                    this.helper(rule, [args, &more[..]].concat())
                })?;
        }
        if let Some(rule) = &options.jvp_rule {
            result = self.forward_rule(rule, args, (&arguments, other_mode), result)?;
        }
        Ok(result)
    }

    /// Gives `result` a derivative from the library: `rule` maps its cotangent to the gradients of the
    /// float arguments. Errors point `at` those tokens.
    pub(super) fn with_rule(
        &mut self,
        at: &dyn ToTokens,
        args: &[SymValue],
        result: SymValue,
        rule: Consume,
    ) -> Res<SymValue> {
        let numbers = |arg: &SymValue| self.deref_value(arg.clone()).map(Argument::Numbers);
        let arguments = args.iter().map(numbers).collect::<Res<Vec<_>>>()?;
        let arguments = (&arguments[..], OtherMode::Transposed);
        self.reverse_rule(at, arguments, result, &mut |this, more| {
            rule(this, more[0].clone())
        })
    }

    /// `call` gets the arguments that the rule has beyond the helper's.
    fn reverse_rule(
        &mut self,
        at: &dyn ToTokens,
        (arguments, other_mode): (&[Argument], OtherMode),
        result: SymValue,
        call: &mut dyn FnMut(&mut Self, Vec<SymValue>) -> Res<SymValue>,
    ) -> Res<SymValue> {
        // The inputs are the floats that are passed by value, and then those of arrays and the tokens.
        let (mut inputs, mut further, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        for argument in arguments {
            match argument {
                Argument::Numbers(value) => inputs.extend(self.floats(value)),
                Argument::Array(value) => further.extend(self.floats(value)),
                Argument::Row(row) => {
                    let (token, gradient) = self.connect(row, Mode::Reverse, other_mode)?;
                    further.push(token);
                    rows.push(gradient);
                }
                Argument::Inert => {}
            }
        }
        let (cotangent, mut rows) = (self.fresh_like(&result), rows.into_iter());
        let seeds = cotangent.scalars();
        let (mut body, [returned, written]) = self.rule_body(|this| {
            let (mut more, mut slots) = (vec![cotangent], Vec::new());
            for argument in arguments {
                match argument {
                    Argument::Array(value) if !this.floats(value).is_empty() => {
                        let zeros = value.map(&mut |like| this.zero(this.var(like)));
                        let slot = this.slots.add(zeros.unwrap_or(SymValue::Poison));
                        more.push(Place::at(Root::Slot(slot)).borrow());
                        slots.push(Some(slot));
                    }
                    Argument::Row(_) => {
                        let gradient = rows.next().expect("each row has one");
                        this.fill_with_zeros(&gradient)?;
                        more.push(SymValue::View(gradient));
                        slots.push(None);
                    }
                    _ => {}
                }
            }
            let (returned, mut written) = (call(this, more)?, Vec::new());
            for slot in slots {
                match slot.map(|slot| this.slots.take(slot)) {
                    Some(gradient) => written.extend(this.floats(&gradient)),
                    None => written.push(this.token(1)),
                }
            }
            // A struct's gradient has its other fields too.
            let scalars = returned.scalars();
            let has_struct = returned.contains(SymValue::is_marked);
            Ok([
                if has_struct {
                    this.floats(&returned)
                } else {
                    scalars
                },
                written,
            ])
        })?;
        if !self.all_unify(&inputs, &returned) {
            let help = "it takes the helper's arguments, the cotangent and a `&mut` gradient for each row of floats, and returns a gradient for each other float argument";
            return Err(refuse(at, "this rule does not fit the helper", help).into());
        }
        body.yields = [returned, written].concat();
        let rule = CustomRule {
            mode: Mode::Reverse,
            seeds,
            body,
            other_mode,
        };
        Ok(self.attach(rule, [inputs, further].concat(), &result))
    }

    fn forward_rule(
        &mut self,
        rule: &Path,
        args: &[SymValue],
        (arguments, other_mode): (&[Argument], OtherMode),
        result: SymValue,
    ) -> Res<SymValue> {
        let (mut inputs, mut seeds, mut args) = (Vec::new(), Vec::new(), args.to_vec());
        for argument in arguments {
            match argument {
                Argument::Numbers(value) | Argument::Array(value) => {
                    let (floats, before) = (self.floats(value), inputs.len());
                    let tangent = value.map(&mut |scalar| {
                        if !floats.contains(&scalar) {
                            return scalar;
                        }
                        inputs.push(scalar);
                        seeds.push(self.new_value(self.var(scalar)));
                        seeds[seeds.len() - 1]
                    });
                    args.extend(tangent.filter(|_| inputs.len() > before));
                }
                Argument::Row(row) => {
                    let (token, tangent) = self.connect(row, Mode::Forward, other_mode)?;
                    inputs.push(token);
                    seeds.push(self.new_value(self.var(token)));
                    args.push(SymValue::View(tangent));
                }
                Argument::Inert => {}
            }
        }
        let (mut body, tangent) = self.rule_body(|this| this.helper(rule, args))?;
        body.yields = tangent.scalars();
        if !self.all_unify(&result.scalars(), &body.yields) {
            let help = "it takes the helper's arguments and then a tangent for each one that holds floats, and returns the result's tangent";
            return Err(refuse(rule, "this rule does not fit the helper", help).into());
        }
        let rule = CustomRule {
            mode: Mode::Forward,
            seeds,
            body,
            other_mode,
        };
        Ok(self.attach(rule, inputs, &result))
    }

    /// A rule needs no derivative itself, so it may call the helper that it belongs to.
    fn rule_body<T>(&mut self, lower: impl FnOnce(&mut Self) -> Res<T>) -> Res<(Block, T)> {
        self.with_rules = false;
        let lowered = self.nested(lower);
        self.with_rules = true;
        lowered
    }

    /// Emits the rule, and gives the copy of `result` that has it.
    fn attach(&mut self, rule: CustomRule, inputs: Vec<Value>, result: &SymValue) -> SymValue {
        let (renamed, rule) = (
            self.fresh_like(result),
            InstKind::CustomRule(Box::new(rule)),
        );
        self.push(rule, [inputs, result.scalars()].concat(), renamed.scalars());
        renamed
    }

    /// Emits the loop that connects a row to the working memory for its derivative. Gives the token and that memory.
    fn connect(&mut self, row: &View, mode: Mode, other_mode: OtherMode) -> Res<(Value, View)> {
        let (derivative, zero) = (self.derivative_row(row, mode), self.token(0));
        let total = self.slots.add(SymValue::Scalar(zero));
        let count = self.item_count(row);
        self.repeat(count, &mut |this, position| {
            let entries = [row, &derivative].map(|view| this.view_item(view, position));
            let element = this.load(&entries[0])?;
            let (inputs, mut seeds) = (this.floats(&element), Vec::new());
            let (mut body, yields) = this.nested(|this| {
                if mode == Mode::Reverse {
                    seeds.push(this.new_value(this.var(zero)));
                    return this
                        .load(&entries[1])
                        .map(|gradient| this.floats(&gradient));
                }
                let tangent = element.map(&mut |scalar| match inputs.contains(&scalar) {
                    true => {
                        seeds.push(this.new_value(this.var(scalar)));
                        seeds[seeds.len() - 1]
                    }
                    false => scalar,
                });
                this.store(&entries[1], &tangent.unwrap_or(SymValue::Poison), &[]);
                Ok(vec![this.token(1)])
            })?;
            body.yields = yields;
            let rule = CustomRule {
                mode,
                seeds,
                body,
                other_mode,
            };
            let term = this.attach(rule, inputs, &SymValue::Scalar(zero));
            let terms = [this.slots[total].scalars(), term.scalars()].concat();
            let sum = this.emit(InstKind::ReassocOp(Reducer::Add), &terms, this.var(zero));
            this.slots[total] = SymValue::Scalar(sum);
            Ok(SymValue::unit())
        })?;
        Ok((self.slots.take(total).scalars()[0], derivative))
    }

    /// New working memory in the shape of a view. A tangent that no loop writes must read as zeros.
    fn derivative_row(&mut self, row: &View, mode: Mode) -> View {
        let source = row.operand().expect("a constant is passed as an array");
        let operands = &mut self.signature.operands;
        let (info, added) = (&operands[source], operands.len());
        if let Some(element) = self.element_types.get(&source).cloned() {
            self.element_types.insert(added, element);
        }
        let free = row
            .axes
            .iter()
            .zip(&info.core)
            .filter(|(axis, _)| axis.len.is_some());
        let (axes, core) = free.map(|(axis, dim)| (*axis, *dim)).unzip();
        operands.push(Operand {
            name: format!("d_{}_scratch_{added}", info.name),
            role: Role::Scratch,
            addressing: Addressing::PerRow,
            core,
            in_place: false,
            optional: false,
            narrow: false,
            zeroed: mode == Mode::Forward,
            ..info.clone()
        });
        let storage = Storage::Operand(added);
        View {
            storage,
            axes,
            ..*row
        }
    }

    fn fill_with_zeros(&mut self, view: &View) -> Res<SymValue> {
        let count = self.item_count(view);
        self.repeat(count, &mut |this, position| {
            let entry = this.view_item(view, position);
            let zeros = this.build_numbers(&this.view_type(&entry), &mut Self::zero)?;
            this.store(&entry, &zeros, &[]);
            Ok(SymValue::unit())
        })
    }

    fn floats(&self, value: &SymValue) -> Vec<Value> {
        let mut floats = value.scalars();
        floats.retain(|scalar| self.resolved_type(*scalar).is_float());
        floats
    }

    fn fresh_like(&mut self, value: &SymValue) -> SymValue {
        let fresh = value.map(&mut |like| self.new_value(self.var(like)));
        fresh.unwrap_or(SymValue::Poison)
    }

    fn token(&mut self, number: u8) -> Value {
        let var = self.types.exactly(Scalar::F32);
        self.literal(Literal::Int(number.into()), var)
    }

    fn all_unify(&mut self, left: &[Value], right: &[Value]) -> bool {
        let mut pairs = left.iter().zip(right);
        left.len() == right.len() && pairs.all(|(a, b)| self.unify(*a, *b).is_ok())
    }
}
