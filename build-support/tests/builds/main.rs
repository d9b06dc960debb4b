//! Build scripts in scratch packages, with the real nvcc that `NVCC` names.
#![cfg(unix)]

mod project;

use std::{fs, thread};

use project::{Project, files};

const ONE: (&str, &str) = (
    "src/lib.rs",
    "#[fused_kernel] fn one(x: f32) -> f32 { x + 1.0 }",
);
const TWO: [(&str, &str); 2] = [
    (
        "src/lib.rs",
        "mod other; #[fused_kernel] fn one(x: f32) -> f32 { x + 1.0 } #[fused_kernel] fn two(x: f32) -> f32 { other::helper(x) }",
    ),
    (
        "src/other.rs",
        "#[fused_fn] pub fn helper(x: f32) -> f32 { x * 2.0 }",
    ),
];
const OPAQUE: &str = r#"#[fused_fn(opaque, cuda = "x * GAIN")] fn gain(x: f32) -> f32 { x } #[fused_kernel] fn loud(x: f32) -> f32 { gain(x) }"#;
const NO_NVCC: &[(&str, &str)] = &[("NVCC", "/nowhere/nvcc")];

#[test]
fn an_edit_compiles_only_the_kernels_that_it_changes() {
    let Some(project) = Project::new(&TWO) else {
        return;
    };
    let first = project.build("", &[]);
    assert_eq!(first.compiled, ["one", "two"], "{}", first.output);
    assert!(
        first.output.contains("src/other.rs\n") && first.warnings().is_empty(),
        "{}",
        first.output
    );
    let before = first.left("fatbin");

    project.write(
        "src/lib.rs",
        &format!("// A comment.\n\nfn unrelated() {{}}\n{}", TWO[0].1),
    );
    let unrelated = project.build("", &[]);
    assert_eq!(
        (unrelated.nvcc_runs, unrelated.left("fatbin")),
        (0, before.clone())
    );

    project.write("src/other.rs", &TWO[1].1.replace("2.0", "3.0"));
    let edited = project.build("", &[]);
    assert_eq!(edited.compiled, ["two"]);
    assert!(
        matches!(&edited.left("fatbin")[..], [one, two] if *one == before[0] && *two != before[1])
    );
    assert_eq!(
        project.build("flag=-lineinfo", &[]).compiled,
        ["one", "two"]
    );
}

#[test]
fn files_as_people_save_them_give_the_same_kernels() {
    let kernel = |name: &str, attribute: &str| {
        format!(
            "/// Adds.\n#[{attribute}]\n#[inline]\npub(crate) fn {name}(x: f32) -> f32 {{\n    x + 1.0\n}}\n"
        )
    };
    let plain = |name: &str| kernel(name, "fused_kernel");
    let Some(project) = Project::new(&[("src/lib.rs", &plain("one"))]) else {
        return;
    };
    let expected = project.build("", NO_NVCC).left("cu");
    assert_eq!(expected.len(), 1);
    for text in [
        plain("one").replace('\n', "\r\n"),
        format!("\u{feff}{}", plain("one")),
        format!("#!/usr/bin/env 'rust\n{}", plain("one")),
        plain("r#one").replace("x + ", "r#x + "),
        kernel(
            "one",
            "cfg_attr(all(), cfg_attr(any(unix, windows), inline, ::fused_kernel::fused_kernel))",
        ),
        format!(
            "use fused_kernel::{{fused_kernel as kernel}};\n{}",
            kernel("one", "kernel")
        ),
        format!("fn outer() {{ let _ = || {{ {} }}; }}", plain("one")),
        format!(
            "const DEEP: u8 = {}1{};\n{}",
            "(".repeat(5000),
            ")".repeat(5000),
            plain("one")
        ),
    ] {
        project.write("src/lib.rs", &text);
        assert!(project.build("", NO_NVCC).left("cu") == expected, "{text}");
    }

    project.write("src/lib.rs", "mod r#type; mod broken; mod absent; #[path = \"é f/b.rs\"] mod b; mod inline { mod c; } include!(\"d.in\");");
    project.write("Cargo.toml", "[[bin]]\npath = \"elsewhere/main.rs\"");
    project.write(
        "src/type.rs",
        "mod a; #[cfg_attr(unix, path = \"beside.rs\")] mod e; #[path = \"lib.rs\"] mod cycle;",
    );
    project.write("src/broken.rs", "fn ( {");
    let places = [
        "src/type/a.rs",
        "src/é f/b.rs",
        "src/inline/c/mod.rs",
        "src/d.in",
        "src/beside.rs",
        "examples/f.rs",
        "tests/g/main.rs",
        "benches/h.rs",
        "src/bin/i.rs",
        "elsewhere/main.rs",
    ];
    let names: Vec<_> = ('a'..='j').map(String::from).collect();
    places
        .iter()
        .zip(&names)
        .for_each(|(place, name)| project.write(place, &plain(name)));
    project.write("src/unused.rs", &plain("unused"));
    project.write(
        "tests/refused.rs",
        "#[fused_kernel] fn refused(x: f32) -> f32 { vec![x][0] }",
    );
    assert_eq!(project.build("", NO_NVCC).names("cu"), names);
}

