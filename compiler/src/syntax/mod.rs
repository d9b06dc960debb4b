//! Marked items as the user wrote them, with the other marked items that they name.

pub(crate) mod bundle;
pub(crate) mod error;
pub(crate) mod generics;
pub(crate) mod hygiene;
pub(crate) mod limits;
pub(crate) mod macros;
pub(crate) mod module;
mod namespace;
mod options;
pub(crate) mod path;
pub(crate) mod spelled;
pub(crate) mod wanted;

use std::rc::Rc;

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::{FnArg, ItemFn, PatType, Path};

use crate::syntax::error::{gather, refuse};
use crate::syntax::limits::check_depth;
pub(crate) use module::{ItemRef, Module};
pub(crate) use namespace::{Kind, Marked, Namespace};
pub(crate) use options::Options;
use wanted::Wanted;
pub(crate) use wanted::axis_argument;

/// Which attribute an item has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// `#[fused_kernel]`.
    Kernel,
    /// `#[fused_fn]`.
    Helper,
    /// `#[fused]`.
    Item,
}

/// An item with one of our attributes.
#[derive(Clone, Debug)]
pub struct AnnotatedItem {
    /// The attribute.
    pub marker: Marker,
    /// The tokens between its parentheses.
    pub options: TokenStream,
    /// The item, without the attribute.
    pub item: TokenStream,
}

/// An annotated function, with its options and the helpers that it calls.
#[derive(Clone)]
pub(crate) struct ParsedFn {
    pub(crate) annotated: AnnotatedItem,
    pub(crate) function: ItemFn,
    pub(crate) options: Options,
    /// The marked items that it names. A function of a module fetches nothing.
    pub(crate) wanted: Wanted,
    /// Those items, once they are known; or its module.
    pub(crate) namespace: Namespace,
    /// The types that it names without fetching them, but that came with a module. rustc must confirm each.
    pub(crate) recognised: Vec<(Path, Marked)>,
    /// The item of a module that it is, or that holds it.
    pub(crate) member: Option<ItemRef>,
    /// The value of each name in a kernel's `consts(..)` that it is compiled for.
    pub(crate) instance: Vec<i128>,
    /// Whether it is compiled for a target whose `usize` has 32 bits.
    pub(crate) is_32_bit: bool,
}

impl ParsedFn {
    pub(crate) fn parse(mut annotated: AnnotatedItem) -> syn::Result<Self> {
        check_depth(&annotated.item)?;
        check_depth(&annotated.options)?;
        annotated.item = hygiene::parenthesise_fragments(annotated.item);
        let function: ItemFn = syn::parse2(annotated.item.clone())?;
        let mut options = Options::parse(annotated.marker, annotated.options.clone())?;
        check_header(&function.sig)?;
        match_parameters(&function.sig, annotated.marker, &mut options)?;
        let wanted = wanted::in_function(&function, &options);
        wanted::check_recursion(&function, &wanted)?;
        Ok(Self {
            annotated,
            function,
            instance: options.instances().swap_remove(0),
            options,
            wanted,
            namespace: Namespace::Empty,
            recognised: Vec::new(),
            member: None,
            is_32_bit: false,
        })
    }

    /// A function of a module, or of one of its `impl`s or traits.
    pub(crate) fn member(member: &ItemRef, function: ItemFn) -> syn::Result<Self> {
        let marks = [
            ("fused_fn", Marker::Helper),
            ("fused_kernel", Marker::Kernel),
        ];
        let mark = marks.into_iter().find_map(|(name, marker)| {
            Some((
                marker,
                module::arguments(module::attribute(&function.attrs, name)?),
            ))
        });
        let (marker, options) = mark.unwrap_or((Marker::Helper, TokenStream::new()));
        let mut parsed = Options::parse(marker, options.clone())?;
        parsed.crate_path = parsed
            .crate_path
            .or(member.module.options.crate_path.clone());
        match_parameters(&function.sig, Marker::Helper, &mut parsed)?;
        let item = TokenStream::new();
        Ok(Self {
            annotated: AnnotatedItem {
                marker,
                options,
                item,
            },
            function,
            options: parsed,
            wanted: Wanted::default(),
            namespace: member.namespace(),
            recognised: Vec::new(),
            member: Some(member.clone()),
            instance: Vec::new(),
            is_32_bit: false,
        })
    }

    /// Takes the items for the first of the wanted paths. Once it has them all, it may want more: the
    /// functions that it passes to those which take functions.
    pub(crate) fn link(&mut self, fetched: &[Marked]) {
        let namespace = |wanted: &Wanted| {
            let paths = wanted.paths.iter().map(path::names);
            Namespace::Fetched(paths.zip(fetched.iter().cloned()).collect())
        };
        let count = self.wanted.paths.len();
        if fetched.len() >= count && !self.wanted.passed.is_empty() {
            let takers = function_takers(&self.wanted.paths, fetched, &namespace(&self.wanted));
            for (callee, path) in std::mem::take(&mut self.wanted.passed) {
                let is_new = |known: &Path| path::names(known) != path::names(&path);
                if takers.contains(&callee) && self.wanted.paths.iter().all(is_new) {
                    self.wanted.paths.push(path);
                }
            }
        }
        let owners = namespace(&self.wanted).recognise(&self.wanted);
        let paths = self.wanted.paths.iter().zip(fetched.iter().cloned());
        let all = paths.chain(owners.iter().map(|(path, marked)| (path, marked.clone())));
        self.namespace = Namespace::Fetched(
            all.map(|(path, marked)| (path::names(path), marked))
                .collect(),
        );
        self.recognised = owners;
    }

