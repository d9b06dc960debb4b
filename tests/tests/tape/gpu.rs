//! A tape on a stream, whose arrays stay on the device.

use fused_kernel::Error;
use fused_kernel::ndarray::{ArrayD, s};
use fused_kernel::prelude::*;
use fused_kernel::tape::{Grads, Tape, Var};
use fused_kernel_tests::*;
use fused_test_driver::{Counter, TestDriver};

use crate::differences::arrays;
use crate::kernels::*;

/// It uses views, a variable twice, an unused output, and reductions of each kind.
fn loss<B: Backend>(
    tape: &Tape<B>,
    [gates, state]: &[Var<f64, B::Memory>; 2],
    seed: Seed,
) -> Result<Var<f64, B::Memory>, Error> {
    let [keep, new, show] = gates.chunk::<3>(1)?;
    let (_, shown) = cell::on(tape).map(keep, new, show.slice(s![..;-1, ..])?, state.t())?;
    let shown = dropout::on(tape).map(shown, 0.25, seed)?;
    let most = product::on(tape).reduce(Max, 1, &shown, &shown)?;
    let all = product::on(tape).reduce(Prod, 0, state, 1.0)?;
    product::on(tape).reduce(Mean, .., most, all)
}

fn variables<B: Backend>(tape: &Tape<B>) -> [Var<f64, B::Memory>; 2] {
    arrays([&[6, 15], &[5, 6]]).map(|array| tape.variable(tape.backend().upload(&array).unwrap()))
}

/// One step of descent, on the gradients of two draws.
fn step<B: Backend>(
    tape: &Tape<B>,
    variables: &mut [Var<f64, B::Memory>; 2],
    grads: &mut Grads<B>,
) -> Result<(), Error> {
    tape.backward_into(loss(tape, variables, Seed::new(1, 0))?, .., grads)?;
    tape.backward_add_into(loss(tape, variables, Seed::new(1, 1))?, .., grads)?;
    for variable in variables {
        product::on(tape.backend()).update(grads.get_mut(variable)?, 0.5)?;
        let gradient = grads.get(variable)?;
        descend::on(tape.backend()).map(variable.value_mut()?, gradient, 0.05)?;
    }
    Ok(())
}

fn trained<B: Backend>(backend: B) -> Result<[ArrayD<f64>; 2], Error> {
    let (tape, mut grads) = (Tape::new(backend), Grads::new());
    let mut variables = variables(&tape);
    for _ in 0..3 {
        step(&tape, &mut variables, &mut grads)?;
    }
    Ok([
        tape.download(&variables[0])?,
        tape.download(&variables[1].t().slice(s![1..;2, ..;-1])?)?,
    ])
}

#[test]
fn one_training_loop_serves_the_cpu_and_the_gpu() {
    let on_cpu = trained(Parallel).unwrap();
    assert_ne!(on_cpu[0], arrays([&[6, 15]])[0]);
    assert_near(&trained(&stream()).unwrap(), &on_cpu, 1e-12);
}

#[test]
fn a_step_never_waits_and_frees_all_that_it_allocates() -> Result<(), Error> {
    let stream = stream();
    let Some(driver) = TestDriver::loaded() else {
        eprintln!("skipped: this needs the test driver");
        return Ok(());
    };
    let (tape, mut grads) = (Tape::new(&stream), Grads::new());
    let mut variables = variables(&tape);
    step(&tape, &mut variables, &mut grads)?;
    let counts = || {
        let held = driver.count(Counter::Allocations) - driver.count(Counter::Frees);
        [
            driver.count(Counter::Synchronisations),
            driver.count(Counter::Copies),
            held,
        ]
    };
    let (before, launches) = (counts(), driver.count(Counter::Launches));
    step(&tape, &mut variables, &mut grads)?;
    assert_eq!(counts(), before);
    assert!(driver.count(Counter::Launches) > launches);
    Ok(())
}

#[test]
fn an_outside_operation_gets_device_views() -> Result<(), Error> {
    let stream = stream();
    let tape = Tape::new(&stream);
    let [values] = arrays([&[3, 4]]);
    let x = tape.variable(stream.upload(&values)?);
    let (part, own) = (x.slice(s![1.., ..;-1])?, stream.clone());
    let square = product::on(&stream).map(part.value(), part.value())?;
    let square = tape.record([&part], square, move |step| {
        let [part] = step.inputs;
        Ok([Some(
            doubled::on(&own).map(product::on(&own).map(part, step.cotangent)?)?,
        )])
    });
    let mut expected = 2.0 * values;
    expected.slice_mut(s![0, ..]).fill(0.0);
    assert_eq!(
        stream.download(tape.backward(square, &x)?.get(&x)?)?,
        expected
    );
    Ok(())
}
