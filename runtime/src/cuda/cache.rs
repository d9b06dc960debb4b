//! Keeps the scripts of a thread's recent calls, since planning takes longer than a launch.

use std::cell::RefCell;
use std::ptr;
use std::rc::Rc;

use super::Call;
use super::plan::{Plan, Script, Setting};
use crate::call::CallKind;
use crate::error::Error;
use crate::shape::bind;

/// A key has one set, which holds its latest few scripts.
const SETS: usize = 128;
const WAYS: usize = 4;

/// Everything that binding and planning read.
type Key = Vec<usize>;
type Set = Vec<(Box<[usize]>, Rc<Script>)>;

#[derive(Default)]
struct Cache {
    sets: Vec<Set>,
    /// The current call's. It is here so that its memory is reused.
    key: Key,
}

/// The script for a call, or why the call is not valid.
pub(super) fn script(call: &Call<'_, '_>, setting: &Setting<'_>) -> Result<Rc<Script>, Error> {
    thread_local!(static CACHE: RefCell<Cache> = RefCell::default());
    let cached = CACHE.try_with(|cache| cache.borrow_mut().script(call, setting));
    // The cache is gone if another thread-local's destructor makes the call.
    cached.unwrap_or_else(|_| Cache::default().script(call, setting))
}

impl Cache {
    fn script(&mut self, call: &Call<'_, '_>, setting: &Setting<'_>) -> Result<Rc<Script>, Error> {
        let key = &mut self.key;
        key.clear();
        describe(call, setting, key);
        let mix = |hash: usize, word: &usize| hash.rotate_left(7) ^ word;
        let hash = (key.iter().fold(0, mix) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.sets.resize_with(SETS, Set::new);
        let set = &mut self.sets[(hash >> (64 - SETS.ilog2())) as usize];
        if let Some((_, script)) = set.iter().find(|known| *known.0 == **key) {
            return Ok(script.clone());
        }
        let script = Rc::new(Plan::new(call, &bind(call)?, setting)?.into_script());
        set.truncate(WAYS - 1);
        set.insert(0, (key[..].into(), script.clone()));
        Ok(script)
    }
}

fn describe(call: &Call<'_, '_>, setting: &Setting<'_>, key: &mut Key) {
    let (kind, axes) = match call.kind {
        CallKind::Map => (0, &[][..]),
        CallKind::Update => (1, &[][..]),
        CallKind::Vjp { add } => (2 + usize::from(add), &[][..]),
        CallKind::Combine(_) => unreachable!("it becomes calls of other kinds"),
        CallKind::Reduce(how, None) => (4 + 2 * how as usize, &[][..]),
        CallKind::Reduce(how, Some(axes)) => (5 + 2 * how as usize, axes),
    };
    key.push(ptr::from_ref(call.kernel).addr());
    key.push(setting.multiprocessors as usize);
    key.push(axes.len() << 8 | kind << 1 | usize::from(setting.defers));
    axes.iter().for_each(|&axis| key.push(axis));
    for (arg, &misalignment) in call.args.iter().zip(setting.misalignments) {
        let (ty, shape) = (arg.ty(), arg.shape());
        let form = usize::from(ty.complex) | usize::from(ty.is_record()) << 1;
        let tags = (arg.kind() as usize) << 12 | (ty.dtype as usize) << 6 | form << 4;
        key.push(shape.len() << 16 | tags | usize::from(misalignment));
        if ty.is_record() {
            key.extend([ty.size(), ty.align()]);
        }
        if !shape.is_empty() {
            shape.iter().for_each(|&len| key.push(len));
            arg.starts().iter().for_each(|&start| key.push(start));
            let strides = arg.strides().iter();
            strides.for_each(|stride| key.push(stride.wrapping_mul(arg.unit()) as usize));
        }
    }
}
