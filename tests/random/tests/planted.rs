//! The harness finds a fault in either back end. The faults are planted in a copy of the workspace.

use fused_random::{Campaign, Family};
use std::fs;
use std::path::Path;

/// A file, a text in it, and the fault that replaces that.
const FAULTS: [[&str; 3]; 2] = [
    // The CPU's emitter calls the SIMD function of this name.
    ["compiler/src/ir/op.rs", "Le \"le\"", "Le \"lt\""],
    [
        "compiler/src/emit/cuda/expression.rs",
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
    for [file, text, fault] in FAULTS {
        let source = fs::read_to_string(workspace.join(file)).unwrap();
        assert!(source.contains(text), "{file} no longer holds `{text}`");
        fs::write(workspace.join(file), source.replace(text, fault)).unwrap();
    }
    campaign.workspace = workspace;
    let findings = campaign.run(Family::General, 0..40).unwrap().findings;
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
