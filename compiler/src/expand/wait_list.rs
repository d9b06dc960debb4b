//! The marked items that have not exported their macro, by name.
//!
//! rustc does not say why a fetch is stuck. This list tells an item that is not marked from one that is
//! refused or stuck in its turn, so that a mistake is reported once, where it is. It only ever chooses
//! among errors: code that compiles does not depend on it.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use proc_macro2::Ident;
use syn::ext::IdentExt;

struct Entry {
    id: u64,
    /// The last name of what the item is fetching. `None` if it is refused.
    wanted: Option<String>,
}

/// Why an item's fetch is stuck.
#[derive(Debug, PartialEq)]
pub(super) enum Cause {
    Unmarked,
    /// The item with this id gives no source. It reports that, or passes the blame on.
    Behind(u64),
    /// Each of these wants the next, and the last is the item itself. One member of a cycle is told so.
    Cycle(Vec<String>),
}

fn entries() -> MutexGuard<'static, BTreeMap<String, Entry>> {
    static ENTRIES: Mutex<BTreeMap<String, Entry>> = Mutex::new(BTreeMap::new());
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lists an item under each of the names that it would export.
pub(super) fn insert<'a>(
    names: impl IntoIterator<Item = &'a Ident>,
    id: u64,
    wanted: Option<&str>,
) {
    let entry = |name: &Ident| {
        let wanted = wanted.map(str::to_owned);
        (name.unraw().to_string(), Entry { id, wanted })
    };
    entries().extend(names.into_iter().map(entry));
}

pub(super) fn remove<'a>(names: impl IntoIterator<Item = &'a Ident>) {
    let mut entries = entries();
    for name in names {
        entries.remove(&name.unraw().to_string());
    }
}

/// Why the item with this id gets no source for the name.
pub(super) fn cause(id: u64, wanted: &str) -> Cause {
    let entries = entries();
    // An item may want another of its own name, as `exp` may call `other::exp`.
    let Some(first) = entries.get(wanted).filter(|entry| entry.id != id) else {
        return Cause::Unmarked;
    };
    let (mut chain, mut last) = (vec![wanted.to_owned()], first);
    while let Some(next) = last.wanted.as_ref().filter(|next| !chain.contains(next))
        && let Some(entry) = entries.get(next)
    {
        chain.push(next.clone());
        if entry.id == id && chain.iter().min() == chain.last() {
            return Cause::Cycle(chain);
        }
        last = entry;
    }
    Cause::Behind(first.id)
}
