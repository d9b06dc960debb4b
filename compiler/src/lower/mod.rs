//! The front end: from a function's syntax to IR.
//!
//! It is a symbolic interpreter. It runs the body once over [`SymValue`]s, which are Rust values whose
//! numbers are SSA values, and emits an instruction for each operation on those. So closures, helpers
//! and methods are inlined where they are called, and aggregates never reach the IR.
//!
//! rustc checks the user's function too, so lowering need only agree with it on programs that it
//! accepts. Number types are inference variables until [`finish`] resolves them.

mod combine;
mod control;
mod emit;
mod entry;
mod expr;
mod finish;
mod flat;
pub(crate) mod gradient;
mod iter;
pub(crate) mod library;
mod marked;
mod order;
mod place;
mod rules;
mod scope;
mod shared;
mod signature;
mod slots;
mod ty;
mod value;
mod view;
mod working;

use std::collections::HashMap;
use std::fmt::Display;
use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream};

use crate::ir::{Constant, Function, Inst, Opaque, Signature, Value};
use crate::syntax::error::{refuse, refuse_at};
pub(crate) use combine::{lower_combine, lower_tree_accumulator};
pub(crate) use entry::{lower_generic_helper, lower_helper, lower_kernel};
pub(crate) use marked::{
    Claim, ClaimKind, Identity, Receiver, StructLayout, declared_constants, identity,
    may_be_hidden, sample_arguments, scope_claims, struct_layout,
};
use place::{Place, Root, Step};
use scope::{Binding, Env, InlineFrame};
pub(crate) use signature::{returned_tuple_len, signature};
use slots::Slot;
use ty::{AdtDef, Generics, Ty, TyConstraint, TyVar};
pub(crate) use ty::{generic_key, type_tokens};
use value::{Range, SymValue};
use view::{Storage, View};

/// A function as the front end leaves it.
#[derive(Clone)]
pub(crate) struct Lowered {
    pub(crate) signature: Signature,
    pub(crate) function: Function,
    pub(crate) constants: Vec<Constant>,
    pub(crate) opaques: Vec<Opaque>,
    pub(crate) fast_math: bool,
    /// The constants that the function itself names, rather than its helpers.
    pub(crate) declared: Vec<Declared>,
    pub(crate) assumptions: Vec<Assumption>,
}

/// A constant for the expansion to define beside the function that names it.
#[derive(Clone)]
pub(crate) struct Declared {
    pub(crate) key: u64,
    pub(crate) ty: TokenStream,
    pub(crate) value: TokenStream,
}

/// What lowering took a name to mean. Only rustc can tell, so the expansion has it check each one.
#[derive(Clone, Debug)]
pub(crate) enum Assumption {
    /// This bare name is the prelude's function.
    Prelude(Ident),
    /// This name in a pattern is a new variable, and not a constant.
    Variable(Ident),
    /// Whether these identifiers from different macro expansions name one variable.
    Hygiene([Ident; 2], bool),
    /// No trait's method hides this one of std, although the receiver may be a reference.
    StdMethod(Ident),
    /// std has no such method for this type, and the trait that has it means the usual thing.
    TraitMethod(Ident),
    /// Something about an item of a marked type.
    Marked(Claim),
}

/// Why lowering an expression gave no value.
enum Stop {
    Refused(syn::Error),
    /// Control never gets past the expression.
    Diverged,
    /// The expression uses something that was refused already.
    Poisoned,
}

impl From<syn::Error> for Stop {
    fn from(error: syn::Error) -> Self {
        Self::Refused(error)
    }
}

type Res<T> = Result<T, Stop>;

/// Code to lower, such as an arm of a branch.
type Lower<'a> = &'a mut dyn FnMut(&mut Lowerer) -> Res<SymValue>;

/// Code to lower for an item of an iterator.
type Consume<'a> = &'a mut dyn FnMut(&mut Lowerer, SymValue) -> Res<SymValue>;

/// The literal `false`, which every function emits first. A jump's flag that holds it is certainly clear.
const FALSE: Value = Value(0);

const OUTLIVES: &str = "this outlives the variable that it borrows";
const USE_OPAQUE: &str = "move it into a `#[fused_fn(opaque)]` helper";

/// The item's position in the list, to which it is added if it is new.
fn intern<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            list.push(item);
            list.len() - 1
        })
}

#[derive(Default)]
struct Lowerer {
    // What has been emitted.
    types: ty::Types,
    values: Vec<emit::PendingValue>,
    /// The blocks being built, outermost first.
    blocks: Vec<Vec<Inst>>,
    signature: Signature,
    constants: Vec<expr::PendingConstant>,
    opaques: Vec<Opaque>,

