//! One call from Python: borrows the arrays, has their library allocate the results, and runs without the GIL.

use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::callable::Callable;
use super::dlpack::Device;
use super::import::{Imported, Loan, import};
use super::lend::Lender;
use super::library::{Class, from_dlpack};
use super::pytorch::{self, PyTorch};
use super::signature::{Arguments, Objects, Signature};
use super::{Subject, scalars};
use crate::abi::{Addressing, Role};
use crate::buffer::prefer_huge_pages;
use crate::call::{ElementType, Seed};
use crate::cpu::Threads;
use crate::error::Error;
use crate::export::dynamic::{Array, Given, Invocation, Value, Variant};
use crate::export::guard::{Fault, guarded};

/// An array for each result. A gradient that is not wanted, or whose input is absent, has none.
pub(super) type Results<'py> = Objects<'py>;

/// Runs the call, by way of PyTorch if that must record or trace it.
pub(super) fn dispatch<'py>(
    function: &Bound<'py, Callable>,
    arguments: &Arguments<'py>,
) -> PyResult<Results<'py>> {
    match pytorch::divert(function, arguments)? {
        Some(results) => Ok(results),
        None => run(function.py(), &function.get().signature, arguments),
    }
}

pub(super) fn run<'py>(
    py: Python<'py>,
    signature: &Signature,
    arguments: &Arguments<'py>,
) -> PyResult<Results<'py>> {
    let mut arrays = Arrays::default();
    let mut values = SmallVec::<[Value<Array>; 8]>::new();
    values.resize_with(signature.operands().len(), || Value::Absent);
    if let Some(like) = &arguments.like {
        let subject = signature.subject(&signature.names[signature.positional + 1]);
        // Only its library and its device matter, so it need have no memory.
        let class = class_of_array(like, subject)?;
        arrays.keep(like, class, import(like, class, false, subject)?, subject)?;
    }
    let seed = read_parameters(signature, arguments, &mut arrays, &mut values)?;
    let mut results = read_results(signature, arguments, &mut arrays, &mut values)?;

    let variant = choose(signature, values.iter().map(Value::given))?;
    let mut invocation = Invocation::new(variant, &mut values, seed)?;
    let mut lent = Vec::new();
    invocation.allocate(|position, ty, shape| {
        let subject = signature.subject(signature.operands()[position].name);
        let number = signature.results.partition_point(|&it| it < position);
        let (object, array, convert) = arrays.allocate(py, ty, shape, subject)?;
        results[number] = Some(object);
        lent.extend(convert.map(|convert| (number, convert)));
        PyResult::Ok(array)
    })?;
    arrays.launch(py, variant, &mut invocation)?;
    for (number, convert) in lent {
        results[number] = Some(convert.call1((&results[number],))?);
    }
    Ok(results)
}

/// The variant for the arguments' types, or a `TypeError`.
pub(super) fn choose(
    signature: &Signature,
    given: impl Iterator<Item = Given> + Clone,
) -> PyResult<Variant> {
    Variant::choose(&signature.variants, given)
        .map_err(|error| PyTypeError::new_err(error.to_string()))
}

/// Sets the values of the parameters' operands, and gives the seed.
fn read_parameters<'py, 's>(
    signature: &'s Signature,
    arguments: &Arguments<'py>,
    arrays: &mut Arrays<'py, 's>,
    values: &mut [Value<Array>],
) -> PyResult<Seed> {
    let (mut seed, operands) = (Seed::default(), signature.operands());
    for (parameter, object) in signature.parameters.iter().zip(&arguments.passed) {
        let subject = signature.subject(&parameter.name);
        let (object, position) = match (object, parameter.operand) {
            (Some(object), Some(position)) => (object, position),
            (Some(object), None) => {
                seed = scalars::seed(object, subject)?;
                continue;
            }
            (None, _) if parameter.is_optional => continue,
            (None, _) => return Err(subject.error::<PyTypeError>("is required")),
        };
        values[position] = if operands[position].addressing == Addressing::Index {
            Value::Index(scalars::index(object, subject)?)
        } else if operands[position].role != Role::In {
            Value::Written(arrays.borrow_written(object, subject)?)
        } else if let Some(class) = Class::of(object)? {
            Value::Read(arrays.borrow(object, class, false, subject)?)
        } else {
            Value::Number(scalars::number(object, subject)?)
        };
    }
    Ok(seed)
}

