//! Selection analysis: finds the loops that keep the item with the greatest or the least key.
//!
//! `max_by` lowers to such a loop, and so does `if v > best { (best, at) = (v, i) }`. Each iteration either
//! *keeps* the state or *takes* new values for all of it, as a comparison of two keys decides: one computed
//! from the state, and one computed in the same way from the new values. However that decision is spelled,
//! it is found by running the body symbolically for each way in which the keys can compare.

mod symbolic;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Block, Effect, Function, Inst, InstKind, Op, Scalar, SerialLoop, Value};

/// The most filters in a loop. Every combination of their values is tried.
const MOST_FILTERS: usize = 4;

/// Constant evaluation of an operation, from operands of the first type to a result of the second.
pub(crate) type Evaluate = fn(Op, &[u64], Scalar, Scalar) -> Option<u64>;

/// Where no key is NaN, the loop does what one iteration alone does: that of the best candidate.
pub(crate) struct Selection {
    /// The key of an iteration's item.
    pub(crate) key: Value,
    pub(crate) takes_greater: bool,
    /// Whether the last of the best items wins, rather than the first.
    pub(crate) takes_equal: bool,
    /// Whether an item whose key is NaN is simply passed over.
    pub(crate) skips_nan: bool,
    /// The conditions that depend on the item alone.
    pub(crate) filters: Vec<Value>,
    /// The values of the filters, as bits, with which an item is a candidate.
    pub(crate) candidates: Vec<usize>,
    pub(crate) bounds: Vec<BoundsCheck>,
    /// The instructions that compute those values without the state, in order.
    pub(crate) item: Vec<Inst>,
}

/// Every iteration checks that a part of the state is below a bound that none changes.
pub(crate) struct BoundsCheck {
    pub(crate) part: usize,
    /// The item's value for that part.
    pub(crate) index: Value,
    pub(crate) bound: Value,
}

/// A value during a symbolic run.
#[derive(Clone, Copy, PartialEq)]
enum Term {
    Bits(u64),
    Is(Value),
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Keeps,
    Takes,
    Fails,
}

struct Loop<'f> {
    function: &'f Function,
    serial: &'f SerialLoop,
    literals: &'f [Option<u64>],
    evaluate: Evaluate,
    /// The values that depend on the state.
    dependent: FxHashSet<Value>,
    definitions: FxHashMap<Value, &'f Inst>,
    /// The state's key and the item's.
    keys: [Value; 2],
    filters: Vec<Value>,
    /// A `bool` in the state, which says that some item has been taken.
    flag: Option<Value>,
    /// The new state, once a run has taken it.
    taken: Option<Vec<Term>>,
    /// The parts of the state that are checked against a bound, and each bound.
    bounds: Vec<(usize, Value)>,
}

pub(crate) fn selection(
    function: &Function,
    serial: &SerialLoop,
    literals: &[Option<u64>],
    evaluate: Evaluate,
) -> Option<Selection> {
    let is_unfit = |inst: &Inst| match inst.kind {
        InstKind::Check(_) | InstKind::Assume => false,
        _ => inst.loop_index().is_some() || inst.has_side_effect(),
    };
    if literals[serial.goes_on().index()] != Some(1) || serial.body.contains(&is_unfit) {
        return None;
    }
    let mut found = Loop::new(function, serial, literals, evaluate)?;
    let (mut rule, mut candidates, mut skips_nan) = (None, Vec::new(), true);
    for filters in 0..1 << found.filters.len() {
        let outcomes = found.outcomes(filters, true)?;
        let at_first = found.outcomes(filters, false)?;
        if [outcomes, at_first] == [[Outcome::Keeps; 4]; 2] {
            continue;
        }
        let [less, equal, greater, _] = outcomes;
        let is_order = less != greater && ![less, equal, greater].contains(&Outcome::Fails);
        let starts = at_first == outcomes || at_first == [Outcome::Takes; 4];
        if !is_order || !starts || *rule.get_or_insert([outcomes, at_first]) != [outcomes, at_first]
        {
            return None;
        }
        skips_nan &= outcomes[3] == Outcome::Keeps && at_first[3] == Outcome::Keeps;
        candidates.push(filters);
    }
    let ([[_, equal, greater, unordered], _], taken) = (rule?, found.taken.as_ref()?);
    let [of_state, key] = found.keys;
    let bound = |&(part, bound): &(usize, Value)| match taken[part] {
        Term::Is(index) => Some(BoundsCheck { part, index, bound }),
        Term::Bits(_) => None,
    };
    let bounds: Vec<_> = found.bounds.iter().map(bound).collect::<Option<_>>()?;
    let item = found.item_code();
    // The item's own checks would run before those on the state, and so might hide an earlier failure.
    let item_fails =
        (item.iter()).any(|inst| inst.contains(&|inst| matches!(inst.kind, InstKind::Check(_))));
    let state_fails = unordered == Outcome::Fails || !bounds.is_empty();
    let is_available = |value: &Value| {
        !found.definitions.contains_key(value)
            || item.iter().any(|inst| inst.results.contains(value))
    };
    let needed = [
        &found.filters[..],
        &[key],
        &Vec::from_iter(bounds.iter().map(|check| check.index)),
    ]
    .concat();
    let fits = found.corresponds(of_state, key, taken, &mut FxHashSet::default())
        && needed.iter().all(is_available)
        && !(item_fails && state_fails);
    fits.then(|| Selection {
        key,
        takes_greater: greater == Outcome::Takes,
        takes_equal: equal == Outcome::Takes,
        skips_nan,
        filters: found.filters.clone(),
        candidates,
        bounds,
        item,
    })
}

