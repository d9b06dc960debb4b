//! Contexts, and what ends with them.

use super::Device;
use crate::Setting;
use crate::error::{Result, ensure, error};
use crate::machine::Program;
use crate::ptx::Module;
use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

pub(crate) struct Context {
    pub(crate) ordinal: i32,
    is_primary: bool,
    /// A primary context that nobody retains keeps its handle, and nothing else.
    users: usize,
    /// Also the context's id, since each life of a primary context has a new one.
    pub(crate) default_stream: u64,
}

pub(crate) struct LoadedModule {
    pub(crate) context: u64,
    pub(crate) module: Module,
    pub(crate) kernels: HashMap<String, u64>,
}

pub(crate) struct Kernel {
    pub(crate) module: u64,
    pub(crate) program: Arc<Program>,
    pub(crate) max_dynamic_shared: usize,
}

thread_local!(static CURRENT: Cell<u64> = const { Cell::new(0) });

impl Device {
    pub(crate) fn check_ordinal(&self, ordinal: i32) -> Result {
        ensure!(
            self.is_initialised,
            NOT_INITIALIZED,
            "`cuInit` has not succeeded"
        );
        ensure!(
            (ordinal as u64) < Setting::Devices.get(),
            INVALID_DEVICE,
            "there is no device {ordinal}"
        );
        Ok(())
    }

    /// Makes a context current on this thread, or none with 0.
    pub(crate) fn bind(&mut self, context: u64) -> Result {
        if context != 0 {
            self.contexts.get(context)?;
        }
        CURRENT.set(context);
        Ok(())
    }

    pub(crate) fn bound(&self) -> u64 {
        CURRENT.get()
    }

    pub(crate) fn current(&self) -> Result<u64> {
        let is_live = self
            .contexts
            .items
            .get(&self.bound())
            .is_some_and(|context| context.users > 0);
        ensure!(is_live, INVALID_CONTEXT, "this thread has no live context");
        Ok(self.bound())
    }

    pub(crate) fn primary(&self, ordinal: i32) -> Result<u64> {
        let found = self
            .contexts
            .items
            .iter()
            .find(|(_, c)| c.is_primary && c.ordinal == ordinal);
        found
            .map(|(&handle, _)| handle)
            .ok_or_else(|| error!(INVALID_CONTEXT, "no primary context"))
    }

    pub(crate) fn retain(&mut self, ordinal: i32, is_primary: bool) -> Result<u64> {
        self.check_ordinal(ordinal)?;
        let handle = match self.primary(ordinal) {
            Ok(handle) if is_primary => handle,
            _ => self.contexts.add(Context {
                ordinal,
                is_primary,
                users: 0,
                default_stream: 0,
            }),
        };
        if self.contexts.get(handle)?.users == 0 {
            self.contexts.get(handle)?.default_stream = self.add_stream(handle, false);
        }
        self.contexts.get(handle)?.users += 1;
        Ok(handle)
    }

    pub(crate) fn release(&mut self, handle: u64) -> Result {
        let context = self.contexts.get(handle)?;
        ensure!(
            context.users > 0,
            INVALID_CONTEXT,
            "the context is already destroyed"
        );
        context.users -= 1;
        if context.users == 0 {
            self.reach(&self.all_work(handle));
            self.streams
                .items
                .retain(|_, stream| stream.context != handle);
            self.modules
                .items
                .retain(|_, module| module.context != handle);
            self.kernels
                .items
                .retain(|_, kernel| self.modules.items.contains_key(&kernel.module));
            self.heap.free_context(handle);
        }
        Ok(())
    }
}
