//! Decides whether short rows can stay in registers, from one vector loop to the next.
//!
//! Every vector loop gives the same indices to the same thread. So a row that is only accessed at its
//! loop's index is *resident*: it is loaded once and stored once. So is a costly value that two loops compute.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::BodyPlan;
use super::bounds::Bounds;
use super::loops::{is_parallel, vector_loop};
use super::phases::is_check;
use crate::analysis::cost::code_size;
use crate::analysis::memory::{Memory, Site};
use crate::cuda::parameter::Limit;
use crate::ir::{Addressing, Effect, Function, Inst, InstKind, Op, Role, Scalar, Value};

const SCALARS: usize = Limit::ResidentScalars as usize;
/// The most instructions in a thread's unrolled loops.
const MAX_UNROLLED: usize = 2560;
/// The most registers for the rows that the caller sees.
const MAX_REGISTERS: usize = 96;
/// The fewest operations that are worth a register.
const MIN_KEPT_COST: u32 = 8;

#[derive(Default)]
pub(in crate::cuda) struct Residents {
    pub(in crate::cuda) rows: BTreeSet<usize>,
    /// The rows that are loaded before each outermost instruction, by its position in the body.
    pub(in crate::cuda) fetches: BTreeMap<usize, Vec<usize>>,
    /// Each value that an earlier loop has computed, and that loop's value.
    pub(in crate::cuda) kept: BTreeMap<Value, Value>,
    /// The loops whose bodies may run beyond their trip counts, which saves a branch for each lane.
    pub(in crate::cuda) speculatable: BTreeSet<Value>,
    /// The dimensions that must fit the registers.
    pub(super) dims: BTreeSet<usize>,
}

impl Residents {
    /// `None` if that is not possible, or would save no loads.
    pub(super) fn of(plan: &BodyPlan) -> Option<Self> {
        let (function, operands) = (&plan.program.function, &plan.program.signature.operands);
        let (body, bounds) = (&function.body, Bounds::new(function));
        let memory = Memory::of(&body.insts);
        let loops = Vec::from_iter(body.flatten().into_iter().filter(|inst| is_parallel(inst)));
        let holds_loop = |inst: &Inst| {
            inst.loop_index().is_some() && inst.blocks().any(|it| it.contains(&is_parallel))
        };
        if !plan.control.shares_rows
            || body.contains(&holds_loop)
            || code_size(body) > MAX_UNROLLED / SCALARS
        {
            return None;
        }

        let mut this = Self::default();
        let is_own = |site: &Site| {
            let around = site.loops().find_map(vector_loop);
            around.is_some_and(|parallel| site.indices == [parallel.index])
        };
        let (mut registers, mut saves_loads) = (0, false);
        for (at, info) in operands.iter().enumerate() {
            let is_replaced = plan.replacements.iter().any(|it| it.0 == at || it.1 == at);
            let (own, others): (Vec<_>, Vec<_>) = memory.to(at).partition(|site| is_own(site));
            let fits = info.addressing == Addressing::PerRow
                && (info.components(), info.in_place) == (1, false)
                && (others.is_empty() || plan.read_only.contains(&at))
                // A row that fails keeps the updates before the failure.
                && !(info.role == Role::InOut && body.contains(&is_check));
            if fits && !own.is_empty() {
                this.rows.insert(at);
                this.dims.insert(info.core[0]);
                let size = SCALARS * info.scalar.bits().div_ceil(32) as usize;
                registers += if info.role == Role::Scratch { 0 } else { size };
                saves_loads |= loops.iter().filter(|inst| inst.touches(at)).count() > 1;
            } else if !info.core.is_empty() && info.addressing != Addressing::Local {
                let mut vectors = plan
                    .control
                    .vector_loops
                    .values()
                    .flat_map(|it| &it.accesses);
                let is_passed_over = info.role == Role::In || info.is_shared();
                if is_replaced || !is_passed_over || vectors.any(|it| it.operand == at) {
                    return None;
                }
            }
        }
        if !saves_loads || registers > MAX_REGISTERS {
            return None;
        }

        for inst in loops.iter() {
            this.dims.insert(bounds.within_dim(inst.trip_count())?);
            let whole = bounds.dim(inst.trip_count());
            let needs_element = |inst: &Inst| match inst.access() {
                Some((access, ..)) => {
                    let row = access.operand;
                    !this.rows.contains(&row)
                        || Some(operands[row].core[0]) != whole
                        || memory
                            .to(row)
                            .any(|it| std::ptr::eq(it.inst, inst) && !is_own(it))
                }
                None => inst.effect() != Effect::Pure || inst.loop_index().is_some(),
            };
            if !inst.blocks().any(|body| body.contains(&needs_element)) {
                this.speculatable.extend(inst.loop_index());
            }
        }
        for &row in &this.rows {
            let insts = body.insts.iter().enumerate();
            let users = Vec::from_iter(insts.filter(|(_, inst)| inst.touches(row)));
            // A row that one loop uses is usually a weight, which the cache has.
            let position = if users.len() > 1 { 0 } else { users[0].0 };
            if matches!(operands[row].role, Role::In | Role::InOut) {
                this.fetches.entry(position).or_default().push(row);
            }
        }
        let inputs = (this.rows.iter().copied()).filter(|&row| operands[row].role == Role::In);
        this.kept = common_values(function, &inputs.collect());
        Some(this)
    }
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

/// Value numbering across the vector loops at the top of the body. It returns [`Residents::kept`].
fn common_values(function: &Function, inputs: &BTreeSet<usize>) -> BTreeMap<Value, Value> {
    let literals = function.literals();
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
                    InstKind::Load(it) if inputs.contains(&it.operand) => {
                        (Recipe::Load(it.operand, args), 0)
                    }
                    _ => return,
                };
                let (value, own_number) = (inst.results[0], number(recipe));
                let deepest = inst.args.iter().filter_map(|arg| costs.get(arg)).max();
                let cost = own + deepest.unwrap_or(&0);
                numbers.insert(value, own_number);
                costs.insert(value, cost);
                if let Some(&twin) = earlier.get(&own_number).filter(|_| cost >= MIN_KEPT_COST) {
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
    common
}
