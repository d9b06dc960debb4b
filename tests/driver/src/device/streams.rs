//! Streams and events.
//!
//! Work runs as late as it may: a synchronisation runs only what it is ordered after. So work that
//! lacks a wait runs before the work that it needed.

use super::capture::Recording;
use super::{Device, thread};
use crate::error::{Error, Result, ensure, error};
use crate::machine::{Clock, Heap, Launch};
use crate::{Counter, Setting};
use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) enum Place {
    Device(u64),
    Pinned(usize),
}

pub(crate) enum Work {
    Launch(Launch),
    Allocate(u64),
    Free(u64),
    Upload(u64, Vec<u8>),
    Copy {
        to: Place,
        from: Place,
        size: usize,
    },
    Fill {
        to: u64,
        pattern: Vec<u8>,
        count: usize,
    },
    Wait(Clock),
}

pub(super) struct Stream {
    pub(super) context: u64,
    /// Whether it is implicitly ordered with the default stream.
    is_blocking: bool,
    /// Its handle is invalid, but its work stays queued.
    is_destroyed: bool,
    pub(super) recording: Option<Recording>,
    /// All that the next work will come after.
    pub(super) clock: Clock,
    /// Each piece of work, with the thread that asked for it.
    queue: VecDeque<(Arc<Work>, u64)>,
    done: u64,
}

pub(crate) enum Event {
    Fresh,
    Recorded(Clock),
    Captured(Recording),
}

pub(super) struct Failure {
    stream: u64,
    thread: u64,
    error: Error,
}

impl Device {
    pub(crate) fn add_stream(&mut self, context: u64, is_blocking: bool) -> u64 {
        let (clock, queue) = Default::default();
        self.streams.add(Stream {
            context,
            is_blocking,
            is_destroyed: false,
            recording: None,
            clock,
            queue,
            done: 0,
        })
    }

    /// Resolves a handle: 0 and 1 name the current context's legacy default stream, and 2 the
    /// calling thread's own stream in that context.
    pub(crate) fn stream(&mut self, handle: u64) -> Result<u64> {
        if handle > 2 {
            let is_live = !self.streams.get(handle)?.is_destroyed;
            ensure!(is_live, INVALID_HANDLE, "stream {handle:#x} is destroyed");
            return Ok(handle);
        }
        let context = self.current()?;
        let default = self.contexts.get(context)?.default_stream;
        if handle < 2 {
            return Ok(default);
        }
        if !self.thread_streams.contains_key(&(default, thread())) {
            let stream = self.add_stream(context, true);
            self.thread_streams.insert((default, thread()), stream);
        }
        Ok(self.thread_streams[&(default, thread())])
    }

    pub(crate) fn context_of(&mut self, handle: u64) -> Result<u64> {
        let stream = self.stream(handle)?;
        Ok(self.streams.get(stream)?.context)
    }

    /// Returns at once, as cuda.h says. The work runs when something waits for it.
    pub(crate) fn destroy_stream(&mut self, stream: u64) -> Result {
        ensure!(
            stream > 2,
            INVALID_HANDLE,
            "a default stream cannot be destroyed"
        );
        self.stream(stream)?;
        let destroyed = self.streams.get(stream)?;
        destroyed.is_destroyed = true;
        let recording = destroyed.recording.take();
        self.captures.items.retain(|&id, capture| {
            recording.as_ref().is_none_or(|r| r.capture != id) || capture.origin != stream
        });
        self.forget_finished_streams();
        Ok(())
    }

    /// Keeps the clocks short, by dropping destroyed streams that have no work left.
    fn forget_finished_streams(&mut self) {
        let streams = &mut self.streams.items;
        let is_finished = |stream: &Stream| stream.is_destroyed && stream.queue.is_empty();
        while let Some((&id, _)) = streams.iter().find(|(_, stream)| is_finished(stream)) {
            streams.remove(&id);
            for other in streams.values_mut() {
                other.clock.0.remove(&id);
            }
        }
    }

    fn push(&mut self, id: u64, work: Arc<Work>) -> Result {
        let stream = self.streams.get(id)?;
        match *work {
            Work::Wait(ref clock) => stream.clock.join(clock),
            Work::Allocate(address) => self.heap.set_last_use(address, None)?,
            Work::Free(address) => self
                .heap
                .set_last_use(address, Some(stream.clock.clone()))?,
            _ => {}
        }
        stream.clock.tick(id);
        stream.queue.push_back((work, thread()));
        Ok(())
    }

    /// Orders a stream after those that it implicitly follows.
    fn follow_implicitly(&mut self, id: u64) -> Result {
        let &mut Stream {
            context,
            is_blocking,
            ..
        } = self.streams.get(id)?;
        let default = self.contexts.get(context)?.default_stream;
        let mut clock = Clock::default();
        for (&other, stream) in &self.streams.items {
            if if id == default {
                stream.is_blocking && stream.context == context
            } else {
                is_blocking && other == default
            } {
                clock.join(&stream.clock);
            }
        }
        if clock.0.is_empty() {
            Ok(())
        } else {
            self.push(id, Arc::new(Work::Wait(clock)))
        }
    }

    pub(crate) fn submit(&mut self, handle: u64, work: impl Into<Arc<Work>>) -> Result {
        let (id, work) = (self.stream(handle)?, work.into());
        if Setting::DryRun.get() != 0 {
            return self.describe(&work);
        } else if self.streams.get(id)?.recording.is_some() {
            return self.capture(id, work);
        }
        self.follow_implicitly(id)?;
        let is_free = matches!(*work, Work::Free(_));
        self.push(id, work)?;
        // Memory that nothing is waiting to use goes back at once.
        if is_free && self.streams.get(id)?.queue.len() == 1 {
            self.run_next(id);
        }
        Ok(())
    }

