//! Values, blocks and functions.

use std::sync::Arc;

use super::{Inst, InstKind, Op, Scalar};

/// An SSA value: an index into [`Function::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(pub(crate) u32);

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ValueInfo {
    pub(crate) ty: Scalar,
    /// The user's variable, if the value was bound to one. Any Rust identifier, and not unique.
    pub(crate) name: Option<Arc<str>>,
}

/// A kernel's body, or a library function. Only the latter has parameters and yields.
#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    pub(crate) values: Vec<ValueInfo>,
    pub(crate) params: Vec<Value>,
    pub(crate) body: Block,
}

impl Function {
    pub(crate) fn ty(&self, value: Value) -> Scalar {
        self.values[value.index()].ty
    }

    /// How a message to the user refers to a value.
    pub(crate) fn describe(&self, value: Value) -> String {
        let name = self.values[value.index()].name.as_ref();
        name.map_or("a value".to_owned(), |name| format!("`{name}`"))
    }

    pub(crate) fn new_value(&mut self, ty: Scalar) -> Value {
        self.values.push(ValueInfo { ty, name: None });
        Value(self.values.len() as u32 - 1)
    }

    /// Appends an instruction with one result to a block that is being edited.
    pub(crate) fn emit(
        &mut self,
        insts: &mut Vec<Inst>,
        kind: InstKind,
        args: &[Value],
        ty: Scalar,
    ) -> Value {
        let result = self.new_value(ty);
        insts.push(Inst::new(kind, args, &[result]));
        result
    }

    /// Converts a value to `ty`, with a cast appended to `insts` if it needs one.
    pub(crate) fn cast(&mut self, insts: &mut Vec<Inst>, value: Value, ty: Scalar) -> Value {
        match self.ty(value) == ty {
            true => value,
            false => self.emit(insts, InstKind::Op(Op::Cast), &[value], ty),
        }
    }

    /// Takes each instruction out of its block, in program order and after those nested in it.
    /// `replace` gets the block's instructions so far, and appends what stands in its place.
    pub(crate) fn replace_each(
        &mut self,
        replace: &mut dyn FnMut(&mut Self, &mut Vec<Inst>, Inst),
    ) {
        let mut insts = Vec::new();
        for mut inst in std::mem::take(&mut self.body.insts) {
            for block in inst.blocks_mut() {
                std::mem::swap(&mut self.body, block);
                self.replace_each(replace);
                std::mem::swap(&mut self.body, block);
            }
            replace(self, &mut insts, inst);
        }
        self.body.insts = insts;
    }

    /// How often each value is used.
    pub(crate) fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.values.len()];
        self.body.uses(&mut |value| counts[value.index()] += 1);
        counts
    }

    /// The bits of each value that is a literal.
    pub(crate) fn literals(&self) -> Vec<Option<u64>> {
        let bits = |inst: Option<&Inst>| match inst?.kind {
            InstKind::Literal(bits) => Some(bits),
            _ => None,
        };
        self.definitions().into_iter().map(bits).collect()
    }

    /// The instruction that gives each value. Parameters, indices and state have none.
    pub(crate) fn definitions(&self) -> Vec<Option<&Inst>> {
        let mut definitions = vec![None; self.values.len()];
        self.body.walk(&mut |inst| {
            for result in &inst.results {
                definitions[result.index()] = Some(inst);
            }
        });
        definitions
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub(crate) insts: Vec<Inst>,
    /// What the block hands to the instruction that holds it.
    pub(crate) yields: Vec<Value>,
}

impl Block {
    /// Visits every instruction, each before those nested in it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        self.insts.iter().for_each(|inst| inst.walk(visit));
    }

    /// Every instruction, in the order of [`Block::walk`].
    pub(crate) fn flatten(&self) -> Vec<&Inst> {
        let mut insts = Vec::new();
        self.walk(&mut |inst| insts.push(inst));
        insts
    }

    /// Visits this block and every nested one, each after those nested in it.
    pub(crate) fn edit(&mut self, edit: &mut impl FnMut(&mut Block)) {
        for inst in &mut self.insts {
            inst.blocks_mut().for_each(|block| block.edit(edit));
        }
        edit(self);
    }

    /// The number of instructions, at any depth.
    pub(crate) fn size(&self) -> usize {
        self.flatten().len()
    }

    /// Visits every use of a value, at any depth.
    pub(crate) fn uses(&self, visit: &mut impl FnMut(Value)) {
        self.insts.iter().for_each(|inst| inst.uses(visit));
        self.yields.iter().copied().for_each(visit);
    }

    /// Whether any instruction, at any depth, passes the test.
    pub(crate) fn contains(&self, test: &impl Fn(&Inst) -> bool) -> bool {
        self.insts.iter().any(|inst| inst.contains(test))
    }
}
