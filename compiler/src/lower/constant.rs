//! Paths: variables, std's constants, and named constants, whose values only rustc knows.

use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, ExprPath, UnOp};

use super::infer::{Class, Var};
use super::literal::{ASSOCIATED, Literal};
use super::scope::{Binding, Frame};
use super::val::{Named, Table, Val};
use super::{Lowerer, Res};
use crate::ir::{Constant, InstKind, Op, Route, Scalar, Value};
use crate::syntax::bundle::spelling;
use crate::syntax::error::refuse;
use crate::syntax::path::{is_std, names};
use crate::syntax::shape::Number;

pub(super) const ANNOTATE: &str = "a macro cannot see a constant's type, so bind it first, with its type written out, as in `let table: [f64; 12] = TABLE;`";

/// A named constant whose type may be open.
pub(super) struct Pending {
    expr: Expr,
    route: Route,
    var: Var,
    lengths: Vec<usize>,
    complex: bool,
    /// Whether it is read with `as`.
    cast: bool,
}

/// A constant for the expansion to define beside the function that names it.
#[derive(Clone)]
pub(crate) struct Declared {
    pub(crate) key: u64,
    pub(crate) ty: TokenStream,
    pub(crate) value: TokenStream,
}

impl Named {
    /// Whether it is spelled as a constant, rather than as a function.
    pub(super) fn looks_constant(&self) -> bool {
        !matches!(&self.expr, Expr::Path(path) if !crate::syntax::last_name(&path.path).starts_with(char::is_uppercase))
    }
}

impl Lowerer {
    pub(super) fn variable(&self, path: &ExprPath) -> Option<Binding> {
        self.scopes.find(&self.env, path.path.get_ident()?).cloned()
    }

    pub(super) fn path_expr(&mut self, path: &ExprPath) -> Res<Val> {
        let names = names(&path.path);
        if let Some(last) = path.path.segments.last() {
            self.span = last.ident.span();
        }
        match self.variable(path) {
            Some(Binding::Value(value)) => return Ok(value),
            Some(Binding::Import(value)) => return Ok(Val::Scalar(value)),
            Some(Binding::Slot(slot)) => {
                return self.read(&super::place::Place::at(super::place::Root::Slot(slot)));
            }
            Some(Binding::Const(constant)) => {
                let (_, env) = self
                    .scopes
                    .locate(&self.env, &path.path.segments[0].ident)
                    .expect("it was just found");
                return self.within(&env, |this| this.constant_item(&constant));
            }
            None => {}
        }
        if let Some(value) = self.known_path(&names) {
            return Ok(value);
        }
        if let Some(constant) = self
            .in_library()
            .then(|| super::library::constant(&names[0]))
            .flatten()
        {
            let env = self.scopes.root(Rc::new(Frame::default()));
            return self.within(&env, |this| this.constant_item(&constant));
        }
        let var = match &names[..] {
            [.., owner, _] if Scalar::from_name(owner).is_some_and(Scalar::is_half) => {
                self.named_type(owner)
            }
            _ => None,
        };
        Ok(self.named(Expr::Path(path.clone()), var))
    }

    pub(super) fn named(&mut self, expr: Expr, var: Option<Var>) -> Val {
        let var = var.unwrap_or_else(|| self.types.fresh(Class::Any));
        Val::Path(Rc::new(Named {
            expr,
            env: self.env.clone(),
            route: self.env.frame.route.clone(),
            var,
        }))
    }

    pub(super) fn named_type(&mut self, name: &str) -> Option<Var> {
        Number::named(name, &self.env.frame.generic_names).map(|number| self.number_type(&number))
    }

    fn known_path(&mut self, names: &[String]) -> Option<Val> {
        let names = names.iter().map(String::as_str).collect::<Vec<_>>();
        let names = names.strip_prefix(&["half"]).unwrap_or(&names);
        let value = match names[usize::from(names.first().is_some_and(|root| is_std(root)))..] {
            ["None"] | ["Option", "None"] => {
                return Some(Val::Option(self.no, Rc::new(Val::Unset)));
            }
            [
                "Complex" | "Complex32" | "Complex64",
                name @ ("ZERO" | "ONE" | "I"),
            ] => {
                let var = match names[0] {
                    "Complex" => self.types.fresh(Class::Float),
                    sized => self.var_of(if sized == "Complex32" {
                        Scalar::F32
                    } else {
                        Scalar::F64
                    }),
                };
                let [re, im] =
                    ["ONE", "I"].map(|unit| self.literal(Literal::Int((name == unit).into()), var));
                return Some(Val::Complex(re, im));
            }
            [ty, "consts", name] => self.std_constant(ty, name)?,
            [ty, "BITS"] => {
                let var = self.named_type(ty)?;
                let bits = self.on_target(self.types.known(var)?).bits();
                self.integer(bits.into(), Scalar::U32)
            }
            [ty, name] => {
                let name = ASSOCIATED.into_iter().find(|known| *known == name)?;
                let var = self.named_type(ty)?;
                self.literal(Literal::Associated(name), var)
            }
            _ => return None,
        };
        Some(Val::Scalar(value))
    }

    fn pend(&mut self, constant: Pending) -> usize {
        self.constants.push(constant);
        self.constants.len() - 1
    }

