//! Whatever would give a wrong gradient is an error.

use std::fmt::Debug;

use fused_kernel::Error;
use fused_kernel::ndarray::{ArrayD, array, s};
use fused_kernel::prelude::*;
use fused_kernel::tape::Tape;

use crate::kernels::*;
use crate::vector;

#[track_caller]
fn says(result: Result<impl Debug, Error>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn a_variable_needs_a_parameter_that_has_a_gradient() -> Result<(), Error> {
    let tape = Tape::new(Serial);
    let x = tape.variable(vector(&[0.5]));
    let result = product::on(&tape).map(&x, 1.0)?;
    says(
        doubled::on(&tape).map(&result),
        "kernel `doubled`: `x` depends on a variable, but the kernel has no gradient; add the `grad` option, or pass `x.detach()`",
    );
    says(
        dropout::on(&tape).map(&x, &x, Seed::new(0, 0)),
        "kernel `dropout`: `p` depends on a variable, but `grad(..)` leaves it out",
    );
    says(
        product::on(&tape).vjp(&x, 1.0, 1.0),
        "a `vjp` has no gradient",
    );
    assert!(
        !dropout::on(&tape)
            .map(&x, x.detach(), Seed::new(0, 0))?
            .is_constant()
    );
    assert_eq!(
        product::on(&tape).vjp(x.detach(), 3.0, 1.0)?.0.value(),
        vector(&[3.0])
    );
    Ok(())
}

#[test]
fn a_call_cannot_run_backward_once_its_input_has_changed() -> Result<(), Error> {
    let tape = Tape::new(Serial);
    let (mut w, mut c) = (
        tape.variable(array![[3.0]].into_dyn()),
        tape.constant(array![[1.0]].into_dyn()),
    );
    let (old, outside) = (product::on(&tape).map(w.t(), &w)?, matmul(&tape, &c, &w));
    let mut grads = tape.backward(&old, &w)?;
    let gradient = grads.get(&w)?;
    descend::map(w.value_mut()?, gradient, 0.25)?;

    says(
        tape.backward_into(&old, &w, &mut grads),
        "kernel `product`: `a` was changed by `value_mut` after the call was recorded",
    );
    says(
        tape.backward_add_into(&outside, &w, &mut grads),
        "input 1 of an outside operation was changed",
    );
    assert_eq!(grads.get(&w)?.sum(), 6.0);

    // The old result keeps its value, and the calls that come after it still run.
    let new = product::on(&tape).map(&old, &w)?;
    assert_eq!(tape.backward(&new, &old)?.get(&old)?.sum(), 1.5);
    let new = product::on(&tape).map(&w, &c)?;
    assert_eq!(tape.backward(&new, &w)?.get(&w)?.sum(), 1.0);
    c.value_mut()?.fill(2.0);
    says(tape.backward(&new, &w), "`b` was changed");
    Ok(())
}

#[test]
fn what_is_shared_or_recorded_cannot_be_changed() -> Result<(), Error> {
    let tape = Tape::new(Serial);
    let mut w = tape.variable(vector(&[3.0]));
    let mut square = product::on(&tape).map(&w, &w)?;
    says(square.value_mut(), "the result of a recorded call");
    for other in [w.clone(), w.t(), w.detach()] {
        says(w.value_mut(), "a clone or a view shares");
        drop(other);
    }
    assert_eq!(tape.backward(square, &w)?.get(&w)?.sum(), 6.0);
    w.value_mut().map(drop)
}

#[test]
fn only_a_chosen_whole_that_depends_on_a_variable_has_a_gradient() -> Result<(), Error> {
    let tape = Tape::new(Serial);
    let (x, y) = (
        tape.variable(vector(&[1.0, 2.0])),
        tape.variable(vector(&[1.0])),
    );
    let loss = product::on(&tape).map(&x, &y)?;
    says(
        tape.backward(&loss, &x.detach()),
        "a constant has no gradient",
    );
    says(
        tape.backward(&loss, &x.slice(s![..;-1])?),
        "a view has no gradient of its own",
    );
    says(
        tape.backward(&loss, &x)?.get(&y),
        "this gradient was not computed",
    );
    says(
        tape.backward(loss.with_cotangent(&y), &x),
        "a root has shape [2], but its cotangent has [1]",
    );
    Ok(())
}

#[test]
fn wrong_shapes_and_views() {
    let tape = Tape::new(Serial);
    let x = tape.variable(ArrayD::<f64>::zeros(vec![2, 3]));
    says(
        product::on(&tape).map(&x, x.t()),
        "kernel `product`: `a` [2, 3] and `b` [3, 2] do not broadcast",
    );
    says(x.t().reshape(&[6]), "not in standard layout");
    says(x.reshape(&[5]), "another number of elements");
    says(x.permute(&[0, 0]), "does not list each axis once");
    says(x.slice(s![2, ..]), "does not fit an axis of length 2");
    says(x.chunk::<2>(1), "into 2 equal pieces");
}

#[test]
fn an_outside_operation_must_give_what_is_wanted() -> Result<(), Error> {
    let tape = Tape::new(Serial);
    let x = tape.variable(vector(&[1.0, 2.0]));
    let giving = |gradient: Result<Option<ArrayD<f64>>, Error>| {
        tape.record([&x], vector(&[0.0]), move |_| Ok([gradient.clone()?]))
    };
    says(
        tape.backward(giving(Ok(None)), &x),
        "gave no gradient for input 0",
    );
    says(
        tape.backward(giving(Ok(Some(vector(&[1.0])))), &x),
        "a gradient of shape [1] for input 0, which has [2]",
    );

    let mut grads = tape.backward(&x, &x)?;
    says(
        tape.backward_into(
            (&x, giving(Err(Error::Argument("mine".into())))),
            &x,
            &mut grads,
        ),
        "mine",
    );
    says(grads.get(&x), "not computed");
    Ok(())
}
