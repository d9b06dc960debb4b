//! The integers that types depend on: lengths of arrays, const arguments and discriminants.

use syn::{BinOp, Expr, ImplItem, Item, Lit, Path, Stmt, UnOp};

use super::{Generics, Ty, check_array_size};
use crate::ir::Scalar;
use crate::syntax::error::refuse;
use crate::syntax::path::names;
use crate::syntax::{Kind, last_name};

impl Ty {
    /// A const argument. A negative one is held in two's complement.
    pub(crate) fn constant(value: i128) -> Self {
        Self::Const(value as usize)
    }
}

/// The value with these low bits in type `ty`.
pub(crate) fn wrapped(value: i128, ty: Scalar) -> i128 {
    let (lowest, highest) = ty.range();
    lowest + (value - lowest).rem_euclid(highest - lowest + 1)
}

impl Generics {
    /// The length of an array.
    pub(crate) fn length(&self, len: &Expr) -> syn::Result<Ty> {
        let ty = self.argument_of_type(len, Some(Scalar::Usize))?;
        if let Ty::Const(value) = ty {
            check_array_size(value, len)?;
        }
        Ok(ty)
    }

    pub(super) fn const_argument(&self, value: &Expr) -> syn::Result<Ty> {
        self.argument_of_type(value, None)
    }

    /// A const parameter on its own may still be unknown.
    fn argument_of_type(&self, value: &Expr, ty: Option<Scalar>) -> syn::Result<Ty> {
        match innermost(value) {
            Expr::Infer(_) => Ok(Ty::Infer),
            Expr::Path(name) if self.get(&names(&name.path).join("::")).is_some() => Ok(self
                .get(&names(&name.path).join("::"))
                .cloned()
                .unwrap_or(Ty::Infer)),
            _ => match self.evaluate(value, ty)? {
                value if value > u64::MAX.into() => Ok(Ty::Const(usize::MAX)),
                value => Ok(Ty::constant(value)),
            },
        }
    }

    /// Whether the path names a constant whose source is in view.
    pub(super) fn is_constant(&self, path: &Path) -> bool {
        self.constants.iter().any(|item| path.is_ident(&item.ident))
            || self.items.item(&names(path), Kind::Value).is_some()
    }

    /// The value of an expression of type `ty`, if that is known. rustc reports any overflow.
    pub(crate) fn evaluate(&self, expr: &Expr, ty: Option<Scalar>) -> syn::Result<i128> {
        let wrap = |value: i128| ty.map(|ty| wrapped(value, ty));
        let value = match innermost(expr) {
            Expr::Lit(written) => match &written.lit {
                Lit::Int(value) => Some(value.base10_parse().unwrap_or(i128::MAX)),
                Lit::Bool(value) => Some(value.value.into()),
                Lit::Byte(value) => Some(value.value().into()),
                _ => None,
            },
            Expr::Path(path) if path.qself.is_none() => return self.named_integer(&path.path),
            Expr::Unary(unary) => match (unary.op, self.evaluate(&unary.expr, ty)?) {
                (UnOp::Neg(_), value) => value.checked_neg(),
                (UnOp::Not(_), value) => wrap(!value),
                _ => None,
            },
            Expr::Cast(cast) => match Ty::parse(&cast.ty, self)? {
                Ty::Scalar(to) if to.is_int() => {
                    let value = self.evaluate(&cast.expr, None)?;
                    (value.unsigned_abs() <= u64::MAX.into()).then(|| wrapped(value, to))
                }
                _ => None,
            },
            Expr::Binary(binary) => {
                let is_shift = matches!(binary.op, BinOp::Shl(_) | BinOp::Shr(_));
                let left = self.evaluate(&binary.left, ty)?;
                let right = self.evaluate(&binary.right, ty.filter(|_| !is_shift))?;
                let count = u32::try_from(right).ok().filter(|count| *count < 64);
                match binary.op {
                    BinOp::Add(_) => left.checked_add(right),
                    BinOp::Sub(_) => left.checked_sub(right),
                    BinOp::Mul(_) => left.checked_mul(right),
                    BinOp::Div(_) => left.checked_div(right),
                    BinOp::Rem(_) => left.checked_rem(right),
                    BinOp::BitAnd(_) => Some(left & right),
                    BinOp::BitOr(_) => Some(left | right),
                    BinOp::BitXor(_) => Some(left ^ right),
                    BinOp::Shr(_) => count.map(|count| left >> count),
                    // Bits are lost at the type's width, and the narrowest type holds 127.
                    BinOp::Shl(_) => count
                        .and_then(|count| left.checked_mul(1 << count))
                        .and_then(|all| wrap(all).or((0..128).contains(&all).then_some(all))),
                    _ => None,
                }
            }
            _ => None,
        };
        value.ok_or_else(|| {
            let help =
                "write it with integers, operators, and constants that are marked `#[fused]`";
            refuse(
                expr,
                "a kernel's types depend on this, and a macro cannot compute it",
                help,
            )
        })
    }

