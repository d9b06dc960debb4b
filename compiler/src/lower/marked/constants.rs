//! Marked constants. Most are lowered where they are used. A table, or a number that a function
//! computes, is left to rustc: its module declares it, as a kernel does its named constants.

use std::rc::Rc;

use quote::ToTokens;
use syn::{Expr, ExprPath, ImplItem, Item};

use super::impls::as_function;
use crate::ir::Scalar;
use crate::lower::expr::{declaration, ungrouped};
use crate::lower::ty::check_cfg;
use crate::lower::value::UnresolvedPath;
use crate::lower::{Declared, Generics, InlineFrame, Lowerer, Res, SymValue, Ty, TyConstraint};
use crate::syntax::error::refuse;
use crate::syntax::path::{is_capitalised, is_std, names};
use crate::syntax::{ItemRef, Kind, Module, Namespace, ParsedFn, last_name};

/// The most numbers in an array that is lowered where it is used, and so held in registers.
const SMALL_ARRAY: usize = 16;

/// A constant that its module declares.
struct ByValue {
    /// The item that is the constant, or the `impl` that has it.
    position: usize,
    name: syn::Ident,
    /// Its path, from inside the module.
    path: Expr,
    ty: Ty,
    number: Scalar,
}

fn by_value(module: &Rc<Module>) -> Vec<ByValue> {
    let (mut all, names) = (
        Vec::new(),
        Generics::in_namespace(Namespace::Module(module.clone())),
    );
    for (position, item) in module.items.iter().enumerate() {
        let mut add = |attrs: &[syn::Attribute], name: &syn::Ident, path, ty: &syn::Type, value| {
            let Some(ty) = Ty::parse(ty, &names)
                .ok()
                .filter(|_| name != "_" && check_cfg(attrs).is_ok())
            else {
                return;
            };
            let innermost = std::iter::successors(Some(&ty), |ty| Some(ty.as_array()?.0)).last();
            if let Some(&Ty::Scalar(number)) = innermost
                && (ty.scalars() > SMALL_ARRAY || !is_plain(value, &names.items))
            {
                all.push(ByValue {
                    position,
                    name: name.clone(),
                    path,
                    ty,
                    number,
                });
            }
        };
        let path = |name: &syn::Ident, ty: &syn::Type| match ty {
            syn::Type::Reference(_) => syn::parse_quote!(*#name),
            _ => syn::parse_quote!(#name),
        };
        match item {
            Item::Const(it) => add(
                &it.attrs,
                &it.ident,
                path(&it.ident, &it.ty),
                &it.ty,
                &*it.expr,
            ),
            Item::Static(it) if matches!(it.mutability, syn::StaticMutability::None) => add(
                &it.attrs,
                &it.ident,
                path(&it.ident, &it.ty),
                &it.ty,
                &*it.expr,
            ),
            Item::Impl(block) if block.trait_.is_none() && block.generics.params.is_empty() => {
                for item in &block.items {
                    if let (ImplItem::Const(it), owner) = (item, &block.self_ty)
                        && !matches!(it.ty, syn::Type::Reference(_))
                    {
                        let (name, attrs) = (&it.ident, [&block.attrs[..], &it.attrs].concat());
                        add(
                            &attrs,
                            name,
                            syn::parse_quote!(<#owner>::#name),
                            &it.ty,
                            &it.expr,
                        );
                    }
                }
            }
            _ => {}
        }
    }
    all
}

/// Whether it is made of literals, operators and constants in view, which fold to a literal.
fn is_plain(expr: &Expr, namespace: &Namespace) -> bool {
    let is_plain = |expr: &Expr| is_plain(expr, namespace);
    match ungrouped(expr) {
        Expr::Lit(literal) => !matches!(literal.lit, syn::Lit::ByteStr(_) | syn::Lit::Char(_)),
        Expr::Unary(it) => is_plain(&it.expr),
        Expr::Reference(it) => is_plain(&it.expr),
        Expr::Cast(it) => is_plain(&it.expr),
        Expr::Binary(it) => is_plain(&it.left) && is_plain(&it.right),
        Expr::Array(it) => it.elems.iter().all(is_plain),
        Expr::Path(it) => {
            let expanded = namespace.expanded(&it.path);
            namespace.item(&names(&it.path), Kind::Value).is_some()
                || (is_std(&expanded[0]) && expanded.iter().any(|name| name == "consts"))
        }
        _ => false,
    }
}

/// The constants that a module's expansion declares.
pub(crate) fn declared_constants(module: &Rc<Module>) -> Vec<Declared> {
    let declare =
        |each: ByValue| declaration(each.ty.tokens(each.number), each.path.to_token_stream());
    by_value(module).into_iter().map(declare).collect()
}

impl Lowerer {
    /// The value of a const parameter, of a marked constant, or of an associated one.
    pub(crate) fn marked_constant(
        &mut self,
        written: &ExprPath,
        expected: &Ty,
    ) -> Res<Option<SymValue>> {
        let path = &written.path;
        if let Some(name) = path.get_ident()
            && let Some(value) = self.const_parameter(name)?
        {
            return Ok(Some(value));
        }
        if self.modules.0.is_empty() || self.in_library() {
            return Ok(None);
        }
        if let Some(member) = self
            .env
            .frame
            .generics
            .items
            .item(&names(path), Kind::Value)
        {
            return self.module_constant(&member, written);
        }
        if !is_capitalised(&last_name(path)) {
            return Ok(None);
        }
        let qualified = self.qualifiers(written).unwrap_or_default();
        let owner = match &qualified {
            Some((_, owner)) => owner.clone(),
            None => self.path_type(path, 1).unwrap_or_default(),
        };
        let Some(owner) = owner else { return Ok(None) };
        let found = match qualified {
            Some((of @ Some(_), _)) => {
                let mut found = self.candidates(&owner, &last_name(path), None);
                found.retain(|each| each.of == of);
                self.sole(found, &last_name(path))?
            }
            _ => self.associated_item(path, &owner, None)?,
        };
        let Some(found) = found.filter(|found| found.is_constant) else {
            return Ok(None);
        };
        if let Some(value) = self.declared_value(&found.block, &last_name(path))? {
            return Ok(Some(value));
        }
        let frame = self.candidate_frame(found, &owner)?;
        self.instantiate(frame, &[], Vec::new(), expected).map(Some)
    }

    fn module_constant(&mut self, member: &ItemRef, at: &ExprPath) -> Res<Option<SymValue>> {
        let function = match member.item() {
            Item::Const(it) => as_function(&it.attrs, &it.ident, &it.ty, &it.expr),
            Item::Static(it) if matches!(it.mutability, syn::StaticMutability::None) => {
                as_function(&it.attrs, &it.ident, &it.ty, &it.expr)
            }
            Item::Static(_) => {
                return self.unsupported(at, "a `static mut`", "pass it as a parameter");
            }
            _ => return Ok(None),
        };
        if let Some(value) = self.declared_value(member, &member.name())? {
            return Ok(Some(value));
        }
        let frame = InlineFrame {
            function: Some(Rc::new(ParsedFn::member(member, function)?)),
            ..self.module_frame(member)
        };
        self.instantiate(frame, &[], Vec::new(), &Ty::Infer)
            .map(Some)
    }

    fn module_frame(&self, member: &ItemRef) -> InlineFrame {
        InlineFrame {
            generics: Generics::in_namespace(member.namespace()),
            callee_path: self.module_path(&member.module),
            ..InlineFrame::default()
        }
    }

    /// The constant of this name in an item, if its module declares it.
    fn declared_value(&mut self, member: &ItemRef, name: &str) -> Res<Option<SymValue>> {
        let is_it = |each: &ByValue| each.position == member.position && each.name == name;
        let Some(ByValue { path, ty, .. }) = by_value(&member.module).into_iter().find(is_it)
        else {
            return Ok(None);
        };
        let env = self.scopes.open(Rc::new(self.module_frame(member)), None);
        let var = self.types.fresh(TyConstraint::Number);
        let constant = SymValue::Path(Rc::new(UnresolvedPath {
            expr: path,
            env,
            var,
        }));
        self.ascribe(constant, &ty).map(Some)
    }

    /// Refuses a constant that a module names from outside, which no expansion declares.
    pub(crate) fn check_visible(&self, written: &ExprPath) -> Res<()> {
        let (path, generics) = (&written.path, &self.env.frame.generics);
        let name = last_name(path);
        if self.in_library()
            || !is_capitalised(&name)
            || self.variant_at(path).is_ok_and(|it| it.is_some())
            || self.env.frame.has_num_trait(&names(path)[0])
        {
            return Ok(());
        }
        if generics.items.module().is_none()
            || generics.items.locate(&names(path), Kind::Value).is_some()
        {
            return Ok(());
        }
        if name.contains(char::is_lowercase) && path.segments.len() == 1 {
            return Err(generics.unknown_type(path, 0).into());
        }
        let spelled = names(path).join("::");
        let help =
            format!("define a constant in the module, as in `const {name}: f32 = super::{name};`");
        Err(refuse(
            path,
            format!("kernels cannot see `{spelled}` from this module"),
            &help,
        )
        .into())
    }
}
