//! Paths: variables, std's constants, and named constants.
//!
//! A macro cannot see a named constant's value or type. Its type is inferred from its use, the IR
//! refers to it by number, and the expansion declares it, so that rustc checks the type and supplies
//! the value.

use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, ExprPath, UnOp};

use super::literal::{ASSOCIATED, Literal};
use crate::ir::{CalleePath, Constant, InstKind, Scalar, Value};
use crate::lower::value::UnresolvedPath;
use crate::lower::{
    Binding, Declared, InlineFrame, Lowerer, Place, Res, Root, Storage, SymValue, Ty, TyConstraint,
    TyVar,
};
use crate::syntax::bundle::spelling;
use crate::syntax::error::refuse;
use crate::syntax::last_name;
use crate::syntax::path::is_std;

pub(crate) const ANNOTATE: &str = "a macro cannot see a constant's type, so bind it first, with its type written out, as in `let table: [f64; 12] = TABLE;` or `let v: Vec3 = Vec3::ZERO;`";

/// A named constant whose number type may not be known yet.
#[derive(Clone)]
pub(crate) struct PendingConstant {
    pub(crate) expr: Expr,
    pub(crate) callee_path: CalleePath,
    /// A number, or arrays and structs of numbers of one type.
    pub(crate) ty: Ty,
    /// The type of its numbers.
    pub(crate) var: TyVar,
    /// Whether it is read with `as`, so that its own type does not matter.
    pub(crate) is_cast: bool,
}

impl UnresolvedPath {
    /// Whether it is spelled as a constant, rather than as a function.
    pub(crate) fn looks_constant(&self) -> bool {
        !matches!(&self.expr, Expr::Path(path) if !last_name(&path.path).starts_with(char::is_uppercase))
    }

    fn pending(&self, ty: Ty, var: TyVar) -> PendingConstant {
        let (expr, callee_path) = (self.expr.clone(), self.env.frame.callee_path.clone());
        PendingConstant {
            expr,
            callee_path,
            ty,
            var,
            is_cast: false,
        }
    }
}

impl Lowerer {
    pub(crate) fn path_place(&mut self, path: &ExprPath) -> Res<Place> {
        let last = &path.path.segments[path.path.segments.len() - 1].ident;
        self.blame(last.span());
        let found = path
            .path
            .get_ident()
            .and_then(|name| self.scopes.locate(&self.env, name));
        Ok(Place::of(
            match found.map(|(binding, env)| (binding.clone(), env)) {
                Some((Binding::Slot(slot), _)) => return Ok(Place::at(Root::Slot(slot))),
                Some((Binding::Value(value), _)) => value,
                Some((Binding::Import(value), _)) => value.into(),
                Some((Binding::Const(item), env)) => {
                    self.within(&env, |this| this.constant_item(&item.ty, &item.expr))?
                }
                None => match self.known_path(path)? {
                    Some(value) => value,
                    None => {
                        self.check_visible(path)?;
                        // The constants of `f16` and `bf16` have that type.
                        let owner = self.path_type(&path.path, 1).unwrap_or_default();
                        let var = match owner {
                            Some(Ty::Scalar(half)) if half.is_half() => self.types.exactly(half),
                            _ => self.types.fresh(TyConstraint::Number),
                        };
                        let (expr, env) = (Expr::Path(path.clone()), self.env.clone());
                        SymValue::Path(Rc::new(UnresolvedPath { expr, env, var }))
                    }
                },
            },
        ))
    }

    /// A constant whose source is in view is lowered wherever it is used.
    pub(super) fn constant_item(&mut self, ty: &syn::Type, value: &Expr) -> Res<SymValue> {
        let ty = self.ty(ty)?;
        let value = self.deeper(|this| this.expr_as(value, &ty))?;
        self.ascribe(value, &ty)
    }

