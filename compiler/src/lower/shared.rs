//! Shared outputs: turns each update of an entry into a `Combine`, and refuses every other read.
//!
//! The body is lowered as if it could read a shared output, so an update is recognised however it is
//! written: with `+=`, through a `&mut`, in a helper, or by the operator of a struct.
//!
//! ```text
//! a = load peak k
//! b = max a, v        =>      combine max peak k, v
//! store peak k, b
//! ```

use std::collections::{HashMap, HashSet};

use proc_macro2::Span;

use crate::ir::{
    Access, Block, Function, Inst, InstKind, Op, Reducer, Role, Scalar, Signature, Value,
};
use crate::syntax::error::{gather, refuse_at};

/// What is done to an entry between its load and its store: each operation, and its other argument.
type Steps = Vec<(Op, Value)>;

/// Gives each shared output its reducer, and leaves no load of it. An error with no better place is `at`.
pub(super) fn form_updates(
    function: &mut Function,
    signature: &mut Signature,
    at: Span,
) -> syn::Result<()> {
    if !signature.operands.iter().any(|each| each.is_shared()) {
        return Ok(());
    }
    remove_unused_casts(function);
    let mut finder = Finder {
        function,
        signature,
        definitions: function.definitions(),
        uses: function.use_counts(),
        current: Vec::new(),
        updates: HashMap::new(),
        absorbed: HashSet::new(),
    };
    finder.block(&function.body);
    gather(finder.other_reads(at))?;
    let (updates, absorbed) = (finder.updates, finder.absorbed);

    function.replace_each(&mut |function, insts, inst| {
        let is_shared = |access: Access| signature.operands[access.operand].is_shared();
        match (&inst.kind, &inst.args[..]) {
            (InstKind::Load(access), _) if is_shared(*access) => {}
            (InstKind::Store(access), [indices @ .., total]) if updates.contains_key(total) => {
                for &(op, mut term) in &updates[total] {
                    if op == Op::Sub {
                        term =
                            function.emit(insts, InstKind::Op(Op::Neg), &[term], function.ty(term));
                    }
                    insts.push(Inst {
                        kind: InstKind::Combine(*access, reducer(op)),
                        span: inst.span,
                        ..Inst::store(*access, indices, term)
                    });
                }
            }
            _ if inst.results.iter().any(|result| absorbed.contains(result)) => {}
            _ => insts.push(inst),
        }
    });
    choose_reducers(function, signature, at)
}

/// Lowering loads an entry whenever it is named, and on a 32-bit target widens what it loads.
fn remove_unused_casts(function: &mut Function) {
    let uses = function.use_counts();
    let is_unused = |inst: &Inst| {
        matches!(inst.kind, InstKind::Op(Op::Cast)) && uses[inst.results[0].index()] == 0
    };
    (function.body).edit(&mut |block| block.insts.retain(|inst| !is_unused(inst)));
}

fn reducer(op: Op) -> Reducer {
    match op {
        Op::Min => Reducer::Min,
        Op::Max => Reducer::Max,
        _ => Reducer::Add,
    }
}

/// Only one way of writing gives a result that does not depend on the order of the elements.
fn choose_reducers(function: &Function, signature: &mut Signature, at: Span) -> syn::Result<()> {
    let mut written = HashSet::new();
    for inst in function.body.flatten() {
        let (position, way) = match inst.kind {
            InstKind::Store(access) => (access.operand, None),
            InstKind::Combine(access, reducer) => (access.operand, Some(reducer)),
            _ => continue,
        };
        let operand = &mut signature.operands[position];
        match operand.role {
            Role::Shared(_) if written.insert(position) => operand.role = Role::Shared(way),
            Role::Shared(first) if first != way => {
                let [first, way] = [first, way].map(|way| match way {
                    None => "assignment",
                    Some(Reducer::Min) => "`min`",
                    Some(Reducer::Max) => "`max`",
                    Some(_) => "addition",
                });
                let name = &operand.name;
                return Err(refuse_at(
                    inst.span.unwrap_or(at),
                    format!(
                        "the shared output `{name}` is written by {way} here, but by {first} before"
                    ),
                    "write it in one way only: give each way an array of its own, or set its first values before the call",
                ));
            }
            _ => {}
        }
    }
    Ok(())
}

struct Finder<'f> {
    function: &'f Function,
    signature: &'f Signature,
    definitions: Vec<Option<&'f Inst>>,
    uses: Vec<u32>,
    /// The loads of shared outputs that no store has outdated yet.
    current: Vec<(Access, Value)>,
    /// The steps of each update, by the value that it stores.
    updates: HashMap<Value, Steps>,
    /// The loads and intermediate results that the updates replace.
    absorbed: HashSet<Value>,
}