/// Sets the values of the results' operands, and gives the arrays that the caller has for them.
fn read_results<'py, 's>(
    signature: &'s Signature,
    arguments: &Arguments<'py>,
    arrays: &mut Arrays<'py, 's>,
    values: &mut [Value<Array>],
) -> PyResult<Results<'py>> {
    let (count, operands) = (signature.results.len(), signature.operands());
    let results = signature.spread(arguments.out.as_ref(), count, signature.positional)?;
    let only = (arguments.only.as_ref()).map(|only| wanted_inputs(signature, only));
    let only = only.transpose()?;
    for (&position, given) in signature.results.iter().zip(&results) {
        let operand = &operands[position];
        let is_skipped = signature.input_of(operand).is_some_and(|input| {
            arguments.passed[input].is_none()
                || only.as_ref().is_some_and(|it| !it.contains(&input))
        });
        values[position] = match given {
            Some(out) => {
                Value::Written(arrays.borrow_written(out, signature.subject(operand.name))?)
            }
            None if is_skipped => Value::Absent,
            None => Value::Fresh(ElementType::of(operand)),
        };
    }
    Ok(results)
}

/// The positions among the parameters of the inputs that `only` names.
fn wanted_inputs(signature: &Signature, only: &Bound<'_, PyAny>) -> PyResult<Vec<usize>> {
    let position = |name: &Bound<'_, PyAny>| {
        let (name, results) = (name.to_string(), signature.results.iter());
        let mut inputs = results.filter_map(|&it| signature.input_of(&signature.operands()[it]));
        (inputs.find(|&input| signature.parameters[input].name == name))
            .ok_or_else(|| (signature.subject(&name)).error::<PyValueError>("has no gradient"))
    };
    scalars::items(only).iter().map(position).collect()
}

/// The class of an object that cannot be a number.
fn class_of_array(object: &Bound<'_, PyAny>, subject: Subject<'_>) -> PyResult<Class> {
    Class::of(object)?.ok_or_else(|| subject.expected("a DLPack array", object))
}

/// The array that gives a call its library and device.
struct First<'py, 's> {
    object: Bound<'py, PyAny>,
    class: Class,
    device: Device,
    name: &'s str,
}

