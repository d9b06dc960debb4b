//! What our kernels aim for, and which of those aims a workload misses.

use fused_gpu_model::INSTRUCTIONS_PER_BYTE;

/// Our instructions may be this many times Triton's, or else this share of what an H100 can issue at full bandwidth.
const INSTRUCTION_RATIO: f64 = 1.4;
const ISSUE_SHARE: f64 = 0.7;
/// The points by which our share of peak may be below Triton's, and below our own at an aligned length.
const POINTS: f64 = 5.0;
/// Allows for a sample's blocks having more work than the last ones.
const SAMPLING_ERROR: f64 = 1.01;

/// One side of a workload. Instructions and bytes are for each element.
pub(crate) struct Figures {
    pub(crate) launches: usize,
    pub(crate) registers: u32,
    pub(crate) instructions: f64,
    pub(crate) loaded_bytes: f64,
    /// The predicted percentage of peak bandwidth.
    pub(crate) share: f64,
}

/// What our figures are held against. A target whose basis is missing does not apply.
pub(crate) struct Targets<'a> {
    /// The least traffic for each element, and the most that may be loaded.
    pub(crate) bytes: f64,
    pub(crate) loaded_bytes: Option<f64>,
    pub(crate) peer: Option<&'a Figures>,
    /// Ours, at the next length that is a whole number of vectors.
    pub(crate) aligned: Option<&'a Figures>,
}

impl Figures {
    /// A cell for each heading but those of the targets.
    pub(crate) fn cells(&self) -> Vec<String> {
        vec![
            self.launches.to_string(),
            self.registers.to_string(),
            format!("{:.1}", self.instructions),
            format!("{:.1}", self.loaded_bytes),
            format!("{:.0}", self.share),
        ]
    }
}

impl Targets<'_> {
    pub(crate) const HEADINGS: [&'static str; 4] =
        ["Few instructions", "Read once", "Near Triton", "Odd length"];

    /// A cell for each heading, which has the target's bound if that is missed.
    pub(crate) fn verdicts(&self, ours: &Figures) -> [String; 4] {
        let verdict = |bound: Option<f64>, is_met: &dyn Fn(f64) -> bool| match bound {
            None => "-".to_owned(),
            Some(bound) if is_met(bound) => "met".to_owned(),
            Some(bound) => format!("MISSED {bound:.1}"),
        };
        let issued = ISSUE_SHARE * INSTRUCTIONS_PER_BYTE * self.bytes;
        let allowed = self.peer.map(|peer| INSTRUCTION_RATIO * peer.instructions);
        let share = |other: Option<&Figures>| {
            verdict(other.map(|it| it.share - POINTS), &|it| ours.share >= it)
        };
        [
            verdict(Some(issued.max(allowed.unwrap_or(0.0))), &|most| {
                ours.instructions <= most
            }),
            verdict(self.loaded_bytes, &|most| {
                ours.loaded_bytes <= SAMPLING_ERROR * most
            }),
            share(self.peer),
            share(self.aligned),
        ]
    }
}
