//! Streams, events and graphs.

use super::Out;
use crate::device::Event;

const NON_BLOCKING: u32 = 1;
const RELAXED_CAPTURE: u32 = 2;
const AUTO_FREE_ON_LAUNCH: u64 = 1;

export! { device;
    fn cuStreamCreate(stream: Out<u64>, flags: u32) {
        stream.set(device.add_stream(device.current()?, flags & NON_BLOCKING == 0))
    }
    fn cuStreamDestroy_v2(stream: u64) {
        device.destroy_stream(stream)
    }
    fn cuStreamGetCtx(stream: u64, context: Out<u64>) {
        context.set(device.context_of(stream)?)
    }
    fn cuStreamSynchronize | cuStreamQuery(stream: u64) {
        device.synchronise_stream(stream)
    }
    fn cuStreamWaitEvent(stream: u64, event: u64, _flags: u32) {
        device.wait(stream, event)
    }
    fn cuEventCreate(event: Out<u64>, _flags: u32) {
        device.current()?;
        event.set(device.events.add(Event::Fresh))
    }
    fn cuEventDestroy_v2(event: u64) {
        device.events.remove(event).map(drop)
    }
    fn cuEventRecord(event: u64, stream: u64) {
        device.record(event, stream)
    }
    fn cuEventSynchronize | cuEventQuery(event: u64) {
        device.synchronise_event(event)
    }
    fn cuStreamBeginCapture_v2(stream: u64, mode: u32) {
        device.begin_capture(stream, mode == RELAXED_CAPTURE)
    }
    fn cuStreamIsCapturing(stream: u64, status: Out<u32>) {
        status.set(device.capture_status(stream)?)
    }
    fn cuStreamGetCaptureInfo(stream: u64, status: Out<u32>, id: Out<u64>) {
        status.set(device.capture_status(stream)?)?;
        id.set(device.capture_id(stream)?)
    }
    fn cuStreamEndCapture(stream: u64, graph: Out<u64>) {
        graph.set(device.end_capture(stream)?)
    }
    fn cuGraphInstantiateWithFlags(executable: Out<u64>, graph: u64, flags: u64) {
        let mut graph = device.graphs.get(graph)?.clone();
        graph.frees_on_launch = flags & AUTO_FREE_ON_LAUNCH != 0;
        executable.set(device.graphs.add(graph))
    }
    fn cuGraphUpload(executable: u64, _stream: u64) {
        device.graphs.get(executable).map(drop)
    }
    fn cuGraphLaunch(executable: u64, stream: u64) {
        device.launch_graph(executable, stream)
    }
    fn cuGraphDestroy | cuGraphExecDestroy(graph: u64) {
        device.graphs.remove(graph).map(drop)
    }
}
