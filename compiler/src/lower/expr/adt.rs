//! Struct literals, and the `?` operator.

use std::rc::Rc;

use syn::ExprStruct;

use crate::lower::control::{Jump, skip};
use crate::lower::{AdtDef, FALSE, Lowerer, Res, Stop, SymValue, Ty};

impl Lowerer {
    pub(super) fn struct_expr(&mut self, literal: &ExprStruct, expected: &Ty) -> Res<SymValue> {
        let Some((Ty::Adt(def, args), variant)) = self.variant_at(&literal.path)? else {
            return Err(self.generics().unknown_type(&literal.path, 0).into());
        };
        let (ty, types) = self.expected_fields(&def, &args, expected);
        let field = |field: &syn::FieldValue| {
            let ty = def
                .field(variant, &field.member)
                .map_or(&Ty::Infer, |part| &types[part]);
            Ok((field.member.clone(), self.expr_as(&field.expr, ty)?))
        };
        let mut fields = literal.fields.iter().map(field).collect::<Res<Vec<_>>>()?;
        if let Some(rest) = &literal.rest {
            let rest = self.expr_as(rest, &ty)?;
            let rest = self.ascribe(rest, &ty)?;
            let given = Vec::from_iter(fields.iter().map(|(member, _)| def.field(variant, member)));
            for (part, value) in rest
                .parts()
                .into_iter()
                .flat_map(|parts| parts.iter())
                .enumerate()
            {
                let member = def.member(part).filter(|_| !given.contains(&Some(part)));
                fields.extend(member.map(|member| (member, value.clone())));
            }
        }
        self.blame(literal.brace_token.span.join());
        self.construct(&ty, variant, fields)
    }

    /// The type of a value that is about to be constructed, and those of its parts.
    pub(super) fn expected_fields(
        &mut self,
        def: &Rc<AdtDef>,
        args: &[Ty],
        expected: &Ty,
    ) -> (Ty, Vec<Ty>) {
        let args = self.types.instantiate(def, args);
        let ty = Ty::Adt(def.clone(), args.clone());
        if matches!(self.types.deep(expected), Ty::Adt(wanted, _) if wanted == *def) {
            let _ = self.types.unify(expected, &ty);
        }
        (ty, def.field_types(&args).collect())
    }

    /// `option?`.
    pub(super) fn try_expr(&mut self, attempt: &syn::ExprTry) -> Res<SymValue> {
        let option = self.expr(&attempt.expr)?;
        self.blame(attempt.question_token.span);
        let option = self.deref_value(option)?;
        let parts = match &option {
            SymValue::Adt(def, parts) if def.name == "Option" => parts,
            _ => return self.unexpected("an `Option`", &option),
        };
        let mut leave = |this: &mut Self| {
            let none = SymValue::option(FALSE, SymValue::Unset);
            this.jump(none, |jump| matches!(jump, Jump::Return(_)))
        };
        self.branch(parts[0].scalars()[0], &mut skip, &mut leave)?;
        // `None?` goes no further.
        Some(parts[1].clone())
            .filter(|content| !content.is_unset())
            .ok_or(Stop::Diverged)
    }
}
