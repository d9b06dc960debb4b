//! Where a model's files come from.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tempfile::NamedTempFile;

/// The model that runs unless another is named.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// A folder of the user's, or one that is filled from the Hugging Face hub.
pub struct Files {
    folder: PathBuf,
    hub_name: Option<String>,
}

impl Files {
    /// The folder `name` if there is one, or else the hub's model of that name.
    pub fn open(name: &str) -> Result<Self> {
        if Path::new(name).is_dir() {
            return Ok(Self {
                folder: name.into(),
                hub_name: None,
            });
        }
        if !is_hub_name(name) {
            bail!("`{name}` is neither a folder nor a name like `owner/model`");
        }
        let cache = dirs::cache_dir().context("there is no cache folder to download into")?;
        Ok(Self {
            folder: cache.join("fused-kernel-llm").join(name),
            hub_name: Some(name.to_owned()),
        })
    }

    /// Gives a file's path to `read`. One from the hub is downloaded the first time.
    pub fn read<T>(&self, file: &str, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let path = self.folder.join(file);
        if let Some(name) = &self.hub_name
            && !path.exists()
        {
            self.download(name, file).map_err(|error| {
                anyhow!("`{name}` is not a folder, and downloading its {file} failed: {error}")
            })?;
        }
        ensure!(
            path.is_file(),
            "the folder `{}` has no {file}",
            self.folder.display()
        );
        read(&path).map_err(|error| anyhow!("cannot use {}: {error}", path.display()))
    }

    fn download(&self, name: &str, file: &str) -> Result<()> {
        let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
        let agent = ureq::builder()
            .timeout_read(Duration::from_secs(300))
            .build();
        let response = agent
            .get(&format!("{hub}/{name}/resolve/main/{file}"))
            .call()?;
        if io::stderr().is_terminal() {
            eprintln!("downloading {file} to {}", self.folder.display());
        }
        // The file is renamed into place only when complete, so a broken download is never used.
        fs::create_dir_all(&self.folder)?;
        let mut partial = NamedTempFile::new_in(&self.folder)?;
        io::copy(&mut response.into_reader(), &mut partial)?;
        partial.persist(self.folder.join(file))?;
        Ok(())
    }
}

fn is_hub_name(name: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/')
        .is_some_and(|(owner, model)| is_word(owner) && is_word(model))
}