    /// A constant of std or of the library, or an enum's variant that has no fields.
    fn known_path(&mut self, path: &ExprPath) -> Res<Option<SymValue>> {
        if let Some(value) = self.marked_constant(path, &Ty::Infer)? {
            return Ok(Some(value));
        }
        let (names, name) = (
            self.env.frame.generics.items.expanded(&path.path),
            last_name(&path.path),
        );
        let name = names.last().cloned().unwrap_or(name);
        if path.qself.is_some() || !name.starts_with(char::is_uppercase) {
            return Ok(None);
        }
        if let Some(item) = self
            .in_library()
            .then(|| crate::lower::library::constant(&names[0]))
            .flatten()
        {
            return self
                .in_frame(InlineFrame::default(), |this| {
                    this.constant_item(&item.ty, &item.expr)
                })
                .map(Some);
        }
        if let Some((ty, variant)) = self.variant_at(&path.path)? {
            return Ok(self.construct(&ty, variant, Vec::new()).ok());
        }
        let owner = match &names[usize::from(is_std(&names[0]) || names[0] == "half")..] {
            [ty, module, _] if module == "consts" => {
                return Ok(self.std_constant(ty, &name).map(SymValue::from));
            }
            [_, _] => self
                .path_type(&path.path, 1)
                .unwrap_or_default()
                .unwrap_or(Ty::Infer),
            _ => return Ok(None),
        };
        let Some(var) = self.types.number(&owner) else {
            let found = self.find_item(&owner, &name, &[])?;
            return found
                .map(|found| self.call_item(&found, Vec::new()))
                .transpose();
        };
        let value = match (
            ASSOCIATED.into_iter().find(|known| *known == name),
            self.types.known(var),
        ) {
            (Some(name), _) => self.literal(Literal::Associated(name), var),
            (_, Some(ty)) if name == "BITS" => {
                self.integer(self.on_target(ty).bits().into(), Scalar::U32)
            }
            _ => return Ok(None),
        };
        Ok(Some(value.into()))
    }