impl<'f> Loop<'f> {
    fn new(
        function: &'f Function,
        serial: &'f SerialLoop,
        literals: &'f [Option<u64>],
        evaluate: Evaluate,
    ) -> Option<Self> {
        let mut dependent = FxHashSet::from_iter(serial.state.iter().copied());
        let (mut definitions, mut keys, mut filters) = (FxHashMap::default(), None, Vec::new());
        let insts = serial.body.flatten();
        for &inst in &insts {
            definitions.extend(inst.results.iter().map(|result| (*result, inst)));
            if uses_any(inst, &dependent) {
                dependent.extend(&inst.results);
            }
        }
        let is_check = |inst: &&&Inst| matches!(inst.kind, InstKind::Check(_) | InstKind::Assume);
        let checked = FxHashSet::from_iter(insts.iter().filter(is_check).map(|inst| inst.args[0]));
        for inst in insts.into_iter().filter(|inst| uses_any(inst, &dependent)) {
            let is_own =
                |value: &&Value| !dependent.contains(value) && literals[value.index()].is_none();
            let conditions = match (&inst.kind, &inst.args[..]) {
                (InstKind::Op(Op::Lt | Op::Le), &[a, b])
                    if keys.is_none() && !checked.contains(&inst.results[0]) =>
                {
                    let mut pairs = [[a, b], [b, a]].into_iter();
                    keys = pairs.find(|[_, key]| is_own(&key));
                    continue;
                }
                (InstKind::If(_) | InstKind::Op(Op::Select), args) => &args[..1],
                (InstKind::Op(Op::And | Op::Or | Op::Xor), args)
                    if function.ty(args[0]) == Scalar::Bool =>
                {
                    args
                }
                _ => continue,
            };
            filters.extend(conditions.iter().filter(is_own));
        }
        filters.sort_unstable();
        filters.dedup();
        let mut flags = (serial.state.iter()).filter(|part| function.ty(**part) == Scalar::Bool);
        let (flag, keys) = (flags.next().copied(), keys?);
        let is_number = matches!(function.ty(keys[0]), ty if ty != Scalar::Bool && !ty.is_half());
        (flags.next().is_none() && filters.len() <= MOST_FILTERS && is_number).then_some(Self {
            function,
            serial,
            literals,
            evaluate,
            dependent,
            definitions,
            keys,
            filters,
            flag,
            taken: None,
            bounds: Vec::new(),
        })
    }

    /// Whether `of_state` would equal `of_item` in every later iteration, once this item is taken.
    fn corresponds(
        &self,
        of_state: Value,
        of_item: Value,
        taken: &[Term],
        proved: &mut FxHashSet<[Value; 2]>,
    ) -> bool {
        if let Some(part) = self.serial.state.iter().position(|part| *part == of_state) {
            return taken[part] == Term::Is(of_item);
        }
        let (Some(a), Some(b)) = (
            self.definitions.get(&of_state),
            self.definitions.get(&of_item),
        ) else {
            return of_state == of_item && of_state != self.serial.index;
        };
        if proved.contains(&[of_state, of_item]) {
            return true;
        }
        let (is_alike, commutes) = match (&a.kind, &b.kind) {
            (InstKind::Op(a), InstKind::Op(b)) => (a == b, a.is_commutative()),
            (InstKind::Load(a), InstKind::Load(b)) => (a == b, false),
            (InstKind::LoadConst(a), InstKind::LoadConst(b)) => (a == b, false),
            (InstKind::Call(x), InstKind::Call(y)) => {
                (x.name == y.name && a.results.len() == 1, false)
            }
            _ => (false, false),
        };
        let mut pairs = |args: &mut dyn Iterator<Item = &Value>| {
            (a.args.iter().zip(args)).all(|(a, b)| self.corresponds(*a, *b, taken, proved))
        };
        let holds = is_alike
            && self.function.ty(of_state) == self.function.ty(of_item)
            && (pairs(&mut b.args.iter()) || (commutes && pairs(&mut b.args.iter().rev())));
        holds && {
            proved.insert([of_state, of_item]);
            true
        }
    }

    /// The instructions that need no state: those that always run, and the pure ones under its branches.
    fn item_code(&self) -> Vec<Inst> {
        let mut code = Vec::new();
        self.gather(&self.serial.body, &mut self.dependent.clone(), &mut code);
        code
    }

    fn gather(&self, block: &Block, missing: &mut FxHashSet<Value>, code: &mut Vec<Inst>) {
        let always_runs = std::ptr::eq(block, &self.serial.body);
        for inst in &block.insts {
            let may_run = always_runs || !inst.contains(&|inst| inst.effect() != Effect::Pure);
            if may_run && !uses_any(inst, missing) {
                code.push(inst.clone());
            } else {
                missing.extend(&inst.results);
                inst.blocks()
                    .for_each(|arm| self.gather(arm, missing, code));
            }
        }
    }
}

fn uses_any(inst: &Inst, values: &FxHashSet<Value>) -> bool {
    let mut found = false;
    inst.uses(&mut |value| found |= values.contains(&value));
    found
}
