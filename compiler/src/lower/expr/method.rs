//! Method look-up, which serves method calls, operators, and associated functions and constants.
//!
//! A method is either an intrinsic, which emits IR directly, or an item of an `impl` block, which is
//! found by the receiver's type and the name, and inlined. The library holds those blocks.

use std::rc::Rc;

use syn::{Expr, ExprMethodCall, ImplItem, ItemImpl, PathArguments, ReceiverKind};

use super::macros::string_literal;
use crate::builtins::operations;
use crate::ir::{FailureKind, Scalar, SystemValue};
use crate::lower::library;
use crate::lower::{Generics, InlineFrame, Lowerer, Place, Res, Step, SymValue, Ty, TyConstraint};

/// An item of an `impl` block, and a frame with the block's generics.
pub(crate) struct Found(Rc<ItemImpl>, Rc<InlineFrame>);

impl Found {
    fn receiver(&self) -> Option<&ReceiverKind> {
        let ImplItem::Fn(function) = &self.0.items[0] else {
            return None;
        };
        Some(&function.sig.receiver()?.kind)
    }
}

/// Whether an `impl` for the type `expected` serves a value of the type `found`. A generic one is for numbers.
fn fits(expected: &Ty, found: &Ty) -> bool {
    match (expected, found) {
        (Ty::Adt(def, _), _) => found.is_adt(&def.name),
        (Ty::View(_, rank), Ty::View(_, found)) => rank == found,
        (Ty::View(_, 1), Ty::Array(_)) => true,
        (Ty::Var(_) | Ty::Scalar(_), Ty::Var(_) | Ty::Scalar(_)) => true,
        _ => false,
    }
}

impl Lowerer {
    /// A chain may be thousands of calls long, so it is walked by a loop.
    pub(super) fn method_expr(&mut self, last: &ExprMethodCall, expected: &Ty) -> Res<SymValue> {
        let chain = Vec::from_iter(std::iter::successors(Some(last), |call| {
            match &*call.receiver {
                Expr::MethodCall(inner) => Some(inner),
                _ => None,
            }
        }));
        let first = super::ungrouped(&chain[chain.len() - 1].receiver);
        // Shared references are not tracked, so only the syntax can rule one out.
        let mut may_be_reference = !matches!(
            first,
            Expr::Binary(_) | Expr::Unary(_) | Expr::Cast(_) | Expr::Lit(_) | Expr::Index(_)
        );
        let mut receiver = self.place(first)?;
        for call in chain.into_iter().rev() {
            let (name, (_, value)) = (call.method.to_string(), self.autoderef(receiver.clone())?);
            if let (SymValue::Scalar(number), true) = (&value, self.env.frame.is_outermost()) {
                self.number_methods.push((
                    call.method.clone(),
                    self.var(*number),
                    may_be_reference,
                ));
            }
            may_be_reference = !matches!(value, SymValue::Scalar(_));
            // A receiver that is passed by value is read before the arguments, which may change it.
            let by_value = match &value {
                SymValue::Scalar(_) | SymValue::View(_) => true,
                SymValue::Adt(..) => !call.args.is_empty(),
                _ => name == "map" && value.parts().is_some(),
            };
            if by_value && !self.borrows_mutably(&value, &name) {
                receiver = Place::of(value);
            }
            let expected = if std::ptr::eq(call, last) {
                expected
            } else {
                &Ty::Infer
            };
            receiver = Place::of(match self.marked_method_call(&receiver, call, expected)? {
                Some(result) => result,
                None => self.method_link(receiver, &name, call)?,
            });
        }
        self.read(&receiver)
    }

    fn method_link(&mut self, receiver: Place, name: &str, call: &ExprMethodCall) -> Res<SymValue> {
        // Text is no value in a kernel, so the message cannot be passed on to the library.
        if let ("expect", Some(message)) = (name, call.args.first().and_then(string_literal)) {
            self.blame(call.method.span());
            let present = self.method(receiver.clone(), "is_some", Vec::new(), &Ty::Infer)?;
            self.check(FailureKind::Other, present.scalars()[0], &message);
            return self.method(receiver, "unwrap_unchecked", Vec::new(), &Ty::Infer);
        }
        // The methods that a marked type derives take others of its type.
        let (_, value) = self.autoderef(receiver.clone())?;
        let like = if value.is_marked() {
            self.type_of(&value)
        } else {
            Ty::Infer
        };
        let args = self
            .method_arguments(&receiver, call)?
            .into_iter()
            .map(|arg| self.expr_as(arg, &like))
            .collect::<Res<_>>()?;
        self.blame(call.method.span());
        let written = call
            .turbofish
            .clone()
            .map(PathArguments::AngleBracketed)
            .unwrap_or_default();
        let turbofish = match crate::lower::ty::type_arguments(&written).next() {
            // A `Vec` is a type only where a variable's may stand.
            Some(collection) if name == "collect" => self.ty(collection)?,
            _ => self.turbofish(&written)?,
        };
        self.method(receiver, name, args, &turbofish)
    }

