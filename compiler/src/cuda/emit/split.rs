//! How the parts of a resident row exchange their totals. `prelude/split.cuh` has the scheme.

use super::expression::type_name;
use super::instructions::Writer;
use super::resident::Reduction;
use super::text::emit;
use crate::cuda::schedule::{Correction, Gap, Shifted, Split, SplitLoop, StandIn};
use crate::ir::{Inst, InstKind, Value};

/// A host's total as the part has computed it. The total's own name may pass to a stand-in.
pub(super) fn own_total(total: Value) -> String {
    format!("own{}", total.0)
}

impl Writer<'_> {
    /// Defines the exponential that corrects the sums about each centre, as a lambda.
    pub(super) fn define_exponentials(&mut self, split: &Split) {
        for (centre, (stand_in, _)) in &split.stand_ins {
            let StandIn::Greatest(_, exp) = stand_in else {
                continue;
            };
            let param = self.declare(exp.argument);
            self.text
                .open(&format!("const auto exp{} = []({param})", centre.0));
            exp.insts.iter().for_each(|inst| self.inst(inst));
            emit!(self.text, "return {};", self.name(exp.result));
            self.text.close(";");
        }
    }

    /// Prints the instructions that follow the loop `last`. The host's phase sets the stand-ins instead.
    pub(super) fn gap(&mut self, last: &Inst, insts: &[Inst], gap: &Gap, split: &Split) {
        let computed = insts
            .iter()
            .filter(|inst| !matches!(inst.kind, InstKind::Literal(_)));
        let totals = last
            .results
            .iter()
            .filter(|it| split.stand_ins.contains_key(it));
        let values = Vec::from_iter(
            totals
                .chain(computed.flat_map(|inst| &inst.results))
                .copied(),
        );
        let name = |value: Value| format!("later{}", value.0);
        for &value in &values {
            emit!(
                self.text,
                "{} {} = {{}};",
                type_name(self.function.ty(value)),
                name(value)
            );
        }
        self.text
            .open(&format!("if (parts.phase() != {})", gap.host));
        insts.iter().for_each(|inst| self.statement(inst));
        for &value in &values {
            emit!(self.text, "{} = {};", name(value), self.name(value));
        }
        self.text.otherwise();
        let count = self.name(last.trip_count()).to_owned();
        for &value in &values {
            self.names[value.index()] = name(value);
            let stand_in = match split.stand_ins.get(&value) {
                Some((StandIn::Mean(sum), word)) => {
                    format!("parts.publish_mean({word}, {}, {count})", own_total(*sum))
                }
                Some((StandIn::Greatest(top, _), word)) => {
                    format!("parts.publish_finite({word}, {})", own_total(*top))
                }
                Some((StandIn::One, _)) => "1".to_owned(),
                None => continue,
            };
            emit!(self.text, "{} = {stand_in};", name(value));
        }
        self.text.close("");
        // What they name is out of scope now.
        self.biased.clear();
    }

    /// Gives each thread its share of the totals that the parts have published for this loop.
    pub(super) fn collect(
        &mut self,
        split: &Split,
        own: &SplitLoop,
        count: &str,
        reductions: &[Reduction],
        results: &[Value],
    ) {
        let phase = own.phase;
        self.text.open(&format!("if (parts.collects({phase}))"));
        for (position, Reduction { how, ty, total, .. }) in
            reductions[..results.len()].iter().enumerate()
        {
            let word = own.first_word + position;
            let mut share = format!("part.template get<{ty}>({word})");
            if let Some(sums) = &own.centred {
                let terms = Corrector {
                    writer: self,
                    split,
                    first_word: own.first_word,
                    ty,
                    count,
                };
                share = terms.corrected(share, &sums.corrections[position]);
            }
            let of_part = format!("[&](const auto& part) {{ return {share}; }}");
            emit!(
                self.text,
                "{total} = parts.template collect<{ty}>({how:?}, {phase}, {word}, {of_part});"
            );
        }
        self.text.close("");
    }

    /// Publishes the loop's totals, and ends the phase unless later loops share it.
    pub(super) fn publish(&mut self, own: &SplitLoop, reductions: &[Reduction]) {
        let mut test = format!("parts.phase() == {}", own.phase);
        if own.host != own.phase {
            test += &format!(" || parts.phase() == {}", own.host);
        }
        self.text.open(&format!("if ({test})"));
        for (reduction, word) in reductions.iter().zip(own.first_word..) {
            emit!(self.text, "parts.publish({word}, {});", reduction.total);
        }
        let condition = if own.is_followed {
            "if (parts.gathers()) "
        } else {
            ""
        };
        emit!(self.text, "{condition}return 0;");
        self.text.close("");
    }
}

/// Prints the corrections of one loop's centred sums, as expressions of a `part`.
struct Corrector<'c> {
    writer: &'c Writer<'c>,
    split: &'c Split,
    first_word: usize,
    ty: &'c str,
    count: &'c str,
}

impl Corrector<'_> {
    fn word(&self, word: usize) -> String {
        format!("part.template get<{}>({word})", self.ty)
    }

    /// The part's stand-in for a centre, less the centre.
    fn distance(&self, centre: Value) -> String {
        let own = self.word(self.split.stand_ins[&centre].1);
        format!("({own} - {})", self.writer.name(centre))
    }

    fn sum(&self, shifted: &Shifted) -> String {
        let sign = if shifted.is_negative { "-" } else { "" };
        match shifted.sum {
            Some(position) => format!("{sign}{}", self.word(self.first_word + position)),
            None => format!("{sign}{}(part.scalars({}))", self.ty, self.count),
        }
    }

    fn corrected(&self, mut total: String, correction: &Correction) -> String {
        let (writer, shifts) = (self.writer, &correction.shifts);
        if correction.is_square {
            let (excess, count) = (self.sum(&shifts[0]), self.sum(&shifts[2]));
            let distance = self.distance(shifts[0].centres[0]);
            return format!("moved_squares({total}, {excess}, {count}, {distance})");
        }
        let times = |sum: String, factor: String| {
            format!("scaled<{}>({sum}, {factor})", correction.is_guarded)
        };
        for shifted in shifts {
            let distances = shifted.centres.iter().map(|&centre| self.distance(centre));
            total = format!("{total} + {}", distances.fold(self.sum(shifted), times));
        }
        let exponentials = (correction.exponentials.iter())
            .map(|&centre| format!("exp{}{}", centre.0, self.distance(centre)));
        let factors = (correction.factors.iter()).map(|&it| writer.name(it).to_owned());
        let divisors = (correction.divisors.iter()).map(|&it| format!("1 / {}", writer.name(it)));
        total = exponentials
            .chain(factors)
            .chain(divisors)
            .fold(total, times);
        for tie in &correction.ties {
            let ty = type_name(writer.function.ty(tie.total));
            let greatest = format!("part.template get<{ty}>({})", self.split.totals[&tie.total]);
            total = format!("({greatest} == {} ? {total} : 0)", writer.name(tie.centre));
        }
        total
    }
}
