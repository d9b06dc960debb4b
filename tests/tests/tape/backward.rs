//! Roots, chosen variables, and what becomes of the gradients.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use fused_kernel::Error;
use fused_kernel::ndarray::{array, s};
use fused_kernel::prelude::*;
use fused_kernel::tape::{Grads, Tape, Var};
use fused_kernel_tests::*;

use crate::kernels::*;
use crate::vector;

type Outcome = Result<(), Error>;

#[test]
fn several_roots_of_several_types_with_ones_or_given_cotangents() -> Outcome {
    for on in On::compiled() {
        let tape = Tape::new(on);
        let (x, y) = (
            tape.variable(vector(&[1.0, 2.0])),
            tape.variable(vector(&[3.0_f32])),
        );
        let (square, single) = (
            product::on(&tape).map(&x, &x)?,
            product::on(&tape).map(&y, 2.0_f32)?,
        );
        let weights = tape.constant(vector(&[10.0, 100.0]));
        let grads = tape.backward((&square, square.with_cotangent(&weights), single), (&x, &y))?;
        assert_eq!(grads.get(&x)?, vector(&[22.0, 404.0]));
        assert_eq!(grads.get(&y)?, vector(&[2.0]));

        let mut grads = tape.backward(x.with_cotangent(&weights), ..)?;
        grads.get_mut(&x)?.fill(0.0);
        assert_eq!((grads.get(&x)?.sum(), weights.value().sum()), (0.0, 110.0));
    }
    Ok(())
}

#[test]
fn backward_runs_again_and_overwrites_or_accumulates() -> Outcome {
    for on in On::compiled() {
        let tape = Tape::new(on);
        let [x, y] = [[1.0, 2.0], [3.0, 5.0]].map(|values| tape.variable(vector(&values)));
        let middle = product::on(&tape).map(&x, &y)?;
        let loss = product::on(&tape).reduce(Sum, .., &middle, 2.0)?;
        let mut grads = Grads::new();
        for times in [1.0, 2.0, 3.0] {
            tape.backward_add_into(&loss, [&x, &middle], &mut grads)?;
            assert_eq!(grads.get(&x)?, vector(&[6.0, 10.0]) * times);
            assert_eq!(grads.get(&middle)?, vector(&[2.0, 2.0]) * times);
        }
        tape.backward_add_into(&loss, &y, &mut grads)?;
        assert_eq!((grads.get(&x)?.sum(), grads.get(&y)?.sum()), (48.0, 6.0));

        let address = grads.get(&x)?.as_ptr();
        tape.backward_into(&loss, .., &mut grads)?;
        assert_eq!(
            (grads.get(&x)?, grads.get(&x)?.as_ptr()),
            (&vector(&[6.0, 10.0]), address)
        );
        assert!(matches!(grads.get(&middle), Err(Error::Argument(_))));

        tape.backward_into(
            product::on(&tape).map(x.slice(s![1..])?, 7.0)?,
            [&x, &y],
            &mut grads,
        )?;
        assert_eq!(
            (grads.get(&x)?, grads.get(&y)),
            (&vector(&[0.0, 7.0]), Err(Error::NotReached))
        );
    }
    Ok(())
}

#[test]
fn a_variable_that_is_not_reached_says_so() -> Outcome {
    let tape = Tape::new(Serial);
    let [used, unused, detached] = [1.0, 2.0, 3.0].map(|value| tape.variable(vector(&[value])));
    let loss = product::on(&tape).map(&used, detached.detach())?;
    for grads in [
        tape.backward(&loss, [&used, &unused, &detached])?,
        tape.backward(&loss, ..)?,
    ] {
        assert_eq!(grads.get(&used)?, vector(&[3.0]));
        assert_eq!(
            [grads.get(&unused), grads.get(&detached)],
            [Err(Error::NotReached), Err(Error::NotReached)]
        );
    }
    assert_eq!(
        tape.backward(loss.detach(), &used)?.get(&used),
        Err(Error::NotReached)
    );
    Ok(())
}

