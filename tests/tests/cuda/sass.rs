//! What the machine code for sm_90 shows without a GPU. `--nocapture` prints a table of registers and instructions.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::centred_sums::layer_norm;
use crate::kernels::*;

/// One entry point's machine code.
struct Function {
    name: String,
    lanes: usize,
    registers: usize,
    stack: usize,
    /// Without addresses and encodings. Each is 16 bytes long.
    instructions: Vec<String>,
}

fn functions(source: &str) -> Vec<Function> {
    let files = fs::read_dir(env!("FUSED_KERNEL_FOLDER"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let mut sources =
        files.filter(|file| file.extension().is_some_and(|extension| extension == "cu"));
    let fatbin = sources
        .find(|file| fs::read_to_string(file).unwrap() == source)
        .unwrap()
        .with_extension("fatbin");
    let tools =
        env::var_os("NVCC").map_or(PathBuf::new(), |nvcc| Path::new(&nvcc).with_file_name(""));
    let dump = |what| {
        let output = Command::new(tools.join("cuobjdump"))
            .args([what, "-arch=sm_90"])
            .arg(&fatbin)
            .env("NVDISASM_PATH", &tools)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    };
    let number = |text: &str, section: &str, field: &str| -> usize {
        let rest = text
            .split_once(section)
            .unwrap()
            .1
            .split_once(field)
            .unwrap()
            .1;
        rest.split([' ', ',']).next().unwrap().parse().unwrap()
    };
    let (usage, code) = (dump("-res-usage"), dump("-sass"));
    let function = |text: &str| {
        let name = text.lines().next().unwrap().trim();
        let instructions = text.lines().filter_map(|line| {
            Some(
                line.split_once("*/")?
                    .1
                    .split_once(';')?
                    .0
                    .trim()
                    .to_owned(),
            )
        });
        let [registers, stack] =
            ["REG:", "STACK:"].map(|field| number(&usage, &format!(" {name}:"), field));
        let [lanes, batch] =
            ["lanes: ", "batch: "].map(|field| number(source, &format!("name: {name:?}"), field));
        // Only some of a sum's terms come in batches, and a dense entry's second term is a prefetch.
        let lanes = if name.contains("resident") {
            lanes * batch
        } else {
            lanes
        };
        Function {
            name: name.to_owned(),
            lanes,
            registers,
            stack,
            instructions: instructions.collect(),
        }
    };
    code.split("Function : ").skip(1).map(function).collect()
}

impl Function {
    fn positions(&self, opcode: &str) -> Vec<usize> {
        (0..self.instructions.len())
            .filter(|&at| self.instructions[at].contains(opcode))
            .collect()
    }

    /// The instructions on the shortest way from the start to an exit that makes each 128-bit access that it can reach.
    fn vector_path(&self) -> usize {
        let mut stops = [self.positions("LDG.E.128"), self.positions("STG.E.128")].concat();
        stops.sort();
        let (mut at, mut length) = (0, 1);
        for stop in stops {
            if let Some(distance) = self.distance(at, |other| other == stop) {
                (at, length) = (stop, length + distance);
            }
        }
        let exit = self.distance(at, |other| self.instructions[other].ends_with("EXIT"));
        length + exit.expect("there is a way")
    }

    fn distance(&self, from: usize, arrived: impl Fn(usize) -> bool) -> Option<usize> {
        let (mut queue, mut seen) = (
            VecDeque::from([(from, 0)]),
            vec![false; self.instructions.len()],
        );
        loop {
            let (at, distance) = queue.pop_front()?;
            if arrived(at) {
                return Some(distance);
            }
            if std::mem::replace(&mut seen[at], true) {
                continue;
            }
            let instruction = &self.instructions[at];
            if let Some((_, target)) = instruction
                .rsplit_once(" 0x")
                .filter(|_| instruction.contains("BRA"))
            {
                queue.push_back((
                    usize::from_str_radix(target, 16).unwrap() / 16,
                    distance + 1,
                ));
            }
            if !["BRA 0x", "EXIT", "RET"]
                .iter()
                .any(|end| instruction.starts_with(end))
            {
                queue.push_back((at + 1, distance + 1));
            }
        }
    }
}

#[test]
fn vectors_no_stack_and_no_division() {
    let sources = [
        axpby::CUDA_SOURCE,
        swiglu::CUDA_SOURCE,
        bias_gelu::CUDA_SOURCE,
        blend::CUDA_SOURCE,
        cross::CUDA_SOURCE,
        product::CUDA_SOURCE,
        softmax::CUDA_SOURCE,
        rms_norm::CUDA_SOURCE,
        layer_norm::CUDA_SOURCE,
    ];
    println!(
        "| Entry | Elements per thread | Registers | Instructions per element |\n|---|---|---|---|"
    );
    for source in sources {
        let mut functions = functions(source);
        assert_eq!(
            functions.len(),
            source.matches("\nextern \"C\" __global__").count()
        );
        functions.sort_by(|a, b| a.name.cmp(&b.name));
        for function in functions {
            let Function {
                name,
                lanes,
                registers,
                stack,
                ..
            } = &function;
            assert_eq!(*stack, 0, "{name} has a stack");
            assert!(*registers <= 128, "{name} has {registers} registers");
            assert!(!divides(&function), "{name} divides integers");
            assert!(
                function.positions("RED.E.ADD").is_empty() && function.positions("ATOM").is_empty(),
                "{name} adds atomically"
            );
            if name.contains("strided") || name.contains("finish") {
                continue;
            }
            for access in ["LDG.E.128", "STG.E.128"] {
                assert!(
                    !function.positions(access).is_empty(),
                    "{name} has no {access}"
                );
            }
            // A reduction has several ways to store, so no one path takes every access.
            let reduces = name.contains("reduce") || name.contains("vjp");
            let each = if reduces {
                "".to_owned()
            } else {
                format!("{:.0}", function.vector_path() as f64 / *lanes as f64)
            };
            println!("| `{name}` | {lanes} | {registers} | {each} |");
        }
    }
}

/// There is no such instruction: a division starts from the reciprocal of the divisor, rounded up.
fn divides(function: &Function) -> bool {
    function
        .instructions
        .iter()
        .any(|instruction| instruction.contains("I2F") && instruction.contains(".RP"))
}

#[test]
fn the_check_for_division_can_fail() {
    assert!(functions(quotient::CUDA_SOURCE).iter().all(divides));
}
