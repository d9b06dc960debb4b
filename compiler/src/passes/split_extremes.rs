//! Splits a fold of `maximum` or `minimum`, in which a NaN wins, into two reductions that lanes can share.
//!
//! ```text
//! y = loop [i; s] n, a {                  m, f = loop [i; s, t] n, a, a != a {
//!     yield true, maximum s, x[i]   =>        yield true, max s, x[i], t | x[i] != x[i]
//! }                                       }
//!                                         y = select f, NaN, m
//! ```

use crate::ir::{Function, Inst, InstKind, Op, Scalar, SerialLoop, Value};

/// What the call computes where neither argument is NaN, if it is one of the two.
fn extreme(inst: &Inst) -> Option<Op> {
    let InstKind::Call(call) = &inst.kind else {
        return None;
    };
    match &*call.name {
        "maximum_float" => Some(Op::Max),
        "minimum_float" => Some(Op::Min),
        _ => None,
    }
}

/// The parts of the state that only such a call reads, and that it alone gives.
fn folds(serial: &SerialLoop) -> Vec<usize> {
    let is_used_once = |value: Value| {
        let mut uses = 0;
        serial
            .body
            .uses(&mut |used| uses += usize::from(used == value));
        uses == 1
    };
    let is_fold = |at: &usize| {
        let (state, next) = (serial.state[*at], serial.next_state()[*at]);
        let mut calls = serial
            .body
            .insts
            .iter()
            .filter(|inst| extreme(inst).is_some());
        calls.any(|call| call.results == [next] && call.args.contains(&state))
            && is_used_once(state)
            && is_used_once(next)
    };
    (0..serial.state.len()).filter(is_fold).collect()
}

pub(super) fn applies(inst: &Inst) -> bool {
    matches!(&inst.kind, InstKind::SerialLoop(serial) if !folds(serial).is_empty())
}

pub(super) fn split_extremes(mut function: Function) -> Function {
    function.replace_each(&mut |f, insts, mut inst| {
        let InstKind::SerialLoop(serial) = &mut inst.kind else {
            return insts.push(inst);
        };
        let (op, mut after) = (InstKind::Op, Vec::new());
        for at in folds(serial) {
            let (state, next, body) = (serial.state[at], serial.next_state()[at], &mut serial.body);
            let call = body.insts.iter_mut().find(|inst| inst.results == [next]);
            let call = call.expect("it is a fold");
            call.kind = op(extreme(call).expect("it is a fold"));
            let term = call.args[usize::from(call.args[0] == state)];

            let [seen, any_nan] = [(); 2].map(|()| f.new_value(Scalar::Bool));
            let is_nan = f.emit(&mut body.insts, op(Op::Ne), &[term; 2], Scalar::Bool);
            body.yields
                .push(f.emit(&mut body.insts, op(Op::Or), &[seen, is_nan], Scalar::Bool));
            serial.state.push(seen);
            inst.args
                .push(f.emit(insts, op(Op::Ne), &[inst.args[1 + at]; 2], Scalar::Bool));
            inst.results.push(any_nan);

            let (result, ty) = (inst.results[at], f.ty(state));
            inst.results[at] = f.new_value(ty);
            let nan = f.emit(
                &mut after,
                InstKind::Literal(ty.float_bits(f64::NAN)),
                &[],
                ty,
            );
            after.push(Inst::new(
                op(Op::Select),
                &[any_nan, nan, inst.results[at]],
                &[result],
            ));
        }
        insts.push(inst);
        insts.append(&mut after);
    });
    function
}
