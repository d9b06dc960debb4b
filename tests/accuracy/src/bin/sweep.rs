//! Measures functions at all 2^32 `f32` inputs, against their `f64` kernels.
//!
//! `cargo run --release -p fused-kernel-accuracy --bin sweep -- [FUNCTION]..`

use std::process::ExitCode;

use fused_kernel::__private::simd::Level;
use fused_kernel::rayon::prelude::*;
use fused_kernel::{Error, prelude::*};
use fused_kernel_accuracy::table::{FUNCTIONS, Function, Second, find};
use fused_kernel_accuracy::ulp::ulp_error;
use fused_kernel_tests::On;

/// Small enough that a block's arrays stay in the first-level cache.
const BLOCK: usize = 1 << 10;

#[derive(Clone, Copy, Default)]
struct Worst {
    error: f32,
    input: f32,
}

impl Worst {
    fn or(self, other: Self) -> Self {
        if other.error > self.error {
            other
        } else {
            self
        }
    }
}

#[fused_kernel]
fn inputs_from(first: u32, offset: u32) -> (f32, f64) {
    let x = f32::from_bits(first | offset);
    (x, x as f64)
}

/// The worst of the inputs whose bits start with these 12.
fn sweep_part(function: &Function, part: u32) -> Result<Worst, Error> {
    let on = On::Serial(Level::current());
    let [mut x, mut results, mut errors] = [[0.0; BLOCK]; 3];
    let [mut wide, mut exact] = [[0.0; BLOCK]; 2];
    let offsets: [u32; BLOCK] = std::array::from_fn(|i| i as u32);
    let mut worst = Worst::default();
    for start in (0..1 << 20).step_by(BLOCK) {
        let first = (part << 20) | start;
        inputs_from::on(Serial).map_into(first, &offsets, (&mut x, &mut wide))?;
        (function.single)(on, &x, &x, &mut results)?;
        (function.double)(on, &wide, &wide, &mut exact)?;
        let least = function.least(wide[BLOCK - 1]);
        ulp_error::on(Serial).map_into(&results, &exact, least, &mut errors)?;
        // The bits of errors are ordered as the errors are, and their maximum vectorises.
        if errors.iter().map(|error| error.to_bits()).max() > Some(worst.error.to_bits()) {
            let all = errors
                .iter()
                .zip(x)
                .map(|(&error, input)| Worst { error, input });
            worst = all.fold(worst, Worst::or);
        }
    }
    Ok(worst)
}

/// Prints the worst error, and says whether it is within the bound and as the table records it.
fn sweep(function: &Function) -> Result<bool, Error> {
    let Worst { error, input } = (0..1 << 12)
        .into_par_iter()
        .map(|part| sweep_part(function, part))
        .try_reduce(Worst::default, |a, b| Ok(a.or(b)))?;
    let rounded = (f64::from(error) * 100.0).ceil() / 100.0;
    let problem = if rounded > function.bounds[0] {
        ": above the bound"
    } else if Some(rounded) != function.swept {
        ": not what table.rs records"
    } else {
        ""
    };
    println!(
        "{:8} {rounded:.2} ULP at {input:e}{problem}",
        function.name()
    );
    Ok(problem.is_empty())
}

fn run() -> Result<bool, Box<dyn std::error::Error>> {
    let unary = |function: &&Function| function.second == Second::None;
    let named = |name: String| {
        find(&name)
            .filter(unary)
            .ok_or(format!("`{name}` is not a function of one argument"))
    };
    let mut functions = std::env::args()
        .skip(1)
        .map(named)
        .collect::<Result<Vec<_>, _>>()?;
    if functions.is_empty() {
        functions.extend(FUNCTIONS.iter().filter(unary));
    }
    let mut passed = true;
    for function in functions {
        passed &= sweep(function)?;
    }
    Ok(passed)
}

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
