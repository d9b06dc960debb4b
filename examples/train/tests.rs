use std::io::Write;
use std::process::{Command, Stdio};

use super::*;

fn start() -> (Tape, Points, Points, Network) {
    let (tape, mut generator) = (Tape::new(Parallel), Generator::new(1));
    let [seen, unseen] = [(); 2].map(|()| Points::new(&tape, &mut generator).unwrap());
    let network = Network::new(&tape, &mut generator).unwrap();
    (tape, seen, unseen, network)
}

#[test]
fn it_learns_to_classify_points_that_it_has_not_seen() -> Result<(), Error> {
    let (tape, seen, unseen, mut network) = start();
    assert!(network.accuracy(&tape, &unseen)? < 0.5);
    for step in 0..120 {
        network.learn(&tape, &seen, step)?;
    }
    assert!(network.accuracy(&tape, &unseen)? > 0.95);
    Ok(())
}

fn json<T: fused_kernel::Element>(array: &Var<T>) -> String {
    let values: Vec<_> = array.value().iter().copied().collect();
    format!("[{:?}, {values:?}]", array.shape())
}

#[test]
#[ignore = "slow: runs PyTorch"]
fn the_first_twenty_losses_are_pytorchs() {
    let (tape, seen, _, mut network) = start();
    let weights = network.weights.each_ref().map(json).join(", ");
    let (places, labels) = (json(&seen.places), json(&seen.labels));
    let request = format!(
        r#"{{"weights": [{weights}], "places": {places}, "labels": {labels}, "batch": {BATCH}, "rate": {RATE}, "steps": {STEPS}}}"#
    );
    let mut python = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()))
        .args(["-c", include_str!("reference.py")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("PYTHON names a Python that has PyTorch");
    let sent = python.stdin.take().unwrap().write_all(request.as_bytes());
    let output = python.wait_with_output().unwrap();
    assert!(
        output.status.success() && sent.is_ok(),
        "PYTHON must name a Python that has PyTorch"
    );

    let expected = String::from_utf8(output.stdout).unwrap();
    assert_eq!(expected.lines().count(), 20);
    for (step, expected) in expected.lines().enumerate() {
        let (found, expected) = (
            network.learn(&tape, &seen, step).unwrap(),
            expected.parse::<f32>().unwrap(),
        );
        println!("{step:2} {found:.7} {expected:.7}");
        assert!(
            (found - expected).abs() < 2e-5 * expected,
            "step {step}: {found}, not {expected}"
        );
    }
}
