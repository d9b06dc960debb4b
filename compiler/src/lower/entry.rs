//! Lowering a whole kernel, helper or library function.

use std::rc::Rc;

use proc_macro2::Span;
use syn::ItemFn;

use super::place::{Place, Root};
use super::scope::Frame;
use super::val::{Row, Val};
use super::{Lowered, Lowerer, Res};
use crate::ir::{Operand, Role, Scalar, Signature, SystemValue, Value};
use crate::syntax::shape::{Number, Shape};
use crate::syntax::{Source, params};

/// The kernel as a function that loads its operands and stores its results.
pub(crate) fn lower_kernel(
    source: &Rc<Source>,
    types: &[Scalar],
    signature: Signature,
) -> syn::Result<Lowered> {
    let mut lowerer = Lowerer::new(source.function.sig.ident.span());
    lowerer.signature = signature;
    lowerer.is_32_bit = source.is_32_bit;
    lowerer.with_rules = source.options.grad.is_some();
    let frame = lowerer.frame(Some(source.clone()), source.options.generic_names(), types);
    lowerer.finish(Vec::new(), |this| {
        this.in_frame(&frame, |this| this.kernel(source))
            .map(|()| Vec::new())
    })
}

/// The helper on its own, for its errors and the constants that it names.
pub(crate) fn lower_helper(source: &Rc<Source>, types: &[Scalar]) -> syn::Result<Lowered> {
    let mut lowerer = Lowerer::new(source.function.sig.ident.span());
    lowerer.with_rules = true;
    let frame = lowerer.frame(Some(source.clone()), source.options.generic_names(), types);
    lowerer.finish(Vec::new(), |this| {
        this.in_frame(&frame, |this| {
            let args =
                params(&source.function.sig).map(|param| this.any_value(&this.shape(&param.ty)?));
            let args = args.collect::<Res<_>>()?;
            this.enter(source, args).map(|_| Vec::new())
        })
    })
}

/// A library function on scalars, where `T` stands for `ty`, and `U` and `S` for its integer twins.
pub(crate) fn lower_library(function: &ItemFn, ty: Scalar) -> syn::Result<Lowered> {
    let mut lowerer = Lowerer::new(Span::call_site());
    let names = ["T", "U", "S"].map(String::from).into();
    let frame = lowerer.frame(None, names, &[ty, ty.unsigned(), ty.signed()]);
    let open = |_| {
        let var = lowerer.types.fresh(super::infer::Class::Any);
        lowerer.new_value(var)
    };
    let params: Vec<_> = function.sig.inputs.iter().map(open).collect();
    let args = params.iter().copied().map(Val::Scalar).collect();
    lowerer.finish(params, |this| {
        Ok(this
            .in_frame(&frame, |this| this.inline(function, args))?
            .scalars())
    })
}

impl Lowerer {
    fn frame(
        &mut self,
        source: Option<Rc<Source>>,
        generic_names: Vec<String>,
        types: &[Scalar],
    ) -> Rc<Frame> {
        let generics = types.iter().map(|ty| self.var_of(*ty)).collect();
        Rc::new(Frame {
            source,
            route: Vec::new(),
            generic_names,
            generics,
        })
    }

    fn kernel(&mut self, source: &Source) -> Res<()> {
        let parameters =
            source.function.sig.inputs.len() - usize::from(self.signature.rng.is_some());
        let mut updated = Vec::new();
        let mut args = (0..parameters)
            .map(|operand| self.argument(operand, &mut updated))
            .collect::<Res<Vec<_>>>()?;
        if let Some(position) = self.signature.rng {
            args.insert(position, self.generator());
        }
        let result = self.inline(&source.function, args)?;
        for (operand, slot, present) in updated {
            let mut store = |this: &mut Self| {
                this.store(operand, &[], &this.slots[slot].clone(), &[]);
                Ok(Val::unit())
            };
            match present {
                Some(present) => self.branch(present, &mut store, &mut |_| Ok(Val::unit()))?,
                None => store(self)?,
            };
        }
        let results = match result {
            Val::Tuple(fields) => fields.to_vec(),
            single => vec![single],
        };
        for (operand, result) in (parameters..).zip(results) {
            self.store(operand, &[], &result, &[]);
        }
        Ok(())
    }

