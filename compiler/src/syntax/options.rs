//! The options between an attribute's parentheses.

use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
use syn::{LitStr, Path, Token};

use super::Marker;
use crate::ir::Scalar;
use crate::syntax::error::{refuse, refuse_at};

const MAX_VARIANTS: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) types: Vec<(Ident, Vec<Scalar>)>,
    /// The values of each const parameter of a kernel. A `bool` is 0 or 1.
    pub(crate) consts: Vec<(Ident, Vec<i128>)>,
    pub(crate) storage: Vec<Scalar>,
    /// The option's name, and the parameters it lists: none means all.
    pub(crate) grad: Option<(Ident, Vec<Ident>)>,
    pub(crate) jvp: Option<(Ident, Vec<Ident>)>,
    pub(crate) jacobian: Option<(Ident, Vec<Ident>)>,
    pub(crate) reduce: Option<Ident>,
    /// The helper that `combine` reduces by.
    pub(crate) combine: Option<Path>,
    pub(crate) fast_math: bool,
    pub(crate) opaque: bool,
    pub(crate) cuda: Option<LitStr>,
    pub(crate) vjp: Option<Path>,
    /// A helper's `jvp = rule`.
    pub(crate) jvp_rule: Option<Path>,
    /// The path of this crate, where it is not `::fused_kernel`.
    pub(crate) crate_path: Option<Path>,
}

impl Options {
    pub(crate) fn has_derivatives(&self) -> bool {
        self.grad.is_some() || self.jvp.is_some() || self.jacobian.is_some()
    }

    /// The option `crate`, even where the others do not parse.
    pub(crate) fn crate_path(tokens: &TokenStream) -> Option<Path> {
        let tokens = Vec::from_iter(tokens.clone());
        let is_comma =
            |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ',');
        let mut options = tokens
            .split(is_comma)
            .filter(|option| matches!(option, [TokenTree::Ident(name), ..] if name == "crate"));
        Self::parse(Marker::Item, options.next()?.iter().cloned().collect())
            .ok()?
            .crate_path
    }

    pub(super) fn parse(marker: Marker, tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        let mut seen = Vec::new();
        let parser = syn::meta::parser(|meta| {
            let name = meta.path.require_ident()?.clone();
            if seen.contains(&name) {
                let problem = format!("`{name}` is given twice");
                return Err(refuse(&name, problem, "remove one"));
            }
            seen.push(name.clone());
            options.parse_one(marker, name, &meta)
        });
        parser.parse2(tokens)?;
        match &options.cuda {
            Some(cuda) if !options.opaque => Err(refuse(
                cuda,
                "only an opaque helper has CUDA C of its own",
                "write `#[fused_fn(opaque, cuda = \"…\")]`",
            )),
            _ => Ok(options),
        }
    }

    fn parse_one(
        &mut self,
        marker: Marker,
        name: Ident,
        meta: &ParseNestedMeta,
    ) -> syn::Result<()> {
        match (name.to_string().as_str(), marker) {
            ("types", Marker::Kernel | Marker::Helper) => {
                meta.parse_nested_meta(|entry| self.parse_types(&entry))?
            }
            ("consts", Marker::Kernel) => {
                meta.parse_nested_meta(|entry| self.parse_consts(&entry))?
            }
            ("skip", Marker::Item) => {}
            ("storage", Marker::Kernel) => {
                let list;
                syn::parenthesized!(list in meta.input);
                self.storage = type_list(&list, Scalar::is_half, "list `f16`, `bf16` or both")?;
            }
            ("grad", Marker::Kernel) => self.grad = Some((name, listed_inputs(meta)?)),
            ("jvp", Marker::Kernel) => self.jvp = Some((name, listed_inputs(meta)?)),
            ("jacobian", Marker::Kernel) => self.jacobian = Some((name, listed_inputs(meta)?)),
            ("crate", _) => self.crate_path = Some(meta.value()?.call(Path::parse_mod_style)?),
            ("reduce", Marker::Kernel) => self.reduce = Some(name),
            ("combine", Marker::Kernel) => self.combine = Some(meta.value()?.parse()?),
            ("fast_math", Marker::Kernel) => self.fast_math = true,
            ("opaque", Marker::Helper) => self.opaque = true,
            ("cuda", Marker::Helper) => self.cuda = Some(meta.value()?.parse()?),
            ("vjp", Marker::Helper) => self.vjp = Some(meta.value()?.parse()?),
            ("jvp", Marker::Helper) => self.jvp_rule = Some(meta.value()?.parse()?),
            _ => {
                let help = match marker {
                    Marker::Kernel => {
                        "a kernel takes `types`, `consts`, `storage`, `reduce`, `combine`, `grad`, `jvp`, `jacobian` and `fast_math`"
                    }
                    Marker::Item => "`#[fused]` takes `skip` and `crate`",
                    Marker::Helper => "a helper takes `types`, `opaque`, `cuda`, `vjp` and `jvp`",
                };
                return Err(refuse(&name, format!("unknown option `{name}`"), help));
            }
        }
        Ok(())
    }

    fn parse_types(&mut self, entry: &ParseNestedMeta) -> syn::Result<()> {
        let name = entry.path.require_ident()?.clone();
        let text = name.to_string();
        let taken = Scalar::from_name(&text).is_some() || text == "Full";
        if taken || self.types.iter().any(|(other, _)| *other == name) {
            let problem = format!("`{name}` already names a type");
            return Err(refuse(name, problem, "choose another name, such as `Real`"));
        }
        let list;
        let value = entry.value()?;
        syn::bracketed!(list in value);
        let help = "list number types, as in `types(Real = [f32, f64])`";
        self.types
            .push((name.clone(), type_list(&list, |_| true, help)?));
        self.check_count(&name)
    }

    fn parse_consts(&mut self, entry: &ParseNestedMeta) -> syn::Result<()> {
        let (name, list) = (entry.path.require_ident()?.clone(), entry.value()?);
        let help = "list integers or `bool`s, as in `consts(K = [2, 4, 8])`";
        let mut values = Vec::new();
        for written in list.parse::<syn::ExprArray>()?.elems {
            let value =
                literal(&written).ok_or_else(|| refuse(&written, "this is not a literal", help))?;
            if values.contains(&value) {
                return Err(refuse(written, "this value is listed twice", "remove one"));
            }
            values.push(value);
        }
        if values.is_empty() {
            return Err(refuse(name, "no value is listed", help));
        }
        if self.consts.iter().any(|(other, _)| *other == name) {
            return Err(refuse(
                &name,
                format!("`{name}` is given twice"),
                "remove one",
            ));
        }
        self.consts.push((name.clone(), values));
        self.check_count(&name)
    }

    fn check_count(&self, at: &Ident) -> syn::Result<()> {
        let types = self.types.iter().map(|(_, list)| list.len());
        let counts = types.chain(self.consts.iter().map(|(_, list)| list.len()));
        if counts.product::<usize>() <= MAX_VARIANTS {
            return Ok(());
        }
        let what = ["values", "types"][usize::from(self.consts.is_empty())];
        let problem = format!("these {what} combine in more ways than the limit of {MAX_VARIANTS}");
        Err(refuse(at, problem, &format!("list fewer {what}")))
    }

    pub(crate) fn generic_names(&self) -> Vec<String> {
        Vec::from_iter(self.types.iter().map(|(name, _)| name.unraw().to_string()))
    }

    /// Every choice of one type for each name in `types(..)`.
    pub(crate) fn variants(&self) -> Vec<Vec<Scalar>> {
        choices(&self.types)
    }

    /// Every choice of one value for each name in `consts(..)`.
    pub(crate) fn instances(&self) -> Vec<Vec<i128>> {
        choices(&self.consts)
    }
}