/// The arrays that a call has borrowed.
#[derive(Default)]
struct Arrays<'py, 's> {
    first: Option<First<'py, 's>>,
    loans: SmallVec<[(Class, Loan<'py>); 8]>,
    /// The caller's PyTorch tensors that the call writes.
    updated: Vec<Bound<'py, PyAny>>,
}

impl<'py, 's> Arrays<'py, 's> {
    fn borrow_written(
        &mut self,
        object: &Bound<'py, PyAny>,
        subject: Subject<'s>,
    ) -> PyResult<Array> {
        self.borrow(object, class_of_array(object, subject)?, true, subject)
    }

    fn borrow(
        &mut self,
        object: &Bound<'py, PyAny>,
        class: Class,
        is_written: bool,
        subject: Subject<'s>,
    ) -> PyResult<Array> {
        let mut imported = import(object, class, is_written, subject)?;
        if class.is_pytorch() {
            pytorch::check_storage(object, &imported.array, subject)?;
            if let Some(copy) = pytorch::resolved(object, imported.array.ty, is_written, subject)? {
                imported = import(&copy, class, false, subject)?;
            }
            self.updated.extend(is_written.then(|| object.clone()));
        }
        self.keep(object, class, imported, subject)
    }

    /// Checks the array's device, and keeps its loan.
    fn keep(
        &mut self,
        object: &Bound<'py, PyAny>,
        class: Class,
        imported: Imported<'py>,
        subject: Subject<'s>,
    ) -> PyResult<Array> {
        let device = imported.device;
        if cfg!(not(feature = "cuda")) && device != Device::CPU {
            return Err(subject.error::<PyValueError>(format_args!(
                "is on {device}, but the module was built without the `cuda` feature"
            )));
        }
        let first = self.first.get_or_insert_with(|| First {
            object: object.clone(),
            class,
            device,
            name: subject.name,
        });
        if device != first.device {
            let complaint =
                format_args!("is on {device}, but `{}` on {}", first.name, first.device);
            return Err(subject.error::<PyValueError>(complaint));
        }
        self.loans.push((class, imported.loan));
        Ok(imported.array)
    }

    /// The library and device of the results: NumPy's, if there is no array.
    fn home(&self) -> (Class, Device) {
        (self.first.as_ref()).map_or((Class::NUMPY, Device::CPU), |it| (it.class, it.device))
    }

    /// A new result, as an object and as its memory. If the memory is ours, there is also the function
    /// that turns the object into an array of the library, once it is written.
    fn allocate(
        &mut self,
        py: Python<'py>,
        ty: ElementType,
        shape: &[usize],
        subject: Subject<'_>,
    ) -> PyResult<(Bound<'py, PyAny>, Array, Option<Bound<'py, PyAny>>)> {
        let ((class, device), like) = (self.home(), self.first.as_ref().map(|it| &it.object));
        let Some(object) = class.empty(py, like, (ty, shape, device), subject)? else {
            let convert = from_dlpack(like.expect("only NumPy needs no array"), subject)?;
            let (lender, array) = Lender::new(ty, shape, device)?;
            return Ok((Bound::new(py, lender)?.into_any(), array, Some(convert)));
        };
        let own = class_of_array(&object, subject)?;
        // Nobody else has it, so its library need not say that it may be written.
        let imported = import(&object, own, false, subject)?;
        if imported.device != device {
            let complaint = format_args!("was allocated on {}, not on {device}", imported.device);
            return Err(subject.error::<PyRuntimeError>(complaint));
        }
        if device == Device::CPU {
            // Of the libraries, only NumPy asks for them itself.
            let bytes = shape.iter().product::<usize>() * ty.size();
            prefer_huge_pages(imported.array.address, bytes);
        }
        self.loans.push((own, imported.loan));
        Ok((object, imported.array, None))
    }

    fn launch(
        &self,
        py: Python<'py>,
        variant: Variant,
        invocation: &mut Invocation<'_>,
    ) -> PyResult<()> {
        let name = variant.kernel.name;
        let outcome = match self.home() {
            #[cfg(feature = "cuda")]
            (_, device) if device != Device::CPU => {
                let classes = self.loans.iter().map(|it| it.0);
                let streams = super::stream::Streams::of(py, device, classes)?;
                // SAFETY: the loans are of arrays on that device, and those that are written may be.
                py.detach(|| guarded(name, || unsafe { streams.run(invocation) }))
            }
            (class, _) => {
                let threads = match class.is_pytorch() {
                    true => PyTorch::get(py)?.threads(),
                    false => Threads::Current,
                };
                // SAFETY: the loans are of arrays on the host, and those that are written may be. As for
                // any library that releases the GIL, other threads must leave them alone.
                py.detach(|| guarded(name, || unsafe { invocation.run_on_host(threads) }))
            }
        };
        let is_refused = matches!(
            outcome,
            Err(Fault::Error(
                Error::Shape(_) | Error::Argument(_) | Error::Limit(_)
            ))
        );
        for tensor in self.updated.iter().filter(|_| !is_refused) {
            PyTorch::get(py)?.count_update(tensor)?;
        }
        outcome.map_err(|fault| match fault {
            Fault::Error(error) => error.into(),
            Fault::Panic(text) => PyRuntimeError::new_err(text),
        })
    }
}
