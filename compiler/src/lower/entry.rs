//! Lowering a whole kernel, helper or library function.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::{
    AdtDef, Generics, InlineFrame, Lowered, Lowerer, Place, Res, Root, Slot, SymValue, Ty,
    TyConstraint, control::skip,
};
use crate::ir::{Operand, Role, Scalar, Signature, SystemValue, Value};
use crate::syntax::spelled::{Sequence, Spelled};
use crate::syntax::{ParsedFn, params};

/// The kernel as a function that loads its operands and stores its results.
pub(crate) fn lower_kernel(
    kernel: &Rc<ParsedFn>,
    types: &[Scalar],
    signature: Signature,
) -> syn::Result<Lowered> {
    lower_program(kernel, types, signature, |this| this.kernel(kernel))
}

/// A program that `body` emits, in the scope of the kernel.
pub(super) fn lower_program(
    kernel: &Rc<ParsedFn>,
    types: &[Scalar],
    signature: Signature,
    body: impl Fn(&mut Lowerer) -> Res<()>,
) -> syn::Result<Lowered> {
    let (with_rules, is_32_bit) = (kernel.options.has_derivatives(), kernel.is_32_bit);
    let records = super::signature::record_types(kernel, types)?;
    let indexed_by_data = Rc::<RefCell<BTreeSet<_>>>::default();
    let mut in_registers = None;
    // Each round moves to memory the local arrays that the one before found to be indexed by data.
    loop {
        let mut lowerer = Lowerer {
            signature: signature.clone(),
            records: records.clone(),
            with_rules,
            is_32_bit,
            ..Lowerer::default()
        };
        let in_memory = indexed_by_data.borrow().clone();
        lowerer.working.in_memory = in_memory.clone();
        lowerer.working.indexed_by_data = indexed_by_data.clone();
        let lowered = lowerer.run(
            Some(kernel),
            kernel.options.generic_names(),
            types,
            |this| body(this).map(|()| Default::default()),
        );
        if *indexed_by_data.borrow() == in_memory {
            // A slice of an array in registers can do more, such as match a pattern.
            return lowered.or_else(|error| in_registers.ok_or(error));
        }
        in_registers = lowered.ok().or(in_registers);
    }
}

/// The helper on its own, for its errors and the constants that it names. This IR is never compiled.
pub(crate) fn lower_helper(helper: &Rc<ParsedFn>, types: &[Scalar]) -> syn::Result<Lowered> {
    let mut lowerer = Lowerer {
        with_rules: true,
        ..Lowerer::default()
    };
    lowerer.working.is_unsized = true;
    lowerer.run(
        Some(helper),
        helper.options.generic_names(),
        types,
        |this| {
            let args =
                params(&helper.function.sig).map(|param| this.any_value(&this.ty(&param.ty)?));
            let args = args.collect::<Res<_>>()?;
            this.enter(helper, args).map(|_| Default::default())
        },
    )
}

/// A generic helper on its own, for the constants that it names. What depends on its generic
/// parameters may fail here, and is left to the calls that give them.
pub(crate) fn lower_generic_helper(helper: &Rc<ParsedFn>) -> Lowered {
    let mut this = Lowerer::default();
    this.working.is_unsized = true;
    this.start(Some(helper));
    let frame = this.open_frame(helper);
    let _ = this.in_frame(frame, |this| {
        let arg = |param: &syn::PatType| {
            let value = this.ty(&param.ty).and_then(|ty| this.any_value(&ty));
            value
                .ok()
                .filter(|value| !value.contains(SymValue::is_unset))
                .unwrap_or(SymValue::Poison)
        };
        let args = Vec::from_iter(params(&helper.function.sig).map(arg));
        this.catch(super::control::Jump::Return(Ty::Infer), &mut |this| {
            for (param, arg) in params(&helper.function.sig).zip(&args) {
                let _ = this.bind(&param.pat, arg.clone());
            }
            let output = Ty::returned(&helper.function.sig.output, &this.generics())?;
            let result = this.block(&helper.function.block, &output)?;
            this.ascribe(result, &output)
        })
    });
    this.settle_claims(&helper.namespace);
    this.finish_declarations()
}

/// A library function on numbers, where `T` stands for `ty`, and `U` and `S` for the unsigned and
/// signed integers of its size.
pub(crate) fn lower_library(function: &syn::ItemFn, ty: Scalar) -> syn::Result<Lowered> {
    let (names, types) = (
        ["T", "U", "S"].map(String::from),
        [ty, ty.unsigned(), ty.signed()],
    );
    Lowerer::default().run(None, names.into(), &types, |this| {
        let vars =
            Vec::from_iter(params(&function.sig).map(|_| this.types.fresh(TyConstraint::Number)));
        let params = Vec::from_iter(vars.into_iter().map(|var| this.new_value(var)));
        let args = params.iter().copied().map(SymValue::from).collect();
        let result = this.inline(&function.sig, &function.block, args)?;
        Ok([params, result.scalars()])
    })
}

impl Lowerer {
    fn start(&mut self, function: Option<&Rc<ParsedFn>>) {
        self.blocks.push(Vec::new());
        self.boolean(false);
        if let Some(function) = function {
            self.modules = (function.namespace.modules(), function.wanted.paths.len());
        }
    }