    /// `TABLE.len()`, which is itself a constant.
    pub(super) fn constant_len(&mut self, table: &UnresolvedPath) -> SymValue {
        let (whole, env, var) = (
            &table.expr,
            table.env.clone(),
            self.types.exactly(Scalar::Usize),
        );
        let expr = syn::parse_quote!(#whole.len());
        SymValue::Path(Rc::new(UnresolvedPath { expr, env, var }))
    }

    pub(crate) fn add_constant(&mut self, constant: PendingConstant) -> usize {
        self.constants.push(constant);
        self.constants.len() - 1
    }

    /// Reads a named constant as a number.
    pub(crate) fn read_constant(&mut self, path: &UnresolvedPath) -> Value {
        let constant = self.add_constant(path.pending(Ty::Var(path.var), path.var));
        self.emit(InstKind::Constant(constant), &[], path.var)
    }

    /// Reads `expr as T` as one constant, if it is made of named constants and literals. Their own
    /// type, which nothing shows, then does not matter.
    pub(super) fn constant_cast(&mut self, expr: &Expr, var: TyVar) -> Option<Value> {
        let (mut parts, mut is_named) = (vec![expr], false);
        let can_declare = !self.in_library() && self.env.frame.generics.items.module().is_none();
        while let Some(part) = parts.pop().filter(|_| can_declare) {
            match super::ungrouped(part) {
                Expr::Lit(_) => {}
                Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => {
                    parts.push(&unary.expr)
                }
                Expr::Binary(binary) => parts.extend([&*binary.left, &*binary.right]),
                Expr::Path(path) => {
                    // The expansion declares the constant where neither variables nor generics exist.
                    let first = &path.path.segments[0].ident;
                    let is_variable =
                        path.path.is_ident(first) && self.scopes.find(&self.env, first).is_some();
                    if is_variable || self.env.frame.generics.get(&first.to_string()).is_some() {
                        return None;
                    }
                    is_named |= self.known_path(path).ok()?.is_none();
                }
                _ => return None,
            }
        }
        let (expr, env) = (is_named.then(|| expr.clone())?, self.env.clone());
        let value = self.read_constant(&UnresolvedPath { expr, env, var });
        self.constants.last_mut()?.is_cast = true;
        Some(value)
    }

    /// Reads a named constant as a struct, or gives a view of it as an array.
    pub(crate) fn constant_of_type(&mut self, path: &UnresolvedPath, ty: &Ty) -> Res<SymValue> {
        let ty = &self.types.deep(ty);
        if !is_table(ty) {
            return self.constant_parts(path, ty);
        }
        let (var, mut shape) = (self.types.fresh(TyConstraint::Number), Vec::new());
        let ty = self.table_type(ty, var, &mut shape)?;
        let constant = self.add_constant(path.pending(ty, var));
        let table = self.whole_view(Storage::Constant(constant), shape);
        if table.rank() == 0 {
            self.load(&table)
        } else {
            Ok(SymValue::View(table))
        }
    }

    /// Reads each number in a named constant as a constant of its own, such as `LIGHTS[1].colour.x`.
    fn constant_parts(&mut self, path: &UnresolvedPath, ty: &Ty) -> Res<SymValue> {
        let whole = &path.expr;
        let part = |this: &mut Self, expr: Expr, ty: &Ty| {
            let (env, var) = (path.env.clone(), this.types.fresh(TyConstraint::Number));
            let part = this.ascribe(
                SymValue::Path(Rc::new(UnresolvedPath { expr, env, var })),
                ty,
            )?;
            this.materialize(part)
        };
        let (value, mut parts) = (self.ascribe(SymValue::Unset, ty)?, Vec::new());
        match (ty, ty.as_array()) {
            (_, Some((element, len))) => {
                for index in 0..len {
                    parts.push(part(self, syn::parse_quote!(#whole[#index]), element)?);
                }
            }
            (Ty::Tuple(types), _) => {
                for (member, ty) in (0..).map(syn::Index::from).zip(types) {
                    parts.push(part(self, syn::parse_quote!((#whole).#member), ty)?);
                }
            }
            (Ty::Adt(def, args), _) if !def.is_enum() => {
                for (position, ty) in def.field_types(args).enumerate() {
                    let member = def.member(position);
                    parts.push(part(self, syn::parse_quote!((#whole).#member), &ty)?);
                }
            }
            (Ty::Adt(def, _), _) if def.tag_is_discriminant => {
                let (expr, env, var) = (
                    whole.clone(),
                    path.env.clone(),
                    self.var(value.scalars()[0]),
                );
                parts.push(
                    self.read_constant(&UnresolvedPath { expr, env, var })
                        .into(),
                );
                self.constants
                    .last_mut()
                    .into_iter()
                    .for_each(|tag| tag.is_cast = true);
            }
            _ => {
                let problem = format!(
                    "a macro cannot see the value of this constant, which is {}",
                    value.describe()
                );
                let help = "write its value here, or define it in a `#[fused] mod` and read it through a function or a type of that module";
                return self.error(problem, help);
            }
        }
        Ok(value.with_parts(parts))
    }

    /// The type with `var` for each of its numbers. Adds the lengths of its arrays to `shape`.
    fn table_type(&mut self, ty: &Ty, var: TyVar, shape: &mut Vec<Value>) -> Res<Ty> {
        let ty = &*self.types.shallow(ty);
        match (ty, ty.as_array()) {
            (_, Some((element, len))) => {
                shape.push(self.size(len));
                Ok(Ty::array(self.table_type(element, var, shape)?, len))
            }
            (Ty::Adt(def, args), _) if !def.is_enum() && args.len() == 1 => Ok(Ty::Adt(
                def.clone(),
                vec![self.table_type(&args[0], var, shape)?],
            )),
            (Ty::Scalar(_) | Ty::Var(_) | Ty::Infer, _) => {
                self.unify_types(ty, &Ty::Var(var)).map(|()| Ty::Var(var))
            }
            _ => self.error("the length of this constant is not known", ANNOTATE),
        }
    }

    /// Fixes a constant's type, once inference is done. A `widened` integer is read as `i64`.
    pub(crate) fn resolve_constant(
        &self,
        constant: &PendingConstant,
        widened: bool,
    ) -> syn::Result<(Constant, Declared)> {
        let expr = &constant.expr;
        let Some(scalar) = self.types.known(constant.var) else {
            let name = expr.to_token_stream().to_string().replace(' ', "");
            return Err(refuse(
                expr,
                format!("the type of `{name}` cannot be inferred here"),
                ANNOTATE,
            ));
        };
        let ty = constant.ty.tokens(scalar);
        let value = match (constant.is_cast, widened) {
            (true, _) => quote!((#expr) as #ty),
            (_, true) => quote!(::fused_kernel::__private::support::any_integer((#expr) as i128)),
            _ => quote!(#expr),
        };
        let declared = declaration(ty, value);
        let len = (!matches!(constant.ty, Ty::Var(_))).then(|| constant.ty.scalars());
        let (scalar, callee_path) = (self.on_target(scalar), constant.callee_path.clone());
        Ok((
            Constant {
                scalar,
                len,
                callee_path,
                key: declared.key,
            },
            declared,
        ))
    }
}

pub(crate) fn declaration(ty: TokenStream, value: TokenStream) -> Declared {
    let key = crate::content_hash(spelling(quote!(#value: #ty)).as_bytes()) as u64;
    Declared { key, ty, value }
}

/// Whether a constant of this type is one flat array of numbers, or would be if its lengths were known.
fn is_table(ty: &Ty) -> bool {
    match ty {
        Ty::Array(parts) => is_table(&parts[0]) || ty.as_array().is_none(),
        Ty::Adt(..) => ty.is_adt("Complex"),
        _ => !matches!(ty, Ty::Tuple(_)),
    }
}
