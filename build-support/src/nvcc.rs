//! Finds nvcc, and runs it.

use std::env;
use std::env::consts::{EXE_EXTENSION, EXE_SUFFIX};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use fused_kernel_compiler::{CudaSource, content_hash};

use crate::store::{Fatbin, Store};
use crate::targets::Request;
use crate::{Build, Error, cargo};

/// The flags that make arithmetic match Rust's. They come last, so as to override `--use_fast_math`.
const EXACT: [&str; 4] = [
    "-fmad=false",
    "-ftz=false",
    "-prec-div=true",
    "-prec-sqrt=true",
];
/// Defines the include guard of `cuda_runtime.h`. nvcc always includes that, and spends most of its
/// start-up on it.
const WITHOUT_HEADERS: &str = "-D__CUDA_RUNTIME_H__";

const USUAL_TOOLKITS: [&str; 3] = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"];

/// nvcc's path, or why there is none.
pub(crate) fn find() -> Result<PathBuf, String> {
    let program = format!("nvcc{EXE_SUFFIX}");
    let on_path = |name: &Path| {
        env::split_paths(&env::var_os("PATH")?)
            .map(|folder| folder.join(name))
            .find(|file| file.is_file())
    };
    if let Some(named) = cargo::variable("NVCC").map(PathBuf::from) {
        // As in a shell, the name may leave out Windows's `.exe`.
        let named = match named.extension() {
            None => named.with_extension(EXE_EXTENSION),
            Some(_) => named,
        };
        let missing = format!("NVCC names `{}`, which does not exist", named.display());
        return match named.components().count() {
            1 => on_path(&named).ok_or(missing),
            _ => named.is_file().then_some(named).ok_or(missing),
        };
    }
    let in_toolkit = |folder: OsString| {
        Some(Path::new(&folder).join("bin").join(&program)).filter(|file| file.is_file())
    };
    let named = |name: &&str| in_toolkit(cargo::variable(name)?);
    let usual = |folder: &&str| in_toolkit(folder.into());
    (["CUDA_HOME", "CUDA_PATH"].iter().find_map(named))
        .or_else(|| on_path(program.as_ref()))
        .or_else(|| USUAL_TOOLKITS.iter().find_map(usual))
        .ok_or_else(|| {
            // `PATH` is not watched: it differs between a terminal and an editor, and each would rebuild everything.
            "nvcc was not found; install the CUDA toolkit, or set NVCC or CUDA_HOME".to_owned()
        })
}

pub(crate) struct Nvcc {
    path: PathBuf,
    /// The arguments for every kernel.
    flags: Vec<OsString>,
    /// The targets of kernels with the user's CUDA C, which may test `__CUDA_ARCH__`, and of the others.
    own_ptx: Vec<String>,
    shared_ptx: Vec<String>,
    /// The arguments for kernels with the user's CUDA C. They hold paths.
    header_flags: Vec<OsString>,
    /// `NVCC_APPEND_FLAGS`, which nvcc puts after its arguments.
    appended: Option<OsString>,
    /// The host compiler, if the user named one.
    ccbin: Option<OsString>,
    host_compiler: OnceLock<Option<cc::Tool>>,
    description: String,
    /// The hash of nvcc's version, and of all arguments but those with paths.
    pub(crate) identity: u128,
}

impl Nvcc {
    /// `build`'s paths are absolute. nvcc's version and architectures are kept in `cache`.
    pub(crate) fn new(
        path: PathBuf,
        build: &Build,
        request: &Request,
        cache: &Store,
    ) -> Result<Self, Error> {
        // nvcc looks for its parts beside the path by which it is called, through `..`. That means nothing
        // in the verbatim paths, `\\?\C:\`, which std's `canonicalize` gives on Windows.
        let path = match dunce::canonicalize(&path) {
            Ok(real) if real.file_name() == path.file_name() && path.is_symlink() => real,
            _ => path,
        };
        cargo::watch(&path);
        let about = about(&path, cache)?;
        let (_, rest) = about.split_once("release ").unwrap_or(("", "?"));
        let (release, _) = rest.split_once(',').unwrap_or((rest, ""));
        let name = format!("nvcc {release} ({})", path.display());
        let architecture = |line: &str| line.trim().strip_prefix("sm_")?.parse().ok();
        let known: Vec<u32> = about.lines().filter_map(architecture).collect();
        let targets = request.resolve(&name, &known)?;
        let version: Vec<u32> = release.split('.').flat_map(str::parse).collect();
        if build.compress && version[..] < [12, 8][..] {
            return Err(Error(format!(
                "`Build::compress` needs nvcc 12.8 or later, but found {name}"
            )));
        }

        let compression = match build.compress {
            true => "--compress-mode=size",
            false => "--no-compress",
        };
        let mut flags = Vec::from(["-fatbin", "-std=c++17", "-w", compression].map(OsString::from));
        let own_ptx = Vec::from_iter(targets.iter().map(|it| it.flag(it)));
        let shared_ptx = Vec::from_iter(targets.iter().map(|it| it.flag(it.first_alike(&targets))));
        flags.extend(build.flags.iter().cloned().chain(EXACT.map(Into::into)));
        let headers = build.headers.iter().map(|header| ("-include", header));
        let paths = headers.chain(build.includes.iter().map(|folder| ("-I", folder)));
        let [prepended, appended] =
            ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(cargo::variable);
        let names: Vec<_> = targets.iter().map(|target| target.name()).collect();
        cargo::variable("CXX");
        let identity = format!("{about} {shared_ptx:?} {flags:?} {prepended:?} {appended:?}");
        let header_flags = paths.flat_map(|(flag, path)| [flag.into(), path.into()]);
        Ok(Self {
            identity: content_hash(identity.as_bytes()),
            description: format!("{} by nvcc {release}", names.join(", ")),
            header_flags: header_flags.collect(),
            ccbin: cargo::variable("NVCC_CCBIN"),
            host_compiler: OnceLock::new(),
            path,
            flags,
            own_ptx,
            shared_ptx,
            appended,
        })
    }

