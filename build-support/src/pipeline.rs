//! From the package's sources to a folder of fatbins that the macro can find.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};
use std::{fs, panic, thread};

use fused_kernel_compiler::{CudaSource, content_hash};

use crate::cargo::{self, Package};
use crate::nvcc::{self, Nvcc};
use crate::store::{Fatbin, Store};
use crate::targets::Request;
use crate::{Build, Error, headers, scan};

/// One kernel, and what is known of its fatbin.
struct Job {
    source: CudaSource,
    stem: String,
    /// The hash of the user's flags and headers. With the source, they decide what the fatbin does.
    recipe: u128,
    fatbin: Option<Fatbin>,
    /// nvcc's message.
    failure: Option<String>,
}

pub(crate) fn run(build: &Build) -> Result<(), Error> {
    let package = Package::current()?;
    let out = Store(package.out.join("fused-kernel"));
    // Without this, a failure half way could leave the fatbin of a header that has since changed.
    if out.0.exists() {
        fs::remove_dir_all(&out.0).map_err(Error::io("remove", &out.0))?;
    }
    cargo::export(CudaSource::PACKAGE_VARIABLE, &package.name);
    cargo::export(CudaSource::FOLDER_VARIABLE, out.0.display());
    let documenting = cargo::variable("DOCS_RS").is_some();
    cargo::export(
        CudaSource::REQUIRED_VARIABLE,
        build.required && !documenting,
    );
    if documenting {
        cargo::export(
            CudaSource::SKIPPED_VARIABLE,
            "it was built with DOCS_RS set",
        );
        return Ok(());
    }

    let build = &with_absolute_paths(build, &package);
    let mut jobs = jobs(build, scan::kernels(&package.folder))?;
    for job in &jobs {
        out.write(&job.stem, "cu", job.source.text.as_bytes())?;
    }
    let skipped = obtain(build, &package, &out, &mut jobs)?;
    cargo::export(CudaSource::SKIPPED_VARIABLE, skipped.unwrap_or_default());
    publish(&out, &jobs)
}

fn with_absolute_paths(build: &Build, package: &Package) -> Build {
    let mut build = build.clone();
    build.cache = build
        .cache
        .or_else(|| cargo::variable("FUSED_KERNEL_CACHE").map(Into::into));
    for path in build
        .headers
        .iter_mut()
        .chain(&mut build.includes)
        .chain(&mut build.cache)
        .chain(&mut build.prebuilt)
    {
        *path = package.folder.join(&path);
    }
    build
}

fn jobs(build: &Build, sources: Vec<CudaSource>) -> Result<Vec<Job>, Error> {
    let flags = format!("{:?}", build.flags);
    let with_headers = flags.clone() + &headers::contents(&build.headers, &build.includes)?;
    let [flags, with_headers] = [flags, with_headers].map(|text| content_hash(text.as_bytes()));
    let distinct = BTreeMap::from_iter(sources.into_iter().map(|source| (source.stem(), source)));
    let job = |(stem, source): (String, CudaSource)| Job {
        recipe: if source.has_user_code {
            with_headers
        } else {
            flags
        },
        source,
        stem,
        fatbin: None,
        failure: None,
    };
    Ok(distinct.into_iter().map(job).collect())
}