    /// The kernel for each choice of its `consts(..)`.
    pub(crate) fn instances(self: &Rc<Self>) -> Vec<Rc<Self>> {
        let with = |instance| match instance == self.instance {
            true => self.clone(),
            false => Rc::new(Self {
                instance,
                ..(**self).clone()
            }),
        };
        self.options.instances().into_iter().map(with).collect()
    }

    /// Whether the names in `types(..)` are aliases, rather than parameters that the function declares.
    pub(crate) fn has_aliases(&self) -> bool {
        let declared = generics::parameter_names(&self.function.sig.generics);
        !self.options.types.is_empty() && declared.is_empty()
    }

    /// Whether it is a helper that only its callers give types to.
    pub(crate) fn is_generic_helper(&self) -> bool {
        self.annotated.marker == Marker::Helper && generics::is_generic(&self.function.sig)
    }

    pub(crate) fn name(&self) -> String {
        self.function.sig.ident.unraw().to_string()
    }
}

/// The names, as a function spells them, of the helpers and methods that take a function.
fn function_takers(paths: &[Path], fetched: &[Marked], namespace: &Namespace) -> Vec<String> {
    struct Takers(Vec<String>);
    impl syn::visit::Visit<'_> for Takers {
        fn visit_signature(&mut self, signature: &syn::Signature) {
            let name = || signature.ident.unraw().to_string();
            self.0
                .extend(generics::takes_function(signature).then(name));
        }

        fn visit_block(&mut self, _: &syn::Block) {}
    }
    let mut takers = Takers(Vec::new());
    for (path, marked) in paths.iter().zip(fetched) {
        if let Some(Ok(callee)) = marked.function()
            && generics::takes_function(&callee.function.sig)
        {
            takers.0.push(last_name(path));
        }
    }
    for module in namespace.modules() {
        let items = module.items.iter();
        items.for_each(|item| syn::visit::Visit::visit_item(&mut takers, item));
    }
    takers.0
}

pub(crate) fn params(signature: &syn::Signature) -> impl Iterator<Item = &PatType> {
    signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(param) => Some(param),
        FnArg::Receiver(_) => None,
    })
}

pub(crate) fn last_name(path: &Path) -> String {
    let last = path.segments.last();
    last.map_or_else(String::new, |segment| segment.ident.unraw().to_string())
}

fn check_header(signature: &syn::Signature) -> syn::Result<()> {
    let (mut errors, ours) = (Vec::new(), "a kernel or helper cannot be");
    let mut report = |at: &dyn quote::ToTokens, what, help| {
        errors.push(refuse(at, format!("{ours} {what}"), help))
    };
    if let Some(token) = &signature.asyncness {
        report(token, "`async`", "remove `async`");
    }
    if let syn::Safety::Unsafe(token) = &signature.safety {
        let help = "put unsafe code in the body of a `#[fused_fn(opaque)]` helper";
        report(token, "`unsafe`", help);
    }
    if let Some(receiver) = signature.receiver() {
        let help = "put its `impl` in a `#[fused] mod`, where methods need no attribute";
        report(receiver, "a method", help);
    }
    gather(errors)
}

/// Checks that a kernel lists the instances of each generic parameter, and puts the lists in the
/// parameters' order.
fn match_parameters(
    signature: &syn::Signature,
    marker: Marker,
    options: &mut Options,
) -> syn::Result<()> {
    let (generics, mut errors) = (&signature.generics, Vec::new());
    let declared = generics::parameter_names(generics);
    let place = |name: &syn::Ident| declared.iter().position(|each| name.unraw() == each);
    options.types.sort_by_key(|(name, _)| place(name));
    options.consts.sort_by_key(|(name, _)| place(name));
    if options.opaque && generics::is_generic(signature) {
        let problem = "an opaque helper cannot be generic";
        return Err(refuse(&signature.ident, problem, "write one for each type"));
    }
    let types = Vec::from_iter(generics.type_params().map(|param| &param.ident));
    let consts = Vec::from_iter(generics.const_params().map(|param| &param.ident));
    let listed_types = Vec::from_iter(options.types.iter().map(|(name, _)| name));
    let listed_consts = Vec::from_iter(options.consts.iter().map(|(name, _)| name));
    let unlisted = |name: &syn::Ident, example: String| {
        let problem = format!("a kernel must list what `{name}` may be");
        refuse(name, problem, &format!("add `{example}` to the attribute"))
    };
    let undeclared = |name: &syn::Ident, example: String| {
        let problem = format!("`{name}` is not among the function's generic parameters");
        refuse(
            name,
            problem,
            &format!("declare it, as in `fn {}<{example}>`", signature.ident),
        )
    };
    if marker == Marker::Kernel {
        let missing = types.iter().filter(|name| !listed_types.contains(name));
        errors.extend(missing.map(|name| unlisted(name, format!("types({name} = [f32, f64])"))));
        let missing = consts.iter().filter(|name| !listed_consts.contains(name));
        errors.extend(missing.map(|name| unlisted(name, format!("consts({name} = [2, 4, 8])"))));
    }
    let extra = listed_types
        .iter()
        .filter(|name| !declared.is_empty() && !types.contains(name));
    errors.extend(extra.map(|name| undeclared(name, format!("{name}: Float"))));
    let extra = listed_consts.iter().filter(|name| !consts.contains(name));
    errors.extend(extra.map(|name| undeclared(name, format!("const {name}: usize"))));
    gather(errors)
}
