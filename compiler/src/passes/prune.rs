//! Removes what no effect depends on.

use crate::ir::{Block, Function, Inst, Kind, Value};

/// A graph over the values and the instructions that hold blocks.
struct Needs {
    edges: Vec<Vec<usize>>,
    roots: Vec<usize>,
}

impl Needs {
    fn link(&mut self, node: usize, needed: impl IntoIterator<Item = Value>) {
        self.edges[node].extend(needed.into_iter().map(Value::index));
    }

    fn block(&mut self, block: &Block, parent: Option<usize>) {
        for inst in &block.insts {
            if inst.has_effect() {
                self.roots
                    .extend(inst.args.iter().map(|arg| arg.index()).chain(parent));
            }
            if inst.blocks().next().is_none() {
                inst.results
                    .iter()
                    .for_each(|result| self.link(result.index(), inst.args.clone()));
            } else {
                self.compound(inst, parent);
            }
        }
    }

    fn compound(&mut self, inst: &Inst, parent: Option<usize>) {
        let node = self.edges.len();
        self.edges.push(parent.into_iter().collect());
        match &inst.kind {
            Kind::Loop(repeat) => self.link(node, [inst.args[0], repeat.body.yields[0]]),
            Kind::Rule(rule) => self.link(
                node,
                inst.args
                    .iter()
                    .chain(&rule.body.yields)
                    .chain(&inst.results)
                    .copied(),
            ),
            _ => self.link(node, [inst.args[0]]),
        }
        for (at, result) in inst.results.iter().enumerate() {
            self.edges[result.index()].push(node);
            match &inst.kind {
                Kind::Loop(repeat) => {
                    self.link(
                        result.index(),
                        [inst.args[at + 1], repeat.body.yields[at + 1]],
                    );
                    self.link(repeat.state[at].index(), [*result]);
                }
                Kind::Rule(_) => {}
                _ => self.link(result.index(), inst.blocks().map(|block| block.yields[at])),
            }
        }
        inst.blocks()
            .for_each(|block| self.block(block, Some(node)));
    }
}

/// Drops the items after the first `fixed` whose result is dead.
fn keep<T>(items: &mut Vec<T>, fixed: usize, live: &[bool]) {
    let mut flags = std::iter::repeat_n(&true, fixed).chain(live);
    items.retain(|_| flags.next() == Some(&true));
}

pub(super) fn prune(mut function: Function) -> Function {
    let roots = function
        .body
        .yields
        .iter()
        .map(|value| value.index())
        .collect();
    let mut needs = Needs {
        edges: vec![Vec::new(); function.values.len()],
        roots,
    };
    needs.block(&function.body, None);
    let mut needed = vec![false; needs.edges.len()];
    while let Some(node) = needs.roots.pop() {
        if !std::mem::replace(&mut needed[node], true) {
            needs.roots.append(&mut needs.edges[node]);
        }
    }
    function.body.edit(&mut |block| {
        block.insts.retain_mut(|inst| {
            let live: Vec<_> = inst
                .results
                .iter()
                .map(|result| needed[result.index()])
                .collect();
            match &mut inst.kind {
                Kind::If(arms) => arms
                    .iter_mut()
                    .for_each(|arm| keep(&mut arm.yields, 0, &live)),
                Kind::Loop(repeat) => {
                    keep(&mut inst.args, 1, &live);
                    keep(&mut repeat.state, 0, &live);
                    keep(&mut repeat.body.yields, 1, &live);
                }
                Kind::Sweep(sweep) => {
                    keep(&mut sweep.reducers, 0, &live);
                    keep(&mut sweep.body.yields, 0, &live);
                }
                _ => return live.contains(&true) || inst.contains(&Inst::has_effect),
            }
            keep(&mut inst.results, 0, &live);
            live.contains(&true) || inst.contains(&Inst::has_effect)
        });
    });
    function
}
