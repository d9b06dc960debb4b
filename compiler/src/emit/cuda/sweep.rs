//! An innermost sweep, whose iterations the threads of a group share out, `Lanes` at a time.
//!
//! Which thread takes an iteration depends on neither strides nor alignment, and so neither do the
//! bits of a reduction.

use super::body::{Writer, is_risky};
use super::expression::type_name;
use super::text::emit;
use crate::ir::{Inst, Kind, Reducer, Sweep, Value};

/// An operand, and the core indices at which it is accessed.
type Site = (usize, Vec<Value>);

fn site(inst: &Inst) -> Option<Site> {
    match &inst.kind {
        Kind::Load(access) => Some((access.operand, inst.args.clone())),
        Kind::Store(access) => Some((access.operand, inst.args[..inst.args.len() - 1].to_vec())),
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
    fn packs(&mut self, sweep: &Sweep) -> Vec<Pack> {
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
            let stored = matches!(inst.kind, Kind::Store(_));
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

    pub(super) fn share(&mut self, sweep: &Sweep, count: &str, results: &[Value]) {
        let shared = Shared {
            packs: self.packs(sweep),
            number: self.number(),
        };
        let fails = sweep
            .body
            .contains(&|inst| matches!(inst.kind, Kind::Check(_)));
        let unpacked = |inst: &Inst| site(inst).is_some() && shared.pack(inst).is_none();
        let guarded = sweep
            .body
            .contains(&|inst| is_risky(inst) || unpacked(inst));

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
        self.text.line("#pragma unroll 1");
        self.text.open(&format!(
            "for (u64 first = group.lane * Lanes, steps = 1; first < {count}; first += group.width * Lanes, ++steps)"
        ));
        emit!(
            self.text,
            "const u32 live = lanes_below<Lanes>({count}, first);"
        );
        self.read(&shared);

        self.text.line("#pragma unroll");
        self.text.open("for (int lane = 0; lane < Lanes; ++lane)");
        if guarded {
            self.text.line("if (!(live >> lane & 1)) break;");
        }
        self.bind(sweep.index, "first + lane");
        self.shared = Some(shared);
        self.block(&sweep.body);
        let shared = self.shared.take().expect("innermost sweeps do not nest");
        for (n, (how, &term)) in sweep.reducers.iter().zip(&sweep.body.yields).enumerate() {
            emit!(
                self.text,
                "if (live >> lane & 1) running{n}.take({how:?}, {});",
                self.name(term)
            );
        }
        self.text.close("");

        for Pack { name, .. } in shared.packs.iter().filter(|pack| pack.stored) {
            emit!(self.text, "{name}.store({name}_stored & live);");
        }
        for (n, how) in sweep.reducers.iter().enumerate() {
            emit!(self.text, "running{n}.carry({how:?}, u32(steps));");
        }
        self.text.close("");
        if fails {
            emit!(
                self.text,
                "done{}: failure = group.reduce(Min, failure);",
                shared.number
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

    /// Declares the packs and loads them. The body may not reach a load, so the row bounds it too.
    fn read(&mut self, shared: &Shared) {
        let mut loads = Vec::new();
        for Pack {
            site: (operand, indices),
            name,
            loaded,
            stored,
        } in &shared.packs
        {
            let outer = indices[..indices.len() - 1]
                .iter()
                .map(|&index| self.name(index));
            let indices: Vec<_> = outer.chain(["first"]).collect();
            let core = &self.unit.operands()[*operand].core;
            let word = |axis: usize| format!("call.words[{}]", self.unit.dim_word(core[axis]));
            let mask = match indices[..] {
                [i, _] => format!(
                    "{i} < {} ? lanes_below<Lanes>({}, first) : 0",
                    word(0),
                    word(1)
                ),
                _ => format!("lanes_below<Lanes>({}, first)", word(0)),
            };
            emit!(
                self.text,
                "Pack<O{operand}, Lanes, true> {name}({});",
                self.operand_at(*operand, &indices)
            );
            if *stored {
                emit!(self.text, "u32 {name}_stored = 0;");
            }
            if *loaded {
                loads.push((name, mask));
            }
        }
        for step in ["request", "receive"] {
            for (name, mask) in &loads {
                emit!(self.text, "{name}.{step}({mask});");
            }
        }
    }
}