    pub(crate) fn record(&mut self, event: u64, handle: u64) -> Result {
        let id = self.stream(handle)?;
        self.follow_implicitly(id)?;
        let stream = self.streams.get(id)?;
        *self.events.get(event)? = match &stream.recording {
            Some(recording) => Event::Captured(recording.clone()),
            None => Event::Recorded(stream.clock.clone()),
        };
        Ok(())
    }

    pub(crate) fn wait(&mut self, handle: u64, event: u64) -> Result {
        let id = self.stream(handle)?;
        match self.events.get(event)? {
            Event::Fresh => Ok(()),
            Event::Recorded(clock) => {
                let work = Work::Wait(clock.clone());
                self.submit(id, work)
            }
            Event::Captured(recording) => {
                let recording = recording.clone();
                self.join_capture(id, recording)
            }
        }
    }

    pub(crate) fn synchronise_stream(&mut self, handle: u64) -> Result {
        let id = self.stream(handle)?;
        self.refuse_if_capturing(id, "waiting for the stream")?;
        self.follow_implicitly(id)?;
        let clock = self.streams.get(id)?.clock.clone();
        self.synchronise(&clock, Some(id))
    }

    pub(crate) fn synchronise_event(&mut self, event: u64) -> Result {
        let clock = match self.events.get(event)? {
            Event::Fresh => Clock::default(),
            Event::Recorded(clock) => clock.clone(),
            Event::Captured(_) => {
                return Err(error!(
                    CAPTURED_EVENT,
                    "the event was last recorded in a capture"
                ));
            }
        };
        self.synchronise(&clock, None)
    }

    pub(crate) fn synchronise_context(&mut self) -> Result {
        self.refuse_on_capturing_thread("waiting for the context", true)?;
        self.synchronise(&self.all_work(self.current()?), None)
    }

    pub(super) fn all_work(&self, context: u64) -> Clock {
        let mut clock = Clock::default();
        self.streams
            .items
            .values()
            .filter(|s| s.context == context)
            .for_each(|s| clock.join(&s.clock));
        clock
    }

    /// A failure is reported once, to its own stream or thread, and so spares other tests.
    fn synchronise(&mut self, clock: &Clock, stream: Option<u64>) -> Result {
        Counter::Synchronisations.bump();
        self.reach(clock);
        self.forget_finished_streams();
        let own =
            |failure: &mut Failure| failure.thread == thread() || Some(failure.stream) == stream;
        let failures: Vec<_> = self.failures.extract_if(.., own).collect();
        failures
            .into_iter()
            .next()
            .map_or(Ok(()), |failure| Err(failure.error))
    }

    /// Runs the work that a clock covers, the latest streams first.
    pub(super) fn reach(&mut self, clock: &Clock) {
        for (&id, &position) in clock.0.iter().rev() {
            while self
                .streams
                .items
                .get(&id)
                .is_some_and(|stream| stream.done < position)
            {
                self.run_next(id);
            }
        }
    }

    fn run_next(&mut self, id: u64) {
        let stream = self.streams.items.get_mut(&id).expect("the stream is live");
        let (work, thread) = stream
            .queue
            .pop_front()
            .expect("a clock counts only queued work");
        stream.done += 1;
        self.heap.now = (id, stream.done);
        if let Err(error) = self.perform(&work) {
            eprintln!("test driver: {}", error.message);
            self.failures.push(Failure {
                stream: id,
                thread,
                error,
            });
        }
    }

    fn perform(&mut self, work: &Work) -> Result {
        let heap: &mut Heap = &mut self.heap;
        match *work {
            Work::Launch(ref launch) => launch.run(heap)?,
            Work::Allocate(address) => heap.commit(address)?,
            Work::Free(address) => heap.free(address)?,
            Work::Upload(to, ref bytes) => heap.bytes(to, bytes.len())?.copy_from_slice(bytes),
            Work::Fill {
                to,
                ref pattern,
                count,
            } => {
                let bytes = heap.bytes(to, count * pattern.len())?;
                bytes
                    .iter_mut()
                    .zip(pattern.iter().cycle())
                    .for_each(|(byte, value)| *byte = *value);
            }
            Work::Copy {
                ref to,
                ref from,
                size,
            } => {
                let bytes = self.bytes_at(from, size)?.to_vec();
                self.bytes_at(to, size)?.copy_from_slice(&bytes);
            }
            Work::Wait(ref clock) => self.reach(clock),
        }
        Ok(())
    }

    pub(crate) fn bytes_at(&mut self, place: &Place, size: usize) -> Result<&mut [u8]> {
        match *place {
            Place::Device(address) => self.heap.bytes(address, size),
            Place::Pinned(address) => {
                let block = self.pinned.range(..=address).next_back();
                let fits = block.is_some_and(|(start, block)| {
                    address + size <= start + size_of_val(&block[..])
                });
                ensure!(
                    fits,
                    ILLEGAL_ADDRESS,
                    "{address:#x} is not live page-locked memory"
                );
                // SAFETY: the bytes lie in a live block, whose address was exposed. CUDA forbids
                // the host to touch them while a copy is pending.
                Ok(unsafe {
                    std::slice::from_raw_parts_mut(
                        std::ptr::with_exposed_provenance_mut(address),
                        size,
                    )
                })
            }
        }
    }

    /// Copies to pageable memory, for which the host waits.
    pub(crate) fn download(&mut self, handle: u64, from: u64, size: usize) -> Result<&[u8]> {
        self.synchronise_stream(handle)?;
        let id = self.stream(handle)?;
        self.heap.now = (id, self.streams.get(id)?.done + 1);
        Ok(self.heap.bytes(from, size)?)
    }
}
