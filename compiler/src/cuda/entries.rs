//! The `__global__` functions. Each costs nvcc time, so only the fast paths are specialised.

use super::expression::type_name;
use super::manifest::Entry;
use super::names::ascii;
use super::text::{Text, emit};
use super::unit::{MOST_AXES, Unit};
use crate::ir::{Kernel, Role, Scalar};

const GLOBAL: &str = "extern \"C\" __global__ void";

pub(super) fn define(text: &mut Text, kernel: &Kernel, unit: &Unit) -> Vec<Entry> {
    let narrows = unit.operands().iter().any(|operand| operand.narrow);
    let narrow = kernel.storage.iter().copied().filter(|_| narrows);
    let mut storages: Vec<_> = [Scalar::F32].into_iter().chain(narrow).map(Some).collect();
    // A row's entry takes any strides. A gradient that sums nothing is a fold with one term.
    let modes: &[bool] = match (unit.has_rows(), unit.gradient, unit.folds) {
        (false, false, true) => &[false, true],
        (_, _, true) => &[true],
        (_, _, false) => &[false],
    };
    if !unit.has_rows() {
        let scalars = unit
            .operands()
            .iter()
            .all(|operand| operand.components() == 1);
        storages
            .retain(|storage| !scalars || storage.is_some_and(|storage| unit.lanes(storage) > 1));
        storages.push(None);
    }

    let (axes, spilled) = unit.axes();
    let mut entries = Vec::new();
    for &folds in modes {
        for &storage in &storages {
            let lanes = storage.map_or(1, |storage| unit.lanes(storage));
            let (driver, options) = match (unit.has_rows(), folds) {
                (true, _) => ("rows", format!("{}, {folds}", unit.shares_rows)),
                (false, true) => ("fold", storage.is_some().to_string()),
                (false, false) => ("map", storage.is_some().to_string()),
            };
            let name = match storage {
                Some(storage) if narrows => format!("{}_{driver}_{storage}", unit.name),
                Some(_) => format!("{}_{driver}", unit.name),
                None => format!("{}_{driver}_strided", unit.name),
            };
            let output = match (unit.gradient, folds) {
                (true, _) => "Gradient",
                (false, true) => "Reduced",
                (false, false) => "Out",
            };
            // Left to choose, ptxas spills a reduction's totals so as to fit one more block.
            let bounds = if driver == "fold" && !unit.gradient {
                "256, 1"
            } else {
                "256"
            };
            let narrow = storage.map_or("any", Scalar::name);
            let (parameter, call) = if spilled {
                ("* __restrict__", "*call")
            } else {
                ("", "call")
            };
            text.open(&format!(
                "{GLOBAL} __launch_bounds__({bounds}) {name}(const {}_call{parameter} call)",
                unit.name
            ));
            emit!(
                text,
                "using K = {}<{narrow}, {lanes}, {output}>;",
                unit.name
            );
            emit!(text, "{driver}<K, {options}>({call}, K::Operands());");
            text.close("\n");
            entries.push(Entry {
                name,
                variant: unit.variant,
                gradient: unit.gradient,
                folds,
                finishes: None,
                storage,
                lanes,
                shares_rows: unit.shares_rows,
                staged: unit.staged.clone(),
                axes,
                spilled,
            });
        }
    }
    entries
}

/// One entry for each type in which the units leave partial results.
pub(super) fn define_finishers(text: &mut Text, kernel: &Kernel, units: &[Unit]) -> Vec<Entry> {
    let operands = units
        .iter()
        .filter(|unit| unit.folds)
        .flat_map(Unit::operands);
    let outputs = operands.filter(|operand| operand.role == Role::Out);
    let mut types: Vec<_> = outputs
        .map(|output| {
            if output.scalar.is_half() {
                Scalar::F32
            } else {
                output.scalar
            }
        })
        .collect();
    types.sort();
    types.dedup();
    let finisher = |ty: Scalar| {
        let name = format!("{}_finish_{ty}", ascii(&kernel.name));
        let (register, partial) = (type_name(ty.register()), type_name(ty));
        let result = if ty == Scalar::F32 { "any" } else { partial };
        text.open(&format!(
            "{GLOBAL} __launch_bounds__(256) {name}(const Call<2, 2, {MOST_AXES}> call)"
        ));
        emit!(text, "finish<{register}, {partial}, {result}>(call);");
        text.close("\n");
        Entry {
            name,
            folds: true,
            finishes: Some(ty),
            lanes: 1,
            axes: MOST_AXES,
            ..Entry::default()
        }
    };
    types.into_iter().map(finisher).collect()
}
