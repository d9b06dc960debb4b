//! The CUDA sources of a crate's kernels, for the build script.
//!
//! Only rustc can tell which helper a path names. So each marked function of that name is tried, and
//! the macro later finds the right source by its hash.

use std::collections::HashMap;
use std::rc::Rc;

use crate::cuda::CudaSource;
use crate::syntax::{AnnotatedItem, Marker, ParsedFn, last_name};

/// The most ways of resolving one function's helpers that are tried.
const MOST_CHOICES: usize = 64;

/// The CUDA source of every kernel that can be compiled. `renames` has `(a, b)` for each
/// `use a as b` in the crate.
pub fn cuda_sources(items: &[AnnotatedItem], renames: &[(String, String)]) -> Vec<CudaSource> {
    let parsed: Vec<_> = items
        .iter()
        .filter_map(|annotated| ParsedFn::parse(annotated.clone()).ok())
        .collect();
    let mut resolver = Resolver {
        parsed: &parsed,
        renames,
        resolved: HashMap::new(),
        open: Vec::new(),
    };
    let mut sources = Vec::new();
    for kernel in (0..parsed.len()).filter(|item| parsed[*item].annotated.marker == Marker::Kernel)
    {
        for choice in resolver.choices(kernel) {
            let compiled = crate::driver::kernel(&choice).ok();
            sources.extend(compiled.and_then(|(kernel, _)| CudaSource::of(&kernel)));
        }
    }
    sources
}

struct Resolver<'a> {
    parsed: &'a [ParsedFn],
    renames: &'a [(String, String)],
    resolved: HashMap<usize, Vec<Rc<ParsedFn>>>,
    /// The functions being resolved, none of which can be its own helper.
    open: Vec<usize>,
}

impl Resolver<'_> {
    /// The function, with each way of resolving its helpers.
    fn choices(&mut self, item: usize) -> Vec<Rc<ParsedFn>> {
        if let Some(choices) = self.resolved.get(&item) {
            return choices.clone();
        }
        let (source, mut whole) = (&self.parsed[item], true);
        self.open.push(item);
        let mut lists = vec![Vec::new()];
        for call in &source.calls {
            let (open, candidates): (Vec<_>, Vec<_>) = self
                .named(last_name(call))
                .into_iter()
                .partition(|other| self.open.contains(other));
            whole &= open.iter().all(|other| *other == item);
            let callees: Vec<_> = candidates
                .into_iter()
                .flat_map(|other| self.choices(other))
                .collect();
            let extend = |list: &Vec<Rc<ParsedFn>>| {
                callees
                    .iter()
                    .map(|callee| [&list[..], std::slice::from_ref(callee)].concat())
                    .collect::<Vec<_>>()
            };
            lists = lists.iter().flat_map(extend).take(MOST_CHOICES).collect();
        }
        self.open.pop();
        let choices: Vec<_> = lists
            .into_iter()
            .map(|callees| {
                Rc::new(ParsedFn {
                    callees,
                    ..source.clone()
                })
            })
            .collect();
        if whole {
            self.resolved.insert(item, choices.clone());
        }
        choices
    }

    fn named(&self, name: String) -> Vec<usize> {
        let mut names = vec![name];
        while let Some((original, _)) = self
            .renames
            .iter()
            .find(|(original, alias)| names.contains(alias) && !names.contains(original))
        {
            names.push(original.clone());
        }
        (0..self.parsed.len())
            .filter(|item| names.contains(&self.parsed[*item].name()))
            .collect()
    }
}
