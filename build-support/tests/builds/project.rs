//! A scratch package, and its build script: this test program, run again as Cargo would run it.

use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs, thread};

use fused_kernel_build::Build;

pub struct Project {
    pub folder: PathBuf,
    pub nvcc: PathBuf,
    test: String,
}

/// What one run of the build script did.
pub struct Run {
    pub succeeded: bool,
    pub output: String,
    /// The kernels that nvcc was run on, in order of name.
    pub compiled: Vec<String>,
    /// How often nvcc was run, for any reason.
    pub nvcc_runs: usize,
    /// nvcc's arguments, with a line for each run.
    pub arguments: String,
    out: PathBuf,
}

fn configured(options: &str) -> Build {
    options
        .split_whitespace()
        .fold(Build::new(), |build, option| {
            match option.split_once('=').unwrap_or((option, "")) {
                ("architecture", number) => build.architectures([number.parse().unwrap()]),
                ("ptx", _) => build.ptx(),
                ("compress", _) => build.compress(),
                ("require", _) => build.require_cuda(),
                ("header", file) => build.header(file),
                ("include", folder) => build.include(folder),
                ("flag", flag) => build.flag(flag),
                ("cache", folder) => build.cache(folder),
                ("prebuilt", folder) => build.prebuilt(folder),
                _ => panic!("unknown option {option}"),
            }
        })
}

impl Project {
    /// A test calls this first. It is `None` without nvcc, and does not return in a build script.
    pub fn new(files: &[(&str, &str)]) -> Option<Self> {
        if let Ok(options) = env::var("BUILD_OPTIONS") {
            configured(&options).compile();
            process::exit(0);
        }
        let Some(real) = env::var_os("NVCC").map(PathBuf::from) else {
            assert!(env::var("CI").as_deref() != Ok("true"), "NVCC is not set");
            eprintln!("skipped: NVCC is not set");
            return None;
        };
        let test = thread::current().name().unwrap().to_owned();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("a folder/{test}"));
        let _ = fs::remove_dir_all(&folder);
        let project = Self {
            nvcc: folder.join("toolkit/bin/nvcc"),
            folder,
            test,
        };
        project.program(
            "toolkit/bin/nvcc",
            &format!(
                "echo \"$*\" >> \"$NVCC_LOG\"\nexec '{}' \"$@\"",
                real.display()
            ),
        );
        files
            .iter()
            .for_each(|(path, text)| project.write(path, text));
        Some(project)
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Writes a shell script. A copy is made executable, as another thread's child could hold this one open.
    pub fn program(&self, path: &str, script: &str) {
        self.write(&format!("{path}.sh"), &format!("#!/bin/sh\n{script}\n"));
        let copied = Command::new("install")
            .arg(format!("{path}.sh"))
            .arg(path)
            .current_dir(&self.folder)
            .status();
        assert!(copied.unwrap().success());
    }

    pub fn build(&self, options: &str, variables: &[(&str, &str)]) -> Run {
        self.build_in("out", options, variables)
    }

    /// An empty variable counts as unset. Unless one says otherwise, it builds for sm_90.
    pub fn build_in(&self, out: &str, options: &str, variables: &[(&str, &str)]) -> Run {
        let (out, log) = (
            self.folder.join(out),
            self.folder.join(format!("{out}.log")),
        );
        fs::create_dir_all(&out).unwrap();
        fs::write(&log, "").unwrap();
        let output = Command::new(env::current_exe().unwrap())
            .args(["--exact", &self.test, "--nocapture"])
            .current_dir(&self.folder)
            .env_clear()
            .envs([
                ("PATH", "/usr/bin:/bin"),
                ("BUILD_OPTIONS", options),
                ("CARGO_PKG_NAME", "scratch"),
                ("NUM_JOBS", "2"),
                ("CUDA_COMPUTE_CAP", "90"),
            ])
            .envs([("HOST", "x86_64-unknown-linux-gnu"), ("OPT_LEVEL", "0")])
            .envs([
                ("CARGO_MANIFEST_DIR", &self.folder),
                ("OUT_DIR", &out),
                ("NVCC", &self.nvcc),
                ("NVCC_LOG", &log),
            ])
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        let log = fs::read_to_string(log).unwrap();
        let sources = log
            .lines()
            .filter(|line| line.ends_with(".cu"))
            .map(|line| line.rsplit(' ').next().unwrap());
        let mut compiled: Vec<_> = sources.map(kernel_name).collect();
        compiled.sort();
        Run {
            succeeded: output.status.success(),
            output: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
            nvcc_runs: log.lines().count(),
            compiled,
            arguments: log,
            out: out.join("fused-kernel"),
        }
    }
}

fn kernel_name(file: &str) -> String {
    file.split('-').next().unwrap().to_owned()
}

/// The files of a folder with this extension, in order of name.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|file| file.unwrap().path());
    let mut paths: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .collect();
    paths.sort();
    paths
}

impl Run {
    /// The kernel and the contents of each file that the macro would find.
    #[track_caller]
    pub fn left(&self, extension: &str) -> Vec<(String, Vec<u8>)> {
        assert!(self.succeeded, "{}", self.output);
        let read = |path: PathBuf| {
            (
                kernel_name(path.file_name().unwrap().to_str().unwrap()),
                fs::read(path).unwrap(),
            )
        };
        files(&self.out, extension).into_iter().map(read).collect()
    }

    #[track_caller]
    pub fn names(&self, extension: &str) -> Vec<String> {
        self.left(extension)
            .into_iter()
            .map(|(name, _)| name)
            .collect()
    }

    /// What the first fatbin holds code for.
    #[track_caller]
    pub fn targets(&self) -> String {
        String::from_utf8_lossy(&self.left("targets")[0].1)
            .split(" by ")
            .next()
            .unwrap()
            .to_owned()
    }

    /// The first fatbin's instructions for one architecture.
    pub fn machine_code(&self, architecture: &str) -> Vec<String> {
        let tools = PathBuf::from(env::var_os("NVCC").unwrap()).with_file_name("");
        let dump = Command::new(tools.join("cuobjdump"))
            .args(["-sass", "-arch", architecture])
            .arg(&files(&self.out, "fatbin")[0])
            .env("NVDISASM_PATH", &tools)
            .output()
            .unwrap();
        let dump = String::from_utf8(dump.stdout).unwrap();
        let instructions = dump.lines().filter(|line| line.trim().starts_with("/*"));
        instructions.map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn assert_fails(&self, expected: &[&str]) {
        assert!(
            !self.succeeded && expected.iter().all(|text| self.output.contains(text)),
            "{}",
            self.output
        );
    }

    pub fn warnings(&self) -> Vec<&str> {
        self.output
            .lines()
            .filter_map(|line| line.split_once("cargo::warning="))
            .map(|(_, text)| text)
            .collect()
    }
}
