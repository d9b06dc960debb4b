//! Which values differ between the lanes of a vector.

use crate::ir::{Block, Context, Function, Inst, Kind, Loop, Op, Value};

/// What the lanes are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Consecutive elements, or consecutive rows.
    Across,
    /// Consecutive iterations of a sweep. Outside one, the code is scalar.
    Along,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Uniform,
    /// Each lane is one more than the last, so the first lane stands for all, and an access is dense.
    Linear,
    Varying,
}

pub(super) struct Lanes {
    mode: Mode,
    classes: Vec<Class>,
    changed: bool,
}

impl Lanes {
    pub(super) fn of(function: &Function, mode: Mode) -> Self {
        let mut lanes = Self {
            mode,
            classes: vec![Class::Uniform; function.values.len()],
            changed: true,
        };
        while std::mem::take(&mut lanes.changed) {
            lanes.block(&function.body, mode == Mode::Across);
        }
        lanes
    }

    pub(super) fn class(&self, value: Value) -> Class {
        self.classes[value.index()]
    }

    pub(super) fn varies(&self, value: Value) -> bool {
        self.class(value) != Class::Uniform
    }

    /// Whether lanes may leave the loop at different times.
    pub(super) fn diverges(&self, repeat: &Loop, count: Value) -> bool {
        self.varies(count) || self.varies(repeat.body.yields[0])
    }

    fn raise(&mut self, value: Value, class: Class) {
        if self.class(value) < class {
            self.classes[value.index()] = class;
            self.changed = true;
        }
    }

    fn vary_if(&mut self, values: &[Value], varies: bool) {
        values
            .iter()
            .filter(|_| varies)
            .for_each(|value| self.raise(*value, Class::Varying));
    }

    fn block(&mut self, block: &Block, vector: bool) {
        block.insts.iter().for_each(|inst| self.inst(inst, vector));
    }

    fn inst(&mut self, inst: &Inst, vector: bool) {
        let across = self.mode == Mode::Across;
        let classes: Vec<_> = inst.args.iter().map(|arg| self.class(*arg)).collect();
        match (&inst.kind, &classes[..]) {
            (Kind::Op(Op::Add | Op::Sub), [Class::Linear, Class::Uniform])
            | (Kind::Op(Op::Add), [Class::Uniform, Class::Linear]) => {
                self.raise(inst.results[0], Class::Linear);
            }
            (Kind::Load(_) | Kind::Context(Context::Index), _) if across => {
                self.vary_if(&inst.results, true)
            }
            (Kind::Opaque(_), _) => self.vary_if(&inst.results, vector),
            (Kind::If(arms), _) => {
                arms.iter().for_each(|arm| self.block(arm, vector));
                for (at, result) in inst.results.iter().enumerate() {
                    self.vary_if(
                        &[*result],
                        self.varies(inst.args[0])
                            || arms.iter().any(|arm| self.varies(arm.yields[at])),
                    );
                }
            }
            (Kind::Loop(repeat), _) => {
                self.block(&repeat.body, vector);
                for (at, state) in repeat.state.iter().enumerate() {
                    let carried =
                        self.varies(inst.args[at + 1]) || self.varies(repeat.body.yields[at + 1]);
                    self.vary_if(
                        &[*state, inst.results[at]],
                        carried || self.diverges(repeat, inst.args[0]),
                    );
                }
            }
            (Kind::Sweep(sweep), _) => {
                let takes_lanes = !across && sweep.is_innermost();
                self.raise(
                    sweep.index,
                    if takes_lanes {
                        Class::Linear
                    } else {
                        Class::Uniform
                    },
                );
                self.block(&sweep.body, vector || takes_lanes);
                self.vary_if(&inst.results, across);
            }
            _ => self.vary_if(
                &inst.results,
                classes.iter().any(|class| *class != Class::Uniform),
            ),
        }
    }
}
