//! Method calls.

use std::rc::Rc;

use syn::{Expr, ExprMethodCall};

use super::consume::FOLD;
use super::infer::Class;
use super::place::Place;
use super::val::{Range, Row, Val};
use super::{Lowerer, Res};
use crate::builtins::operations::{self, Spelling};
use crate::ir::{Op, Scalar, SystemValue, Value};
use crate::syntax::shape::Shape;

/// The message of `.expect("…")`.
fn expectation(call: &ExprMethodCall) -> Option<String> {
    match call.args.first().filter(|_| call.method == "expect")? {
        Expr::Lit(syn::ExprLit {
            lit: syn::Lit::Str(message),
            ..
        }) => Some(message.value()),
        _ => None,
    }
}

/// Whether the expression's type could be a reference, which lowering does not track.
fn may_be_reference(expr: &Expr) -> bool {
    match expr {
        Expr::Paren(inner) => may_be_reference(&inner.expr),
        _ => !matches!(
            expr,
            Expr::Binary(_) | Expr::Unary(_) | Expr::Cast(_) | Expr::Lit(_) | Expr::Index(_)
        ),
    }
}

impl Lowerer {
    /// A chain may be thousands long, so its receivers are a loop.
    pub(super) fn method_expr(&mut self, call: &ExprMethodCall) -> Res<Val> {
        let mut chain = vec![call];
        while let Expr::MethodCall(inner) = &*chain[chain.len() - 1].receiver {
            chain.push(inner);
        }
        let mut receiver = self.place(&chain[chain.len() - 1].receiver)?;
        let mut by_reference = may_be_reference(&chain[chain.len() - 1].receiver);
        for call in chain.into_iter().rev() {
            let name = call.method.to_string();
            // The arguments may change a variable that is passed by value.
            let followed = self.followed(receiver.clone())?;
            let value = self.read(&followed)?;
            if let (Val::Scalar(number), true) = (&value, self.env.frame.is_outermost()) {
                self.number_methods
                    .push((call.method.clone(), self.var(*number), by_reference));
            }
            by_reference = !matches!(value, Val::Scalar(_) | Val::Complex(..));
            match value {
                Val::Scalar(_) | Val::Complex(..) | Val::Row(_) => receiver = Place::of(value),
                Val::Option(..) if !call.args.is_empty() => receiver = Place::of(value),
                Val::Array(_) if name == "map" => receiver = Place::of(value),
                _ => {}
            }
            if let Some(message) = expectation(call)
                && let Val::Option(present, content) = {
                    let place = self.followed(receiver.clone())?;
                    self.read(&place)?
                }
            {
                self.span = call.method.span();
                self.check(present, &message);
                receiver = Place::of(Val::clone(&content));
                continue;
            }
            let args = self.exprs(&call.args)?;
            self.span = call.method.span();
            let turbofish = call
                .turbofish
                .iter()
                .flat_map(|written| &written.args)
                .find_map(|argument| match argument {
                    syn::GenericArgument::Type(ty) => Some(ty),
                    _ => None,
                });
            let turbofish = turbofish.map(|ty| self.shape(ty)).transpose()?;
            receiver = Place::of(self.method(receiver, &name, args, turbofish.as_ref())?);
        }
        self.read(&receiver)
    }

