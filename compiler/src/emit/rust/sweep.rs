//! Writes sweeps. A float sum takes the same tree whichever way its lanes lie: 64 running totals,
//! folded by halves, for each block of iterations, and then the blocks in pairs.

use super::cost;
use super::lanes::Mode;
use super::writer::{Writer, literal, mask_for, put, tuple};
use crate::ir::{Access, Inst, Kind, Reducer, Sweep, Value};

/// One of a sweep's reductions.
struct Total {
    variable: String,
    /// The name of the vector operation, such as `add_f32`.
    combine: String,
    identity: String,
    term: Value,
    /// Whether the order changes the bits.
    ordered: bool,
}

/// Whether a sweep does so little that it would suffer from totals in memory, or from looking for the
/// row's end again after each branch.
pub(super) fn is_light(sweep: &Sweep) -> bool {
    const LIGHT: usize = 24;
    let is_branch = |inst: &Inst| matches!(inst.kind, Kind::If(_));
    let is_heavy = |inst: &Inst| {
        !is_branch(inst) && !matches!(inst.kind, Kind::Op(_) | Kind::Load(_) | Kind::Store(_))
    };
    let body = &sweep.body;
    (!sweep.reducers.is_empty() || body.contains(&is_branch))
        && body.size() <= LIGHT
        && !body.contains(&is_heavy)
}

impl<'p> Writer<'p> {
    pub(super) fn sweep(&mut self, inst: &'p Inst, sweep: &'p Sweep) {
        let total = |(reducer, term): (&Reducer, &Value)| {
            let ty = self.ty(*term);
            Total {
                variable: self.temporary("total"),
                combine: format!("{}_{ty}", reducer.op().name()),
                identity: format!("splat_{ty}({})", literal(reducer.identity(ty), ty)),
                term: *term,
                ordered: ty.is_float() && matches!(reducer, Reducer::Add | Reducer::Mul),
            }
        };
        let totals: Vec<_> = sweep
            .reducers
            .iter()
            .zip(&sweep.body.yields)
            .map(total)
            .collect();
        match self.mode {
            Mode::Across => self.sweep_in_order(inst, sweep, &totals),
            Mode::Along if sweep.is_innermost() => self.sweep_in_lanes(inst, sweep, &totals),
            Mode::Along => {
                let [fixed, each, _] = cost::of(self.program.on_cpu(), &sweep.body, true);
                let work = format!("{fixed} + {each} * longest(frame)");
                put!(
                    self,
                    "each(frame, {}, {work}, move |{}: u64| -> Outcome<(), Code> {{",
                    self.name(inst.args[0]),
                    self.name(sweep.index)
                );
                self.block(&sweep.body);
                put!(self, "Ok(()) }})?;");
            }
        }
    }

    fn sweep_in_order(&mut self, inst: &'p Inst, sweep: &'p Sweep, totals: &[Total]) {
        put!(self, "let {} = {{", self.names(&inst.results));
        let trees = totals.iter().filter(|total| total.ordered);
        let trees: Vec<_> = trees
            .map(|total| self.suffix(total.term).to_uppercase())
            .collect();
        if !trees.is_empty() {
            let terms = match self.lanes.varies(inst.args[0]) {
                true => "u64::MAX".to_owned(),
                false => self.name(inst.args[0]),
            };
            put!(
                self,
                "let mut trees = Trees::new(&mut workspace, {terms}, size_of::<{}>());",
                tuple(trees)
            );
        }
        for Total {
            variable,
            identity,
            ordered,
            ..
        } in totals
        {
            put!(
                self,
                "let mut {variable} = {};",
                if *ordered { "trees.take()" } else { identity }
            );
        }
        let live = self.open_loop(sweep.index, inst.args[0], self.lanes.varies(inst.args[0]));
        self.masked(live.clone(), &sweep.body);
        for Total {
            variable,
            combine,
            identity,
            term,
            ordered,
        } in totals
        {
            let vector = self.vector(*term);
            let term = live.as_ref().map_or(vector.clone(), |live| {
                self.blend(live, *term, &vector, identity)
            });
            match ordered {
                true => put!(self, "push_{combine}(&mut {variable}, {term});"),
                false => put!(self, "{variable} = {combine}({variable}, {term});"),
            }
        }
        let results = totals.iter().map(
            |Total {
                 variable,
                 combine,
                 identity,
                 ordered,
                 ..
             }| match ordered {
                true => format!("finish_{combine}({variable}, {identity})"),
                false => variable.clone(),
            },
        );
        put!(
            self,
            "{} += 1; }} {} }};",
            self.name(sweep.index),
            tuple(results)
        );
    }

