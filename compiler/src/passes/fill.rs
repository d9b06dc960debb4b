//! Makes output rows start as zeros, where the body does not provably fill them.

use crate::ir::{Access, Block, Context, Function, Inst, Kind, Location, Loop, Scalar, Value};
use crate::signature::{Role, Signature};

pub(super) fn fill_outputs(mut function: Function, signature: &Signature) -> Function {
    let mut head = Vec::new();
    for (operand, info) in signature.operands.iter().enumerate() {
        if info.core.is_empty()
            || !matches!(info.role, Role::Out | Role::Scratch)
            || try_prove(&mut function, signature, operand)
        {
            continue;
        }
        let zero = function.emit(&mut head, Kind::Literal(0), &[], info.scalar);
        head.extend(each_element(
            &mut function,
            signature,
            operand,
            &mut |_, insts, indices, component| {
                insts.push(Inst::store(Access { operand, component }, indices, zero));
            },
        ));
    }
    function.body.insts.splice(0..0, head);
    function
}

pub(super) type Visit<'a> = &'a mut dyn FnMut(&mut Function, &mut Vec<Inst>, &[Value], usize);

/// Loops over an operand's core indices and components, if it is present.
pub(super) fn each_element(
    function: &mut Function,
    signature: &Signature,
    operand: usize,
    visit: Visit,
) -> Vec<Inst> {
    let info = &signature.operands[operand];
    let indices: Vec<_> = info
        .core
        .iter()
        .map(|_| function.new_value(Scalar::Usize))
        .collect();
    let mut insts = Vec::new();
    (0..info.components()).for_each(|component| visit(function, &mut insts, &indices, component));
    for (dim, index) in info.core.iter().zip(indices).rev() {
        let mut outer = Vec::new();
        let count = function.emit(
            &mut outer,
            Kind::Context(Context::Dim(*dim)),
            &[],
            Scalar::Usize,
        );
        let again = function.emit(&mut outer, Kind::Literal(1), &[], Scalar::Bool);
        let body = Block {
            insts,
            yields: vec![again],
        };
        let repeat = Loop {
            index,
            state: Vec::new(),
            body,
            location: Location::default(),
            serial_because: None,
        };
        outer.push(Inst {
            kind: Kind::Loop(Box::new(repeat)),
            args: vec![count],
            results: Vec::new(),
        });
        insts = outer;
    }
    if !info.optional {
        return insts;
    }
    let mut outer = Vec::new();
    let present = function.emit(
        &mut outer,
        Kind::Context(Context::Present(operand)),
        &[],
        Scalar::Bool,
    );
    let arms = [
        Block {
            insts,
            yields: Vec::new(),
        },
        Block::default(),
    ];
    outer.push(Inst {
        kind: Kind::If(Box::new(arms)),
        args: vec![present],
        results: Vec::new(),
    });
    outer
}

/// Whether the first code to touch the operand writes all of it. If so, what that code reads
/// before it writes becomes a literal zero.
fn try_prove(function: &mut Function, signature: &Signature, operand: usize) -> bool {
    let info = &signature.operands[operand];
    let mut proof = Proof {
        definitions: function.definitions(),
        operand,
        core: &info.core,
        components: info.components(),
        zeros: Vec::new(),
    };
    if !proof.fills(&function.body, &mut Vec::new()) {
        return false;
    }
    // A gradient's terms are only added to it, and adding to the negative zero costs nothing.
    let zero = match info.scalar {
        Scalar::F32 | Scalar::F64 if info.gradient_of.is_some() => info.scalar.float_bits(-0.0),
        _ => 0,
    };
    let zeros = proof.zeros;
    function.body.edit(&mut |block| {
        for inst in block.insts.iter_mut().filter(|inst| {
            inst.results
                .first()
                .is_some_and(|result| zeros.contains(result))
        }) {
            (inst.kind, inst.args) = (Kind::Literal(zero), Vec::new());
        }
    });
    true
}

struct Proof<'f> {
    definitions: Vec<Option<&'f Inst>>,
    operand: usize,
    core: &'f [usize],
    components: usize,
    /// The loads that come before the element is stored.
    zeros: Vec<Value>,
}

impl Proof<'_> {
    fn kind(&self, value: Value) -> Option<&Kind> {
        self.definitions[value.index()].map(|inst| &inst.kind)
    }

    fn is_presence(&self, condition: Value) -> bool {
        matches!(self.kind(condition), Some(Kind::Context(Context::Present(operand))) if *operand == self.operand)
    }

    /// Whether the block writes every element whose leading indices are `indices`.
    fn fills(&mut self, block: &Block, indices: &mut Vec<Value>) -> bool {
        if indices.len() == self.core.len() {
            let mut stored = vec![false; self.components];
            return self.stores(block, indices, &mut stored).is_some() && !stored.contains(&false);
        }
        let mut touching = block.insts.iter().filter(|inst| inst.touches(self.operand));
        let Some(first) = touching
            .next()
            .filter(|_| indices.is_empty() || touching.next().is_none())
        else {
            return false;
        };
        match &first.kind {
            Kind::If(arms) => {
                self.fills(&arms[0], indices)
                    && (self.is_presence(first.args[0]) || self.fills(&arms[1], indices))
            }
            Kind::Loop(repeat) => {
                let whole = matches!(self.kind(first.args[0]), Some(Kind::Context(Context::Dim(dim))) if *dim == self.core[indices.len()]);
                let to_the_end = matches!(self.kind(repeat.body.yields[0]), Some(Kind::Literal(1)));
                indices.push(repeat.index);
                let fills = whole && to_the_end && self.fills(&repeat.body, indices);
                indices.pop();
                fills
            }
            _ => false,
        }
    }

    /// Follows one iteration, which may touch only its own element.
    fn stores(&mut self, block: &Block, indices: &[Value], stored: &mut Vec<bool>) -> Option<()> {
        for inst in &block.insts {
            match &inst.kind {
                _ if !inst.touches(self.operand) => {}
                Kind::Load(access) if inst.args == indices => self
                    .zeros
                    .extend((!stored[access.component]).then_some(inst.results[0])),
                Kind::Store(access) if inst.args.starts_with(indices) => {
                    stored[access.component] = true
                }
                Kind::If(arms) => {
                    let mut otherwise = stored.clone();
                    self.stores(&arms[0], indices, stored)?;
                    self.stores(&arms[1], indices, &mut otherwise)?;
                    (*stored == otherwise || self.is_presence(inst.args[0])).then_some(())?;
                }
                _ if !stored.contains(&false) && !self.strays(inst, indices) => {}
                _ => return None,
            }
        }
        Some(())
    }

    fn strays(&self, inst: &Inst, indices: &[Value]) -> bool {
        inst.contains(&|inst| {
            inst.blocks().next().is_none()
                && inst.touches(self.operand)
                && !inst.args.starts_with(indices)
        })
    }
}