    /// Lowers a function in which the generic `names` have these `types`. `body` gives the IR's
    /// parameters and yields.
    fn run(
        mut self,
        function: Option<&Rc<ParsedFn>>,
        names: Vec<String>,
        types: &[Scalar],
        body: impl FnOnce(&mut Self) -> Res<[Vec<Value>; 2]>,
    ) -> syn::Result<Lowered> {
        let whole = function.map(|parsed| parsed.function.sig.ident.span());
        self.start(function);
        let types = types.iter().map(|ty| Ty::Var(self.types.exactly(*ty)));
        let (types, mut frame) = (
            Vec::from_iter(names.into_iter().zip(types)),
            InlineFrame::default(),
        );
        match function {
            Some(function) => {
                frame.generics = Generics::of(function, types);
                frame.add_bounds(&function.function.sig.generics);
            }
            None => frame.generics.types = types,
        }
        frame.function = function.cloned();
        self.span = whole;
        let outcome = self.in_frame(frame, body);
        let [params, yields] = outcome.map_err(|stop| self.note(stop)).unwrap_or_default();
        self.span = whole;
        if let Some(function) = function {
            self.settle_claims(&function.namespace);
        }
        self.finish(params, yields)
    }

    fn kernel(&mut self, kernel: &ParsedFn) -> Res<()> {
        let mut updated = Vec::new();
        let result = self.call_kernel(kernel, 0, &mut updated)?;
        for (operand, slot, present) in updated {
            let mut store = |this: &mut Self| {
                let element = this.operand_view(operand);
                this.store(&element, &this.slots[slot].clone(), &[]);
                skip(this)
            };
            match present {
                Some(present) => self.branch(present, &mut store, &mut skip)?,
                None => store(self)?,
            };
        }
        self.store_results(self.parameter_count(kernel).., &result);
        Ok(())
    }

    /// How many of the function's parameters are operands.
    fn parameter_count(&self, kernel: &ParsedFn) -> usize {
        kernel.function.sig.inputs.len() - usize::from(self.signature.rng.is_some())
    }

    /// Runs the function on the operands from `first` on, and gives what it returns. `updated` is as for
    /// [`Self::argument`].
    pub(super) fn call_kernel(
        &mut self,
        kernel: &ParsedFn,
        first: usize,
        updated: &mut Vec<(usize, Slot, Option<Value>)>,
    ) -> Res<SymValue> {
        let rng = self.signature.rng;
        let written = params(&kernel.function.sig).enumerate();
        let written = written.filter(|(position, _)| rng != Some(*position));
        let args = (written.enumerate())
            .map(|(operand, (_, param))| self.argument(first + operand, &param.ty, updated));
        let mut args = args.collect::<Res<Vec<_>>>()?;
        if let Some(position) = self.signature.rng {
            let fresh = self.ascribe(
                SymValue::Unset,
                &Ty::Adt(AdtDef::builtin("Rng"), Vec::new()),
            )?;
            args.insert(
                position,
                Place::at(Root::Slot(self.slots.add(fresh))).borrow(),
            );
        }
        self.inline(&kernel.function.sig, &kernel.function.block, args)
    }

    /// Stores a returned value, or each field of a returned tuple.
    pub(super) fn store_results(
        &mut self,
        operands: impl IntoIterator<Item = usize>,
        result: &SymValue,
    ) {
        let results = match result {
            SymValue::Tuple(fields) => &fields[..],
            single => std::slice::from_ref(single),
        };
        for (result, operand) in results.iter().zip(operands) {
            let element = self.operand_view(operand);
            self.store(&element, result, &[]);
        }
    }

    /// What the function receives for an operand. An element that it may change lives in a slot, which is
    /// added to `updated` with the operand and whether that is present.
    fn argument(
        &mut self,
        operand: usize,
        written: &syn::Type,
        updated: &mut Vec<(usize, Slot, Option<Value>)>,
    ) -> Res<SymValue> {
        let Operand {
            name,
            role,
            optional,
            ..
        } = self.signature.operands[operand].clone();
        let present =
            optional.then(|| self.system_value(SystemValue::Present(operand), Scalar::Bool));
        let mut view = self.parameter_view(operand);
        view.is_slice = Spelled::of(written).sequence != Some(Sequence::View) && view.rank() == 1;
        let mut value = match present {
            _ if view.rank() > 0 => SymValue::View(view.clone()),
            None => self.load(&view)?,
            Some(present) => self.branch(present, &mut |this| this.load(&view), &mut |_| {
                Ok(SymValue::Unset)
            })?,
        };
        if let SymValue::Scalar(scalar) = value {
            self.values[scalar.index()].name = Some(name.into());
        }
        if view.rank() == 0 && role == Role::InOut {
            let slot = self.slots.add(value);
            updated.push((operand, slot, present));
            value = Place::at(Root::Slot(slot)).borrow();
        }
        Ok(present.map_or(value.clone(), |present| SymValue::option(present, value)))
    }

    /// A value of this type about which nothing else is known.
    fn any_value(&mut self, ty: &Ty) -> Res<SymValue> {
        self.build(ty, &mut |this, ty| match ty {
            Ty::Mut(target) => Ok(match this.any_value(target)? {
                view @ SymValue::View(_) => view,
                value => Place::at(Root::Slot(this.slots.add(value))).borrow(),
            }),
            Ty::View(element, rank) => {
                let mut inner = &**element;
                while let Ty::Array(parts) = inner {
                    inner = &parts[0];
                }
                if matches!(inner, Ty::View(..) | Ty::Mut(_)) {
                    return this.error(
                        "a row cannot hold rows",
                        "take `&[[T; N]]`, or a view such as `ArrayView2<T>`",
                    );
                }
                let operand = this.placeholder(Role::InOut, *rank, (**element).clone());
                Ok(SymValue::View(this.operand_view(operand)))
            }
            _ => this.build_numbers(ty, &mut Self::new_value),
        })
    }
}
