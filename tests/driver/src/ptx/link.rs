//! Gives every name in a kernel a register, an address or a label.
//!
//! Recursion is refused, so each function has one fixed frame in the kernel's register file.

use super::instruction;
use super::module::{Module, Variable};
use super::tokens::Tokens;
use crate::error::{Result, ensure, error};
use crate::machine::{Label, Program, Register, Space, Special};
use std::collections::HashMap;

#[derive(Clone)]
pub(super) enum Symbol {
    Register(Register),
    Variable { address: u64, size: usize },
    Label(Label),
    Targets(Vec<Label>),
    Function(Frame),
}

#[derive(Clone)]
pub(super) struct Frame {
    pub(super) start: Label,
    /// Holds the label to return to.
    pub(super) link: Register,
    pub(super) parameters: Vec<u64>,
    pub(super) results: Vec<u64>,
}

pub(super) struct Linker<'a> {
    module: &'a Module,
    pub(super) program: Program,
    scopes: Vec<HashMap<String, Symbol>>,
    constants: HashMap<u64, Register>,
    callers: Vec<&'a str>,
    /// Of the function being decoded, unless that is the kernel.
    pub(super) link: Option<Register>,
    pub(super) carry: Register,
}

pub(super) fn link<'a>(module: &'a Module, name: &'a str) -> Result<Program> {
    let max_threads = module.functions[name].max_threads.unwrap_or(1024);
    let mut linker = Linker {
        module,
        program: Program {
            name: name.to_owned(),
            max_threads,
            registers: 1,
            ..Program::default()
        },
        scopes: vec![HashMap::new()],
        constants: HashMap::new(),
        callers: Vec::new(),
        link: None,
        carry: 0,
    };
    linker.program.start = linker.function(name)?.start;
    let (parameters, shared) = (linker.program.parameters.size, linker.program.shared.size);
    ensure!(
        parameters <= 4096,
        INVALID_PTX,
        "{parameters} bytes of parameters, over 4096"
    );
    ensure!(
        shared <= 48 << 10,
        INVALID_PTX,
        "{shared} bytes of shared memory, over 48 KiB"
    );
    Ok(linker.program)
}

impl<'a> Linker<'a> {
    pub(super) fn register(&mut self) -> Register {
        self.program.registers += 1;
        self.program.registers - 1
    }

    pub(super) fn constant(&mut self, value: u64) -> Register {
        if let Some(&register) = self.constants.get(&value) {
            return register;
        }
        let register = self.register();
        self.constants.insert(value, register);
        self.program.constants.push((register, value));
        register
    }

    pub(super) fn label(&mut self) -> Label {
        self.program.labels.push(0);
        self.program.labels.len() - 1
    }

    pub(super) fn place(&mut self, label: Label) {
        self.program.labels[label] = self.program.code.len();
    }

    pub(super) fn symbol(&mut self, name: &str) -> Result<Symbol> {
        if let Some(symbol) = self.scopes.iter().rev().find_map(|scope| scope.get(name)) {
            return Ok(symbol.clone());
        }
        let symbol = if let Some(&(address, size)) = self.module.globals.get(name) {
            Symbol::Variable { address, size }
        } else if let Some(variable) = self.module.shared.iter().find(|v| v.name == name) {
            Symbol::Variable {
                address: self.allocate(Space::Shared, variable),
                size: variable.size,
            }
        } else if let Some(special) = Special::parse(name) {
            let register = self.register();
            self.program.specials.push((register, special));
            Symbol::Register(register)
        } else if name == "_" {
            Symbol::Register(self.register())
        } else if name == "WARP_SZ" {
            Symbol::Register(self.constant(32))
        } else {
            return Err(error!(INVALID_PTX, "unknown name `{name}`"));
        };
        self.scopes[0].insert(name.to_owned(), symbol.clone());
        Ok(symbol)
    }

    fn define(&mut self, name: String, symbol: Symbol) {
        self.scopes
            .last_mut()
            .expect("the module's scope stays")
            .insert(name, symbol);
    }

    fn allocate(&mut self, space: Space, variable: &Variable) -> u64 {
        let layout = match space {
            Space::Shared => &mut self.program.shared,
            Space::Parameter => &mut self.program.parameters,
            _ => &mut self.program.local,
        };
        layout.add(space, variable.size, variable.align)
    }

