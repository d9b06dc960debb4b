//! Small kernels, each beside what the compiler makes of it, so that a lost optimisation shows in a diff.
//!
//! `snapshots/PASS.rs` or `snapshots/PASS-CASE.rs` is kept beside the IR before and after that pass,
//! and `snapshots/emit-CASE.rs` beside its Rust and its CUDA C. `INSTA_UPDATE=always` rewrites them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use fused_kernel_compiler::testing::dump;

/// The files of one kernel's dump: each name's ending, and the text.
type Dump = Vec<(String, String)>;

/// Each case's name and dump.
fn cases() -> Vec<(String, Dump)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots");
    let files = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let kernels = files.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let case = |path: std::path::PathBuf| {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let dump = dump(&fs::read_to_string(path).unwrap());
        (
            name.clone(),
            dump.unwrap_or_else(|error| panic!("{name}: {error}")),
        )
    };
    kernels.map(case).collect()
}

/// The pass that a file such as `/vjp/03-inline.ir` comes from.
fn pass_of(file: &str) -> Option<&str> {
    file.strip_suffix(".ir")?
        .split_once('-')
        .map(|(_, pass)| pass.trim_end_matches(".cpu"))
}

/// The IR around the first run of `pass` that changes it. A derivative's passes are preferred.
fn effect(dump: &Dump, pass: &str) -> Option<String> {
    ["/vjp", "/jvp", "/forward"].iter().find_map(|program| {
        let mut before = "";
        for (file, after) in dump.iter().filter(|(file, _)| file.starts_with(program)) {
            if pass_of(file) == Some(pass) && before != after {
                return Some(format!("// before\n{before}\n// after\n{after}"));
            }
            before = after;
        }
        None
    })
}

fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn each_pass_and_each_emitter_gives_its_snapshot() {
    let (mut passes, mut covered) = (BTreeSet::new(), BTreeSet::new());
    for (name, dump) in cases() {
        passes.extend(
            dump.iter()
                .filter_map(|(file, _)| pass_of(file))
                .map(str::to_owned),
        );
        let text = |ending: &str| &dump.iter().find(|(file, _)| file == ending).unwrap().1;
        match name.split('-').next().unwrap() {
            "emit" => {
                assert_snapshot(&format!("{name}-plan"), text(".ir"));
                assert_snapshot(&format!("{name}-schedule"), text(".schedule"));
                assert_snapshot(&format!("{name}-rust"), text(".rs"));
                assert_snapshot(&format!("{name}-cuda-schedule"), text(".cuda-schedule"));
                // The prelude, which comes first, is the same for every kernel.
                let (_, own) = text(".cu").rsplit_once("namespace fk {\n").unwrap();
                assert_snapshot(&format!("{name}-cuda"), own);
            }
            pass => {
                let effect = effect(&dump, pass);
                assert_snapshot(
                    &name,
                    &effect.unwrap_or_else(|| panic!("`{pass}` does not change {name}")),
                );
                covered.insert(pass.to_owned());
            }
        }
    }
    assert_eq!(passes, covered, "every pass needs a case");
}

#[test]
fn only_a_comparison_of_one_key_sorts_by_digits() {
    let has_digits = |comparison: &str| {
        let kernel = format!(
            "#[fused_kernel] fn k(x: &[f32], order: &mut [u32]) {{ order.sort_by(|&a, &b| {comparison}); }}"
        );
        let files = dump(&kernel).unwrap();
        let lowered = files
            .iter()
            .find(|(file, _)| pass_of(file) == Some("lower"));
        lowered.unwrap().1.contains(": u16")
    };
    assert!(has_digits("(b / 3).cmp(&(a / 3))"));
    assert!(has_digits("x[a as usize].total_cmp(&x[b as usize])"));
    assert!(has_digits(
        "x[a as usize].partial_cmp(&x[b as usize]).unwrap()"
    ));
    assert!(!has_digits("(a as i64 - b as i64).cmp(&0)"));
    assert!(!has_digits("(a % 2).cmp(&(b % 2)).then(a.cmp(&b))"));
}
