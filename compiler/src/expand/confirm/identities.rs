//! Has rustc confirm that a name means the item whose source was fetched, or the one that is built in.
//!
//! Macros have names of their own, so an unmarked item can hide a marked one from all but macros.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, Path};

use crate::expand::{generated, type_tokens};
use crate::lower::{Identity, identity};
use crate::syntax::generics::{bounds, simple_name};
use crate::syntax::path::names;
use crate::syntax::{ItemRef, Kind, Marked, Namespace, last_name};

/// What a struct or enum carries, for [`fetched`] to compare.
pub(crate) fn mark(member: &ItemRef) -> Option<TokenStream> {
    let Identity::Type(id) = identity(member)? else {
        return None;
    };
    let name = generated(crate::syntax::module::item_name(member.item())?);
    Some(quote!(impl #name { #[doc(hidden)] pub const __FUSED_ID: u64 = #id; }))
}

/// Items that compile only if the path names what was fetched by it.
pub(crate) fn fetched(path: &Path, marked: &Marked) -> Option<TokenStream> {
    let Marked::Item(member) = marked else {
        return None;
    };
    let holds = match identity(member)? {
        Identity::Type(id) => quote!({
            trait __Unmarked { const __FUSED_ID: u64 = 0; }
            impl __Unmarked for #path {}
            <#path>::__FUSED_ID == #id
        }),
        Identity::Integer(value) => {
            let value = Literal::i128_suffixed(value);
            quote!(#path as i128 == #value)
        }
        Identity::Number(ty) => {
            let ty = type_tokens(ty);
            quote!({
                struct __Is<T>(T);
                trait __Other { const SAME: bool = false; }
                impl<T> __Other for __Is<T> {}
                impl __Is<#ty> { const SAME: bool = true; }
                <__Is<#path>>::SAME
            })
        }
    };
    let name = last_name(path);
    let message =
        format!("this `{name}` is not marked, and hides one that is; mark it with `#[fused]`");
    let failure = quote_spanned!(path.span()=> ::core::panic!(#message));
    Some(quote!(const _: () = if !(#holds) { #failure };))
}

/// Items that compile only if each bound that is spelled as a trait of num-traits is that trait.
pub(crate) fn num_traits(generics: &syn::Generics) -> TokenStream {
    let confirm = |(_, path): (String, &Path)| {
        let name = &path.segments.last()?.ident;
        crate::syntax::path::is_num_trait(&name.to_string()).then_some(())?;
        let message = format!(
            "a kernel takes a bound named `{name}` for the trait of num-traits, which this is not"
        );
        let call = quote_spanned!(name.span()=> __is::<__T>());
        Some(quote!(const _: () = {
            #[diagnostic::on_unimplemented(message = #message, note = "put yours in a `#[fused] mod`, and import it under another name")]
            trait __Known {}
            #[diagnostic::do_not_recommend]
            impl<__T: ::fused_kernel::__private::num_traits::#name> __Known for __T {}
            fn __is<__T: __Known>() {}
            fn __confirm<__T: #path>() { #call }
        };))
    };
    bounds(generics).into_iter().filter_map(confirm).collect()
}

/// Statements that compile only if each `Complex` that `walk` meets is num-complex's, or a marked type.
pub(crate) fn complex(namespace: &Namespace, walk: impl FnOnce(&mut Complexes)) -> TokenStream {
    let mut found = Complexes {
        namespace: namespace.clone(),
        seen: Vec::new(),
        statements: TokenStream::new(),
    };
    walk(&mut found);
    found.statements
}

pub(crate) struct Complexes {
    namespace: Namespace,
    seen: Vec<Vec<String>>,
    statements: TokenStream,
}

impl Complexes {
    /// Confirms the path, less its last `dropped` segments, by an expression of its type.
    fn confirm(&mut self, path: &Path, dropped: usize, value: impl FnOnce(&Path) -> TokenStream) {
        let path = crate::syntax::path::prefix(path, dropped);
        let spelled = names(&path);
        let is_complex = spelled.last().is_some_and(|name| name == "Complex");
        if is_complex
            && !self.seen.contains(&spelled)
            && self.namespace.item(&spelled, Kind::Type).is_none()
        {
            let value = value(&path);
            self.seen.push(spelled);
            self.statements.extend(quote_spanned!(path.span()=> ::fused_kernel::__private::support::is_complex(#value);));
        }
    }
}

impl Visit<'_> for Complexes {
    fn visit_type_path(&mut self, ty: &syn::TypePath) {
        let last = ty.path.segments.last().map(|last| &last.arguments);
        let is_float = |arg: &syn::GenericArgument| matches!(arg, syn::GenericArgument::Type(ty) if simple_name(ty).is_some_and(|it| it == "f32" || it == "f64"));
        let is_concrete = match last {
            Some(syn::PathArguments::AngleBracketed(written)) => written.args.iter().all(is_float),
            _ => true,
        };
        if is_concrete && ty.qself.is_none() {
            self.confirm(&ty.path, 0, |_| quote!(::core::option::Option::<#ty>::None));
        }
        visit::visit_type_path(self, ty);
    }

    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        if let Expr::Path(callee) = &*call.func
            && callee.qself.is_none()
            && last_name(&callee.path) == "new"
        {
            self.confirm(
                &callee.path,
                1,
                |path| quote!(::core::option::Option::Some(#path::new(0.0, 0.0))),
            );
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_expr_struct(&mut self, literal: &syn::ExprStruct) {
        self.confirm(&literal.path, 0, |path| {
            quote!(::core::option::Option::Some(#path { re: 0.0, im: 0.0 })).into_token_stream()
        });
        visit::visit_expr_struct(self, literal);
    }
}
