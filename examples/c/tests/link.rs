//! Compiles C programs against the generated header, links them to the library, and runs them.

#![cfg(unix)]

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn output(command: &mut Command) -> String {
    let output = command.output().expect("the program starts");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{command:?}: {}\n{errors}",
        output.status
    );
    String::from_utf8(output.stdout).unwrap()
}

/// What the program prints. `compiler` is a variable that may name one, and the default.
fn run(source: &str, compiler: (&str, &str), flags: &[&str]) -> String {
    let name = format!("{}-{}", source.replace(['/', '.'], "-"), compiler.1);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&folder).unwrap();
    let header = output(&mut Command::new(env!("CARGO_BIN_EXE_demo-header")));
    fs::write(folder.join("demo.h"), header).unwrap();

    // Cargo puts the library beside this test.
    let test = env::current_exe().unwrap();
    let (libraries, program) = (test.parent().unwrap(), folder.join("program"));
    output(
        Command::new(env::var(compiler.0).unwrap_or(compiler.1.to_owned()))
            .args(flags)
            .args(["-Wall", "-Wextra", "-pedantic", "-Werror", "-pthread"])
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(source))
            .arg(format!("-I{}", folder.display()))
            .arg(format!("-L{}", libraries.display()))
            .arg(format!("-Wl,-rpath,{}", libraries.display()))
            .args(["-ldemo", "-lm", "-o"])
            .arg(&program),
    );
    // Cargo's search path would prefer an older copy of the library from `cargo build`.
    output(Command::new(program).env_remove("LD_LIBRARY_PATH"))
}

const C: (&str, &str) = ("CC", "cc");

#[test]
fn the_example_runs_as_c_and_as_cpp() {
    let expected = "1 2 3 4\n0 0 0 8\n";
    assert_eq!(run("main.c", C, &["-std=c99"]), expected);
    assert_eq!(run("main.c", ("CXX", "c++"), &["-xc++"]), expected);
}

#[test]
fn every_kind_of_argument_and_status_works() {
    assert_eq!(run("tests/calls.c", C, &["-std=c11"]), "ok\n");
}

#[test]
fn arrays_that_overlap_give_what_a_plain_loop_does() {
    assert_eq!(run("tests/overlap.c", C, &["-std=c11"]), "ok\n");
}

#[test]
fn the_header_explains_each_argument() {
    let expected = "\
/*
 * A matrix times a point.
 *
 * args[0]        double matrix[2][3]: read
 * args[1]        double point[3]: read
 * args[2]        double result[2]: written
 * dimensions[0]  the number of elements
 * dimensions[1]  2
 * dimensions[2]  3
 * steps[0]       matrix, to the next element
 * steps[1]       point, to the next element
 * steps[2]       result, to the next element
 * steps[3]       matrix, along 2
 * steps[4]       matrix, along 3
 * steps[5]       point, along 3
 * steps[6]       result, along 2
 */
int demo_transform(char *const *args, const intptr_t *dimensions, const intptr_t *steps);
";
    let header = demo::c_header();
    assert!(header.contains(expected), "{header}");
    assert!(header.contains("float _Complex z: updated\n"));
    assert!(header.contains("float _Complex factor: read, or NULL\n"));
    assert!(header.contains("args[2]        uint64_t seed[2]"));
    assert!(header.contains("int32_t result[index.0][index.1]: written\n"));
    assert!(header.contains("args[3]        size_t index[2]: the first coordinates"));
    assert!(header.contains("uint32_t bins[bins.0]: updated by every element\n"));
    assert!(header.contains("__bf16 x: read\n"));
}
