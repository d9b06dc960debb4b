//! Has pytest run the tests in this folder, with the interpreter that `PYTHON` names.

#![cfg(unix)]

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn pytest(file: &str) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(file);
    fs::create_dir_all(&folder).unwrap();
    // Cargo puts the library beside this test.
    let library = format!("{DLL_PREFIX}functions{DLL_SUFFIX}");
    let library = env::current_exe().unwrap().with_file_name(library);
    fs::copy(library, folder.join("functions.so")).unwrap();

    let python =
        env::var_os("PYTHON").expect("`PYTHON` names an interpreter, as `tests/run` has it");
    let output = Command::new(python)
        .args(["-B", "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider"])
        .arg(
            Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("tests")
                .join(file),
        )
        .current_dir(folder)
        .output()
        .expect("Python starts");
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    println!("{printed}{errors}");
    assert!(output.status.success(), "pytest: {}", output.status);
}

#[test]
fn on_numpy_arrays() {
    pytest("test_numpy.py");
}

#[test]
fn on_the_arrays_of_any_library() {
    pytest("test_dlpack.py");
}

#[test]
#[cfg(feature = "cuda")]
fn on_cuda_arrays() {
    pytest("test_cuda.py");
}

#[test]
#[ignore = "needs PyTorch"]
fn on_pytorch_tensors() {
    pytest("test_pytorch.py");
}

#[test]
#[ignore = "needs PyTorch"]
fn as_pytorch_operations() {
    pytest("test_torch_op.py");
}

#[test]
#[ignore = "needs JAX"]
fn on_jax_arrays() {
    pytest("test_jax.py");
}
