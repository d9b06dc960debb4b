//! The harness finds a fault in either back end. The faults are planted in a copy of the workspace.

use fused_random::{Campaign, Family};
use std::fs;
use std::path::Path;

/// A folder, a text in one of its files, and the fault that replaces that.
const FAULTS: [[&str; 3]; 2] = [
    // The CPU's emitter calls the SIMD function of this name.
    ["compiler/src/ir", "Le \"le\"", "Le \"lt\""],
    [
        "compiler/src/cuda",
        "Op::Sub if wraps => infix(\"-\")",
        "Op::Sub if wraps => infix(\"+\")",
    ],
];

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (name, path) = (entry.file_name(), entry.path());
        if !path.is_dir() {
            fs::copy(path, to.join(name)).unwrap();
        } else if name != "target"
            && !name.as_encoded_bytes().starts_with(b".")
            && !to.starts_with(&path)
        {
            copy(&path, &to.join(name));
        }
    }
}

/// Replaces the text in the files under `path`, and gives the number of those that held it.
fn plant(path: &Path, text: &str, fault: &str) -> usize {
    if let Ok(entries) = fs::read_dir(path) {
        let paths = entries.map(|entry| entry.unwrap().path());
        return paths.map(|path| plant(&path, text, fault)).sum();
    }
    let source = fs::read_to_string(path).unwrap();
    fs::write(path, source.replace(text, fault)).unwrap();
    usize::from(source.contains(text))
}

#[test]
#[ignore = "slow: builds a second copy of the product"]
fn a_fault_in_each_back_end_is_found() {
    let mut campaign = Campaign::new("planted");
    let workspace = campaign
        .folder()
        .unwrap()
        .with_file_name("planted-workspace");
    _ = fs::remove_dir_all(&workspace);
    copy(&campaign.workspace, &workspace);
    for [folder, text, fault] in FAULTS {
        let changed = plant(&workspace.join(folder), text, fault);
        assert_eq!(changed, 1, "one file in {folder} must hold `{text}`");
    }
    campaign.workspace = workspace;
    let findings = campaign.run(&[(Family::General, 0..40)]).unwrap().findings;
    let stages = |seed| {
        Vec::from_iter(
            findings
                .iter()
                .filter(|found| found.seed == seed)
                .map(|found| found.stage),
        )
    };
    let stages = Vec::from_iter((0..40).map(stages).filter(|stages| !stages.is_empty()));
    println!("{stages:?}");
    assert!(
        stages
            .iter()
            .any(|stages| stages.contains(&"baseline") && !stages.contains(&"cuda"))
    );
    assert_eq!(stages.contains(&vec!["cuda"]), campaign.cuda);
}
