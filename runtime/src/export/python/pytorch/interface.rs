//! Describes a function to `interface.py`, for the code that works on tensors with no data.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::abi::{Addressing, DimExpr, Operand, Reducer, Role};
use crate::export::dynamic::{Given, field_count};
use crate::export::python::dlpack::{TYPES, type_number};
use crate::export::python::signature::{Objects, Signature};
use crate::export::python::{call, scalars};

/// The parameters; the results; the core dimensions, with the expression for each that has one; and
/// the outputs that have cotangents.
pub(in crate::export::python) fn interface<'py>(
    py: Python<'py>,
    signature: &Signature,
) -> PyResult<Bound<'py, PyTuple>> {
    let (program, operands) = (signature.variants[0].program, signature.operands());
    let describe = |name: &str, kind: &str, position: usize| {
        let it = &operands[position];
        let fixed = (it.fixed.iter().copied()).chain(it.record.and_then(field_count));
        let axes = (it.core.to_vec(), Vec::from_iter(fixed));
        let (is_whole, input) = (it.addressing == Addressing::Whole, signature.input_of(it));
        (
            name,
            kind,
            position,
            it.optional,
            is_whole,
            it.record.is_some(),
            axes.0,
            axes.1,
            input,
        )
            .into_bound_py_any(py)
    };
    let own = signature.parameters.len() - signature.cotangents;
    let parameters = (signature.parameters.iter().enumerate()).map(|(at, it)| match it.operand {
        None => (&it.name, "seed").into_bound_py_any(py),
        Some(position) if at >= own => describe(&it.name, "cotangent", position),
        Some(position) => describe(&it.name, kind(&operands[position]), position),
    });
    let results = (signature.results.iter()).map(|&at| describe(operands[at].name, "result", at));
    let dims = program.dims.iter().enumerate().map(|(dim, name)| {
        let computed = program.computed_dims.iter().find(|it| it.0 == dim);
        Ok((name, computed.map(|it| expression(py, &it.1)).transpose()?))
    });
    let kernels = signature.variants.iter().map(|it| it.kernel);
    let has_cotangent = |at: &usize| {
        let is_output = matches!(operands[*at].role, Role::Out | Role::Shared(_));
        is_output
            && (kernels.clone())
                .any(|it| it.operands.get(*at).is_some_and(|it| it.dtype.is_float()))
    };
    (
        parameters.collect::<PyResult<Vec<_>>>()?,
        results.collect::<PyResult<Vec<_>>>()?,
        dims.collect::<PyResult<Vec<_>>>()?,
        Vec::from_iter((0..operands.len()).filter(has_cotangent)),
    )
        .into_pyobject(py)
}

fn kind(operand: &Operand) -> &'static str {
    match operand.role {
        _ if operand.addressing == Addressing::Index => "index",
        Role::In => "input",
        Role::Shared(Some(Reducer::Add)) => "sum",
        _ => "update",
    }
}

/// A tuple of the name of the operation and its operands.
fn expression<'py>(py: Python<'py>, expr: &DimExpr) -> PyResult<Bound<'py, PyAny>> {
    match expr {
        DimExpr::Literal(len) => ("Literal", len).into_bound_py_any(py),
        DimExpr::Dim(dim) => ("Dim", dim).into_bound_py_any(py),
        DimExpr::Binary(op, [a, b]) => {
            (format!("{op:?}"), expression(py, a)?, expression(py, b)?).into_bound_py_any(py)
        }
    }
}

/// The names of the results' types, given for each parameter a number, the name of its array's type, or nothing.
pub(in crate::export::python) fn result_types(
    signature: &Signature,
    passed: &Objects<'_>,
) -> PyResult<Vec<&'static str>> {
    let mut given = vec![Given::Nothing; signature.operands().len()];
    for (parameter, object) in signature.parameters.iter().zip(passed) {
        let (Some(position), Some(object)) = (parameter.operand, object) else {
            continue;
        };
        let subject = signature.subject(&parameter.name);
        given[position] = if object.is_instance_of::<PyString>() {
            let name = object.to_string();
            let unknown = || format!("has a type that no kernel takes: {name}");
            let known = TYPES.iter().find(|it| it.2 == name);
            Given::Array((known.ok_or_else(|| subject.error::<PyTypeError>(unknown()))?).0)
        } else {
            Given::Number(scalars::number(object, subject)?)
        };
    }
    let variant = call::choose(signature, given.into_iter())?;
    let name = |&at: &usize| TYPES[type_number(variant.foreign(&variant.operands()[at]))].2;
    Ok(signature.results.iter().map(name).collect())
}
