//! How the parts of a resident row exchange their totals. `prelude/split.cuh` has the scheme.

use super::expression::type_name;
use super::instructions::Writer;
use super::text::emit;
use crate::cuda::schedule::{Split, SplitLoop};
use crate::ir::{ParallelLoop, Value};

impl Writer<'_> {
    /// Defines the exponential of each centred sum that has one, as a lambda.
    pub(super) fn define_exponentials(&mut self, split: &Split) {
        for (own, sum) in split.centred_sums() {
            let Some(exp) = &sum.exponential else {
                continue;
            };
            let param = self.declare(exp.argument);
            self.text
                .open(&format!("const auto exp{} = []({param})", own.phase));
            exp.insts.iter().for_each(|inst| self.inst(inst));
            emit!(self.text, "return {};", self.name(exp.result));
            self.text.close(";");
        }
    }

    /// Gives each thread its share of the totals that the parts have published for this loop.
    pub(super) fn collect(
        &mut self,
        parallel: &ParallelLoop,
        own: &SplitLoop,
        count: &str,
        results: &[Value],
    ) {
        let phase = own.phase;
        self.text.open(&format!("if (parts.collects({phase}))"));
        for ((how, &result), word) in parallel.reducers.iter().zip(results).zip(own.first_word..) {
            let ty = type_name(self.function.ty(result));
            let call = match own
                .centred
                .as_ref()
                .map(|sum| (self.name(sum.centre), &sum.exponential))
            {
                None => format!("template collect<{ty}>({how:?}, {phase}, {word})"),
                Some((centre, None)) => {
                    format!("collect_squares({phase}, {word}, {centre}, {count})")
                }
                Some((centre, Some(_))) => {
                    format!("collect_exponentials({phase}, {word}, {centre}, exp{phase})")
                }
            };
            emit!(self.text, "{} = parts.{call};", self.name(result));
        }
        self.text.close("");
    }

    /// Ends this loop's phase. It also serves the centred sums that follow from the loop.
    pub(super) fn publish(
        &mut self,
        parallel: &ParallelLoop,
        split: &Split,
        own: &SplitLoop,
        count: &str,
        results: &[Value],
    ) {
        self.text
            .open(&format!("if (parts.phase() == {})", own.phase));
        for (&result, word) in results.iter().zip(own.first_word..) {
            emit!(self.text, "parts.publish({word}, {});", self.name(result));
        }
        for (later, sum) in split
            .centred_sums()
            .filter(|it| it.1.host == parallel.index)
        {
            let (word, total) = (later.first_word, self.name(sum.total));
            let args = format!(
                "group, {word}, kept{}, pinned(slots.live(parts.own({count}))), {total}",
                sum.term.0
            );
            let call = match sum.exponential {
                None => format!("publish_squares({args}, {count})"),
                Some(_) => format!("publish_exponentials({args}, exp{})", later.phase),
            };
            emit!(self.text, "if (!parts.gathers()) parts.{call};");
        }
        self.text.line("return 0;");
        self.text.close("");
    }
}