/// Gets the fatbins: prebuilt, cached or new. Returns the reason if some are missing for want of nvcc.
fn obtain(
    build: &Build,
    package: &Package,
    out: &Store,
    jobs: &mut [Job],
) -> Result<Option<String>, Error> {
    let request = Request::new(build)?;
    let nvcc = nvcc::find();
    let prebuilt = build.prebuilt.clone().map(Store);
    let prebuilding = prebuilt.is_some()
        && cargo::variable("FUSED_KERNEL_PREBUILD").is_some_and(|name| *name == *package.name);
    if let Some(prebuilt) = prebuilt.as_ref().filter(|_| !prebuilding) {
        cargo::watch(&prebuilt.0);
        for job in &mut *jobs {
            // Without nvcc, code for other GPUs than those asked for is better than none.
            job.fatbin = prebuilt
                .get(&job.stem, job.recipe)
                .filter(|fatbin| nvcc.is_err() || request.is_met_by(&fatbin.description));
        }
    }

    let missing: Vec<_> = jobs
        .iter()
        .filter(|job| job.fatbin.is_none())
        .map(|job| format!("`{}`", job.source.name))
        .collect();
    match nvcc {
        _ if missing.is_empty() => {}
        Ok(path) => {
            let local = Store(package.out.join("fused-kernel-cache"));
            let nvcc = Nvcc::new(path, build, &request, &local)?;
            let shared = build.cache.clone().map(Store);
            compile(&nvcc, out, &local, shared.as_ref(), jobs)?;
        }
        Err(why) => {
            let why = match prebuilt {
                Some(_) => format!("no prebuilt fatbin is up to date, and {why}"),
                None => why,
            };
            let others = match missing.len() - 1 {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            let message = format!("no GPU code for kernel {}{others}: {why}", missing[0]);
            // With prebuilt fatbins, the missing ones may be unused. The macro refuses those that are not.
            if prebuilding || (build.required && prebuilt.is_none()) {
                return Err(Error(message));
            }
            cargo::warn(&message);
            return Ok(Some(why));
        }
    }

    if let Some(prebuilt) = prebuilt.filter(|_| prebuilding) {
        prebuilt.retain(|stem| jobs.iter().any(|job| job.stem == stem))?;
        for job in &*jobs {
            job.fatbin
                .iter()
                .try_for_each(|fatbin| prebuilt.put(&job.stem, job.recipe, fatbin))?;
        }
    }
    Ok(None)
}

/// Gives each job a fatbin or a failure. Each kernel has its own run of nvcc, so that an edit to
/// one compiles no other.
fn compile(
    nvcc: &Nvcc,
    out: &Store,
    local: &Store,
    shared: Option<&Store>,
    jobs: &mut [Job],
) -> Result<(), Error> {
    let key = |job: &Job| {
        let inputs = format!("{} {} {}", job.stem, job.recipe, nvcc.identity);
        let (name, _) = job.stem.rsplit_once('-').unwrap_or_default();
        format!("{name}-{:032x}", content_hash(inputs.as_bytes()))
    };
    let keys: Vec<_> = jobs.iter().map(key).collect();
    local.retain(|name| keys.iter().any(|key| key == name))?;
    let mut pending = Vec::new();
    for (job, key) in jobs.iter_mut().zip(&keys) {
        let cached = |cache: &Store| cache.get(key, job.recipe);
        job.fatbin = job
            .fatbin
            .take()
            .or_else(|| cached(local).or_else(|| cached(shared?)));
        if job.fatbin.is_none() {
            pending.push((job, key));
        }
    }

    // The longest go first, so that no core is left with one at the end.
    pending.sort_by_key(|(job, _)| job.source.text.len());
    let workers = cargo::jobs().min(pending.len());
    let (pending, unshared) = (Mutex::new(pending), OnceLock::new());
    let next = || pending.lock().ok()?.pop();
    let work = || {
        while let Some((job, key)) = next() {
            match nvcc.compile(out, &job.source, cargo::jobs() / workers) {
                Ok(fatbin) => {
                    local.put(key, job.recipe, &fatbin)?;
                    if let Some(Err(error)) =
                        shared.map(|cache| cache.put(key, job.recipe, &fatbin))
                    {
                        unshared.get_or_init(|| error);
                    }
                    job.fatbin = Some(fatbin);
                }
                Err(message) => {
                    let (name, file) = (&job.source.name, out.path(&job.stem, "cu"));
                    let message = format!(
                        "nvcc failed on kernel `{name}`, in {}:\n{message}",
                        file.display()
                    );
                    // The scan ignores `cfg`, so the user's CUDA C is at fault only if the macro meets it.
                    if !job.source.has_user_code {
                        return Err(Error(message));
                    }
                    job.failure = Some(message);
                }
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        let mut ends = workers.into_iter().map(|worker| worker.join());
        ends.try_for_each(|end| end.unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })?;
    if let Some(error) = unshared.get() {
        cargo::warn(&format!("the shared cache was not updated: {error}"));
    }
    Ok(())
}

fn publish(out: &Store, jobs: &[Job]) -> Result<(), Error> {
    let mut digest = String::new();
    for job in jobs {
        if let Some(fatbin) = &job.fatbin {
            out.put(&job.stem, job.recipe, fatbin)?;
            digest += &job.stem;
        }
        if let Some(message) = &job.failure {
            out.write(&job.stem, "error", message.as_bytes())?;
        }
    }
    cargo::export(CudaSource::DIGEST_VARIABLE, content_hash(digest.as_bytes()));
    Ok(())
}