#[test]
fn without_nvcc_there_is_one_warning() {
    let Some(project) = Project::new(&TWO) else {
        return;
    };
    assert_eq!(project.build("", &[]).names("fatbin").len(), 2);
    let run = project.build("", NO_NVCC);
    assert_eq!(
        run.warnings(),
        [
            "no GPU code for kernel `one` and 1 more: NVCC names `/nowhere/nvcc`, which does not exist"
        ]
    );
    assert!(run.names("fatbin").is_empty());
    project
        .build("require", NO_NVCC)
        .assert_fails(&["no GPU code for kernel `one`"]);
    let documenting = project.build("require", &[("DOCS_RS", "1")]);
    assert!(
        documenting.succeeded && documenting.nvcc_runs == 0 && documenting.warnings().is_empty()
    );
}

#[test]
fn the_toolkit_is_found_by_each_variable() {
    let Some(project) = Project::new(&[ONE]) else {
        return;
    };
    let toolkit = project.folder.join("toolkit").display().to_string();
    let path = format!("{toolkit}/bin:/usr/bin:/bin");
    for variable in [
        ("CUDA_HOME", &*toolkit),
        ("CUDA_PATH", &toolkit),
        ("PATH", &path),
    ] {
        assert_eq!(
            project
                .build_in(variable.0, "", &[("NVCC", ""), variable])
                .compiled,
            ["one"]
        );
    }
}

#[test]
fn architectures_come_from_the_builder_the_environment_or_the_defaults() {
    let Some(project) = Project::new(&[ONE]) else {
        return;
    };
    assert_eq!(
        project.build("", &[("CUDA_COMPUTE_CAP", "")]).targets(),
        "sm_75, sm_80, sm_90, sm_100, sm_120"
    );
    assert_eq!(
        project.build("", &[("CUDA_COMPUTE_CAP", "8.6")]).targets(),
        "sm_86"
    );
    assert_eq!(
        project
            .build("", &[("CUDAARCHS", "90a;80-real;80-virtual")])
            .targets(),
        "sm_80, sm_90a, compute_80"
    );
    let has_ptx = |options| {
        project
            .build(options, &[("CUDAARCHS", "90")])
            .left("fatbin")[0]
            .1
            .windows(13)
            .any(|text| text == b".target sm_80")
    };
    assert!(has_ptx("architecture=80 ptx") && !has_ptx("architecture=80"));
    let [plain, compressed] =
        ["", "compress"].map(|options| project.build(options, &[]).left("fatbin")[0].1.len());
    assert!(compressed * 2 < plain);
    project
        .build("architecture=35", &[])
        .assert_fails(&["asks for sm_35", "builds only for [75, 80"]);
    project
        .build("", &[("CUDAARCHS", "hopper")])
        .assert_fails(&["CUDAARCHS is `hopper`"]);
}

