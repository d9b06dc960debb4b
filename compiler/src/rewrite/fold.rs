//! Algebraic simplification of one operation. No rule here changes a result's bits.

use super::builder::Builder;
use super::const_eval::evaluate;
use crate::analysis::ranges::Def;
use crate::ir::{Op, Scalar, Value};

impl Builder<'_> {
    /// A simpler equal of the operation, if there is one. It may reorder the operands.
    pub(super) fn fold(&mut self, op: Op, args: &mut [Value], ty: Scalar) -> Option<Value> {
        let from = self.ty(args[0]);
        if op == Op::Select {
            return self.fold_select(args[0], args[1], args[2]);
        }
        if from.is_half() && !matches!(op, Op::Cast | Op::ToBits) {
            let wide: Vec<_> = args
                .iter()
                .map(|arg| self.cast(*arg, Scalar::F32))
                .collect();
            let result = self.op(op, &wide);
            return Some(self.cast(result, ty));
        }
        let literals: Option<Vec<_>> = args.iter().map(|arg| self.bits(*arg)).collect();
        if let Some(bits) = literals.and_then(|literals| evaluate(op, &literals, from, ty)) {
            return Some(self.literal(bits, ty));
        }
        if op.is_commutative() {
            args.sort_by_key(|arg| (self.bits(*arg).is_some(), *arg));
        }
        match *args {
            [a] => self.fold_unary(op, a, ty),
            [a, b] if from == Scalar::Bool => self.fold_logic(op, a, b),
            [a, b] if from.is_float() => self.fold_float(op, a, b),
            [a, b] => self
                .fold_order(op, a, b)
                .or_else(|| self.fold_tag_test(op, a, b))
                .or_else(|| self.fold_integer(op, a, b)),
            _ => None,
        }
    }

    /// The operands of `value`, if it is the result of `op`.
    fn operands(&self, value: Value, op: Op) -> Option<Vec<Value>> {
        match self.ranges.def(value) {
            Def::Op(defining, args) if *defining == op => Some(args.clone()),
            _ => None,
        }
    }

    fn fold_unary(&mut self, op: Op, a: Value, ty: Scalar) -> Option<Value> {
        let from = self.ty(a);
        if (op == Op::Cast && from == ty)
            || (op == Op::Abs && ty.is_int() && self.ranges.interval(a).low >= 0)
        {
            return Some(a);
        }
        let Def::Op(inner, x) = self.ranges.def(a).clone() else {
            return None;
        };
        let source = self.ty(x[0]);
        match (op, inner) {
            (Op::Not, Op::Not)
            | (Op::Neg, Op::Neg)
            | (Op::ToBits, Op::FromBits)
            | (Op::FromBits, Op::ToBits)
                if source == ty =>
            {
                Some(x[0])
            }
            (Op::Not, Op::Eq) => Some(self.op(Op::Ne, &x)),
            (Op::Not, Op::Ne) => Some(self.op(Op::Eq, &x)),
            (Op::Not, Op::Lt) if source.is_int() => Some(self.op(Op::Le, &[x[1], x[0]])),
            (Op::Not, Op::Le) if source.is_int() => Some(self.op(Op::Lt, &[x[1], x[0]])),
            (Op::Cast, Op::Cast) if source.is_int() && from.is_int() && ty.is_int() => {
                (self.ranges.interval(x[0]).fits(from) || ty.bits() <= from.bits())
                    .then(|| self.cast(x[0], ty))
            }
            _ => None,
        }
    }

    fn fold_select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(taken) = self.bits(condition).or((a == b).then_some(1)) {
            return Some(if taken == 1 { a } else { b });
        }
        if let Some(negated) = self.operands(condition, Op::Not) {
            return Some(self.select(negated[0], b, a));
        }
        let decided = |value: Value, side: usize| {
            self.operands(value, Op::Select)
                .filter(|x| x[0] == condition)
                .map(|x| x[side])
        };
        let (inner_a, inner_b) = (decided(a, 1), decided(b, 2));
        if inner_a.or(inner_b).is_some() {
            return Some(self.select(condition, inner_a.unwrap_or(a), inner_b.unwrap_or(b)));
        }
        if self.ty(a) != Scalar::Bool {
            return None;
        }
        let known =
            |value: Value, itself: u64| self.bits(value).or((value == condition).then_some(itself));
        let (op, negate, other) = match (known(a, 1), known(b, 0)) {
            (Some(1), _) => (Op::Or, false, b),
            (_, Some(0)) => (Op::And, false, a),
            (Some(_), _) => (Op::And, true, b),
            (_, Some(_)) => (Op::Or, true, a),
            _ => return None,
        };
        let condition = if negate {
            self.op(Op::Not, &[condition])
        } else {
            condition
        };
        Some(self.op(op, &[condition, other]))
    }

    fn fold_logic(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let opposite = self.operands(b, Op::Not).is_some_and(|x| x[0] == a);
        Some(match (op, self.bits(b)) {
            (Op::And, Some(1)) | (Op::Or | Op::Xor, Some(0)) => a,
            (Op::And | Op::Or, Some(_)) => b,
            (Op::Xor, Some(_)) => self.op(Op::Not, &[a]),
            (Op::And | Op::Or, _) if a == b => a,
            (Op::And | Op::Or, _) if opposite => self.boolean(op == Op::Or),
            (Op::Ne, _) => self.op(Op::Xor, &[a, b]),
            (Op::Eq | Op::Lt | Op::Le, _) => {
                let negated = self.op(Op::Not, &[a]);
                let combine = [(Op::Lt, Op::And), (Op::Le, Op::Or)]
                    .into_iter()
                    .find(|(test, _)| *test == op);
                self.op(
                    combine.map_or(Op::Xor, |(_, combine)| combine),
                    &[negated, b],
                )
            }
            _ => return None,
        })
    }

    fn fold_float(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        let right = ty.float(self.bits(b)?);
        let is_power_of_two = |x: f64| x.to_bits() << 12 == 0;
        let exact_reciprocal = is_power_of_two(right) && (1e-30..1e30).contains(&right.abs());
        let scales_up = |x: &f64| is_power_of_two(*x) && (1.0..1e15).contains(&x.abs());
        match op {
            Op::Add | Op::Sub if right == 0.0 && right.is_sign_negative() == (op == Op::Add) => {
                Some(a)
            }
            Op::Mul if right == 1.0 => Some(a),
            // Neither product rounds, and the second overflows if the first does.
            Op::Mul if scales_up(&right) => {
                let inner = self.operands(a, Op::Mul)?;
                let earlier = Some(ty.float(self.bits(inner[1])?)).filter(scales_up)?;
                let both = self.float(earlier * right, ty);
                Some(self.op(Op::Mul, &[inner[0], both]))
            }
            Op::Min | Op::Max if right.is_nan() => Some(a),
            Op::Div if exact_reciprocal => {
                let reciprocal = self.float(1.0 / right, ty);
                Some(self.op(Op::Mul, &[a, reciprocal]))
            }
            _ => None,
        }
    }

    fn fold_order(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let holds = match op {
            Op::Lt if self.ranges.less(a, b) => true,
            Op::Lt if self.ranges.at_most(b, a) => false,
            Op::Le if self.ranges.at_most(a, b) => true,
            Op::Le if self.ranges.less(b, a) => false,
            Op::Eq | Op::Ne if a == b => op == Op::Eq,
            Op::Eq | Op::Ne if self.ranges.less(a, b) || self.ranges.less(b, a) => op == Op::Ne,
            Op::Min | Op::Max if self.ranges.at_most(a, b) => {
                return Some(if op == Op::Min { a } else { b });
            }
            Op::Min | Op::Max if self.ranges.at_most(b, a) => {
                return Some(if op == Op::Min { b } else { a });
            }
            _ => return None,
        };
        Some(self.boolean(holds))
    }

    /// A test of which literal was selected, such as an enum's tag, becomes logic on the conditions.
    fn fold_tag_test(&mut self, op: Op, tag: Value, literal: Value) -> Option<Value> {
        /// How deep the selections may nest.
        const DEPTH: usize = 4;
        let is_tag = matches!(op, Op::Eq | Op::Ne)
            && self.bits(literal).is_some()
            && self.selects_literals(tag, DEPTH);
        let x = self.operands(tag, Op::Select).filter(|_| is_tag)?;
        let [then, otherwise] = [x[1], x[2]].map(|arm| self.op(op, &[arm, literal]));
        Some(self.select(x[0], then, otherwise))
    }

    fn selects_literals(&self, value: Value, depth: usize) -> bool {
        let arms_do = |x: Vec<Value>| {
            x[1..]
                .iter()
                .all(|arm| self.selects_literals(*arm, depth - 1))
        };
        self.bits(value).is_some()
            || (depth > 0 && self.operands(value, Op::Select).is_some_and(arms_do))
    }

    fn fold_integer(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        let Some(bits) = self.bits(b) else {
            return match op {
                Op::Sub | Op::Xor if a == b => Some(self.literal(0, ty)),
                Op::And | Op::Or if a == b => Some(a),
                Op::Sub => self
                    .operands(a, Op::Add)
                    .filter(|x| x.contains(&b))
                    .map(|x| if x[0] == b { x[1] } else { x[0] })
                    .or_else(|| Some(self.operands(b, Op::Sub).filter(|x| x[0] == a)?[1])),
                _ => None,
            };
        };
        let (right, range) = (ty.integer(bits), self.ranges.interval(a));
        let power =
            (right > 0 && bits.is_power_of_two()).then(|| i128::from(bits.trailing_zeros()));
        let covers = bits == ty.wrap(-1)
            || (bits.wrapping_add(1).is_power_of_two() && range.low >= 0 && range.high <= right);
        let earlier = self
            .operands(a, Op::Add)
            .and_then(|x| Some((x[0], ty.integer(self.bits(x[1])?))));
        Some(match (op, right, power) {
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Shr, 0, _)
            | (Op::Mul | Op::Div, 1, _) => a,
            (Op::Mul | Op::And, 0, _) => b,
            (Op::And, ..) if covers => a,
            (Op::Add, ..) => self.op_with(Op::Add, earlier?.0, earlier?.1 + right),
            (Op::Sub, ..) if earlier.is_some_and(|(_, added)| added == right) => {
                // What is known of the sum must not be lost with the subtraction.
                if right > 0 && self.ranges.at_most(b, a) {
                    self.ranges.note_order(earlier?.0, a, true);
                }
                earlier?.0
            }
            (Op::Div, _, Some(power)) if range.low >= 0 => self.op_with(Op::Shr, a, power),
            (Op::Rem, _, Some(_)) if range.low >= 0 => self.op_with(Op::And, a, right - 1),
            _ => return None,
        })
    }
}