    pub(super) fn method(
        &mut self,
        receiver: Place,
        name: &str,
        mut args: Vec<Val>,
        turbofish: Option<&Shape>,
    ) -> Res<Val> {
        let borrowed = self.target(&receiver).is_some();
        let place = self.followed(receiver)?;
        let value = self.read(&place)?;
        let found = match &value {
            Val::Rng(slot) if name == "clone" => {
                Some(Val::Rng(self.new_slot(self.slots[*slot].clone())))
            }
            _ if name == "clone" && args.is_empty() => Some(self.copied(value.clone())?),
            Val::Path(named) if name == "len" => {
                let (table, size) = (&named.expr, self.var_of(Scalar::Usize));
                Some(self.within(&named.env, |this| {
                    this.named(syn::parse_quote!(#table.len()), Some(size))
                }))
            }
            Val::Path(_) if matches!(name, "iter" | "into_iter" | "map") => {
                return self.unexpected("an array", &value);
            }
            Val::Scalar(_) | Val::Path(_) => {
                let number = self.scalar(value)?;
                return match (name, &args[..]) {
                    ("then_some", [content]) => {
                        Ok(Val::Option(number, Rc::new(self.settle(content.clone())?)))
                    }
                    _ => self.number_method(number, name, args),
                };
            }
            Val::Complex(..) => {
                args.insert(0, value);
                return self.complex_function(&format!("complex_{name}"), args);
            }
            Val::Row(_) | Val::Array(_) | Val::Table(_) => {
                self.sequence_method(place, &value, name, &args)?
            }
            Val::Matrix(operand) => self.matrix_method(*operand, name, &args)?,
            Val::Option(present, content) => {
                self.option_method(place, *present, content, name, &args)?
            }
            Val::Rng(slot) => self.draw(*slot, name, turbofish)?,
            Val::Range(range) if name == "contains" && args.len() == 1 => {
                Some(self.range_contains(*range, args.remove(0))?)
            }
            Val::Range(_) | Val::Iter(_) => {
                let advances = borrowed || matches!(name, "any" | "all" | "position" | "by_ref");
                let iter = if advances {
                    self.borrowed_iterator(place)?
                } else {
                    self.iterator(value.clone())?
                };
                match self.adapt(&iter, name, &args)? {
                    None => self.consume(&iter, name, &args, turbofish)?,
                    adapted => adapted,
                }
            }
            _ => return self.unexpected("a value with methods", &value),
        };
        let help = match (&value, name) {
            (_, "collect" | "to_vec" | "to_owned") => {
                "write into an `#[out]` row, or build an array with `std::array::from_fn`"
            }
            (Val::Range(_) | Val::Iter(_), "max_by" | "min_by" | "reduce") => FOLD,
            (Val::Option(..), _) => "use `if let` or `match`",
            (Val::Rng(_), _) => "draw with `uniform`, `normal` or `bits`",
            _ => "write it as a `for` loop",
        };
        found.map_or_else(
            || {
                self.error(
                    format!(
                        "`{name}` of {} is not available in a kernel",
                        value.describe()
                    ),
                    help,
                )
            },
            Ok,
        )
    }

    pub(super) fn number_method(&mut self, number: Value, name: &str, args: Vec<Val>) -> Res<Val> {
        let args = [vec![number], self.scalars(args)?].concat();
        let spelled = |operation: &&operations::Operation| {
            operation.spelling == Spelling::Method || self.in_library()
        };
        if let Some(operation) = operations::find(name).filter(spelled) {
            return self.operation(operation, &args);
        }
        match (name, &args[1..], self.types.known(self.var(number))) {
            ("into", [], _) => {
                let target = self.types.fresh(Class::Any);
                self.convert(Val::Scalar(number), target)
            }
            ("to_f32", [], Some(Scalar::F16 | Scalar::Bf16) | None) => {
                Ok(Val::Scalar(self.cast_to(number, Scalar::F32)))
            }
            ("to_f64", [], Some(Scalar::F16 | Scalar::Bf16) | None) => {
                Ok(Val::Scalar(self.cast_to(number, Scalar::F64)))
            }
            ("sin_cos", [], _) => {
                let (sin, cos) = (
                    self.number_method(number, "sin", Vec::new())?,
                    self.number_method(number, "cos", Vec::new())?,
                );
                Ok(Val::tuple(vec![sin, cos]))
            }

            ("checked_add" | "checked_sub" | "checked_mul", [other], _) => {
                let name = name.replace("checked", "overflowing");
                let pair = self
                    .number_method(number, &name, vec![Val::Scalar(*other)])?
                    .scalars();
                Ok(Val::Option(
                    self.op(Op::Not, &[pair[1]]),
                    Rc::new(Val::Scalar(pair[0])),
                ))
            }
            ("checked_div" | "checked_rem", [divisor], _) => {
                self.checked_division(name, number, *divisor)
            }
            ("to_le_bytes" | "to_be_bytes" | "to_ne_bytes", [], Some(ty)) => {
                self.bytes(number, ty, name == "to_be_bytes")
            }
            _ => {
                let help = match operations::find(name) {
                    Some(operation) if operation.spelling == Spelling::Prelude => format!("call the prelude's `{name}(x)`"),
                    _ => "write it with the methods that the manual lists, or call it in a `#[fused_fn(opaque)]` helper".into(),
                };
                self.error(
                    format!("the method `{name}` is not available in a kernel"),
                    &help,
                )
            }
        }
    }

    fn checked_division(&mut self, name: &str, number: Value, divisor: Value) -> Res<Val> {
        self.unify(number, divisor)?;
        let divides = operations::find("divides").expect("it is in the table");
        let defined = self.operation(divides, &[number, divisor])?;
        let result = self.op(
            if name == "checked_div" {
                Op::Div
            } else {
                Op::Rem
            },
            &[number, divisor],
        );
        Ok(Val::Option(
            self.scalar(defined)?,
            Rc::new(Val::Scalar(result)),
        ))
    }

    fn bytes(&mut self, number: Value, ty: Scalar, big_endian: bool) -> Res<Val> {
        let bits = if ty.is_float() {
            self.number_method(number, "to_bits", Vec::new())?.scalars()[0]
        } else {
            number
        };
        let bits = self.cast_to(bits, ty.unsigned());
        let mut bytes = Vec::new();
        for shift in (0..self.on_target(ty).bits()).step_by(8) {
            let shift = self.integer(shift.into(), ty.unsigned());
            let shifted = self.op(Op::Shr, &[bits, shift]);
            bytes.push(Val::Scalar(self.cast_to(shifted, Scalar::U8)));
        }
        if big_endian {
            bytes.reverse();
        }
        Ok(Val::array(bytes))
    }

    fn range_contains(&mut self, range: Range, item: Val) -> Res<Val> {
        let item = self.scalar(item)?;
        let upper = if range.inclusive { Op::Le } else { Op::Lt };
        let tests = [
            range.start.map(|start| (Op::Le, [start, item])),
            range.end.map(|end| (upper, [item, end])),
        ];
        let mut inside = self.boolean(true);
        for (op, sides) in tests.into_iter().flatten() {
            self.unify(sides[0], sides[1])?;
            let holds = self.op(op, &sides);
            inside = self.op(Op::And, &[inside, holds]);
        }
        Ok(Val::Scalar(inside))
    }

    fn matrix_method(&mut self, operand: usize, name: &str, args: &[Val]) -> Res<Option<Val>> {
        let [rows, columns] = [0, 1].map(|axis| self.core_len(operand, axis));
        Ok(Some(match (name, args) {
            ("nrows", []) => Val::Scalar(rows),
            ("ncols", []) => Val::Scalar(columns),
            ("len", []) => Val::Scalar(self.op(Op::Mul, &[rows, columns])),
            ("dim", []) => Val::tuple(vec![Val::Scalar(rows), Val::Scalar(columns)]),
            ("shape", []) => Val::array(vec![Val::Scalar(rows), Val::Scalar(columns)]),
            ("view" | "view_mut", []) => Val::Matrix(operand),
            ("row" | "row_mut", [index]) => {
                let index = self.index_value(index.clone())?;
                self.check_index(index, rows);
                Val::Row(Row {
                    operand,
                    outer: Some(index),
                    start: self.size(0),
                    len: columns,
                })
            }
            _ => return Ok(None),
        }))
    }

    fn option_method(
        &mut self,
        place: Place,
        present: Value,
        content: &Val,
        name: &str,
        args: &[Val],
    ) -> Res<Option<Val>> {
        let some = |content: Val| Val::Option(present, Rc::new(content));
        Ok(Some(match (name, args) {
            ("is_some", []) => Val::Scalar(present),
            ("is_none", []) => Val::Scalar(self.op(Op::Not, &[present])),
            ("as_mut", []) if !matches!(content, Val::Ref(_) | Val::Row(_)) => {
                some(Val::Ref(Rc::new(place.then(super::place::Step::Part(0)))))
            }
            ("as_ref" | "as_mut" | "as_deref_mut", []) => some(content.clone()),
            ("copied" | "cloned" | "as_deref", []) => some(self.plain(content.clone())?),
            ("unwrap", []) => {
                self.check(present, "called `unwrap` on `None`");
                content.clone()
            }
            ("unwrap_or", [default]) => {
                self.branch(present, &mut |_| Ok(content.clone()), &mut |_| {
                    Ok(default.clone())
                })?
            }
            ("map" | "is_some_and", [function]) | ("map_or", [_, function]) => {
                let mut apply = |this: &mut Self| {
                    let result = this.apply(function, vec![content.clone()])?;
                    Ok(if name == "map" {
                        some(this.settle(result)?)
                    } else {
                        result
                    })
                };
                let absent = match name {
                    "map" => some(Val::Unset),
                    "map_or" => args[0].clone(),
                    _ => Val::Scalar(self.no),
                };
                self.branch(present, &mut apply, &mut |_| Ok(absent.clone()))?
            }
            _ => return Ok(None),
        }))
    }

    /// The library function is chosen at the end, by the type of the result.
    fn draw(&mut self, counter: usize, name: &str, turbofish: Option<&Shape>) -> Res<Option<Val>> {
        let class = match name {
            "uniform" | "normal" => Class::Float,
            "bits" => Class::Int,
            _ => return Ok(None),
        };
        let mut args = self.slots[counter].scalars();
        args.extend(
            [
                SystemValue::Index,
                SystemValue::SeedKey,
                SystemValue::SeedOffset,
            ]
            .map(|part| self.context(part, Scalar::U64)),
        );
        let vars = [self.types.fresh(class), self.var_of(Scalar::U32)];
        let results = self.call_named(name, args, &vars);
        self.slots[counter] = Val::Scalar(results[1]);
        self.ascribe(Val::Scalar(results[0]), turbofish.unwrap_or(&Shape::Infer))
            .map(Some)
    }
}