#[test]
fn architectures_share_ptx_without_changing_their_machine_code() {
    let norm = "#[fused_kernel(storage(bf16))] fn norm(x: &[f32]) -> f32 { x.iter().map(|v| v.exp()).sum() }";
    let Some(project) = Project::new(&[("src/lib.rs", norm)]) else {
        return;
    };
    let build = |architectures| project.build("", &[("CUDAARCHS", architectures)]);
    let [shared, alone] = ["80;90;100;120", "90;120"].map(|architectures| {
        let run = build(architectures);
        (
            run.arguments.clone(),
            ["sm_90", "sm_120"].map(|it| run.machine_code(it)),
        )
    });
    assert!(
        shared.0.contains("compute_80,code=sm_90") && shared.0.contains("compute_100,code=sm_120")
    );
    assert!(
        alone.0.contains("compute_90,code=sm_90") && alone.0.contains("compute_120,code=sm_120")
    );
    assert!(shared.1 == alone.1 && alone.1.iter().all(|code| code.len() > 100));

    project.write("src/lib.rs", &OPAQUE.replace("GAIN", "__CUDA_ARCH__"));
    assert!(build("80;90").arguments.contains("compute_90,code=sm_90"));
}

#[test]
fn open_choices_of_architectures_are_met_or_explained() {
    let Some(project) = Project::new(&[ONE]) else {
        return;
    };
    let folder = project.folder.display();
    let script = format!(
        "[ \"$1\" = --list-gpu-code ] && exec printf 'sm_80\\nsm_86\\n'\nexec '{folder}/toolkit/bin/nvcc' \"$@\""
    );
    project.program("old/nvcc", &script);
    let (nvcc, path) = (
        format!("{folder}/old/nvcc"),
        format!("{folder}/old:/usr/bin:/bin"),
    );
    let build = |architectures| {
        let variables = [("NVCC", &*nvcc), ("PATH", &path), ("CUDA_COMPUTE_CAP", "")];
        project.build(
            "",
            &[&variables[..], &[("CUDAARCHS", architectures)]].concat(),
        )
    };
    let defaults = build("");
    let [warning] = defaults.warnings()[..] else {
        panic!("{}", defaults.output)
    };
    assert!(warning.contains("sm_100 and sm_120") && warning.ends_with("CUDAARCHS to `80`"));
    assert!(build("80").warnings().is_empty());
    assert_eq!(build("all").targets(), "sm_80, sm_86");

    project.program("old/nvidia-smi", "echo 8.6; echo 8.6");
    assert_eq!(build("native").targets(), "sm_86");
    project.program("old/nvidia-smi", "exit 9");
    build("native").assert_fails(&["CUDAARCHS is `native`", "reports no GPU"]);
}

#[test]
fn injected_flags_do_not_change_arithmetic() {
    let Some(project) = Project::new(&[(
        "src/lib.rs",
        "#[fused_kernel] fn one(x: f32, y: f32) -> f32 { x * y + x / y }",
    )]) else {
        return;
    };
    let instructions = |options, variables: &[_]| {
        let fatbin =
            String::from_utf8_lossy(&project.build(options, variables).left("fatbin")[0].1)
                .into_owned();
        ["mul.rn.f32", "div.rn.f32", "fma.rn", ".ftz.f32"]
            .map(|instruction| fatbin.contains(instruction))
    };
    assert_eq!(
        instructions("ptx flag=--use_fast_math", &[]),
        [true, true, false, false]
    );
    assert_eq!(
        instructions(
            "ptx",
            &[("NVCC_APPEND_FLAGS", "--use_fast_math -fmad=true")]
        ),
        [true, true, false, false]
    );
}

#[test]
fn a_rejected_host_compiler_is_named() {
    let Some(project) = Project::new(&[ONE, ("src/main.rs", OPAQUE)]) else {
        return;
    };
    project.program("future-c++", "exec c++ -U__GNUC__ -D__GNUC__=99 -w \"$@\"");
    let future = project.folder.join("future-c++").display().to_string();
    // Only CUDA's headers object, and only the user's own CUDA C needs those.
    let run = project.build("flag=-DGAIN=2", &[("CXX", &future)]);
    let message = String::from_utf8(run.left("error")[0].1.clone()).unwrap();
    assert!(
        message.contains("future-c++`; name one that it accepts in NVCC_CCBIN"),
        "{message}"
    );
    assert_eq!(run.names("fatbin"), ["one"]);
    let run = project.build("flag=-DGAIN=2", &[("CXX", &future), ("NVCC_CCBIN", "c++")]);
    assert_eq!(run.names("fatbin"), ["loud", "one"]);
    project
        .build_in("none", "", &[("NVCC_CCBIN", "/nowhere/c++")])
        .assert_fails(&["nvcc failed on kernel `", "NVCC_CCBIN"]);
}