    fn sweep_in_lanes(&mut self, inst: &'p Inst, sweep: &'p Sweep, totals: &[Total]) {
        let index = self.name(sweep.index);
        let [fixed, nested, _] = cost::of(self.program.on_cpu(), &sweep.body, true);
        let work = if nested == 0 {
            fixed.to_string()
        } else {
            format!("{fixed} + {nested} * longest(frame)")
        };
        put!(
            self,
            "let {} = sweep(frame, {}, {work}, move |mut {index}: u64, end: u64| -> Outcome<_, Code> {{",
            self.names(&inst.results),
            self.name(inst.args[0])
        );
        for Total {
            variable, identity, ..
        } in totals
        {
            put!(self, "let mut {variable} = [{identity}; 64 / LANES];");
        }
        self.sweeps += 1;
        let guide = Self::guide(sweep).map(Self::pointer);
        if let Some(row) = &guide {
            put!(
                self,
                "let (last, mut end) = (end, aligned_end::<_, REGISTER_LANES>({row}, {index}, end)); loop {{"
            );
        }
        if self.unrolls && is_light(sweep) {
            put!(self, "while end - {index} >= 64 {{");
            self.prefetch_rows(&index, "64");
            put!(self, "for part in 0..64 / LANES {{ let rest = LANES;");
            self.step(sweep, totals);
            put!(self, "}} }}");
        }
        put!(
            self,
            "while {index} < end {{ let (rest, part) = ((end - {index}) as usize, {index} as usize % 64 / LANES);"
        );
        self.prefetch_rows(&index, "LANES");
        self.step(sweep, totals);
        if guide.is_some() {
            put!(
                self,
                "}} if end == last {{ break; }} ({index}, end) = (end, last);"
            );
        }
        let folded = totals
            .iter()
            .map(|total| format!("fold_{}({})", total.combine, total.variable));
        let paired = totals
            .iter()
            .enumerate()
            .map(|(at, total)| format!("scalar::{}(a.{at}, b.{at})", total.combine));
        put!(
            self,
            "}} Ok({}) }}, |a, b| {})?;",
            tuple(folded),
            tuple(paired)
        );
    }

    /// The row that the steps should be aligned in, since a store that straddles cache lines costs about
    /// double. Totals would change with the place of the steps.
    fn guide(sweep: &Sweep) -> Option<Access> {
        let mut guide = None;
        sweep
            .body
            .walk(&mut |inst| match (&inst.kind, &inst.args[..]) {
                (Kind::Store(access), [index, _]) if *index == sweep.index => guide = Some(*access),
                _ => {}
            });
        guide.filter(|_| sweep.reducers.is_empty())
    }

    /// One vector of iterations, whose terms go to the totals numbered `part`.
    fn step(&mut self, sweep: &'p Sweep, totals: &[Total]) {
        self.vector = true;
        self.open_failures(
            sweep
                .body
                .contains(&|inst| matches!(inst.kind, Kind::Check(_))),
        );
        self.block(&sweep.body);
        if self.fallible {
            put!(
                self,
                "if any_{m}(failed) {{ return Err(first_failure(&codes, bits_{m}(failed))); }}",
                m = self.native
            );
        }
        (self.vector, self.fallible) = (false, false);
        for Total {
            variable,
            combine,
            identity,
            term,
            ordered,
        } in totals
        {
            let (ty, vector) = (self.ty(*term), self.vector(*term));
            let running = if ty.is_float() && !ordered {
                "running_"
            } else {
                ""
            };
            let with_data = super::writer::convert("first_lanes(rest)".into(), "m32", mask_for(ty));
            put!(
                self,
                "let term = if rest < LANES {{ cold(); select_{ty}({with_data}, {vector}, {identity}) }} else {{ {vector} }};"
            );
            put!(
                self,
                "{variable}[part] = {running}{combine}({variable}[part], term);"
            );
        }
        put!(self, "{} += LANES as u64;", self.name(sweep.index));
    }

    /// Starts one step of vector code, in which lanes may fail.
    pub(super) fn open_failures(&mut self, fallible: bool) {
        self.fallible = fallible;
        if fallible {
            put!(
                self,
                "let mut failed = splat_{}(false); let mut codes = no_failures();",
                self.native
            );
        }
    }
}
