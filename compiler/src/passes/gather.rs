//! Gathers what several sweeps add to a gradient's row into one last sweep, which stores it once.
//!
//! A norm's gradient adds to the row again after each of its totals. Computing the cheap terms a
//! second time costs less than reading and writing the row, and leaves the other sweeps with totals alone.

use crate::ir::{Block, Context, Function, Inst, Kind, Op, Scalar, Sweep, Value};
use crate::signature::{Role, Signature};

/// The most instructions of a sweep that may be repeated.
const CHEAP: usize = 48;

/// The function with the additions gathered, if any row has several. It defines some values twice,
/// which copying it through a builder mends.
pub(super) fn gather(function: &Function, signature: &Signature) -> Option<Function> {
    let definitions = function.definitions();
    let is_addition = |inst: &Inst| {
        let test = inst.args.first().and_then(|test| definitions[test.index()]);
        let is_gradient = |operand: usize| signature.operands[operand].gradient_of.is_some();
        matches!(&inst.kind, Kind::If(arms) if arms[1].insts.is_empty() && inst.results.is_empty())
            && test.is_some_and(
                |test| matches!(test.kind, Kind::Context(Context::Present(of)) if is_gradient(of)),
            )
    };
    let is_pure = |inst: &Inst| match inst.kind {
        Kind::Load(access) => signature.operands[access.operand].role == Role::In,
        _ => matches!(
            inst.kind,
            Kind::Op(_) | Kind::Literal(_) | Kind::Accumulate(_)
        ),
    };
    let is_movable = |sweep: &Sweep| {
        let is_own = |inst: &Inst| {
            inst.access()
                .is_some_and(|(.., indices)| indices == [sweep.index])
        };
        let only_adds = |inst: &Inst| {
            let mut nested = inst.blocks().flat_map(|arm| &arm.insts);
            is_addition(inst) && nested.all(|inst| is_pure(inst) || is_own(inst))
        };
        let mut insts = sweep.body.insts.iter();
        sweep.body.size() <= CHEAP && insts.all(|inst| is_pure(inst) || only_adds(inst))
    };

    // The last movable sweep, and those over the same range that have only arithmetic between them.
    let insts = &function.body.insts;
    let suits = |inst: &Inst| matches!(&inst.kind, Kind::Sweep(sweep) if is_movable(sweep));
    let last = insts.iter().rposition(suits)?;
    let count = insts[last].args[0];
    let belongs = |inst: &Inst| is_pure(inst) || (suits(inst) && inst.args == [count]);
    let first = insts[..last].iter().rposition(|inst| !belongs(inst));
    let range = first.map_or(0, |before| before + 1)..last + 1;

    let mut gathered = function.clone();
    let index = gathered.new_value(Scalar::Usize);
    let (mut body, mut additions, mut location) = (Block::default(), Vec::new(), None);
    for inst in &mut gathered.body.insts[range] {
        let Kind::Sweep(sweep) = &mut inst.kind else {
            continue;
        };
        additions.extend(sweep.body.insts.extract_if(.., |inst| is_addition(inst)));
        body.insts.push(alias(index, sweep.index));
        body.insts.extend_from_slice(&sweep.body.insts);
        location = Some(sweep.location.clone());
    }
    body.insts.extend(merge(&mut gathered, additions)?);
    let sweep = Sweep {
        index,
        reducers: Vec::new(),
        body,
        location: location?,
    };
    let inst = Inst {
        kind: Kind::Sweep(Box::new(sweep)),
        args: vec![count],
        results: Vec::new(),
    };
    gathered.body.insts.insert(last + 1, inst);
    Some(gathered)
}

fn alias(from: Value, to: Value) -> Inst {
    Inst {
        kind: Kind::Op(Op::Cast),
        args: vec![from],
        results: vec![to],
    }
}

/// One branch for each gradient, in which each scalar is written once. `None` if that saves no store.
fn merge(function: &mut Function, additions: Vec<Inst>) -> Option<Vec<Inst>> {
    let mut merged: Vec<Inst> = Vec::new();
    for mut addition in additions {
        match merged.iter_mut().find(|other| other.args == addition.args) {
            Some(other) => arm(other).append(arm(&mut addition)),
            None => merged.push(addition),
        }
    }
    let mut saves = false;
    for insts in merged.iter_mut().map(arm) {
        let mut stores = Vec::<Inst>::new();
        for inst in std::mem::take(insts) {
            let earlier = |(access, ..): (_, _, &[Value])| {
                stores
                    .iter()
                    .position(|store| store.access().is_some_and(|(to, ..)| to == access))
            };
            let Some(earlier) = inst.access().and_then(earlier) else {
                if inst.has_effect() {
                    &mut stores
                } else {
                    &mut *insts
                }
                .push(inst);
                continue;
            };
            let Kind::Combine(_, reducer) = inst.kind else {
                return None;
            };
            let (total, term) = (&mut stores[earlier].args[1], inst.args[1]);
            let ty = function.ty(*total);
            let term = function.cast(insts, term, ty);
            *total = function.emit(insts, Kind::Op(reducer.op()), &[*total, term], ty);
            saves = true;
        }
        insts.append(&mut stores);
    }
    saves.then_some(merged)
}

fn arm(addition: &mut Inst) -> &mut Vec<Inst> {
    &mut addition.blocks_mut().next().expect("it is a branch").insts
}
