//! The front end: from a function's syntax to IR.
//!
//! It interprets the body once, over [`Val`]s. Closures and helpers are inlined where they are
//! called, and aggregates become their scalars. Number types are variables until the end, when
//! [`finish`] resolves them and picks each operation's lowering.

mod ascribe;
mod associated;
mod branch;
mod call;
mod constant;
mod consume;
mod emit;
mod entry;
mod expr;
mod finish;
mod flow;
pub(crate) mod gradient;
mod helper;
mod index;
mod infer;
mod iter;
pub(crate) mod library;
mod literal;
mod loops;
mod macros;
mod method;
mod operator;
mod pattern;
mod place;
mod scope;
mod sequence;
mod signature;
mod slot;
mod stmt;
mod val;
mod width;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use proc_macro2::Span;

use crate::ir::{Constant, Function, Inst, Opaque, Signature, Value};
use crate::syntax::error::{refuse, refuse_at};
use crate::syntax::shape::Shape;
pub(crate) use constant::Declared;
pub(crate) use entry::{lower_helper, lower_kernel};
use infer::{Types, Var};
pub(crate) use macros::matches_as_match;
use scope::{Env, Frame, Scopes};
pub(crate) use signature::signature;
use val::Val;

/// A function fresh from the front end.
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

/// What lowering took a name to mean. Only rustc can tell, so the expansion has it check each one.
#[derive(Clone, Debug)]
pub(crate) enum Assumption {
    /// This bare name is the prelude's function.
    Prelude(syn::Ident),
    /// This name in a pattern is a new variable, and not a constant.
    Variable(syn::Ident),
    /// Whether these identifiers from different macro expansions name one variable.
    Hygiene([syn::Ident; 2], bool),
    /// No trait's method hides this one of std, although the receiver may be a reference.
    StdMethod(syn::Ident),
    /// std has no such method for this type, and the trait that has it means the usual thing.
    TraitMethod(syn::Ident),
}

/// Why lowering an expression gave no value.
enum Stop {
    Refused(syn::Error),
    /// Control never gets past it.
    Diverged,
    /// It uses something that was refused already.
    Poisoned,
}

impl From<syn::Error> for Stop {
    fn from(error: syn::Error) -> Self {
        Self::Refused(error)
    }
}

type Res<T> = Result<T, Stop>;

/// An SSA value whose type may be open.
struct Draft {
    var: Var,
    name: Option<Arc<str>>,
    literal: Option<literal::Literal>,
    /// The value that it turned out to equal.
    alias: Option<Value>,
    /// Whether it wraps around to the width of its type, which the target or a constant may decide.
    wraps: bool,
}

struct Lowerer {
    types: Types,
    values: Vec<Draft>,
    /// The blocks being built, outermost first.
    blocks: Vec<Vec<Inst>>,
    /// The current value of each variable that can change.
    slots: Vec<Val>,
    /// The variable in each slot that holds one.
    slot_names: HashMap<usize, Arc<str>>,
    /// The id of each slot.
    slot_ids: Vec<usize>,
    slots_made: usize,
    /// How many slots must outlive their blocks, since a variable may name them.
    pinned_slots: usize,
    flow: flow::Flow,
    scopes: Scopes,
    env: Env,
    /// The token to blame, where no better one is at hand.
    span: Span,
    /// The literal `false`, which marks a jump as certainly not taken.
    no: Value,
    signature: Signature,
    constants: Vec<constant::Pending>,
    /// The types of integer constants that nothing pinned down, and that are read as `i64`.
    widened: Vec<Var>,
    opaques: Vec<Opaque>,
    assumptions: Vec<Assumption>,
    /// Each call of a number's method, the number's type, and whether the receiver may be a reference.
    number_methods: Vec<(syn::Ident, Var, bool)>,
    /// The outcomes of the cases of each or-pattern in the current `match` arm.
    or_cases: Vec<Vec<Value>>,
    /// The error to report if a poisoned value is used although nothing was refused.
    deferred: Option<syn::Error>,
    is_32_bit: bool,
    /// The sources and targets of `from` and `into`.
    conversions: Vec<(Var, Var)>,
    /// Whether helpers' own derivatives are wanted.
    with_rules: bool,
    /// Whether the pattern being lowered may fail to match.
    refutable: bool,
    /// The type written for the next expression, which gives `array::from_fn` its length.
    expected: Option<Shape>,
    /// The same for the result of the next closure call.
    result_hint: Option<Shape>,
    /// How many expressions have been lowered, inlined copies included.
    steps: usize,
    /// How many calls are being inlined.
    depth: usize,
    errors: Vec<syn::Error>,
}

impl Lowerer {
    fn new(span: Span) -> Self {
        let mut scopes = Scopes::default();
        let env = scopes.root(Rc::new(Frame::default()));
        let mut lowerer = Self {
            types: Types::default(),
            values: Vec::new(),
            blocks: vec![Vec::new()],
            slots: Vec::new(),
            slot_names: HashMap::new(),
            flow: flow::Flow::default(),
            scopes,
            env,
            span,
            no: Value(0),
            signature: Signature::default(),
            constants: Vec::new(),
            widened: Vec::new(),
            opaques: Vec::new(),
            assumptions: Vec::new(),
            number_methods: Vec::new(),
            or_cases: Vec::new(),
            deferred: None,
            is_32_bit: false,
            slot_ids: Vec::new(),
            slots_made: 0,
            pinned_slots: 0,
            conversions: Vec::new(),
            with_rules: false,
            refutable: false,
            expected: None,
            result_hint: None,
            steps: 0,
            depth: 0,
            errors: Vec::new(),
        };
        lowerer.no = lowerer.boolean(false);
        lowerer
    }

    fn in_library(&self) -> bool {
        self.env.frame.source.is_none()
    }

    fn assume_name(&mut self, assumption: Assumption) {
        if self.env.frame.is_outermost() {
            self.assumptions.push(assumption);
        }
    }

    /// Runs `lower` in a new scope inside `env`.
    fn within<T>(&mut self, env: &Env, lower: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.scopes.child(env);
        let outer = std::mem::replace(&mut self.env, inner);
        let result = lower(self);
        self.env = outer;
        result
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.within(&self.env.clone(), lower)
    }

    fn error<T>(&self, problem: impl std::fmt::Display, help: &str) -> Res<T> {
        Err(refuse_at(self.span, problem, help).into())
    }

    /// Refuses a value of the wrong kind.
    fn unexpected<T>(&self, wanted: &str, found: &Val) -> Res<T> {
        let help = match found {
            Val::Poison => return Err(Stop::Poisoned),
            Val::Path(_) => constant::ANNOTATE,
            Val::Unset => "write the variable's type where it is declared",
            _ => "see the manual's page on the kernel language for what each type can do",
        };
        self.error(
            format!("expected {wanted}, found {}", found.describe()),
            help,
        )
    }
}

fn unsupported<T>(tokens: impl quote::ToTokens, what: &str, help: &str) -> Res<T> {
    Err(refuse(tokens, format!("{what} is not available in a kernel"), help).into())
}
