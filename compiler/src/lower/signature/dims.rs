//! Core dimensions: what `#[dim(..)]` says, and the lengths that follow from others.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, BinOp, Expr, Ident, Token};

use crate::ir::{Dim, DimExpr, Op, Signature};
use crate::lower::intern;
use crate::syntax::error::{gather, refuse};

/// Reads the dimensions of a kernel's parameters.
pub(super) struct DimReader {
    /// The value of each const parameter that can be a length.
    constants: Vec<(Ident, u64)>,
    /// Each name in `#[dim(..)]`, and the dimension that it stands for.
    names: Vec<(Ident, usize)>,
}

impl DimReader {
    pub(super) fn new(kernel: &crate::syntax::ParsedFn) -> Self {
        let values = std::iter::zip(&kernel.options.consts, &kernel.instance);
        let lengths =
            values.filter_map(|((name, _), value)| Some((name.clone(), (*value).try_into().ok()?)));
        Self {
            constants: lengths.collect(),
            names: Vec::new(),
        }
    }

    /// The dimensions of a row or view of this rank. Without the attribute, a row's is `n`.
    pub(super) fn core(
        &mut self,
        signature: &mut Signature,
        attribute: Option<&Attribute>,
        rank: usize,
    ) -> syn::Result<Vec<usize>> {
        let Some(attribute) = attribute else {
            let unnamed = (rank > 0).then(|| intern(&mut signature.dims, Dim::named("n")));
            return Ok(unnamed.into_iter().collect());
        };
        let written = attribute.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
        let (problem, help) = match rank {
            _ if written.len() == rank => {
                let dim = |each| {
                    let expr = self.expr(signature, each)?;
                    Ok(signature.computed_dim(expr))
                };
                return written.iter().map(dim).collect();
            }
            0 => (
                "only a row has a core dimension".into(),
                "take `&[T]`, or remove `#[dim]`".into(),
            ),
            1 => (
                "a row has one core dimension".into(),
                "name it alone, as in `#[dim(m)]`".into(),
            ),
            _ => {
                let names = ["j", "k", "l", "m", "n"];
                let example = names[names.len().saturating_sub(rank)..].join(", ");
                (
                    format!("a view of rank {rank} has {rank} core dimensions"),
                    format!("name them, as in `#[dim({example})]`"),
                )
            }
        };
        let (problem, help): (String, String) = (problem, help);
        Err(refuse(attribute, problem, &help))
    }

    fn expr(&mut self, signature: &mut Signature, written: &Expr) -> syn::Result<DimExpr> {
        let refusal = |at: &dyn ToTokens| {
            refuse(
                at,
                "a dimension is a name, a number, or arithmetic on those",
                "use `+`, `-`, `*`, `/`, `%`, `min`, `max` or `div_ceil`, as in `#[dim(n / 2)]`",
            )
        };
        Ok(match written {
            Expr::Paren(inner) => self.expr(signature, &inner.expr)?,
            Expr::Group(inner) => self.expr(signature, &inner.expr)?,
            Expr::Lit(syn::ExprLit {
                lit: syn::Lit::Int(len),
                ..
            }) => DimExpr::Literal(len.base10_parse()?),
            Expr::Path(path) => {
                let name = path.path.get_ident().ok_or_else(|| refusal(path))?;
                if let Some((_, len)) = self.constants.iter().find(|(known, _)| known == name) {
                    return Ok(DimExpr::Literal(*len));
                }
                let dim = intern(&mut signature.dims, Dim::named(name.unraw().to_string()));
                self.names.push((name.clone(), dim));
                DimExpr::Dim(dim)
            }
            Expr::Binary(binary) => {
                let op = match binary.op {
                    BinOp::Add(_) => Op::Add,
                    BinOp::Sub(_) => Op::Sub,
                    BinOp::Mul(_) => Op::Mul,
                    BinOp::Div(_) => Op::Div,
                    BinOp::Rem(_) => Op::Rem,
                    _ => return Err(refusal(&binary.op)),
                };
                let left = self.expr(signature, &binary.left)?;
                DimExpr::binary(op, left, self.expr(signature, &binary.right)?)
            }
            Expr::MethodCall(call) if call.args.len() == 1 => {
                let a = self.expr(signature, &call.receiver)?;
                let b = self.expr(signature, &call.args[0])?;
                match call.method.to_string().as_str() {
                    "min" => DimExpr::binary(Op::Min, a, b),
                    "max" => DimExpr::binary(Op::Max, a, b),
                    "div_ceil" => a.div_ceil(b),
                    _ => return Err(refusal(&call.method)),
                }
            }
            _ => return Err(refusal(written)),
        })
    }

    /// Refuses arithmetic on a name whose length no argument gives.
    pub(super) fn check_names(&self, signature: &Signature) -> syn::Result<()> {
        let is_given = |dim| (signature.operands.iter()).any(|each| each.core.contains(dim));
        let unknown = self.names.iter().filter(|(_, dim)| !is_given(dim));
        gather(unknown.map(|(name, _)| {
            let help =
                format!("put `#[dim({name})]` on the row that has this length, or write a number");
            refuse(
                name,
                format!("no parameter has the dimension `{name}`"),
                &help,
            )
        }))
    }
}
