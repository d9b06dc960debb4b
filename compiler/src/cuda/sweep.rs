//! An innermost sweep, whose iterations the threads of a group share out, `Lanes` at a time.
//!
//! Which thread takes an iteration depends on neither strides nor alignment, and so neither do the
//! bits of a reduction. The body is written twice: unrolled between vector accesses, and then as a
//! plain loop, for the end of a row and for rows that vectors cannot serve.

use super::body::{Writer, operand_name};
use super::expression::type_name;
use super::text::emit;
use crate::ir::{Inst, InstKind, ParallelLoop, Reducer, Value};

/// An operand, and the core indices at which it is accessed.
type Site = (usize, Vec<Value>);

fn site(inst: &Inst) -> Option<Site> {
    match &inst.kind {
        InstKind::Load(access) => Some((access.operand, inst.args.clone())),
        InstKind::Store(access) => {
            Some((access.operand, inst.args[..inst.args.len() - 1].to_vec()))
        }
        _ => None,
    }
}

/// Registers that stand for a row's scalars at a thread's lanes, and are moved as one vector.
struct Pack {
    site: Site,
    name: String,
    loaded: bool,
    stored: bool,
}

pub(super) struct Shared {
    number: usize,
    packs: Vec<Pack>,
}

impl Shared {
    /// The pack that a load or a store goes to.
    pub(super) fn pack(&self, inst: &Inst) -> Option<&str> {
        let site = site(inst)?;
        self.packs
            .iter()
            .find(|pack| pack.site == site)
            .map(|pack| &*pack.name)
    }

    /// The statement that ends this thread's share, which it takes in order, with a failure.
    pub(super) fn fail(&self, code: u32) -> String {
        format!(
            "{{ failure = failure_at(first + lane, {code}); goto done{}; }}",
            self.number
        )
    }
}

