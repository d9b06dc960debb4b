//! Local arrays in memory.
//!
//! A local array is a list of SSA values, so an index that is computed at run time costs a selection for
//! each element. Lowering notes the long arrays that are indexed so, and then starts again with those in
//! working memory. There an array acts as a slice, so the body must use it in ways that suit one.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Expr, Ident, Local, Stmt};

use super::is_plain_data;
use crate::lower::{Binding, Lowerer, Place, Res, SymValue, View};
use crate::syntax::bundle::spelling;

/// The longest array whose selections cost no more than a gather or a scatter.
const MOST_IN_REGISTERS: usize = 16;

/// The methods that mean the same for an array and for a slice.
const SLICE_METHODS: &str =
    "len is_empty iter iter_mut get first last swap fill copy_from_slice contains partition_point";

impl Lowerer {
    /// Moves to memory each variable that `local` has just declared, if it is to be kept there. `scope`
    /// has the statements that can name it.
    pub(crate) fn place_local_arrays(&mut self, local: &Local, scope: &[Stmt]) -> Res<()> {
        struct Variables<'p>(Vec<&'p Ident>);
        impl<'p> Visit<'p> for Variables<'p> {
            fn visit_pat_ident(&mut self, variable: &'p syn::PatIdent) {
                self.0.push(&variable.ident);
            }
        }
        let mut variables = Variables(Vec::new());
        // A derivative needs every value that an array has held, which SSA values keep.
        if !self.with_rules {
            variables.visit_pat(&local.pat);
        }
        (variables.0.into_iter()).try_for_each(|name| self.place_array(name, local, scope))
    }

    fn place_array(&mut self, name: &Ident, local: &Local, scope: &[Stmt]) -> Res<()> {
        let Some(&Binding::Slot(slot)) = self.scopes.find(&self.env, name) else {
            return Ok(());
        };
        let elements = match self.slots.get(slot) {
            Some(array @ SymValue::Array(elements))
                if elements.len() > MOST_IN_REGISTERS && is_plain_data(array) =>
            {
                elements.clone()
            }
            _ => return Ok(()),
        };
        if !acts_as_slice(name, scope) {
            return Ok(());
        }
        let key = format!(
            "{:?} {name} {}",
            self.env.frame.callee_path,
            spelling(local.to_token_stream())
        );
        if !self.working.in_memory.contains(&key) {
            self.working.candidates.push((slot, key));
            return Ok(());
        }

        let (element, len) = (self.type_of(&elements[0]), self.size(elements.len()));
        let (view, capacity) = self.allocate(element, len, true);
        if elements.iter().all(|each| each.is(&elements[0])) {
            self.initialize(&view, capacity, &mut |_, _| Ok(elements[0].clone()))?;
        } else {
            for (position, value) in elements.iter().enumerate() {
                let entry = self.entry_at(&view, position);
                self.store(&entry, value, &[]);
            }
        }
        self.slots.take(slot);
        let binding = Binding::Value(SymValue::View(view));
        self.scopes.bind(&mut self.env, name, binding);
        Ok(())
    }

    /// Notes that the array in this place gets an index which is computed at run time.
    pub(crate) fn note_index_by_data(&self, array: &Place) {
        let mut candidates = self.working.candidates.iter();
        if let Some((_, key)) = candidates.rfind(|(slot, _)| array.is_variable(*slot)) {
            self.working
                .indexed_by_data
                .borrow_mut()
                .insert(key.clone());
        }
    }

    /// A copy of the array, if the view is all of a local array.
    pub(crate) fn local_array_value(&mut self, view: &View) -> Res<Option<SymValue>> {
        let whole = (self.working.buffer(view))
            .filter(|buffer| buffer.is_array && view.shape().eq([buffer.len]));
        let Some(len) = whole.and_then(|buffer| self.known(buffer.len)) else {
            return Ok(None);
        };
        let element = |position| {
            let entry = self.entry_at(view, position);
            self.load(&entry)
        };
        let elements = (0..len).map(element).collect::<Res<_>>()?;
        Ok(Some(SymValue::array(elements)))
    }

    fn entry_at(&mut self, view: &View, position: usize) -> View {
        let index = self.size(position);
        self.subview(view, index, None)
    }
}

/// Whether the statements only index the variable, call a slice's methods on it, or read all of it.
fn acts_as_slice(name: &Ident, scope: &[Stmt]) -> bool {
    let mut uses = Uses {
        name,
        is_captured: false,
        all_suit: true,
    };
    scope
        .iter()
        .for_each(|statement| uses.visit_stmt(statement));
    uses.all_suit
}

struct Uses<'n> {
    name: &'n Ident,
    /// Whether the visit is inside a `move` closure, which would copy the array.
    is_captured: bool,
    all_suit: bool,
}

impl Uses<'_> {
    fn is_variable(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::Path(path) if path.path.get_ident().is_some_and(|name| name.unraw() == self.name.unraw()))
    }

    /// Visits an expression in a position where the variable itself may stand.
    fn allow(&mut self, expr: &Expr) {
        if self.is_captured || !self.is_variable(expr) {
            self.visit_expr(expr);
        }
    }

    fn is_named_in(&self, tokens: TokenStream) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Ident(word) => word.unraw() == self.name.unraw(),
            TokenTree::Group(group) => self.is_named_in(group.stream()),
            _ => false,
        })
    }
}

impl Visit<'_> for Uses<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            _ if self.is_variable(expr) => self.all_suit = false,
            Expr::Index(index) => {
                self.allow(&index.expr);
                self.visit_expr(&index.index);
            }
            Expr::MethodCall(call) if SLICE_METHODS.split(' ').any(|name| call.method == name) => {
                self.allow(&call.receiver);
                call.args.iter().for_each(|arg| self.allow(arg));
            }
            Expr::Call(call) => {
                self.visit_expr(&call.func);
                call.args.iter().for_each(|arg| self.allow(arg));
            }
            Expr::Reference(borrow) if borrow.mutability.is_none() => self.allow(&borrow.expr),
            Expr::Return(exit) => exit.expr.iter().for_each(|value| self.allow(value)),
            Expr::ForLoop(repeat) => {
                self.allow(&repeat.expr);
                self.visit_block(&repeat.body);
            }
            Expr::Closure(closure) => {
                let outer = self.is_captured;
                self.is_captured |= closure.capture.is_some();
                self.visit_expr(&closure.body);
                self.is_captured = outer;
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Expr(Expr::Tuple(results), None) => {
                results.elems.iter().for_each(|result| self.allow(result));
            }
            Stmt::Expr(result, None) => self.allow(result),
            _ => visit::visit_stmt(self, statement),
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        match crate::syntax::macros::arguments(call) {
            Ok(args) => args.iter().for_each(|arg| self.visit_expr(arg)),
            Err(_) => self.all_suit &= !self.is_named_in(call.tokens.clone()),
        }
    }
}
