//! Dead code elimination: removes the instructions, and the results of branches and loops, that no side effect depends on.

use crate::ir::{Block, Function, Inst, InstKind, Value};

/// What needs what. The nodes are the values, and after them the instructions that hold blocks.
struct Needs {
    edges: Vec<Vec<usize>>,
    /// The nodes that a side effect needs.
    roots: Vec<usize>,
}

impl Needs {
    fn link(&mut self, node: usize, needed: impl IntoIterator<Item = Value>) {
        self.edges[node].extend(needed.into_iter().map(Value::index));
    }

    fn block(&mut self, block: &Block, parent: Option<usize>) {
        for inst in &block.insts {
            if inst.has_side_effect() {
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
            InstKind::SerialLoop(serial) => self.link(node, [inst.trip_count(), serial.goes_on()]),
            InstKind::CustomRule(rule) => self.link(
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
                InstKind::SerialLoop(serial) => {
                    self.link(
                        result.index(),
                        [inst.initial_state()[at], serial.next_state()[at]],
                    );
                    self.link(serial.state[at].index(), [*result]);
                }
                InstKind::CustomRule(_) => {}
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

pub(crate) fn remove_dead_code(mut function: Function) -> Function {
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
                InstKind::If(arms) => arms
                    .iter_mut()
                    .for_each(|arm| keep(&mut arm.yields, 0, &live)),
                InstKind::SerialLoop(serial) => {
                    keep(&mut inst.args, 1, &live);
                    keep(&mut serial.state, 0, &live);
                    keep(&mut serial.body.yields, 1, &live);
                }
                InstKind::ParallelLoop(parallel) => {
                    keep(&mut parallel.reducers, 0, &live);
                    keep(&mut parallel.body.yields, 0, &live);
                }
                _ => return live.contains(&true) || inst.contains(&Inst::has_side_effect),
            }
            keep(&mut inst.results, 0, &live);
            live.contains(&true) || inst.contains(&Inst::has_side_effect)
        });
    });
    function
}