    pub(crate) fn method(
        &mut self,
        receiver: Place,
        name: &str,
        mut args: Vec<SymValue>,
        turbofish: &Ty,
    ) -> Res<SymValue> {
        let is_borrowed = self.pointee(&receiver).is_some();
        let (place, value) = self.autoderef(receiver)?;
        if let Some(result) = self.implied_method(&place, &value, name, &args)? {
            return Ok(result);
        }
        if let Some(result) = self.order_method(&place, &value, name, &args)? {
            return Ok(result);
        }
        let intrinsic = match (&value, name) {
            (SymValue::View(view), "clone") if self.working.holds(view) => {
                Some(self.copy_to_vec(view)?)
            }
            (_, "clone") if args.is_empty() => Some(self.cloned(value.clone())?),
            (SymValue::Path(table), "len") => Some(self.constant_len(table)),
            (SymValue::Path(_), "iter" | "into_iter" | "map") => {
                return self.unexpected("an array", &value);
            }
            (SymValue::Path(constant), _) => {
                let number = self.read_constant(constant);
                return self.method(Place::of(number), name, args, turbofish);
            }
            (SymValue::Scalar(number), _) => self.number_method(*number, name, &args)?,
            (SymValue::View(_) | SymValue::Array(_), _) => {
                self.sequence_method(&place, &value, name, &args)?
            }
            (SymValue::Range(range), "contains") if args.len() == 1 => {
                Some(self.range_contains(*range, args[0].clone())?.into())
            }
            (
                SymValue::Range(_) | SymValue::Iter(_),
                "nth" | "find_map" | "rfind" | "rposition",
            ) => self.derived_search(place.clone(), name, &args)?,
            (SymValue::Range(_) | SymValue::Iter(_), _) => {
                let advances = is_borrowed
                    || matches!(
                        name,
                        "any" | "all" | "position" | "find" | "next" | "by_ref"
                    );
                let iter = if advances {
                    self.borrowed_iterator(place.clone())?
                } else {
                    self.iterator(value.clone())?
                };
                self.iterator_method(&iter, name, &args, turbofish)?
            }
            (SymValue::Adt(def, _), "uniform" | "normal" | "bits") if def.name == "Rng" => {
                Some(self.draw(&place, name, turbofish)?)
            }
            (SymValue::Adt(..), _) => None,
            _ => return self.unexpected("a value with methods", &value),
        };
        if let Some(result) = intrinsic {
            return Ok(result);
        }
        let owner = self.type_of(&value);
        args.insert(0, value);
        let Some(found) = self.find_item(&owner, name, &args)? else {
            return self.no_method(&args[0], name);
        };
        if let Some(ReceiverKind::Reference(.., Some(_))) = found.receiver() {
            args[0] = place.borrow();
        }
        self.call_item(&found, args)
    }

    /// Whether a call of this method takes `&mut self`.
    fn borrows_mutably(&mut self, receiver: &SymValue, name: &str) -> bool {
        if receiver.is_marked() || !matches!(receiver, SymValue::Adt(..)) {
            return self.has_mutating_method(receiver, name);
        }
        let owner = self.type_of(receiver);
        let found = self.find_item(&owner, name, &[]).ok().flatten();
        found.is_some_and(|it| matches!(it.receiver(), Some(ReceiverKind::Reference(.., Some(_)))))
            || self.has_mutating_method(receiver, name)
    }

    /// `Type::name(args)`.
    pub(crate) fn associated_function(
        &mut self,
        owner: &Ty,
        name: &str,
        mut args: Vec<SymValue>,
    ) -> Res<SymValue> {
        if name == "default" && args.is_empty() {
            return self.default_value(owner);
        }
        if let Some(ty) = self.types.number(owner) {
            return self.number_function(ty, name, args);
        }
        match self.find_item(owner, name, &args)? {
            Some(found) if found.receiver().is_some() && !args.is_empty() => {
                let receiver = self.ascribe(args.remove(0), owner)?;
                self.method(Place::of(receiver), name, args, &Ty::Infer)
            }
            Some(found) => self.call_item(&found, args),
            None => self
                .ascribe(SymValue::Unset, owner)
                .and_then(|value| self.no_method(&value, name)),
        }
    }

