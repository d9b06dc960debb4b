//! The walk over an item's syntax, which tells each place where a path is wanted from the others.

use syn::visit::{self, Visit};
use syn::{Expr, Item};

use super::{Finder, axis_argument};
use crate::syntax::generics::parameter_names;
use crate::syntax::macros::{arguments, matches_as_match, repeated, tested_arguments};
use crate::syntax::path::{
    is_capitalised, is_foreign, is_foreign_trait, is_unavailable, names, prefix,
};
use crate::syntax::{last_name, module};

/// The methods whose last argument is a function.
const TAKES_FUNCTION: &str = "map filter fold any all for_each position partition_point map_or is_some_and \
    reduce find flat_map filter_map min_by max_by min_by_key max_by_key sort_by sort_by_key sort_unstable_by \
    sort_unstable_by_key then then_with and_then or_else unwrap_or_else is_none_or \
    scan map_while take_while skip_while find_map rfind rposition map_or_else is_sorted_by";

impl Visit<'_> for Finder<'_> {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.locals.push(pattern.ident.clone());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_block(&mut self, block: &syn::Block) {
        let outer = self.generics.len();
        self.scoped(|finder| {
            for statement in &block.stmts {
                match statement {
                    // Lowering refuses an inner function, and says why.
                    syn::Stmt::Item(Item::Fn(inner)) => finder.locals.push(inner.sig.ident.clone()),
                    syn::Stmt::Item(item) => {
                        match item {
                            Item::Const(constant) => finder.constants.push(constant.clone()),
                            Item::Use(import) => finder.import(import),
                            _ => {}
                        }
                        let name = module::item_name(item);
                        finder.generics.extend(name.map(ToString::to_string));
                    }
                    _ => {}
                }
            }
            visit::visit_block(finder, block);
        });
        self.generics.truncate(outer);
        self.constants
            .retain(|each| self.generics.iter().any(|name| each.ident == name));
    }

    fn visit_item(&mut self, item: &Item) {
        if let Item::Const(constant) = item {
            self.visit_type(&constant.ty);
            self.visit_expr(&constant.expr);
        }
    }

    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_generics(&mut self, generics: &syn::Generics) {
        self.generics.extend(parameter_names(generics));
        visit::visit_generics(self, generics);
    }

    fn visit_trait_bound(&mut self, bound: &syn::TraitBound) {
        if self.reads_bounds {
            if !is_foreign_trait(&names(&bound.path)) {
                self.want_possible_trait(&bound.path, 0);
            }
            self.visit_path(&bound.path);
        }
    }

    fn visit_type_path(&mut self, ty: &syn::TypePath) {
        if ty.qself.is_none() {
            self.want(&ty.path, 0);
            if !is_unavailable(&last_name(&ty.path)) {
                self.visit_path(&ty.path);
            }
        }
    }

    fn visit_type_array(&mut self, array: &syn::TypeArray) {
        self.visit_type(&array.elem);
        self.visit_constant(&array.len);
    }

    fn visit_expr_repeat(&mut self, repeat: &syn::ExprRepeat) {
        self.visit_expr(&repeat.expr);
        self.visit_constant(&repeat.len);
    }

    fn visit_generic_argument(&mut self, argument: &syn::GenericArgument) {
        match argument {
            syn::GenericArgument::Const(value) => self.visit_constant(value),
            _ => visit::visit_generic_argument(self, argument),
        }
    }

    fn visit_expr_path(&mut self, path: &syn::ExprPath) {
        let is_constant = path.qself.is_none() && is_capitalised(&last_name(&path.path));
        if self.reads_constants && is_constant {
            self.want_owner(&path.path);
        } else if is_constant
            && names(&path.path)
                .iter()
                .nth_back(1)
                .is_some_and(|it| is_capitalised(it))
        {
            let owner = prefix(&path.path, 1);
            if !self.generics.contains(&names(&owner)[0]) && !is_foreign(&names(&owner)) {
                self.found.owners.push(owner);
            }
        } else if is_constant
            && let [name] = &names(&path.path)[..]
            && !(self.generics.iter()).any(|own| own == name || own == "*")
            && !self.is_local(&path.path)
        {
            self.found.units.push(prefix(&path.path, 0));
        }
    }

    fn visit_expr_struct(&mut self, literal: &syn::ExprStruct) {
        self.want_owner(&literal.path);
        visit::visit_expr_struct(self, literal);
    }

    /// The value that is matched shows its type, so a lone name, which may be a variant's, is left.
    fn visit_pat(&mut self, pattern: &syn::Pat) {
        if let syn::Pat::Struct(syn::PatStruct { path, .. })
        | syn::Pat::TupleStruct(syn::PatTupleStruct { path, .. }) = pattern
            && names(path)
                .iter()
                .nth_back(1)
                .is_some_and(|it| is_capitalised(it))
        {
            self.want(path, 1);
        }
        visit::visit_pat(self, pattern);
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
        if matches!(&*call.func, Expr::Path(path) if last_name(&path.path) == "from_fn") {
            self.note_function(call.args.last());
        }
        if let Expr::Path(callee) = &*call.func {
            self.note_passed(last_name(&callee.path), &call.args);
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
        self.note_passed(call.method.to_string(), &call.args);
        if TAKES_FUNCTION.split(' ').any(|name| call.method == name) {
            self.note_function(call.args.last());
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        for part in repeated(call).iter().flatten() {
            self.visit_expr(part);
        }
        let tested = tested_arguments(&last_name(&call.path));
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