    fn declare(&mut self, space: Space, variable: &Variable) -> u64 {
        let address = self.allocate(space, variable);
        self.define(
            variable.name.clone(),
            Symbol::Variable {
                address,
                size: variable.size,
            },
        );
        address
    }

    fn function(&mut self, name: &'a str) -> Result<Frame> {
        ensure!(
            !self.callers.contains(&name),
            NOT_SUPPORTED,
            "`{name}` is recursive"
        );
        let function = &self.module.functions[name];

        // Callees come first: lanes at the lowest address run first, so a warp meets after a call.
        self.callers.push(name);
        let mut tokens = Tokens::new(if function.body.contains("call") {
            &function.body
        } else {
            ""
        });
        while let Ok(word) = tokens.take() {
            if self.module.functions.contains_key(word) && !self.scopes[0].contains_key(word) {
                let frame = self.function(word)?;
                self.define(word.to_owned(), Symbol::Function(frame));
            }
        }
        self.callers.pop();

        self.scopes.push(HashMap::new());
        let space = if function.is_entry {
            Space::Parameter
        } else {
            Space::Local
        };
        let frame = Frame {
            start: self.label(),
            link: self.register(),
            parameters: function
                .parameters
                .iter()
                .map(|v| self.declare(space, v))
                .collect(),
            results: function
                .results
                .iter()
                .map(|v| self.declare(space, v))
                .collect(),
        };
        self.link = (!function.is_entry).then_some(frame.link);
        self.place(frame.start);
        self.block(&mut Tokens::new(&function.body))?;
        instruction::decode(self, &mut Tokens::new("ret;"))?;
        self.scopes.pop();
        Ok(frame)
    }

    /// Defines a block's labels ahead of its instructions, which may jump forward.
    fn find_labels(&mut self, mut tokens: Tokens) -> Result {
        while tokens.peek() != "}" {
            if tokens.peek() == "{" {
                tokens.block()?;
                continue;
            }
            let word = tokens.take()?;
            if tokens.eat(":") {
                let label = self.label();
                self.define(word.to_owned(), Symbol::Label(label));
            }
        }
        Ok(())
    }

    pub(super) fn target(&mut self, name: &str) -> Result<Label> {
        match self.symbol(name)? {
            Symbol::Label(label) => Ok(label),
            _ => Err(error!(INVALID_PTX, "`{name}` is not a label")),
        }
    }

    fn block(&mut self, tokens: &mut Tokens) -> Result {
        tokens.expect("{")?;
        self.scopes.push(HashMap::new());
        self.find_labels(tokens.clone())?;
        while !tokens.eat("}") {
            let mut ahead = tokens.clone();
            let word = ahead.take()?;
            if word == "{" {
                self.block(tokens)?;
            } else if word.starts_with('.') {
                self.directive(tokens)?;
            } else if ahead.eat(":") {
                *tokens = ahead;
                if tokens.eat(".branchtargets") {
                    let targets = tokens.list(";", |tokens| self.target(tokens.take()?))?;
                    self.define(word.to_owned(), Symbol::Targets(targets));
                } else {
                    let label = self.target(word)?;
                    self.place(label);
                }
            } else if !tokens.eat(";") {
                instruction::decode(self, tokens)?;
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn directive(&mut self, tokens: &mut Tokens) -> Result {
        match tokens.take()? {
            ".loc" => tokens.skip_line(),
            ".pragma" => _ = tokens.list(";", Tokens::take)?,
            ".local" | ".param" => _ = self.declare(Space::Local, &Variable::parse(tokens)?),
            ".shared" => _ = self.declare(Space::Shared, &Variable::parse(tokens)?),
            word if word.starts_with(".reg") => {
                if word == ".reg" {
                    tokens.take()?;
                }
                tokens.list(";", |tokens| self.registers(tokens))?;
            }
            other => return Err(error!(INVALID_PTX, "unknown directive `{other}`")),
        }
        Ok(())
    }

    fn registers(&mut self, tokens: &mut Tokens) -> Result {
        let name = tokens.take()?;
        let names = if tokens.eat("<") {
            let count = tokens.number()?;
            tokens.expect(">")?;
            (0..count).map(|i| format!("{name}{i}")).collect()
        } else {
            vec![name.to_owned()]
        };
        for name in names {
            let register = self.register();
            self.define(name, Symbol::Register(register));
        }
        Ok(())
    }
}
