//! A module's top level: its variables, and its functions, whose bodies are decoded on demand.

use super::tokens::Tokens;
use super::types::Type;
use crate::error::{Result, ensure, error};
use crate::machine::{Heap, Program};
use std::collections::HashMap;

pub(super) struct Variable {
    pub(super) name: String,
    /// Zero for the array of dynamic shared memory.
    pub(super) size: usize,
    pub(super) align: usize,
    element: usize,
}

#[derive(Default)]
pub(super) struct Function {
    pub(super) is_entry: bool,
    pub(super) results: Vec<Variable>,
    pub(super) parameters: Vec<Variable>,
    pub(super) max_threads: Option<u64>,
    pub(super) body: String,
}

#[derive(Default)]
pub(crate) struct Module {
    pub(super) functions: HashMap<String, Function>,
    pub(super) shared: Vec<Variable>,
    /// The address and size of each global or constant variable.
    pub(crate) globals: HashMap<String, (u64, usize)>,
}

impl Variable {
    /// Parses what follows the state space.
    pub(super) fn parse(tokens: &mut Tokens) -> Result<Self> {
        let (mut element, mut count, mut align) = (0, 1, 1);
        while let Some(word) = tokens.peek().strip_prefix('.') {
            tokens.take()?;
            match word {
                // After the type, it describes what a pointer points to.
                "align" if element > 0 => _ = tokens.number()?,
                "align" => align = tokens.number()? as usize,
                "ptr" | "global" => {}
                _ => {
                    let ty = Type::parse(word)
                        .ok_or_else(|| error!(INVALID_PTX, "unknown type `.{word}`"))?;
                    element = ty.size();
                }
            }
        }
        let name = tokens.take()?.to_owned();
        while tokens.eat("[") {
            count *= tokens.list("]", Tokens::number)?.pop().unwrap_or(0) as usize;
        }
        Ok(Self {
            name,
            size: element * count,
            align: align.max(element),
            element,
        })
    }

    fn parse_parameters(tokens: &mut Tokens) -> Result<Vec<Self>> {
        if !tokens.eat("(") {
            return Ok(Vec::new());
        }
        tokens.list(")", |tokens| {
            tokens.expect(".param")?;
            Self::parse(tokens)
        })
    }
}

impl Module {
    /// Parses `text`, and places its variables in `heap`.
    pub(crate) fn load(text: &str, heap: &mut Heap, context: u64) -> Result<Self> {
        let mut module = Self::default();
        let tokens = &mut Tokens::new(text);
        while !tokens.rest.is_empty() {
            match tokens.take()? {
                ".version" | ".target" | ".file" | ".pragma" => {
                    while !tokens.rest.is_empty() && !tokens.rest.starts_with('.') {
                        tokens.take()?;
                    }
                }
                ".address_size" => tokens.expect("64")?,
                ".section" => _ = (tokens.take()?, tokens.block()?),
                ".visible" | ".extern" | ".weak" | ";" => {}
                ".shared" => module.shared.push(Variable::parse(tokens)?),
                ".global" | ".const" => module.global(tokens, heap, context)?,
                kind @ (".entry" | ".func") => module.function(tokens, kind == ".entry")?,
                other => return Err(error!(INVALID_PTX, "unknown directive `{other}`")),
            }
        }
        Ok(module)
    }

    fn global(&mut self, tokens: &mut Tokens, heap: &mut Heap, context: u64) -> Result {
        let variable = Variable::parse(tokens)?;
        let values = if !tokens.eat("=") {
            Vec::new()
        } else if tokens.eat("{") {
            tokens.list("}", |tokens| self.initialiser(tokens))?
        } else {
            vec![self.initialiser(tokens)?]
        };
        let bytes = values
            .iter()
            .flat_map(|value| value.to_le_bytes().into_iter().take(variable.element));
        let bytes = bytes
            .chain(std::iter::repeat(0))
            .take(variable.size)
            .collect();
        self.globals
            .insert(variable.name, (heap.place(bytes, context), variable.size));
        Ok(())
    }

    fn initialiser(&self, tokens: &mut Tokens) -> Result<u64> {
        if tokens.at_number() {
            return tokens.number();
        }
        let wrapped = tokens.eat("generic") && tokens.eat("(");
        let name = tokens.take()?;
        let (address, _) = self
            .globals
            .get(name)
            .ok_or_else(|| error!(INVALID_PTX, "unknown variable `{name}`"))?;
        if wrapped {
            tokens.expect(")")?;
        }
        Ok(address.wrapping_add(if tokens.eat("+") { tokens.number()? } else { 0 }))
    }

    fn function(&mut self, tokens: &mut Tokens, is_entry: bool) -> Result {
        let results = Variable::parse_parameters(tokens)?;
        let name = tokens.take()?;
        let parameters = Variable::parse_parameters(tokens)?;
        let mut function = Function {
            is_entry,
            results,
            parameters,
            ..Function::default()
        };
        while tokens.peek() != "{" {
            match tokens.take()? {
                ";" => return Ok(()),
                ".maxntid" | ".reqntid" => {
                    let mut threads = tokens.number()?;
                    while tokens.eat(",") {
                        threads *= tokens.number()?;
                    }
                    function.max_threads = Some(threads);
                }
                ".minnctapersm" | ".maxnreg" => _ = tokens.number()?,
                ".noreturn" => {}
                other => return Err(error!(INVALID_PTX, "unknown directive `{other}`")),
            }
        }
        function.body = tokens.block()?.to_owned();
        self.functions.insert(name.to_owned(), function);
        Ok(())
    }

    /// Decodes a kernel, and all that it calls.
    pub(crate) fn kernel(&self, name: &str) -> Result<Program> {
        let found = self
            .functions
            .get(name)
            .is_some_and(|function| function.is_entry);
        ensure!(found, NOT_FOUND, "the module has no kernel `{name}`");
        super::link::link(self, name).map_err(|error| error.within(format_args!("kernel `{name}`")))
    }
}