fn choices<T: Copy>(lists: &[(Ident, Vec<T>)]) -> Vec<Vec<T>> {
    let mut all = vec![Vec::new()];
    for (_, list) in lists {
        let extend = |chosen: Vec<T>| {
            list.iter()
                .map(move |next| [&chosen[..], &[*next]].concat())
        };
        all = all.into_iter().flat_map(extend).collect();
    }
    all
}

fn literal(expr: &syn::Expr) -> Option<i128> {
    match expr {
        syn::Expr::Group(inner) => literal(&inner.expr),
        syn::Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Neg(_)) => {
            literal(&unary.expr)?.checked_neg()
        }
        syn::Expr::Lit(written) => match &written.lit {
            syn::Lit::Int(value) => value.base10_parse().ok(),
            syn::Lit::Bool(value) => Some(value.value.into()),
            _ => None,
        },
        _ => None,
    }
}

fn type_list(
    input: syn::parse::ParseStream,
    allowed: fn(Scalar) -> bool,
    help: &str,
) -> syn::Result<Vec<Scalar>> {
    let mut types = Vec::new();
    for path in input.parse_terminated(Path::parse, Token![,])? {
        let name = super::last_name(&path);
        let Some(ty) = Scalar::from_name(&name).filter(|ty| allowed(*ty)) else {
            return Err(refuse(
                path,
                format!("`{name}` cannot be listed here"),
                help,
            ));
        };
        if types.contains(&ty) {
            let problem = format!("`{name}` is listed twice");
            return Err(refuse(path, problem, "remove one"));
        }
        types.push(ty);
    }
    if types.is_empty() {
        return Err(refuse_at(input.span(), "no type is listed", help));
    }
    Ok(types)
}

/// The names in `grad(x, w)` and its kin.
fn listed_inputs(meta: &ParseNestedMeta) -> syn::Result<Vec<Ident>> {
    let mut names = Vec::new();
    if meta.input.peek(syn::token::Paren) {
        meta.parse_nested_meta(|entry| {
            names.push(entry.path.require_ident()?.unraw());
            Ok(())
        })?;
    }
    Ok(names)
}