    /// The item of this name for a type. Among the `impl`s of an operator's trait, the arguments choose.
    pub(crate) fn find_item(
        &mut self,
        owner: &Ty,
        name: &str,
        args: &[SymValue],
    ) -> Res<Option<Found>> {
        let parse = || library::impls(name).map(Rc::new).collect();
        for block in self.impls.entry(name.into()).or_insert_with(parse).clone() {
            let (is_public, signature) = match &block.items[0] {
                ImplItem::Fn(item) => (
                    matches!(item.vis, syn::Visibility::Public(_)),
                    Some(&item.sig),
                ),
                _ => (true, None),
            };
            let own = signature
                .into_iter()
                .flat_map(|signature| signature.generics.type_params());
            let fresh = |param: &syn::TypeParam| {
                (
                    param.ident.to_string(),
                    Ty::Var(self.types.fresh(TyConstraint::of(param))),
                )
            };
            let mut generics = Generics::default();
            generics
                .types
                .extend(block.generics.type_params().chain(own).map(fresh));
            let self_type = Ty::parse(&block.self_ty, &generics)?;
            generics.types.push(("Self".into(), self_type.clone()));
            let applies = match (&block.trait_, signature) {
                (Some(_), Some(signature)) => crate::syntax::params(signature)
                    .zip(args.iter().skip(1))
                    .all(|(param, arg)| {
                        Ty::parse(&param.ty, &generics)
                            .is_ok_and(|ty| fits(&ty, &self.type_of(arg)))
                    }),
                _ => is_public || self.in_library(),
            };
            if applies && fits(&self_type, owner) {
                self.unify_types(&self_type, owner)?;
                let frame = InlineFrame {
                    generics,
                    ..InlineFrame::default()
                };
                return Ok(Some(Found(block, Rc::new(frame))));
            }
        }
        Ok(None)
    }

    /// Inlines a function, or the value of a constant. A function `name` takes its derivative from
    /// `vjp_name(args.., result, cotangent)`, if the type has that.
    pub(super) fn call_item(
        &mut self,
        Found(block, frame): &Found,
        args: Vec<SymValue>,
    ) -> Res<SymValue> {
        self.in_frame(frame.clone(), |this| {
            let function = match &block.items[0] {
                ImplItem::Fn(function) => function,
                ImplItem::Const(constant) => {
                    return this.constant_item(&constant.ty, &constant.expr);
                }
                _ => unreachable!("the library lists only functions and constants"),
            };
            let args = this.typed_args(&function.sig, args)?;

            let result = this.inline(&function.sig, &function.block, args.clone())?;
            let (owner, name) = (
                this.ty(&block.self_ty)?,
                format!("vjp_{}", function.sig.ident),
            );
            let rule = this
                .with_rules
                .then(|| this.find_item(&owner, &name, &[]))
                .transpose()?;
            let Some(rule) = rule.flatten() else {
                return Ok(result);
            };
            this.with_rule(
                &function.sig,
                &args,
                result.clone(),
                &mut |this, cotangent| {
                    this.call_item(&rule, [&args[..], &[result.clone(), cotangent]].concat())
                },
            )
        })
    }

    fn no_method(&self, receiver: &SymValue, name: &str) -> Res<SymValue> {
        let help = match (receiver, name) {
            (SymValue::Scalar(_), _) => {
                let help = match operations::find(name) {
                    Some(operation) if operation.spelling == operations::Spelling::Prelude => {
                        &format!("call the prelude's `{name}(x)`")
                    }
                    _ => {
                        "write it with the methods that the manual lists, or call it in a `#[fused_fn(opaque)]` helper"
                    }
                };
                return self.unavailable(format!("the method `{name}`"), help);
            }
            _ if receiver.is_marked() => return self.no_marked_item(receiver.describe(), name),
            (SymValue::Adt(def, _), _) => &def.help,
            (_, "to_vec" | "to_owned") => {
                "write into an `#[out]` row or a `vec![value; len]`, or build an array with `std::array::from_fn`"
            }
            _ if name.starts_with("binary_search") => {
                "use `partition_point`, which gives no `Result`"
            }
            _ if name.starts_with("select_nth_unstable") => "sort the row, and index it",
            _ => "write it as a `for` loop",
        };
        self.unavailable(format!("`{name}` of {}", receiver.describe()), help)
    }

    /// Draws a random number. The type of the result chooses the library function, once it is known.
    fn draw(&mut self, rng: &Place, name: &str, ty: &Ty) -> Res<SymValue> {
        let counter = rng.clone().then(Step::Part(0));
        let mut args = self.read(&counter)?.scalars();
        let stream = [
            SystemValue::Index,
            SystemValue::SeedKey,
            SystemValue::SeedOffset,
        ];
        args.extend(stream.map(|part| self.system_value(part, Scalar::U64)));
        let kind = if name == "bits" {
            TyConstraint::Int
        } else {
            TyConstraint::Float
        };
        let vars = [self.types.fresh(kind), self.var(args[0])];
        let [number, drawn] = vars.map(|var| self.new_value(var));
        self.call_named(name, args, vec![number, drawn]);
        self.write(&counter, drawn.into())?;
        self.ascribe(number.into(), ty)
    }
}