    // The interpreter's state.
    slots: slots::Slots,
    flow: control::Flow,
    flattened: flat::Flattened,
    /// The type of each record that an operand holds.
    records: Vec<(crate::ir::Record, Ty)>,
    /// The element type of each operand that is a placeholder.
    element_types: HashMap<usize, Ty>,
    working: working::WorkingMemory,
    scopes: scope::Scopes,
    env: Env,
    /// The user's token to blame for an error or a failure. `None` in a library function that is
    /// compiled on its own, whose caller supplies one.
    span: Option<Span>,
    /// The outcomes of the cases of each or-pattern in the current `match` arm.
    or_cases: Vec<Vec<Value>>,
    /// The library's `impl` blocks that have been parsed, by the name of their item.
    impls: HashMap<String, Vec<Rc<syn::ItemImpl>>>,
    /// Every marked module that the function under the attribute can reach, and where the first
    /// comes among its callees.
    modules: (Vec<Rc<crate::syntax::Module>>, usize),
    /// The `[..]`s that lead to the place being assigned to, which call `index_mut`.
    written_indices: Vec<*const syn::ExprIndex>,
    /// Whether hand-written derivatives are wanted.
    with_rules: bool,
    is_32_bit: bool,

    // What waits for the end of type inference.
    /// The source and target types of each `from` and `into`.
    conversions: Vec<(TyVar, TyVar)>,
    /// Each call of a number's method, the number's type, and whether the receiver may be a reference.
    number_methods: Vec<(Ident, TyVar, bool)>,
    claims: marked::Claims,
    assumptions: Vec<Assumption>,

    // Limits and errors.
    /// How many expressions have been lowered, inlined copies included.
    steps: usize,
    /// How many calls and `if`s enclose the current expression.
    depth: usize,
    errors: Vec<syn::Error>,
    /// The error to report if a poisoned value is used although nothing was refused.
    deferred: Option<syn::Error>,
}

impl Lowerer {
    fn in_library(&self) -> bool {
        self.env.frame.function.is_none()
    }

    /// Records an assumption of the function under the attribute. A helper's own expansion checks its.
    fn assume_name(&mut self, assumption: Assumption) {
        if self.env.frame.is_outermost() {
            self.assumptions.push(assumption);
        }
    }

    /// Inside the library, the user's call of it keeps the blame.
    fn blame(&mut self, span: Span) {
        if !self.in_library() {
            self.span = Some(span);
        }
    }

    fn blamed(&self) -> Span {
        self.span.unwrap_or_else(Span::call_site)
    }

    fn error<T>(&self, problem: impl Display, help: &str) -> Res<T> {
        Err(refuse_at(self.blamed(), problem, help).into())
    }

    fn unavailable<T>(&self, what: impl Display, help: &str) -> Res<T> {
        self.error(format!("{what} is not available in a kernel"), help)
    }

    /// As [`Self::unavailable`], and blames these tokens if they are the user's.
    fn unsupported<T>(&self, at: impl quote::ToTokens, what: &str, help: &str) -> Res<T> {
        if self.in_library() {
            return self.unavailable(what, help);
        }
        Err(refuse(at, format!("{what} is not available in a kernel"), help).into())
    }

    /// Refuses a value of the wrong kind.
    fn unexpected<T>(&self, wanted: &str, found: &SymValue) -> Res<T> {
        let help = match found {
            SymValue::Poison => return Err(Stop::Poisoned),
            SymValue::Path(_) => expr::ANNOTATE,
            SymValue::Unset => "write the variable's type where it is declared",
            _ => "see the manual's page on the kernel language for what each type can do",
        };
        let found = found.describe();
        self.error(format!("expected {wanted}, found {found}"), help)
    }

    /// Records why a statement was skipped, so that lowering can go on and find more errors.
    fn note(&mut self, stop: Stop) {
        const MAX_ERRORS: usize = 32;
        let outlives = || refuse_at(self.blamed(), OUTLIVES, "use the value");
        let error = match stop {
            Stop::Refused(error) if self.errors.len() < MAX_ERRORS => error,
            Stop::Poisoned if self.errors.is_empty() => {
                self.deferred.clone().unwrap_or_else(outlives)
            }
            _ => return,
        };
        // An inlined or unrolled body is lowered more than once.
        let key = |error: &syn::Error| (error.to_string(), error.span().start());
        if self.errors.iter().all(|known| key(known) != key(&error)) {
            self.errors.push(error);
        }
    }
}