impl Writer<'_> {
    /// The accesses whose last index is the sweep's, and whose other index is known before it.
    fn packs(&mut self, sweep: &ParallelLoop) -> Vec<Pack> {
        let mut all: Vec<Pack> = Vec::new();
        sweep.body.walk(&mut |inst| {
            let Some(site) = site(inst) else { return };
            let position = all
                .iter()
                .position(|pack| pack.site == site)
                .unwrap_or_else(|| {
                    all.push(Pack {
                        site,
                        name: String::new(),
                        loaded: false,
                        stored: false,
                    });
                    all.len() - 1
                });
            let stored = matches!(inst.kind, InstKind::Store(_));
            all[position].stored |= stored;
            all[position].loaded |= !stored;
        });
        let fits = |pack: &Pack| {
            let (operand, indices) = &pack.site;
            let Some((&last, outer)) = indices.split_last() else {
                return false;
            };
            // Two ways to reach an operand may meet, so one that is stored must have just one.
            let ways: Vec<_> = all
                .iter()
                .filter(|other| other.site.0 == *operand)
                .collect();
            last == sweep.index
                && outer
                    .iter()
                    .all(|index| self.names[index.index()].is_some())
                && self.unit.operands()[*operand].components() == 1
                && (ways.len() == 1 || ways.iter().all(|way| !way.stored))
        };
        let fitting: Vec<_> = all.iter().map(fits).collect();
        let packs = all.into_iter().zip(fitting).filter(|(_, fits)| *fits);
        packs
            .map(|(pack, _)| Pack {
                name: format!("pack{}", self.number()),
                ..pack
            })
            .collect()
    }

    pub(super) fn share(&mut self, sweep: &ParallelLoop, count: &str, results: &[Value]) {
        let (packs, number) = (self.packs(sweep), self.number());
        let fails = sweep
            .body
            .contains(&|inst| matches!(inst.kind, InstKind::Check(_)));
        for &result in results {
            emit!(self.text, "{};", self.declare(result));
        }
        self.text.open("");
        for (n, (&how, &result)) in sweep.reducers.iter().zip(results).enumerate() {
            let ty = self.function.ty(result);
            let levels = if ty.is_float() && matches!(how, Reducer::Add | Reducer::Mul) {
                3
            } else {
                1
            };
            emit!(
                self.text,
                "Running<{}, {levels}> running{n};",
                type_name(ty)
            );
            emit!(self.text, "running{n}.start({how:?});");
        }
        if fails {
            self.text.line("u64 failure = no_failure;");
        }
        self.text.line("u64 first = group.lane * Lanes;");
        self.text.line("u32 steps = 1;");
        if !packs.is_empty() {
            self.with_vectors(sweep, count, Shared { number, packs });
        }
        self.open_steps(count);
        self.text.line("#pragma unroll 1");
        self.lanes(
            sweep,
            &format!("lane < Lanes && first + lane < {count}"),
            Shared {
                number,
                packs: Vec::new(),
            },
        );
        self.close_steps(sweep);

        if fails {
            emit!(
                self.text,
                "done{number}: failure = group.reduce(Min, failure);"
            );
            self.text
                .line("if (failure != no_failure) return code_of(failure);");
        }
        for (n, (how, &result)) in sweep.reducers.iter().zip(results).enumerate() {
            emit!(
                self.text,
                "{} = group.reduce({how:?}, running{n}.total({how:?}));",
                self.name(result)
            );
        }
        self.text.close("");
    }

    fn with_vectors(&mut self, sweep: &ParallelLoop, count: &str, shared: Shared) {
        let (mut tests, mut end, mut declarations) = (Vec::new(), count.to_owned(), Vec::new());
        for Pack {
            site: (position, indices),
            name,
            ..
        } in &shared.packs
        {
            let (operand, row) = (
                &self.unit.operands()[*position],
                operand_name(self.unit, *position),
            );
            let ty = format!("Stretch<O{position}, Lanes, {}>", operand.optional);
            tests.push(format!("{ty}::serves({row})"));
            // The body may never reach the access, so its indices may be out of range.
            let dim =
                |axis: usize| format!("call.words[{}]", self.unit.dim_word(operand.core[axis]));
            let length = dim(indices.len() - 1);
            if !end.contains(&length) {
                end = format!("min({end}, {length})");
            }
            let outer = if let [outer, _] = indices[..] {
                self.name(outer)
            } else {
                "0"
            };
            tests.extend((indices.len() == 2).then(|| format!("{outer} < {}", dim(0))));
            declarations.push(format!("{ty} {name}({row}, {outer}, first);"));
        }
        self.text.open(&format!("if ({})", tests.join(" && ")));
        self.open_steps(&format!("{end} / Lanes * Lanes"));
        declarations.iter().for_each(|line| self.text.line(line));
        for Pack { name, .. } in shared.packs.iter().filter(|pack| pack.loaded) {
            emit!(self.text, "{name}.load();");
        }
        self.text.line("#pragma unroll");
        let shared = self.lanes(sweep, "lane < Lanes", shared);
        for Pack { name, .. } in shared.packs.iter().filter(|pack| pack.stored) {
            emit!(self.text, "{name}.flush();");
        }
        self.close_steps(sweep);
        self.text.close("");
    }

    fn open_steps(&mut self, end: &str) {
        self.text.line("#pragma unroll 1");
        self.text.open(&format!(
            "for (; first < {end}; first += group.width * Lanes, ++steps)"
        ));
    }

    fn close_steps(&mut self, sweep: &ParallelLoop) {
        for (n, how) in sweep.reducers.iter().enumerate() {
            emit!(self.text, "running{n}.carry({how:?}, steps);");
        }
        self.text.close("");
    }

    /// The body, for each lane that passes the test.
    fn lanes(&mut self, sweep: &ParallelLoop, test: &str, shared: Shared) -> Shared {
        self.text
            .open(&format!("for (int lane = 0; {test}; ++lane)"));
        self.bind(sweep.index, "first + lane");
        self.shared = Some(shared);
        self.block(&sweep.body);
        for (n, (how, &term)) in sweep.reducers.iter().zip(&sweep.body.yields).enumerate() {
            emit!(self.text, "running{n}.take({how:?}, {});", self.name(term));
        }
        self.text.close("");
        self.shared.take().expect("innermost sweeps do not nest")
    }
}
