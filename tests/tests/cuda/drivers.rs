//! Drivers that lack a function: copies of the test driver, with one symbol misspelt.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use fused_kernel::Error;
use fused_kernel::ndarray::array;
use fused_kernel::prelude::*;
use fused_test_driver::{Counter, Setting};

use crate::kernels::{product, tabled};
use crate::{spare_gpu, test_driver};

#[test]
fn short_lived_handles_share_their_modules() {
    let Some(driver) = test_driver() else { return };
    let gpu = spare_gpu();
    let loads_in = |rounds| {
        let before = driver.count(Counter::ModuleLoads);
        for _ in 0..rounds {
            let stream = fused_kernel::cuda::stream(gpu).unwrap();
            let y = tabled::on(&stream).map(3).unwrap();
            assert_eq!(stream.download(&y).unwrap()[[]], tabled(3));
        }
        driver.count(Counter::ModuleLoads) - before
    };
    // With no other handle, the context and its modules end in each round.
    assert_eq!(loads_in(2), 2);
    let _keeps_the_context = fused_kernel::cuda::stream(gpu).unwrap();
    assert_eq!(loads_in(3), 1);
}

/// Makes every call to the driver that the runtime can make.
#[test]
#[ignore = "`a_missing_symbol_is_no_gpu` runs it"]
fn with_a_damaged_driver() -> Result<(), Error> {
    let driver = test_driver().unwrap();
    for pools in [0, 1] {
        driver.set(Setting::Pools, pools);
        let stream = match fused_kernel::cuda::stream(0) {
            Err(Error::NoGpu(why)) => {
                println!("refused: {why}");
                return Ok(());
            }
            stream => stream?,
        };
        driver.set(Setting::Capability, 61);
        assert!(pools == 1 || tabled::on(&stream).preload().is_err());
        driver.set(Setting::Capability, 90);
        let y = tabled::on(&stream).map(&stream.zeros::<u8>(&[1])?)?;
        assert_eq!(stream.download(&y)?[0], tabled(0));
        let x = stream.upload(&array![1.0f32, 2.0])?;
        let own = stream.context().per_thread_stream();
        assert_eq!(product::on(&own).reduce(Sum, .., &x, &x)?, 5.0);
    }
    Ok(())
}

#[test]
fn a_missing_symbol_is_no_gpu() {
    if test_driver().is_none() {
        return;
    }
    let paths = env::var_os("LD_LIBRARY_PATH").unwrap();
    let mut files = env::split_paths(&paths).map(|folder| fs::read(folder.join("libcuda.so")));
    let library = files.find_map(Result::ok).unwrap();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("damaged-driver");
    fs::create_dir_all(&folder).unwrap();

    // The names of the exported functions come first in the file, each after a zero byte.
    let (mut start, mut refused) = (0, Vec::new());
    for name in library[..1 << 16].split(|&byte| byte == 0) {
        if let [b'c', b'u', b'A'..=b'Z', ..] = name {
            let mut damaged = library.clone();
            damaged[start] = b'x';
            fs::write(folder.join("libcuda.so"), damaged).unwrap();
            let output = Command::new(env::current_exe().unwrap())
                .args(["with_a_damaged_driver", "--ignored", "--nocapture"])
                .env("LD_LIBRARY_PATH", &folder)
                .output()
                .unwrap();
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            let name = str::from_utf8(name).unwrap();
            assert!(output.status.success(), "without {name}: {said}");
            if said.contains(&format!("refused: the CUDA driver has no `{name}`")) {
                refused.push(name);
            }
        }
        start += name.len() + 1;
    }
    assert!(refused.contains(&"cuInit") && refused.contains(&"cuLaunchKernel"));
    // Drivers for CUDA 11 lack this one.
    assert!(!refused.contains(&"cuCtxGetId"));
}