#[test]
fn headers_are_followed_and_failures_kept_for_the_macro() {
    let headers = [
        ("gain.cuh", "#include <inner.h>"),
        ("headers/inner.h", "#define GAIN 2.0f"),
    ];
    let Some(project) = Project::new(&[ONE, ("src/main.rs", OPAQUE), headers[0], headers[1]])
    else {
        return;
    };
    let failed = project.build("", &[]);
    let message = String::from_utf8(failed.left("error")[0].1.clone()).unwrap();
    assert!(
        message.contains("kernel `loud`") && message.contains("\"GAIN\" is undefined"),
        "{message}"
    );

    let options = "header=gain.cuh include=headers";
    assert_eq!(project.build(options, &[]).names("fatbin"), ["loud", "one"]);
    project.write("headers/inner.h", "#define GAIN 3.0f");
    assert_eq!(project.build(options, &[]).compiled, ["loud"]);
    project
        .build("header=absent.cuh", &[])
        .assert_fails(&["cannot find the header", "absent.cuh"]);
}

#[test]
fn a_shared_cache_survives_races_and_damage() {
    let Some(project) = Project::new(&TWO) else {
        return;
    };
    let project = &project;
    let racing = thread::scope(|scope| {
        ["a", "b", "c"]
            .map(|out| {
                scope.spawn(move || project.build_in(out, "cache=shared", &[]).left("fatbin"))
            })
            .map(|build| build.join().unwrap())
    });
    assert!(
        racing
            .iter()
            .all(|fatbins| fatbins.len() == 2 && *fatbins == racing[0])
    );
    assert!(
        project
            .build_in("d", "", &[("FUSED_KERNEL_CACHE", "shared")])
            .compiled
            .is_empty()
    );

    // One entry is corrupt, and the other is as a build that was killed between its files leaves it.
    let shared = project.folder.join("shared");
    fs::write(&files(&shared, "fatbin")[0], &racing[0][0].1[..100]).unwrap();
    fs::rename(&files(&shared, "targets")[1], shared.join("1-2-3.draft")).unwrap();
    let mended = project.build_in("e", "cache=shared", &[]);
    assert!(mended.compiled == ["one", "two"] && mended.left("fatbin") == racing[0]);
    assert!(
        project
            .build_in("f", "cache=shared", &[])
            .compiled
            .is_empty()
    );
    assert!(
        project.build_in("g", "cache=src/lib.rs", &[]).warnings()[0]
            .starts_with("the shared cache was not updated")
    );
}

#[test]
fn prebuilt_fatbins_need_no_nvcc_and_are_never_stale() {
    let Some(project) = Project::new(&TWO) else {
        return;
    };
    let (folder, prebuild) = (
        project.folder.join("fatbins"),
        &[("FUSED_KERNEL_PREBUILD", "scratch")],
    );
    project.build("prebuilt=fatbins", &[("FUSED_KERNEL_PREBUILD", "another")]);
    assert!(!folder.exists());
    let built = project.build("prebuilt=fatbins", prebuild).left("fatbin");
    let user = project.build_in("user", "prebuilt=fatbins require", NO_NVCC);
    assert!(user.left("fatbin") == built && user.warnings().is_empty());
    assert_eq!(
        project.build_in("same", "prebuilt=fatbins", &[]).nvcc_runs,
        0
    );
    assert_eq!(
        project
            .build_in("other", "prebuilt=fatbins", &[("CUDAARCHS", "80")])
            .targets(),
        "sm_80"
    );
    assert!(
        project
            .build_in("user", "prebuilt=fatbins flag=-DX", NO_NVCC)
            .names("fatbin")
            .is_empty()
    );

    project.write("src/other.rs", &TWO[1].1.replace("2.0", "3.0"));
    let stale = project.build_in("user", "prebuilt=fatbins", NO_NVCC);
    assert!(
        stale.names("fatbin") == ["one"]
            && stale.warnings()[0].contains("`two`: no prebuilt fatbin is up to date")
    );
    project.write("fatbins/notes.cu", "");
    project.build("prebuilt=fatbins", prebuild);
    assert_eq!(
        (files(&folder, "fatbin").len(), files(&folder, "cu").len()),
        (2, 1)
    );
    assert_eq!(
        project
            .build_in("user", "prebuilt=fatbins", NO_NVCC)
            .names("fatbin"),
        ["one", "two"]
    );
}