    pub(super) fn read_constant(&mut self, named: &Named) -> Value {
        let (expr, route) = (named.expr.clone(), named.route.clone());
        let number = self.pend(Pending {
            expr,
            route,
            var: named.var,
            lengths: Vec::new(),
            complex: false,
            cast: false,
        });
        self.emit(InstKind::Constant(number), &[], named.var)
    }

    /// Reads `expr as T` as one constant, if it is made of named constants: their own type, which
    /// nothing tells us, then does not matter.
    pub(super) fn constant_cast(&mut self, expr: &Expr, var: Var) -> Option<Value> {
        let (mut pending, mut named) = (vec![expr], false);
        while let Some(part) = pending.pop() {
            match part {
                Expr::Lit(_) => {}
                Expr::Paren(inner) => pending.push(&inner.expr),
                Expr::Group(inner) => pending.push(&inner.expr),
                Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => {
                    pending.push(&unary.expr)
                }
                Expr::Binary(binary) => pending.extend([&*binary.left, &*binary.right]),
                Expr::Path(path) if !self.in_library() && self.variable(path).is_none() => {
                    let names = names(&path.path);
                    if self.env.frame.generic_names.contains(&names[0]) {
                        return None;
                    }
                    named |= self.known_path(&names).is_none();
                }
                _ => return None,
            }
        }
        let route = self.env.frame.route.clone();
        let constant = named.then(|| Pending {
            expr: expr.clone(),
            route,
            var,
            lengths: Vec::new(),
            complex: false,
            cast: true,
        })?;
        let number = self.pend(constant);
        Some(self.emit(InstKind::Constant(number), &[], var))
    }

    /// Two constants that describe the integer type of a named constant of type `var`: 64 less its
    /// width in bits, and its value with every bit set.
    pub(super) fn width_constants(&mut self, var: Var) -> Option<[usize; 2]> {
        let named = |constant: &&Pending| {
            !constant.cast && constant.lengths.is_empty() && self.types.same(constant.var, var)
        };
        let Pending { expr, route, .. } = self.constants.iter().find(named)?;
        let exprs = [
            syn::parse_quote!(64 - 8 * ::core::mem::size_of_val(&#expr)),
            syn::parse_quote!(!#expr.wrapping_sub(#expr)),
        ];
        let route = route.clone();
        Some(exprs.map(|expr| {
            self.pend(Pending {
                expr,
                route: route.clone(),
                var,
                lengths: Vec::new(),
                complex: false,
                cast: true,
            })
        }))
    }

    pub(super) fn table(
        &mut self,
        named: &Named,
        lengths: Vec<usize>,
        complex: bool,
        var: Var,
    ) -> Val {
        let (expr, route) = (named.expr.clone(), named.route.clone());
        let constant = self.pend(Pending {
            expr,
            route,
            var,
            lengths: lengths.clone(),
            complex,
            cast: false,
        });
        let table = Table {
            constant,
            offset: self.size(0),
            lengths: lengths.into(),
            complex,
        };
        if table.lengths.is_empty() {
            self.read_table(&table)
        } else {
            Val::Table(table)
        }
    }

    pub(super) fn table_type(&self, table: &Table) -> Var {
        self.constants[table.constant].var
    }

    pub(super) fn read_table(&mut self, table: &Table) -> Val {
        let mut positions = 0..;
        Self::assemble(&table.lengths, table.complex, &mut || {
            let position = self.size(positions.next().unwrap_or_default());
            let index = self.op(Op::Add, &[table.offset, position]);
            self.emit(
                InstKind::LoadConst(table.constant),
                &[index],
                self.table_type(table),
            )
        })
    }

    /// Fixes a constant's type, once inference is done.
    pub(super) fn resolve_constant(&mut self, number: usize) -> syn::Result<(Constant, Declared)> {
        let var = self.constants[number].var;
        // An integer that is only compared, counted to or cast is the same in any type that holds it.
        if self.types.class(var) == Class::Int && !self.types.is_computed(var) {
            let _ = self.types.constrain(var, Class::Is(Scalar::I64));
            self.widened.push(var);
        }
        let Pending {
            expr,
            route,
            lengths,
            complex,
            cast,
            ..
        } = &self.constants[number];
        let Some(scalar) = self.types.known(var) else {
            let name = expr.to_token_stream().to_string().replace(' ', "");
            return Err(refuse(
                expr,
                format!("the type of `{name}` cannot be inferred here"),
                ANNOTATE,
            ));
        };
        let number_type = crate::expand::type_tokens(scalar);
        let element = if *complex {
            quote!(::fused_kernel::prelude::Complex<#number_type>)
        } else {
            number_type
        };
        let ty = lengths
            .iter()
            .rev()
            .fold(element, |inner, len| quote!([#inner; #len]));
        let value = if *cast {
            quote!((#expr) as #ty)
        } else if self
            .widened
            .iter()
            .any(|widened| self.types.same(*widened, var))
        {
            quote!(::fused_kernel::__private::support::any_integer((#expr) as i128))
        } else {
            expr.to_token_stream()
        };
        let key = crate::content_hash(spelling(quote!(#value: #ty)).as_bytes()) as u64;
        let len = (*complex || !lengths.is_empty())
            .then(|| lengths.iter().product::<usize>() << usize::from(*complex));
        Ok((
            Constant {
                scalar: self.on_target(scalar),
                len,
                route: route.clone(),
                key,
            },
            Declared { key, ty, value },
        ))
    }
}
