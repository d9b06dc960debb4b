//! Times each math function beside NumPy's and PyTorch's, on one thread, with the data in cache.
//!
//! `cargo run --release -p fused-kernel-math-bench -- [--write] [FUNCTION]..`

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use anyhow::{Context, Result, ensure};
use fused_kernel::__private::simd::Level;
use fused_kernel_accuracy::table::{FUNCTIONS, Function, find};
use fused_kernel_accuracy::{Real, inputs, widen};
use fused_kernel_benches::{best_seconds, geometric_mean, python, repository, rewrite_section};
use fused_kernel_tests::On;

const COUNT: usize = 1 << 15;
const ROUNDS: usize = 3;
const BUDGET: f64 = 0.02;
/// Neither peer has a function with these arguments.
const UNMATCHED: [&str; 2] = ["log", "powi"];

/// Seconds for one element: ours, NumPy's and PyTorch's. NaN where there is no such function.
type Times = [f64; 3];

struct Peers {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Peers {
    fn start() -> Result<Self> {
        let mut command = python()?;
        command
            .arg(repository("benches/math/peers.py"))
            .env("MKL_NUM_THREADS", "1");
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start Python")?;
        let replies = BufReader::new(process.stdout.take().expect("it is piped"));
        Ok(Self { process, replies })
    }

    fn reply(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(
            self.replies.read_line(&mut line)? > 0,
            "the Python peers stopped"
        );
        Ok(line.trim().to_owned())
    }

    /// The peers' times, after checking that their results agree with ours.
    fn time<T: Real>(&mut self, name: &str, columns: [&[T]; 3]) -> Result<[f64; 2]> {
        let mut request = format!("{name} {} {COUNT} {BUDGET}\n", T::DTYPE).into_bytes();
        request.extend(
            widen(&columns.concat())
                .into_iter()
                .flat_map(f64::to_ne_bytes),
        );
        self.process
            .stdin
            .as_mut()
            .expect("it is piped")
            .write_all(&request)?;
        let reply = self.reply()?;
        let (numpy, torch) = reply
            .split_once(' ')
            .context("the reply is not two times")?;
        Ok([numpy.parse()?, torch.parse()?])
    }
}

fn measure<T: Real>(function: &Function, peers: &mut Peers) -> Result<Times> {
    let (x, y) = inputs::ordinary::<T>(function, COUNT, &mut fastrand::Rng::with_seed(0));
    let (run, on) = (T::variant(function).0, On::Serial(Level::current()));
    let mut out = function.apply(on, &x, &y);
    let mut best = [f64::NAN; 3];
    for _ in 0..ROUNDS {
        let ours = best_seconds(BUDGET, || run(on, &x, &y, &mut out)) / COUNT as f64;
        let [numpy, torch] = peers.time(function.name(), [&x, &y, &out])?;
        best = [best[0].min(ours), best[1].min(numpy), best[2].min(torch)];
    }
    Ok(best)
}

fn row(label: &str, cells: impl IntoIterator<Item = String>) -> String {
    let cells: String = cells
        .into_iter()
        .map(|cell| format!(" {cell:>6} |"))
        .collect();
    format!("| {label:9} |{cells}")
}

/// How many times faster we are than a peer, over the functions that it has.
fn lead(times: &[Times], peer: impl Fn(&Times) -> f64) -> f64 {
    let ratios: Vec<f64> = times
        .iter()
        .map(|times| peer(times) / times[0])
        .filter(|ratio| !ratio.is_nan())
        .collect();
    geometric_mean(&ratios)
}

fn main() -> Result<()> {
    let (flags, names): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|argument| argument == "--write");
    ensure!(
        flags.is_empty() || names.is_empty(),
        "`--write` records every function, so name none"
    );
    let matched = |function: &&Function| !UNMATCHED.contains(&function.name());
    let named = |name: &String| {
        find(name).filter(matched).with_context(|| {
            format!("`{name}` is not timed; the options are `--write` and names of functions")
        })
    };
    let mut functions = names.iter().map(named).collect::<Result<Vec<_>>>()?;
    if functions.is_empty() {
        functions.extend(FUNCTIONS.iter().filter(matched));
    }

    let mut peers = Peers::start()?;
    let mut report = String::new();
    let mut say = |line: String| {
        println!("{line}");
        report += &(line + "\n");
    };
    let level = Level::current().name();
    say(format!(
        "Nanoseconds for one element, at level `{level}`, beside {}.\n",
        peers.reply()?
    ));
    say(row(
        "Function",
        ["`f32`", "NumPy", "PyTorch", "`f64`", "NumPy", "PyTorch"].map(String::from),
    ));
    say(format!("|---|{}", "--:|".repeat(6)));
    let (mut single, mut double) = (Vec::new(), Vec::new());
    for function in functions {
        let times = [
            measure::<f32>(function, &mut peers)?,
            measure::<f64>(function, &mut peers)?,
        ];
        let cell = |seconds: &f64| {
            if seconds.is_nan() {
                String::new()
            } else {
                format!("{:.2}", seconds * 1e9)
            }
        };
        say(row(
            &format!("`{}`", function.name()),
            times.as_flattened().iter().map(cell),
        ));
        single.push(times[0]);
        double.push(times[1]);
    }
    say("\n| Our speed-up, in geometric mean | NumPy | PyTorch | The faster of them for each function |\n|---|--:|--:|--:|".to_owned());
    for (label, times) in [("`f32`", single), ("`f64`", double)] {
        let leads = [
            lead(&times, |t| t[1]),
            lead(&times, |t| t[2]),
            lead(&times, |t| t[1].min(t[2])),
        ];
        say(row(label, leads.map(|lead| format!("{lead:.2}x"))));
    }
    peers.process.wait()?;
    if !flags.is_empty() {
        rewrite_section("docs/accuracy.md", &format!("speed {level}"), &report)?;
    }
    Ok(())
}