    fn generator(&mut self) -> Val {
        let drawn = self.integer(0, Scalar::U32);
        Val::Rng(self.new_slot(Val::Scalar(drawn)))
    }

    fn view(&mut self, operand: usize) -> Val {
        if self.signature.operands[operand].core.len() == 2 {
            return Val::Matrix(operand);
        }
        Val::Row(Row {
            operand,
            outer: None,
            start: self.size(0),
            len: self.core_len(operand, 0),
        })
    }

    /// What the function receives for an operand. An element that it may update lives in a slot.
    fn argument(
        &mut self,
        operand: usize,
        updated: &mut Vec<(usize, usize, Option<Value>)>,
    ) -> Res<Val> {
        let info = self.signature.operands[operand].clone();
        let present = info
            .optional
            .then(|| self.context(SystemValue::Present(operand), Scalar::Bool));
        let mut value = match (info.core.is_empty(), present) {
            (false, _) => self.view(operand),
            (true, None) => self.load(operand, &[]),
            (true, Some(present)) => self.branch(
                present,
                &mut |this| Ok(this.load(operand, &[])),
                &mut |_| Ok(Val::Unset),
            )?,
        };
        if let Val::Scalar(scalar) = value {
            self.values[scalar.index()].name = Some(info.name.as_str().into());
        }
        if info.core.is_empty() && info.role == Role::InOut {
            let slot = self.new_variable(value);
            updated.push((operand, slot.index, present));
            value = Val::Ref(Rc::new(Place::at(Root::Slot(slot))));
        }
        Ok(present.map_or(value.clone(), |present| {
            Val::Option(present, Rc::new(value))
        }))
    }

    /// A value of this type about which nothing else is known.
    fn any_value(&mut self, shape: &Shape) -> Res<Val> {
        Ok(match shape {
            Shape::Rng => self.generator(),
            Shape::Mut(target) if matches!(**target, Shape::Row(..) | Shape::Rng) => {
                self.any_value(target)?
            }
            Shape::Mut(target) => {
                let value = self.any_value(target)?;
                Val::Ref(Rc::new(Place::at(Root::Slot(self.new_variable(value)))))
            }
            Shape::Option(content) => {
                let present = self.any_value(&Shape::Number(Number::Known(Scalar::Bool)))?;
                Val::Option(self.scalar(present)?, Rc::new(self.any_value(content)?))
            }
            Shape::Tuple(fields) => Val::tuple(
                fields
                    .iter()
                    .map(|field| self.any_value(field))
                    .collect::<Res<_>>()?,
            ),
            Shape::Array(element, Some(len)) => Val::array(
                (0..*len)
                    .map(|_| self.any_value(element))
                    .collect::<Res<_>>()?,
            ),
            Shape::Row(element, rank) => self.any_row(element, *rank)?,
            _ => self.results(shape, |this, vars| {
                vars.iter().map(|var| this.new_value(*var)).collect()
            })?,
        })
    }

    fn any_row(&mut self, element: &Shape, rank: usize) -> Res<Val> {
        let (lengths, complex, var) = self.table_layout(element)?;
        let Some(fixed) = lengths.into_iter().collect() else {
            return self.error(
                "a row cannot hold rows",
                "take `&[[T; N]]`, or a two-dimensional view",
            );
        };
        let operand = Operand {
            core: vec![0; rank],
            fixed,
            complex,
            ..Operand::new(String::new(), Role::InOut, self.types.resolve(var))
        };
        self.signature.operands.push(operand);
        Ok(self.view(self.signature.operands.len() - 1))
    }
}