impl Finder<'_> {
    fn is_shared(&self, access: Access) -> bool {
        self.signature.operands[access.operand].is_shared()
    }

    fn block(&mut self, block: &Block) {
        for inst in &block.insts {
            match (&inst.kind, &inst.args[..]) {
                (InstKind::Load(access), _)
                    if self.is_shared(*access) && self.uses[inst.results[0].index()] > 0 =>
                {
                    self.current.push((*access, inst.results[0]));
                }
                (InstKind::Store(access), [indices @ .., total]) if self.is_shared(*access) => {
                    if let Some(steps) = self.steps(*total, *access, indices) {
                        self.updates.insert(*total, steps);
                    }
                    self.current.retain(|(loaded, _)| loaded != access);
                }
                // An earlier iteration's store outdates a load from before the loop.
                (InstKind::SerialLoop(_), _) => {
                    self.current.retain(|(loaded, _)| !inst.writes(*loaded));
                }
                _ => {}
            }
            inst.blocks().for_each(|inner| self.block(inner));
        }
    }

    /// The steps from what the entry holds now to `total`, if nothing else sees a value on the way.
    fn steps(&mut self, total: Value, access: Access, indices: &[Value]) -> Option<Steps> {
        let inst = self.definitions[total.index()].filter(|_| self.uses[total.index()] == 1)?;
        let mut after = |earlier, op, term| {
            let mut steps = self.steps(earlier, access, indices)?;
            steps.push((op, term));
            Some(steps)
        };
        let steps = match (&inst.kind, &inst.args[..]) {
            (InstKind::Op(op @ (Op::Add | Op::Min | Op::Max)), &[a, b]) => {
                after(a, *op, b).or_else(|| after(b, *op, a))?
            }
            (InstKind::Op(Op::Sub), &[a, b]) => after(a, Op::Sub, b)?,
            (InstKind::Op(Op::Cast), &[wide]) => {
                let narrow = self.before_widening(wide, self.function.ty(total))?;
                let steps = self.steps(narrow, access, indices)?;
                self.absorbed.insert(wide);
                steps
            }
            (InstKind::Load(_), at) if self.current.contains(&(access, total)) => self
                .are_equal(at, indices, &mut HashSet::new())
                .then(Vec::new)?,
            _ => return None,
        };
        self.absorbed.insert(total);
        Some(steps)
    }

    /// On a 32-bit target, each `usize` result is widened, and narrowed again where it is used.
    fn before_widening(&self, wide: Value, ty: Scalar) -> Option<Value> {
        let inst = self.definitions[wide.index()].filter(|_| self.uses[wide.index()] == 1)?;
        let is_widened = matches!(inst.kind, InstKind::Op(Op::Cast))
            && matches!(self.function.ty(wide), Scalar::Usize | Scalar::Isize)
            && matches!(ty, Scalar::U32 | Scalar::I32);
        is_widened
            .then(|| inst.args[0])
            .filter(|narrow| self.function.ty(*narrow) == ty)
    }

    /// Whether the values are computed in the same way from the same inputs. `seen` has the pairs that
    /// are known to be.
    fn are_equal(&self, a: &[Value], b: &[Value], seen: &mut HashSet<[Value; 2]>) -> bool {
        let mut is_equal = |(&a, &b): (&Value, &Value)| {
            if a == b || !seen.insert([a, b]) {
                return true;
            }
            let [Some(left), Some(right)] = [a, b].map(|side| self.definitions[side.index()])
            else {
                return false;
            };
            let position = |inst: &Inst, of| inst.results.iter().position(|each| *each == of);
            self.function.ty(a) == self.function.ty(b)
                && position(left, a) == position(right, b)
                && self.is_same_operation(&left.kind, &right.kind)
                && self.are_equal(&left.args, &right.args, seen)
        };
        a.len() == b.len() && a.iter().zip(b).all(&mut is_equal)
    }

    fn is_same_operation(&self, a: &InstKind, b: &InstKind) -> bool {
        use InstKind::*;
        match (a, b) {
            (Literal(a), Literal(b)) => a == b,
            (Op(a), Op(b)) => a == b,
            (SystemValue(a), SystemValue(b)) => a == b,
            (Constant(a), Constant(b)) | (LoadConst(a), LoadConst(b)) => a == b,
            (Call(a), Call(b)) => a.name == b.name,
            (Load(a), Load(b)) => a == b && self.signature.operands[a.operand].role == Role::In,
            (DynamicExtract, DynamicExtract) => true,
            _ => false,
        }
    }

    /// An error for the first read of each shared output that is no part of an update.
    fn other_reads(&self, at: Span) -> Vec<syn::Error> {
        let mut refused = HashSet::new();
        let refusal = |inst: &Inst| {
            let InstKind::Load(access) = inst.kind else {
                return None;
            };
            let entry = inst.results[0];
            let is_read = self.uses[entry.index()] > 0 && !self.absorbed.contains(&entry);
            let name = &self.signature.operands[access.operand].name;
            (self.is_shared(access) && is_read && refused.insert(access.operand)).then(|| {
                refuse_at(
                    inst.span.unwrap_or(at),
                    format!("the shared output `{name}` cannot be read, since other elements write it too"),
                    &format!("use `{name}[i] += v`, `-=`, `{name}[i] = {name}[i].min(v)`, `max`, or `{name}[i] = v`; or give it `#[dim(..)]`, so that each element has its own"),
                )
            })
        };
        let insts = self.function.body.flatten();
        insts.into_iter().filter_map(refusal).collect()
    }
}
