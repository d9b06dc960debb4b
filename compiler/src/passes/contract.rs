//! Floating-point contraction, under `fast_math`: fuses a product into a sum, gathers literal factors,
//! and multiplies by the reciprocal of a divisor that is a literal or that a loop does not change.
//! It comes before the math functions are inlined, whose own arithmetic must stay as written.
//!
//! ```text
//! a = div x, 5.0
//! y = add a, b        =>      y = mul_add x, 0.2, b
//! ```

use std::collections::{HashMap, HashSet};

use crate::analysis::memory::loop_variant;
use crate::ir::{Block, Function, Inst, InstKind, Op, Scalar, Value};

pub(super) fn contract(mut function: Function) -> Function {
    let (uses, pinned) = (function.use_counts(), pinned(&function));
    let literals = function
        .literals()
        .into_iter()
        .enumerate()
        .filter_map(|(at, bits)| Some((Value(at as u32), bits?)))
        .collect();
    let mut body = std::mem::take(&mut function.body);
    Contractor {
        function: &mut function,
        uses,
        pinned,
        literals,
        products: HashMap::new(),
    }
    .block(&mut body, None);
    Function { body, ..function }
}

/// The values that reproducible loops use, with the arithmetic that leads to them. One copy of such a
/// loop may compute a value itself that another takes from outside.
fn pinned(function: &Function) -> HashSet<Value> {
    let (mut pinned, mut pending) = (HashSet::new(), Vec::new());
    function.body.walk(&mut |inst| match &inst.kind {
        InstKind::SerialLoop(serial) if serial.reproducible => {
            serial.body.uses(&mut |value| pending.push(value))
        }
        _ => {}
    });
    let definitions = function.definitions();
    while let Some(value) = pending.pop() {
        let definition = definitions[value.index()].filter(|inst| inst.blocks().next().is_none());
        pending.extend(
            definition
                .filter(|_| !pinned.contains(&value))
                .into_iter()
                .flat_map(|inst| &inst.args),
        );
        pinned.insert(value);
    }
    pinned
}

struct Contractor<'f> {
    function: &'f mut Function,
    /// How often each value is used.
    uses: Vec<u32>,
    pinned: HashSet<Value>,
    literals: HashMap<Value, u64>,
    /// The factors of each product that is used just once.
    products: HashMap<Value, [Value; 2]>,
}

impl Contractor<'_> {
    /// `variant` has the values that the innermost loop around the block changes.
    fn block(&mut self, block: &mut Block, variant: Option<&HashSet<Value>>) {
        for mut inst in std::mem::take(&mut block.insts) {
            let own = inst.loop_index().map(|_| loop_variant(&inst));
            inst.blocks_mut()
                .for_each(|nested| self.block(nested, own.as_ref().or(variant)));
            if matches!(inst.kind, InstKind::Op(_))
                && self.function.ty(inst.results[0]).is_float()
                && !self.pinned.contains(&inst.results[0])
            {
                self.inst(&mut inst, &mut block.insts, variant);
            }
            block.insts.push(inst);
        }
    }

    fn number(&self, value: Value) -> Option<f64> {
        self.literals
            .get(&value)
            .map(|bits| self.function.ty(value).float(*bits))
    }

    /// A literal factor, unless it would overflow or lose digits.
    fn factor(&mut self, number: f64, ty: Scalar, before: &mut Vec<Inst>) -> Option<Value> {
        let bits = (1e-30..1e30)
            .contains(&number.abs())
            .then(|| ty.float_bits(number))?;
        let literal = self.function.emit(before, InstKind::Literal(bits), &[], ty);
        self.literals.insert(literal, bits);
        Some(literal)
    }

    /// The factors of `a / b`. Both are first scaled by a power of two, where `1 / b` alone would
    /// overflow or be denormal.
    fn by_reciprocal(&mut self, a: Value, b: Value, before: &mut Vec<Inst>) -> Option<[Value; 2]> {
        let ty = self.function.ty(b);
        let [small, one, large] =
            [-64, 0, 64].map(|power| self.factor(2f64.powi(power), ty, before));
        let (small, one, large) = (small?, one?, large?);
        let mut emit =
            |op, args: &[Value], ty| self.function.emit(before, InstKind::Op(op), args, ty);
        let size = emit(Op::Abs, &[b], ty);
        let [is_small, is_large] =
            [[size, small], [large, size]].map(|args| emit(Op::Lt, &args, Scalar::Bool));
        let scale = emit(Op::Select, &[is_large, small, one], ty);
        let scale = emit(Op::Select, &[is_small, large, scale], ty);
        let [a, b] = [a, b].map(|value| emit(Op::Mul, &[value, scale], ty));
        Some([a, emit(Op::Div, &[one, b], ty)])
    }

    /// Rewrites one operation, with new instructions appended to `before`. `None` leaves it as it is.
    fn inst(
        &mut self,
        inst: &mut Inst,
        before: &mut Vec<Inst>,
        variant: Option<&HashSet<Value>>,
    ) -> Option<()> {
        let (&InstKind::Op(op), &[a, b], result) = (&inst.kind, &inst.args[..], inst.results[0])
        else {
            return None;
        };
        let ty = self.function.ty(result);
        let mut factors = match op {
            Op::Mul => [a, b],
            Op::Div if self.number(b).is_some() => {
                [a, self.factor(1.0 / self.number(b)?, ty, before)?]
            }
            Op::Div if !variant?.contains(&b) => self.by_reciprocal(a, b, before)?,
            Op::Add | Op::Sub => {
                let negate = |this: &mut Self, before: &mut Vec<Inst>, value: Value| match op {
                    Op::Sub => this
                        .function
                        .emit(before, InstKind::Op(Op::Neg), &[value], ty),
                    _ => value,
                };
                inst.args = match (
                    self.products.get(&a).copied(),
                    self.products.get(&b).copied(),
                ) {
                    (_, Some([x, y])) => vec![x, negate(self, before, y), a],
                    (Some([x, y]), _) => vec![x, y, negate(self, before, b)],
                    _ => return None,
                };
                inst.kind = InstKind::Op(Op::MulAdd);
                return Some(());
            }
            _ => return None,
        };
        if let Some([inner, literal]) = self.products.get(&factors[0]).copied()
            && let Some((first, second)) = self.number(literal).zip(self.number(factors[1]))
            && let Some(both) = self.factor(first * second, ty, before)
        {
            factors = [inner, both];
        }
        (inst.kind, inst.args) = (InstKind::Op(Op::Mul), factors.into());
        self.products
            .extend((self.uses[result.index()] == 1).then_some((result, factors)));
        Some(())
    }
}