    /// The C++ compiler that `cc` would use for this machine. It only preprocesses.
    fn host_compiler(&self) -> Option<&cc::Tool> {
        let find = || {
            let host = env::var("HOST").ok()?;
            cc::Build::new()
                .cpp(true)
                .target(&host)
                .cargo_metadata(false)
                .cargo_warnings(false)
                .try_get_compiler()
                .ok()
        };
        self.host_compiler.get_or_init(find).as_ref()
    }

    /// Compiles a source's `.cu` file in the folder. The error is nvcc's own message.
    pub(crate) fn compile(
        &self,
        folder: &Store,
        source: &CudaSource,
        threads: usize,
    ) -> Result<Fatbin, String> {
        let mut command = Command::new(&self.path);
        let tool = self.ccbin.is_none().then(|| self.host_compiler()).flatten();
        if let Some(host) = tool.map(cc::Tool::to_command) {
            let set = host
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?)));
            command.envs(set);
        }
        let named = self.ccbin.as_deref().map(Path::new);
        let host = named.or(tool.map(cc::Tool::path));
        if let Some(host) = host {
            command.arg("-ccbin").arg(host);
        }
        if let Some(appended) = &self.appended {
            let flags = format!("{} {}", appended.to_string_lossy(), EXACT.join(" "));
            command.env("NVCC_APPEND_FLAGS", flags);
        }
        if source.has_user_code {
            command.args(&self.own_ptx).args(&self.header_flags);
        } else {
            command.args(&self.shared_ptx).arg(WITHOUT_HEADERS);
        }
        if threads > 1 {
            command.arg(format!("--threads={threads}"));
        }
        // nvcc passes paths through a shell, and may put them in the fatbin, so these are relative.
        let draft = folder.draft();
        let output = draft.file_name().expect("a draft is a file");
        command.current_dir(&folder.0).args(&self.flags);
        command.arg("-o").arg(output).arg(source.stem() + ".cu");

        let result = run(&mut command)
            .and_then(|_| fs::read(&draft).map_err(|error| format!("it wrote no fatbin: {error}")));
        let _ = fs::remove_file(&draft);
        let bytes = result.map_err(|mut message| {
            let host = host.unwrap_or("the default".as_ref()).display().to_string();
            let signs = "host compiler|host_config.h|unsupported GNU|unsupported clang";
            let failed_to_run = message.contains(&format!("{host}: "));
            if failed_to_run || signs.split('|').any(|sign| message.contains(sign)) {
                message += &format!(
                    "\nnvcc's host compiler was `{host}`; name one that it accepts in NVCC_CCBIN"
                );
            }
            message
        })?;
        Ok(Fatbin {
            bytes,
            description: self.description.clone(),
        })
    }
}

/// nvcc's version and architectures, asked again only when its file changes.
fn about(path: &Path, cache: &Store) -> Result<String, Error> {
    let file = fs::metadata(path).map_err(Error::io("read", path))?;
    let stamp = format!("{path:?} {} {:?}\n", file.len(), file.modified().ok());
    let remembered = fs::read_to_string(cache.path("nvcc", "txt")).unwrap_or_default();
    if let Some(about) = remembered.strip_prefix(&stamp) {
        return Ok(about.to_owned());
    }
    let ask = |flag| {
        let failed = |message| {
            Error(format!(
                "`{} {flag}` failed, and nvcc 11.2 or later is needed: {message}",
                path.display()
            ))
        };
        run(Command::new(path).arg(flag)).map_err(failed)
    };
    let about = ask("--version")? + &ask("--list-gpu-code")?;
    cache.write("nvcc", "txt", (stamp + &about).as_bytes())?;
    Ok(about)
}

/// What the command printed, as the error if it failed.
fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| error.to_string())?;
    let [out, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if output.status.success() {
        Ok(out.into_owned())
    } else {
        Err(format!("{errors}{out}({})", output.status))
    }
}
