//! Segmented sums: the statement that lists a visit, and the `struct` that computes the visits' terms.

use super::body::{Scope, resident_name};
use super::expression::type_name;
use super::instructions::Writer;
use super::text::{Text, commas, emit};
use super::vector_loop::OpenLoop;
use crate::cuda::schedule::{BodyPlan, ControlPlan, SegmentedSum, Term};
use crate::ir::Inst;

/// The name of the `struct` with a body's segmented sums.
pub(super) fn terms_name(plan: &BodyPlan) -> String {
    format!("{}_terms", plan.name)
}

impl Writer<'_> {
    /// The statement for a `Combine` that lists a visit to `output`.
    pub(super) fn list_visit(&self, inst: &Inst, output: usize, args: &[String]) -> String {
        let (scope, sum) = (self.scope, &self.scope.plan.segments[&output]);
        let rank = scope.operands[output].core.len();
        let (row, slot) = (commas(&args[..rank - 1]), &args[rank - 1]);
        let address = |&source: &usize| format!("{}.address", scope.operand_name(source));
        let values = (inst.args.iter().zip(args)).skip(rank + usize::from(sum.terms.len() == 1));
        let values = values.map(|(&value, name)| {
            format!("encode<{}>({name})", type_name(self.function.ty(value)))
        });
        let words = sum.sources.iter().map(address).chain(values);
        let words = String::from_iter(words.map(|word| format!(", {word}")));
        let (captured, name) = (sum.captured(), scope.operand_name(output));
        format!("list_visit<{captured}>({name}.at({row}), {slot}{words})")
    }

    /// Adds the term to `totals`, for each of this thread's columns.
    fn add_term(&mut self, term: &Term, sum: &SegmentedSum) {
        for (word, &value) in (sum.first_value()..).zip(&term.captures) {
            let ty = type_name(self.function.ty(value));
            self.bind(value, &format!("decode<{ty}, {ty}>(captured[{word}])"));
        }
        term.constants.iter().for_each(|inst| self.inst(inst));
        let open = self.open_loop.expect("a term is a loop's body");
        for (position, access) in term.accesses.iter().enumerate() {
            let (at, name) = (access.operand, open.fragment_name(position));
            let leading = access.indices[..access.indices.len() - 1].iter();
            let leading = commas(leading.map(|&index| self.name(index)));
            let row = format!("{}.at({leading})", self.scope.operand_name(at));
            let ty = format!("Strip<typename Body::O{at}, Lanes, Batch>");
            emit!(self.text, "const {ty} {name}({row}, columns);");
        }
        self.text.line("#pragma unroll");
        (self.text).open("for (int lane = 0; lane < Lanes * Batch; ++lane)");
        if !term.is_speculatable {
            self.text.line("if (!columns.has(lane)) break;");
        }
        self.bind(term.index, "columns.index(lane)");
        self.block(&term.function.body);
        let value = self.name(term.function.body.yields[0]);
        emit!(self.text, "totals[lane] += {value};");
        self.text.close("");
    }
}

impl Scope<'_> {
    pub(super) fn define_terms(&self, text: &mut Text) {
        let (plan, name) = (self.plan, terms_name(self.plan));
        let body = match plan.splits_residents() {
            true => resident_name(plan),
            false => plan.name.clone(),
        };
        text.open(&format!(
            "template <class Narrow, int Lanes, int Batch, Role Output> struct {name}"
        ));
        emit!(text, "using Body = {body}<Narrow, Lanes, Batch, Output>;\n");
        let call = format!("const {}_call& call", plan.name);
        text.open(&format!("static FK_INLINE void sum({call})"));
        for (&output, sum) in &plan.segments {
            let (array, captured) = (self.array(output), sum.captured());
            let run = format!("sum_segment<typename Body::O{output}, {captured}, Lanes, Batch>");
            let params = "const u64* captured, const Columns<Lanes, Batch>& columns, auto* totals";
            text.open(&format!(
                "if (call.phase == {array}) {run}(call, [&]({params})"
            ));
            self.add_terms(text, sum);
            text.close(");");
        }
        text.close("");
        text.close(";\n");
    }

    fn add_terms(&self, text: &mut Text, sum: &SegmentedSum) {
        for (word, &at) in (1..).zip(&sum.sources) {
            let name = self.operand_name(at);
            emit!(
                text,
                "const typename Body::O{at} {name}(call, captured[{word}]);"
            );
        }
        let control = ControlPlan::default();
        for (number, term) in sum.terms.iter().enumerate() {
            text.open(&match sum.terms.len() {
                1 => String::new(),
                _ => format!("if (captured[{}] == {number})", sum.first_value() - 1),
            });
            let mut writer = Writer::new(text, self, &term.function, &control);
            writer.open_loop = Some(OpenLoop {
                number,
                index: term.index,
                accesses: &term.accesses,
            });
            writer.add_term(term, sum);
            text.close("");
        }
    }
}
