//! Finds the helpers that a function calls, so that their source can be fetched before lowering.

use syn::visit::{self, Visit};
use syn::{Expr, ItemFn, Path};

use super::Options;
use super::hygiene::same_name;
use super::macros::{arguments, matches_as_match, tested_arguments};
use super::path::{Callee, classify, names};
use crate::syntax::error::refuse;

/// The methods whose last argument is a function.
const TAKES_FUNCTION: &str =
    "map filter fold any all for_each position partition_point map_or is_some_and";

pub(super) fn find(function: &ItemFn, options: &Options) -> syn::Result<Vec<Path>> {
    let mut finder = Finder {
        options,
        locals: Vec::new(),
        calls: Vec::new(),
    };
    if !options.opaque {
        super::params(&function.sig).for_each(|param| finder.visit_pat(&param.pat));
        finder.visit_block(&function.block);
    }
    finder.locals.clear();
    options.vjp.iter().for_each(|rule| finder.note(rule));
    let name = &function.sig.ident;
    if let Some(own) = finder.calls.iter().find(|call| call.is_ident(name)) {
        let problem = "a kernel or helper cannot call itself";
        return Err(refuse(own, problem, "use a loop"));
    }
    Ok(finder.calls)
}

/// The `k` of a call such as `view.len_of(Axis(k))`, where `Axis` is ndarray's and no helper.
pub(crate) fn axis_argument(call: &syn::ExprMethodCall) -> Option<&Expr> {
    let name = call.method.to_string();
    let takes_axis = ["len_of", "index_axis", "axis_iter"].contains(&name.trim_end_matches("_mut"));
    match call.args.first().filter(|_| takes_axis)? {
        Expr::Call(axis) => match &*axis.func {
            Expr::Path(path) if super::last_name(&path.path) == "Axis" => axis.args.first(),
            _ => None,
        },
        _ => None,
    }
}

/// Collects calls. It tracks the variables in scope, since calling a closure fetches nothing.
struct Finder<'a> {
    options: &'a Options,
    locals: Vec<syn::Ident>,
    calls: Vec<Path>,
}

impl Finder<'_> {
    fn note(&mut self, path: &Path) {
        let spelled = names(path);
        let local = path
            .get_ident()
            .is_some_and(|name| self.locals.iter().any(|local| same_name(local, name)));
        let known = self.calls.iter().any(|call| names(call) == spelled);
        if !local && !known && matches!(classify(path, Some(self.options)), Callee::Helper) {
            let mut path = path.clone();
            for segment in &mut path.segments {
                segment.arguments = syn::PathArguments::None;
            }
            self.calls.push(path);
        }
    }

    fn note_function(&mut self, function: Option<&Expr>) {
        match function {
            Some(Expr::Path(function)) if function.qself.is_none() => self.note(&function.path),
            Some(Expr::Paren(inner)) => self.note_function(Some(&inner.expr)),
            Some(Expr::Group(inner)) => self.note_function(Some(&inner.expr)),
            _ => {}
        }
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.locals.len();
        visit(self);
        self.locals.truncate(outer);
    }
}

impl Visit<'_> for Finder<'_> {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.locals.push(pattern.ident.clone());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_block(&mut self, block: &syn::Block) {
        self.scoped(|finder| {
            // Lowering refuses an inner function, and says why.
            for statement in &block.stmts {
                if let syn::Stmt::Item(syn::Item::Fn(inner)) = statement {
                    finder.locals.push(inner.sig.ident.clone());
                }
            }
            visit::visit_block(finder, block);
        });
    }

    fn visit_item(&mut self, item: &syn::Item) {
        if let syn::Item::Const(constant) = item {
            self.visit_expr(&constant.expr);
        }
    }

    fn visit_local(&mut self, local: &syn::Local) {
        if let Some(init) = &local.init {
            self.visit_local_init(init);
        }
        self.visit_pat(&local.pat);
    }

    fn visit_expr_let(&mut self, test: &syn::ExprLet) {
        self.visit_expr(&test.expr);
        self.visit_pat(&test.pat);
    }

    fn visit_expr_if(&mut self, choice: &syn::ExprIf) {
        self.scoped(|finder| {
            finder.visit_expr(&choice.cond);
            finder.visit_block(&choice.then_branch);
        });
        if let Some((_, otherwise)) = &choice.else_branch {
            self.visit_expr(otherwise);
        }
    }

    fn visit_expr_while(&mut self, repeat: &syn::ExprWhile) {
        self.scoped(|finder| visit::visit_expr_while(finder, repeat));
    }

    fn visit_expr_for_loop(&mut self, repeat: &syn::ExprForLoop) {
        self.visit_expr(&repeat.expr);
        self.scoped(|finder| {
            finder.visit_pat(&repeat.pat);
            finder.visit_block(&repeat.body);
        });
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.scoped(|finder| visit::visit_arm(finder, arm));
    }

    fn visit_expr_closure(&mut self, closure: &syn::ExprClosure) {
        self.scoped(|finder| visit::visit_expr_closure(finder, closure));
    }

    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        self.note_function(Some(&call.func));
        if matches!(&*call.func, Expr::Path(path) if super::last_name(&path.path) == "from_fn") {
            self.note_function(call.args.last());
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        match axis_argument(call) {
            Some(axis) => {
                let parts = [&*call.receiver, axis].into_iter();
                (parts.chain(call.args.iter().skip(1))).for_each(|part| self.visit_expr(part));
            }
            None => visit::visit_expr_method_call(self, call),
        }
        if TAKES_FUNCTION.split(' ').any(|name| call.method == name) {
            self.note_function(call.args.last());
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        for part in super::macros::repeated(call).iter().flatten() {
            self.visit_expr(part);
        }
        let tested = tested_arguments(&super::last_name(&call.path));
        for arg in arguments(call).iter().flatten().take(tested) {
            self.visit_expr(arg);
        }
        if let Some(Ok(test)) = call
            .path
            .is_ident("matches")
            .then(|| matches_as_match(call))
        {
            self.visit_expr_match(&test);
        }
    }
}
