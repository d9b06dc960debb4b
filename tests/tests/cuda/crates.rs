//! A crate of its own, built by Cargo: where the build script and the macro meet.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const MAIN: &str = r#"
mod helper;
use fused_kernel::prelude::*;

#[fused_kernel]
fn scaled(x: f32) -> f32 {
    helper::factor() * x
}

fn main() {
    let gpu = fused_kernel::cuda::stream(0).and_then(|stream| stream.download(&scaled::on(&stream).map(1.0)?));
    println!("CPU {}, GPU {}", scaled::map(1.0).unwrap(), gpu.map_or_else(|why| why.to_string(), |y| y.to_string()));
}
"#;

const TAPE: &str = r#"
use fused_kernel::prelude::*;

#[fused_kernel(grad)]
fn times(a: f32, b: f32) -> f32 {
    a * b
}

fn main() -> Result<(), fused_kernel::Error> {
    let stream = fused_kernel::cuda::stream(0)?;
    let tape = fused_kernel::tape::Tape::new(&stream);
    let x = tape.variable(stream.upload(&fused_kernel::ndarray::arr0(3.0f32))?);
    let square = times::on(&tape).map(&x, &x)?;
    println!("gradient {}", stream.download(tape.backward(square, &x)?.get(&x)?)?);
    Ok(())
}
"#;

struct Crate(PathBuf);

impl Crate {
    fn write(&self, path: &str, text: &str) {
        fs::write(self.0.join(path), text).unwrap();
    }

    fn factor(&self, options: &str, value: &str) {
        let text = format!(
            "#[fused_kernel::prelude::fused_fn{options}]\npub fn factor() -> f32 {{ {value} }}"
        );
        self.write("src/helper.rs", &text);
    }

    fn script(&self, calls: &str) {
        self.write(
            "build.rs",
            &format!("fn main() {{ fused_kernel_build::Build::new(){calls}.compile(); }}"),
        );
    }

    /// Asserts that `cargo run` says all of these things.
    #[track_caller]
    fn says(&self, variables: &[(&str, &str)], expected: &[&str]) {
        let mut cargo = Command::new(env!("CARGO"));
        // The workspace's own folder has most of the dependencies already.
        cargo
            .args(["run", "--offline", "--target-dir"])
            .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join(".."));
        let output = cargo
            .current_dir(&self.0)
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(expected.iter().all(|text| said.contains(text)), "{said}");
    }
}

#[test]
fn a_users_crate_through_edits_and_missing_tools() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let user = Crate(Path::new(env!("CARGO_TARGET_TMPDIR")).join("a user's crate"));
    let _ = fs::remove_dir_all(&user.0);
    fs::create_dir_all(user.0.join("src")).unwrap();
    fs::copy(root.join("Cargo.lock"), user.0.join("Cargo.lock")).unwrap();
    let [runtime, build] = ["runtime", "build-support"].map(|folder| root.join(folder));
    user.write("Cargo.toml", &format!(
        "package = {{ name = 'user', edition = '2024' }}\nworkspace = {{}}\nprofile.dev.debug = false\n\
         dependencies.fused-kernel = {{ path = {runtime:?}, features = ['cuda'] }}\n\
         build-dependencies.fused-kernel-build.path = {build:?}"
    ));
    user.write("src/main.rs", MAIN);
    user.factor("", "2.0");
    user.says(
        &[],
        &[
            "CPU 2, GPU kernel `scaled` has no GPU code",
            "Build::new().compile();",
        ],
    );

    user.script("");
    user.says(&[], &["CPU 2, GPU 2\n"]);
    user.factor("", "3.0");
    user.says(&[], &["CPU 3, GPU 3\n"]);

    // A tape needs no nvcc only if the crate embeds the tape's kernels among its prebuilt fatbins.
    user.script(".prebuilt(\"fatbins\")");
    let embeds = "fused_kernel::embed_tape_kernels!(); let stream =";
    user.write("src/main.rs", &TAPE.replace("let stream =", embeds));
    user.says(&[("FUSED_KERNEL_PREBUILD", "user")], &["gradient 6\n"]);
    user.says(&[("NVCC", "/nowhere")], &["gradient 6\n"]);
    user.write("src/main.rs", TAPE);
    user.says(&[("NVCC", "/nowhere")], &["embed_tape_kernels!()` builds"]);

    user.script("");
    user.write("src/main.rs", MAIN);
    user.says(
        &[("NVCC", "/nowhere")],
        &[
            "warning: user@",
            "CPU 3, GPU kernel `scaled` has no GPU code: NVCC names `/nowhere`",
        ],
    );
    if crate::test_driver().is_some() {
        // With no library path there is no driver, or else a real one.
        user.says(&[("LD_LIBRARY_PATH", "")], &["CPU 3, GPU "]);
    }

    if crate::test_driver().is_some() {
        // The tape's own kernels are built with `fused-kernel`, which cannot see this build script.
        user.script(".architectures([80]).ptx()");
        user.write("src/main.rs", TAPE);
        user.says(&[("FUSED_TEST_DRIVER_CAPABILITY", "86")], &["gradient 6\n"]);
        user.write("src/main.rs", MAIN);
    }

    user.factor("(opaque, cuda = \"missing_name\")", "3.0");
    user.says(
        &[],
        &[
            "error: nvcc failed on kernel `scaled`",
            "\"missing_name\" is undefined",
            "--> src/main.rs:6",
        ],
    );

    user.script(".require_cuda()");
    user.write("src/helper.rs", "macro_rules! hide { ($f:ident) => { #[fused_kernel::prelude::fused_fn] pub fn $f() -> f32 { 4.0 } } }\nhide!(factor);");
    user.says(
        &[],
        &["error: kernel `scaled` has no GPU code, which `require_cuda()` demands"],
    );
}
