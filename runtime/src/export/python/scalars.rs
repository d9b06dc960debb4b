//! The arguments that are not arrays: numbers, shapes and seeds.

use std::ops::Range;

use num_complex::Complex;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyRange, PySlice, PyTuple};

use super::Subject;
use crate::call::{Ranges, Seed};
use crate::export::dynamic::Number;

/// The items of a tuple or a list, or else the object alone.
pub(super) fn items<'py>(object: &Bound<'py, PyAny>) -> Vec<Bound<'py, PyAny>> {
    match (object.cast::<PyTuple>(), object.cast::<PyList>()) {
        (Ok(tuple), _) => tuple.iter().collect(),
        (_, Ok(list)) => list.iter().collect(),
        _ => vec![object.clone()],
    }
}

/// One of Python's numbers, or of NumPy's scalars.
pub(super) fn number(object: &Bound<'_, PyAny>, subject: Subject<'_>) -> PyResult<Number> {
    let item = || object.call_method0(intern!(object.py(), "item")).ok();
    (built_in(object).or_else(|| built_in(&item()?)))
        .ok_or_else(|| subject.expected("a number or a DLPack array", object))
}

fn built_in(object: &Bound<'_, PyAny>) -> Option<Number> {
    if let Ok(real) = object.cast::<PyFloat>() {
        Some(Number::Real(real.value()))
    } else if let Ok(flag) = object.cast::<PyBool>() {
        Some(Number::Bool(flag.is_true()))
    } else if object.is_instance_of::<PyInt>() {
        let exact = object.extract::<i64>().map(i128::from);
        let exact = exact.or_else(|_| object.extract::<u64>().map(i128::from));
        (exact.map(Number::Integer).ok()).or_else(|| object.extract().ok().map(Number::Real))
    } else {
        let it = object.cast::<PyComplex>().ok()?;
        Some(Number::Complex(Complex::new(it.real(), it.imag())))
    }
}

/// An integer from 0 to 2^64 - 1.
fn natural(object: &Bound<'_, PyAny>, wanted: &str, subject: Subject<'_>) -> PyResult<u64> {
    object
        .extract()
        .map_err(|_| match object.hasattr("__index__") {
            Ok(true) => subject.error::<PyValueError>(format_args!("takes {wanted}, not {object}")),
            _ => subject.expected(wanted, object),
        })
}

/// A length, a range or a slice, or one of those for each axis, or `...`.
pub(super) fn index(object: &Bound<'_, PyAny>, subject: Subject<'_>) -> PyResult<Ranges> {
    const WANTED: &str = "a shape, ranges from zero or more with a step of 1, or `...`";
    if object.is(object.py().Ellipsis()) {
        return Ok(Ranges::default());
    }
    let refused = || subject.error::<PyValueError>(format_args!("takes {WANTED}, not {object}"));
    let coordinate = |it: &Bound<'_, PyAny>| {
        usize::try_from(natural(it, WANTED, subject)?).map_err(|_| refused())
    };
    let range = |axis: &Bound<'_, PyAny>| -> PyResult<Range<usize>> {
        if !axis.is_instance_of::<PyRange>() && !axis.is_instance_of::<PySlice>() {
            return Ok(0..coordinate(axis)?);
        }
        let (start, step) = (axis.getattr("start")?, axis.getattr("step")?);
        if !step.is_none() && step.ne(1)? {
            return Err(refused());
        }
        let start = if start.is_none() {
            0
        } else {
            coordinate(&start)?
        };
        Ok(start..coordinate(&axis.getattr("stop")?)?)
    };
    let ranges = (items(object).iter().map(range)).collect::<PyResult<Vec<_>>>()?;
    match ranges.is_empty() {
        true => Err(refused()),
        false => Ok(Ranges::new(ranges)),
    }
}

/// A key, or a key and an offset.
pub(super) fn seed(object: &Bound<'_, PyAny>, subject: Subject<'_>) -> PyResult<Seed> {
    const WANTED: &str = "a seed: a key, or a key and an offset, from 0 to 2**64 - 1";
    let word = |it| natural(it, WANTED, subject);
    match &items(object)[..] {
        [key] => Ok(Seed::new(word(key)?, 0)),
        [key, offset] => Ok(Seed::new(word(key)?, word(offset)?)),
        _ => Err(subject.error::<PyValueError>(format_args!("takes {WANTED}, not {object}"))),
    }
}
