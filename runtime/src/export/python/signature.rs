//! The parameters that Python sees of a kernel or its gradient, and how a call's arguments bind to them.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};
use smallvec::SmallVec;

use super::{Subject, scalars};
use crate::abi::{Operand, Role};
use crate::export::dynamic::Variant;

/// Python's keywords that Rust allows as names, if only raw ones.
const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif \
    else except finally for from global if import in is lambda nonlocal not or pass raise return try \
    while with yield";

/// An object for each of some things. `None` stands for Python's too.
pub(super) type Objects<'py> = SmallVec<[Option<Bound<'py, PyAny>>; 8]>;

/// The arguments of one call.
#[derive(Default)]
pub(super) struct Arguments<'py> {
    /// One for each of [`Signature::parameters`].
    pub(super) passed: Objects<'py>,
    /// The arrays for the results, if the caller has them.
    pub(super) out: Option<Bound<'py, PyAny>>,
    /// An array that gives the results their library and device.
    pub(super) like: Option<Bound<'py, PyAny>>,
    /// The names of the inputs whose gradients are wanted, if not all are.
    pub(super) only: Option<Bound<'py, PyAny>>,
}

pub(super) struct Parameter {
    pub(super) name: String,
    /// Its position among the program's operands. The seed has none.
    pub(super) operand: Option<usize>,
    pub(super) is_optional: bool,
}

pub(super) struct Signature {
    pub(super) variants: Vec<Variant>,
    /// The kernel's own, and then for a gradient one for each cotangent.
    pub(super) parameters: Vec<Parameter>,
    /// How many of those are cotangents. Python passes several as one tuple.
    pub(super) cotangents: usize,
    /// The positions of the operands that a call returns.
    pub(super) results: Vec<usize>,
    /// What Python calls its parameters: the positional ones, and then the fields of [`Arguments`] in order.
    pub(super) names: Vec<String>,
    /// How many of those are positional.
    pub(super) positional: usize,
}

impl Signature {
    /// That of these variants. `rng` is the position and the name of the kernel's generator.
    pub(super) fn new(variants: Vec<Variant>, rng: Option<(usize, &str)>) -> Self {
        let (first, is_gradient) = (variants[0], variants[0].program.is_gradient());
        let is_passed = |it: &Operand| match it.role {
            Role::In => true,
            Role::InOut | Role::Shared(_) => !is_gradient,
            Role::Out | Role::Scratch => false,
        };
        let own_before = |end: usize| {
            let operands = first.kernel.operands.iter().take(end);
            operands.filter(|it| is_passed(it)).count()
        };
        let (passed, results): (Vec<_>, _) =
            (0..first.operands().len()).partition(|&at| is_passed(&first.operands()[at]));
        let cotangents = passed.len() - own_before(usize::MAX);
        let mut parameters = Vec::from_iter(passed.into_iter().map(|at| Parameter {
            name: first.operands()[at].name.to_owned(),
            operand: Some(at),
            is_optional: first.operands()[at].optional,
        }));
        if let Some((position, name)) = rng {
            let seed = Parameter {
                name: name.to_owned(),
                operand: None,
                is_optional: false,
            };
            parameters.insert(own_before(position), seed);
        }

        let (own, mut names) = (parameters.len() - cotangents, Vec::new());
        let further = [
            ("cotangent", cotangents > 0),
            ("out", true),
            ("like", true),
            ("only", is_gradient),
        ];
        let further = further.into_iter().filter(|it| it.1).map(|it| it.0);
        for name in parameters[..own].iter().map(|it| &*it.name).chain(further) {
            let mut name = name.to_owned();
            while KEYWORDS.split(' ').any(|it| it == name) || names.contains(&name) {
                name.push('_');
            }
            names.push(name);
        }
        for (parameter, name) in parameters[..own].iter_mut().zip(&names) {
            parameter.name.clone_from(name);
        }
        Self {
            variants,
            parameters,
            cotangents,
            results,
            names,
            positional: own + usize::from(cotangents > 0),
        }
    }