    fn named_integer(&self, path: &Path) -> syn::Result<i128> {
        let (spelled, name) = (names(path), last_name(path));
        let typed = |names: &Self, ty: &syn::Type, value: &Expr| match Ty::parse(ty, names)? {
            Ty::Scalar(ty) if !ty.is_float() => names.evaluate(value, Some(ty)),
            _ => Err(refuse(
                path,
                format!("`{name}` is not an integer"),
                "use an integer constant",
            )),
        };
        if let Some(position) = self
            .constants
            .iter()
            .position(|item| path.is_ident(&item.ident))
        {
            let mut others = self.clone();
            let item = others.constants.remove(position);
            return typed(&others, &item.ty, &item.expr);
        }
        if let (Some(Ty::Const(value)), Some((_, ty))) = (
            self.get(&spelled.join("::")),
            self.const_types.iter().rfind(|(param, _)| *param == name),
        ) {
            return Ok(wrapped(*value as i128, *ty));
        }
        if let Some(member) = self.items.item(&spelled, Kind::Value)
            && let Item::Const(item) = member.item()
        {
            return typed(&self.inside(&member, path)?, &item.ty, &item.expr);
        }
        // An associated constant, in an `impl` of the type's own module.
        if let Some(ref owner @ Ty::Adt(ref def, ref args)) = Ty::named(path, 1, self)?
            && let (Some(origin), []) = (&def.origin, &args[..])
        {
            for member in origin.module.members() {
                let Item::Impl(block) = member.item() else {
                    continue;
                };
                let found = block.items.iter().find_map(|item| match item {
                    ImplItem::Const(item) if item.ident == name => Some(item),
                    _ => None,
                });
                let is_own = crate::syntax::generics::simple_name(&block.self_ty)
                    .is_some_and(|ty| *ty == origin.name() && block.trait_.is_none());
                if let Some(item) = found.filter(|_| is_own) {
                    super::check_cfg(&[&block.attrs[..], &item.attrs].concat())?;
                    let mut inner = self
                        .inside(origin, path)
                        .or_else(|_| self.again(origin, path))?;
                    inner.types.push(("Self".into(), owner.clone()));
                    return typed(&inner, &item.ty, &item.expr);
                }
            }
        }
        let help = match self.items.module() {
            Some(_) => format!("mark `{name}` with `#[fused]`, and import it with `#[fused] use`"),
            None => format!("write the number here, or mark `{name}` with `#[fused]`"),
        };
        Err(refuse(
            path,
            format!("a macro cannot see the value of `{name}`"),
            &help,
        ))
    }

    /// As [`Self::inside`] for a definition that is open already, as when one constant of a type names another.
    fn again(&self, item: &crate::syntax::ItemRef, at: &Path) -> syn::Result<Self> {
        if self.open.len() >= crate::syntax::limits::INSTANCES {
            return self.inside(item, at);
        }
        Ok(Self {
            open: [&self.open[..], std::slice::from_ref(item)].concat(),
            ..Self::in_namespace(item.namespace())
        })
    }
}

/// The expression inside any parentheses and braces.
fn innermost(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => innermost(&inner.expr),
        Expr::Group(inner) => innermost(&inner.expr),
        Expr::Block(inner) => match &inner.block.stmts[..] {
            [Stmt::Expr(only, None)] => innermost(only),
            _ => expr,
        },
        _ => expr,
    }
}
