//! Stream capture, and what it forbids.

use super::streams::Work;
use super::{Device, thread};
use crate::error::{Error, Result, ensure, error};
use crate::machine::Clock;
use std::sync::Arc;

/// A stream's part in a capture.
#[derive(Clone)]
pub(crate) struct Recording {
    pub(super) capture: u64,
    clock: Clock,
}

pub(super) struct Capture {
    pub(super) origin: u64,
    thread: u64,
    is_relaxed: bool,
    is_invalid: bool,
    graph: Graph,
    /// Covers every node.
    all: Clock,
}

#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<Arc<Work>>,
    pub(crate) frees_on_launch: bool,
    was_launched: bool,
}

impl Graph {
    /// Whether the graph allocates `address` and leaves it allocated.
    fn holds(&self, address: u64) -> bool {
        self.nodes.iter().fold(false, |held, node| match **node {
            Work::Allocate(at) if at == address => true,
            Work::Free(at) if at == address => false,
            _ => held,
        })
    }
}

impl Capture {
    fn invalidate(&mut self, error: Error) -> Result {
        self.is_invalid = true;
        Err(error)
    }
}

impl Device {
    fn capture_of(&mut self, stream: u64) -> Result<Option<&mut Capture>> {
        let recording = self.streams.get(stream)?.recording.as_ref();
        recording
            .map(|recording| self.captures.get(recording.capture))
            .transpose()
    }

    /// A `CUstreamCaptureStatus`.
    pub(crate) fn capture_status(&mut self, handle: u64) -> Result<u32> {
        let stream = self.stream(handle)?;
        Ok(self
            .capture_of(stream)?
            .map_or(0, |capture| 1 + u32::from(capture.is_invalid)))
    }

    /// The number of the capture that the stream is part of, or 0.
    pub(crate) fn capture_id(&mut self, handle: u64) -> Result<u64> {
        let stream = self.stream(handle)?;
        let recording = &self.streams.get(stream)?.recording;
        Ok(recording.as_ref().map_or(0, |recording| recording.capture))
    }

    pub(crate) fn begin_capture(&mut self, stream: u64, is_relaxed: bool) -> Result {
        ensure!(
            stream > 1,
            STREAM_CAPTURE_UNSUPPORTED,
            "the default stream cannot be captured"
        );
        let stream = self.stream(stream)?;
        ensure!(
            self.capture_of(stream)?.is_none(),
            ILLEGAL_STATE,
            "the stream is already capturing"
        );
        let (graph, all) = Default::default();
        let capture = self.captures.add(Capture {
            origin: stream,
            thread: thread(),
            is_relaxed,
            is_invalid: false,
            graph,
            all,
        });
        self.streams.get(stream)?.recording = Some(Recording {
            capture,
            clock: Clock::default(),
        });
        Ok(())
    }

    pub(crate) fn end_capture(&mut self, handle: u64) -> Result<u64> {
        let stream = self.stream(handle)?;
        let recording = self.streams.get(stream)?.recording.clone();
        let Recording { capture: id, clock } =
            recording.ok_or_else(|| error!(ILLEGAL_STATE, "the stream is not capturing"))?;
        ensure!(
            self.captures.get(id)?.origin == stream,
            STREAM_CAPTURE_UNMATCHED,
            "another stream began the capture"
        );
        let capture = self.captures.remove(id)?;
        for stream in self.streams.items.values_mut() {
            stream
                .recording
                .take_if(|recording| recording.capture == id);
        }
        ensure!(
            !capture.is_invalid,
            STREAM_CAPTURE_INVALIDATED,
            "an earlier error spoiled the capture"
        );
        let is_joined = capture.all.0.into_iter().all(|moment| clock.covers(moment));
        ensure!(
            is_joined,
            STREAM_CAPTURE_UNJOINED,
            "a forked stream was not joined"
        );
        Ok(self.graphs.add(capture.graph))
    }

    pub(super) fn capture(&mut self, stream: u64, work: Arc<Work>) -> Result {
        let recording = self
            .streams
            .get(stream)?
            .recording
            .as_mut()
            .expect("the stream is capturing");
        let capture = self.captures.get(recording.capture)?;
        ensure!(
            !capture.is_invalid,
            STREAM_CAPTURE_INVALIDATED,
            "an earlier error spoiled the capture"
        );
        match *work {
            Work::Wait(_) => capture.invalidate(error!(
                STREAM_CAPTURE_ISOLATION,
                "a capture waits for an event from outside it"
            )),
            Work::Upload(..) => capture.invalidate(error!(
                STREAM_CAPTURE_UNSUPPORTED,
                "a captured copy from pageable memory would read that memory at each replay"
            )),
            Work::Free(address) if !capture.graph.holds(address) => Err(error!(
                INVALID_VALUE,
                "a capture frees memory that it did not allocate"
            )),
            _ => {
                capture.graph.nodes.push(work);
                capture.all.tick(stream);
                recording.clock.tick(stream);
                Ok(())
            }
        }
    }

    pub(super) fn join_capture(&mut self, stream: u64, event: Recording) -> Result {
        let capture = self.captures.get(event.capture).map_err(|_| {
            error!(
                INVALID_VALUE,
                "the event was last recorded in a capture that has ended"
            )
        })?;
        let recording = self
            .streams
            .get(stream)?
            .recording
            .get_or_insert_with(|| event.clone());
        if recording.capture != event.capture {
            return capture.invalidate(error!(
                STREAM_CAPTURE_MERGE,
                "two captures cannot be merged"
            ));
        }
        recording.clock.join(&event.clock);
        Ok(())
    }

    pub(crate) fn refuse_if_capturing(&mut self, stream: u64, what: &str) -> Result {
        self.capture_of(stream)?
            .map_or(Ok(()), |capture| capture.invalidate(forbidden(what)))
    }

    /// Other threads' captures are ignored, whatever their mode, since they are other tests.
    pub(crate) fn refuse_on_capturing_thread(&mut self, what: &str, even_relaxed: bool) -> Result {
        let mut captures = self.captures.items.values_mut();
        let own = captures
            .find(|capture| capture.thread == thread() && (even_relaxed || !capture.is_relaxed));
        own.map_or(Ok(()), |capture| capture.invalidate(forbidden(what)))
    }

    pub(crate) fn launch_graph(&mut self, handle: u64, stream: u64) -> Result {
        let graph = self.graphs.get(handle)?;
        if graph.was_launched && !graph.frees_on_launch {
            for node in &graph.nodes {
                let leaks = matches!(**node, Work::Allocate(at) if graph.holds(at) && !self.heap.is_freed(at));
                ensure!(
                    !leaks,
                    INVALID_VALUE,
                    "the graph's last launch left memory allocated"
                );
            }
        }
        graph.was_launched = true;
        graph
            .nodes
            .clone()
            .into_iter()
            .try_for_each(|node| self.submit(stream, node))
    }
}

fn forbidden(what: &str) -> Error {
    error!(
        STREAM_CAPTURE_UNSUPPORTED,
        "{what} is not allowed during capture"
    )
}