    pub(super) fn operands(&self) -> &'static [Operand] {
        self.variants[0].operands()
    }

    pub(super) fn subject<'n>(&self, name: &'n str) -> Subject<'n> {
        let kernel = self.variants[0].kernel;
        Subject { kernel, name }
    }

    /// The position among the parameters of the input that a gradient is by.
    pub(super) fn input_of(&self, result: &Operand) -> Option<usize> {
        let input = Some(result.gradient_of?);
        self.parameters.iter().position(|it| it.operand == input)
    }

    /// Binds a call's arguments as Python would. A missing one is left as `None`.
    pub(super) fn bind<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Arguments<'py>> {
        let (positional, given) = (self.positional, args.len());
        if given > positional {
            let (kernel, names) = (self.variants[0].kernel.name, &self.names[..positional]);
            return Err(PyTypeError::new_err(format!(
                "kernel `{kernel}`: it takes {positional} positional arguments ({}), not {given}",
                names.join(", ")
            )));
        }
        let mut slots = Objects::new();
        args.iter().for_each(|it| slots.push(present(it)));
        slots.resize(self.names.len(), None);
        for (key, value) in kwargs.into_iter().flatten() {
            let key = key.str()?;
            let key = key.to_cow()?;
            match self.names.iter().position(|name| *name == key) {
                Some(at) if at >= given => slots[at] = present(value),
                Some(_) => return Err(self.subject(&key).error::<PyTypeError>("is given twice")),
                None => {
                    return Err(self
                        .subject(&key)
                        .error::<PyTypeError>("is not a parameter"));
                }
            }
        }
        let mut options = slots.drain(positional..);
        let [out, like, only] = std::array::from_fn(|_| options.next().flatten());
        drop(options);
        if self.cotangents > 1 {
            let tuple = slots.pop().flatten();
            slots.extend(self.spread(tuple.as_ref(), self.cotangents, positional - 1)?);
        }
        Ok(Arguments {
            passed: slots,
            out,
            like,
            only,
        })
    }

    /// The `count` objects that the argument for one of [`Self::names`] holds: one object, or a tuple of them.
    pub(super) fn spread<'py>(
        &self,
        argument: Option<&Bound<'py, PyAny>>,
        count: usize,
        name: usize,
    ) -> PyResult<Objects<'py>> {
        let Some(items) = argument.map(scalars::items) else {
            return Ok(Objects::from_elem(None, count));
        };
        if items.len() != count {
            let complaint = format_args!("takes {count} arrays, not {}", items.len());
            return Err((self.subject(&self.names[name])).error::<PyValueError>(complaint));
        }
        Ok(items.into_iter().map(present).collect())
    }

    /// The `inspect.Signature`. Only the last `Option`s can have a default there.
    pub(super) fn inspected<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let inspect = py.import("inspect")?;
        let class = inspect.getattr("Parameter")?;
        let required = (self.parameters.iter()).rposition(|it| !it.is_optional);
        let required = required.map_or(0, |last| self.positional.min(last + 1));
        let parameter = |(at, name): (usize, &String)| {
            let kind = match at < self.positional {
                true => "POSITIONAL_OR_KEYWORD",
                false => "KEYWORD_ONLY",
            };
            let default = (at >= required).then(|| ("default", py.None()));
            let keywords = default.into_py_dict(py)?;
            class.call((name, class.getattr(kind)?), Some(&keywords))
        };
        let parameters = self.names.iter().enumerate().map(parameter);
        inspect.call_method1("Signature", (parameters.collect::<PyResult<Vec<_>>>()?,))
    }
}

/// The object, unless it is `None`.
pub(super) fn present(object: Bound<'_, PyAny>) -> Option<Bound<'_, PyAny>> {
    (!object.is_none()).then_some(object)
}
