//! Value numbering across the vector loops of a body.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::loops::vector_loop;
use crate::ir::{Function, Inst, InstKind, Op, Scalar, Value};

/// The fewest operations that are worth a register.
const MIN_KEPT_COST: u32 = 8;

pub(super) struct Numbering {
    numbers: HashMap<Value, usize>,
    /// The loads that may give what the body has stored.
    reloads: HashSet<Value>,
    /// Each costly value that an earlier loop always computes, and that loop's value.
    pub(super) common: BTreeMap<Value, Value>,
}

/// How a value is computed, with the numbers of its arguments.
#[derive(PartialEq, Eq, Hash)]
enum Recipe {
    /// A value that is not looked into.
    Given(Value),
    /// The index of a vector loop with this trip count.
    Index(Value),
    Literal(u64, Scalar),
    Load(usize, Vec<usize>),
    Op(Op, Scalar, Vec<usize>),
}

impl Numbering {
    /// Whether two values, perhaps of different loops, are the same at each index.
    pub(super) fn are_equal(&self, a: Value, b: Value) -> bool {
        self.numbers
            .get(&a)
            .is_some_and(|number| self.numbers.get(&b) == Some(number))
    }

    /// Whether the instruction is a load that may give what the body has stored.
    pub(super) fn is_reload(&self, inst: &Inst) -> bool {
        (inst.results.iter()).any(|result| self.reloads.contains(result))
    }

    /// Loads count as equal only if they are of these resident rows, and come before any store to the row.
    pub(super) fn of(function: &Function, rows: &BTreeSet<usize>) -> Self {
        let (literals, reloads) = (function.literals(), reloads(function));
        let (mut recipes, mut numbers) = (HashMap::new(), HashMap::<Value, usize>::new());
        let mut number = |recipe| {
            let next = recipes.len();
            *recipes.entry(recipe).or_insert(next)
        };
        // For each number, the value in an earlier loop. For each value, the operations since a load.
        let (mut earlier, mut costs) = (HashMap::new(), HashMap::<Value, u32>::new());
        let mut common = BTreeMap::new();
        for top in &function.body.insts {
            let mut loops = Vec::new();
            top.walk(&mut |inst| loops.extend(vector_loop(inst).map(|it| (inst, it))));
            for (whole, parallel) in loops {
                numbers.insert(parallel.index, number(Recipe::Index(whole.trip_count())));
                parallel.body.walk(&mut |inst| {
                    let of = |&arg: &Value| match (numbers.get(&arg), literals[arg.index()]) {
                        (Some(&known), _) => known,
                        (_, Some(bits)) => number(Recipe::Literal(bits, function.ty(arg))),
                        _ => number(Recipe::Given(arg)),
                    };
                    let args = inst.args.iter().map(of).collect();
                    let (recipe, own) = match inst.kind {
                        InstKind::Op(op) => (Recipe::Op(op, function.ty(inst.results[0]), args), 1),
                        InstKind::Load(it)
                            if rows.contains(&it.operand)
                                && !reloads.contains(&inst.results[0]) =>
                        {
                            (Recipe::Load(it.operand, args), 0)
                        }
                        _ => return,
                    };
                    let (value, own_number) = (inst.results[0], number(recipe));
                    let deepest = inst.args.iter().filter_map(|arg| costs.get(arg)).max();
                    let cost = own + deepest.unwrap_or(&0);
                    numbers.insert(value, own_number);
                    costs.insert(value, cost);
                    if let Some(&twin) = earlier.get(&own_number).filter(|_| cost >= MIN_KEPT_COST)
                    {
                        common.insert(value, twin);
                    }
                });
                // Only what is always computed can be relied on.
                let insts = parallel.body.insts.iter();
                for &value in insts.flat_map(|it| &it.results) {
                    if let Some(&known) = numbers.get(&value).filter(|_| std::ptr::eq(whole, top)) {
                        earlier.entry(known).or_insert(value);
                    }
                }
            }
        }
        // A value that only other common values use needs no register.
        let mut used = BTreeSet::<Value>::new();
        function.body.walk(&mut |inst| {
            if !inst
                .results
                .iter()
                .any(|result| common.contains_key(result))
            {
                used.extend(
                    inst.args
                        .iter()
                        .chain(inst.blocks().flat_map(|it| &it.yields)),
                );
            }
        });
        common.retain(|value, _| used.contains(value));
        Self {
            numbers,
            reloads,
            common,
        }
    }
}

/// The results of the loads that follow a store to their operand. No iteration of a vector loop sees another's stores.
fn reloads(function: &Function) -> HashSet<Value> {
    let (mut written, mut reloads) = (HashSet::new(), HashSet::new());
    function.body.walk(&mut |inst| match inst.kind {
        InstKind::Load(access) if written.contains(&access.operand) => {
            reloads.extend(&inst.results)
        }
        InstKind::Store(access) => written.extend([access.operand]),
        _ => {}
    });
    reloads
}