#[test]
fn only_the_calls_between_are_run() -> Outcome {
    let (tape, log) = (Tape::new(Serial), Arc::new(Mutex::new(Vec::new())));
    let sum = |name: &'static str, a: &Var<f64>, b: &Var<f64>| {
        let log = log.clone();
        tape.record([a, b], &a.value() + &b.value(), move |step| {
            log.lock().unwrap().push((name, step.wanted));
            Ok(step
                .wanted
                .map(|wanted| wanted.then(|| step.cotangent.to_owned())))
        })
    };
    let [x, y] = [1.0, 2.0].map(|value| tape.variable(vector(&[value])));
    let (left, right) = (sum("left", &x, &x), sum("right", &y, &y.detach()));
    let root = sum("root", &left, &right);
    let _later = sum("later", &root, &x);
    let ran = || std::mem::take(&mut *log.lock().unwrap());

    assert_eq!(tape.backward(&root, &y)?.get(&y)?, vector(&[1.0]));
    assert_eq!(ran(), [("root", [false, true]), ("right", [true, false])]);
    assert_eq!(tape.backward(&root, &left)?.get(&left)?, vector(&[1.0]));
    assert_eq!(ran(), [("root", [true, false])]);
    assert_eq!(tape.backward(&root, ..)?.get(&x)?, vector(&[2.0]));
    assert_eq!(
        ran(),
        [
            ("root", [true; 2]),
            ("right", [true, false]),
            ("left", [true; 2])
        ]
    );
    Ok(())
}

#[test]
fn a_scope_records_nothing_and_ends_even_by_a_panic() -> Outcome {
    let tape = Tape::new(Serial);
    let x = tape.variable(array![[3.0]].into_dyn());
    let inside = tape.without_recording(|| {
        tape.without_recording(|| ());
        Ok::<_, Error>([
            product::on(&tape).map(&x, &x)?,
            doubled::on(&tape).map(&x)?,
            matmul(&tape, &x, &x),
        ])
    })?;
    assert!(inside.iter().all(Var::is_constant));
    assert_eq!(
        inside.each_ref().map(|result| result.value().sum()),
        [9.0, 6.0, 9.0]
    );

    assert!(
        catch_unwind(AssertUnwindSafe(
            || tape.without_recording(|| panic!("on purpose"))
        ))
        .is_err()
    );
    let after = product::on(&tape).map(&x, &inside[1])?;
    assert_eq!(tape.backward(after, &x)?.get(&x)?.sum(), 6.0);
    Ok(())
}

#[test]
fn results_of_constants_and_results_that_are_not_floats_are_constants() -> Outcome {
    let tape = Tape::new(Serial);
    let (x, c) = (
        tape.variable(vector(&[-1.0, 1.0])),
        tape.constant(vector(&[2.0])),
    );
    assert!(
        doubled::on(&tape)
            .map(product::on(&tape).map(&c, &c)?)?
            .is_constant()
    );
    let mask = is_positive::on(&tape).map(&x)?;
    assert!(mask.is_constant());
    assert_eq!(
        tape.download(&mask.slice(s![..;-1])?)?,
        vector(&[true, false])
    );
    Ok(())
}

#[test]
fn a_record_may_move_to_another_thread_and_tape() -> Outcome {
    let tape = Tape::new(Serial);
    let x = tape.variable(vector(&[3.0]));
    let square = product::on(&tape).map(&x, &x)?;
    let grads = std::thread::scope(|scope| {
        scope
            .spawn(|| Tape::new(Parallel).backward(square, &x))
            .join()
            .unwrap()
    })?;
    assert_eq!(grads.get(&x)?, vector(&[6.0]));
    Ok(())
}

#[test]
fn a_long_chain_needs_no_deep_stack() -> Outcome {
    let tape = Tape::new(Serial);
    let x = tape.variable(vector(&[1.0]));
    let end = (0..20_001).try_fold(x.clone(), |y, _| product::on(&tape).map(y, -1.0))?;
    assert_eq!(tape.backward(&end, &x)?.get(&x)?, vector(&[-1.0]));
    let small_stack = std::thread::Builder::new().stack_size(128 << 10);
    small_stack.spawn(|| drop(end)).unwrap().join().unwrap();
    Ok(())
}
