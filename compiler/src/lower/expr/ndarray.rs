//! The methods of ndarray's views.

use syn::{Expr, ExprMethodCall};

use crate::ir::{Addressing, FailureKind, Op, Scalar, Value};
use crate::lower::{InlineFrame, Lowerer, Place, Res, SymValue, Ty, View};
use crate::syntax::axis_argument;

impl Lowerer {
    /// The arguments of a method call. A view's `Axis(k)` stands for `k`.
    pub(super) fn method_arguments<'c>(
        &mut self,
        receiver: &Place,
        call: &'c ExprMethodCall,
    ) -> Res<Vec<&'c Expr>> {
        let mut args = Vec::from_iter(&call.args);
        if let Some(axis) = axis_argument(call)
            && let (_, SymValue::View(_)) = self.autoderef(receiver.clone())?
        {
            args[0] = axis;
        }
        Ok(args)
    }

    /// The methods that a slice lacks. A view of rank 1 has a slice's methods too.
    pub(super) fn view_method(
        &mut self,
        view: &View,
        name: &str,
        args: &[SymValue],
    ) -> Res<Option<SymValue>> {
        match (name, args, view.is_slice) {
            ("to_vec", [], _) if view.rank() == 1 => return self.copy_to_vec(view).map(Some),
            ("as_mut_slice", [], true) => return Ok(Some(SymValue::View(view.clone()))),
            (_, _, true) => return Ok(None),
            _ => {}
        }
        let shape = Vec::from_iter(view.shape());
        let (lengths, rank) = (shape.iter().copied().map(SymValue::from), shape.len());
        let is_mutable = name.ends_with("_mut");
        Ok(Some(
            match (name.trim_end_matches("_mut"), args, &shape[..]) {
                ("nrows", [], [len, _]) | ("ncols", [], [_, len]) | ("dim", [], [len]) => {
                    (*len).into()
                }
                ("dim", [], _) => SymValue::tuple(lengths.collect()),
                ("shape", [], _) => SymValue::array(lengths.collect()),
                ("ndim", [], _) => self.size(rank).into(),
                ("len_of", [axis], _) => shape[self.axis_number(axis, rank)?].into(),
                ("is_empty", [], [_, _, ..]) => {
                    let len = self.item_count(view);
                    self.op_by(Op::Eq, len, 0).into()
                }
                ("view", [], _) => SymValue::View(view.clone()),
                ("row", [index], [_, _]) => self.checked_part(view, 0, index)?,
                ("column", [index], [_, _]) => self.checked_part(view, 1, index)?,
                ("index_axis", [axis, index], [_, _, ..]) => {
                    let axis = self.axis_number(axis, rank)?;
                    self.checked_part(view, axis, index)?
                }
                ("rows", [], _) => self.parts_of(view, |axis| axis + 1 == rank)?,
                ("columns", [], _) => self.parts_of(view, |axis| axis == 0)?,
                ("outer_iter", [], [_, _, ..]) => self.parts_of(view, |axis| axis != 0)?,
                ("axis_iter", [along], [_, _, ..]) => {
                    let along = self.axis_number(along, rank)?;
                    self.parts_of(view, |axis| axis != along)?
                }
                ("get", [SymValue::Array(indices) | SymValue::Tuple(indices)], _)
                    if indices.len() == rank && (!is_mutable || self.is_shared(view)) =>
                {
                    self.entry_if_inside(view, indices, is_mutable)?
                }
                ("get", [index @ SymValue::Scalar(_)], [_])
                    if is_mutable && self.is_shared(view) =>
                {
                    self.entry_if_inside(view, std::slice::from_ref(index), true)?
                }
                ("sum" | "product", [], _) => {
                    let entries = self.elements(Place::of(SymValue::View(view.clone())), false)?;
                    self.total(SymValue::Iter(entries), name)?
                }
                ("fill", [value], [_, _, ..]) => {
                    let entries = self.elements(Place::of(SymValue::View(view.clone())), true)?;
                    self.repeat(entries.count, &mut |this, index| {
                        let entry = this.element(Place::of(SymValue::View(view.clone())), index)?;
                        this.write(&entry, value.clone())
                    })?
                }
                ("as_slice", [], _) => self.as_slice(view)?,
                ("dot", [other], [_]) => self.dot(view, other.clone())?,
                _ => return Ok(None),
            },
        ))
    }

    fn axis_number(&mut self, axis: &SymValue, rank: usize) -> Res<usize> {
        let number = self.scalar_of(axis, Scalar::Usize)?;
        match self.known(number) {
            Some(axis) if axis < rank => Ok(axis),
            Some(axis) => self.error(
                format!("a view of rank {rank} has no axis {axis}"),
                "count the axes from `Axis(0)`",
            ),
            None => self.error(
                "an axis must be a literal in a kernel",
                "write it as in `Axis(0)`, or index `shape()`",
            ),
        }
    }

    /// The part of a view at an index along one of its axes.
    fn checked_part(&mut self, view: &View, axis: usize, index: &SymValue) -> Res<SymValue> {
        let len = view.shape().nth(axis).expect("the view has that axis");
        let index = self.checked_index(index, len)?;
        Ok(SymValue::View(self.narrowed(view, axis, index, None)))
    }

    /// An iterator over the parts of a view, each of which has the axes that pass the test.
    fn parts_of(&mut self, view: &View, is_kept: impl Fn(usize) -> bool) -> Res<SymValue> {
        let mut view = view.clone();
        for (number, axis) in view.free_axes().enumerate() {
            axis.in_item = is_kept(number);
        }
        let parts = self.elements(Place::of(SymValue::View(view)), false)?;
        Ok(SymValue::Iter(parts))
    }

    /// `get`, or `get_mut` of a shared output.
    fn entry_if_inside(
        &mut self,
        view: &View,
        indices: &[SymValue],
        is_mutable: bool,
    ) -> Res<SymValue> {
        let (mut entry, mut inside) = (view.clone(), None::<Value>);
        for (index, len) in indices.iter().zip(view.shape()) {
            let index = self.scalar_of(index, Scalar::Usize)?;
            let below = self.op(Op::Lt, &[index, len]);
            inside = Some(inside.map_or(below, |all| self.op(Op::And, &[all, below])));
            entry = self.subview(&entry, index, None);
        }
        let (entry, inside) = (entry.into_place(), inside.expect("a view has an axis"));
        // No load of a shared output survives lowering, so its place may be named before the test.
        if is_mutable {
            return Ok(SymValue::option(inside, entry.borrow()));
        }
        let mut found = |this: &mut Self| Ok(SymValue::option(inside, this.read(&entry)?));
        self.branch(inside, &mut found, &mut |_| {
            Ok(SymValue::option(inside, SymValue::Unset))
        })
    }

    /// The dot product of two views of rank 1.
    fn dot(&mut self, left: &View, right: SymValue) -> Res<SymValue> {
        let right = match self.deref_value(right)? {
            SymValue::View(right) if right.rank() == 1 => right,
            other => return self.unexpected("a view of rank 1", &other),
        };
        let lengths = Vec::from_iter(left.shape().chain(right.shape()));
        let are_equal = self.op(Op::Eq, &lengths);
        self.check(FailureKind::Other, are_equal, "`dot` needs equal lengths");
        let left = self.elements(Place::of(SymValue::View(left.clone())), false)?;
        let right = self.elements(Place::of(SymValue::View(right)), false)?;
        let pairs = Place::of(SymValue::Iter(self.zip(&left, right)?.into()));
        // The closure is the compiler's own, as the library's are.
        let times = self.in_frame(InlineFrame::default(), |this| {
            this.closure(&syn::parse_quote!(|(a, b)| a * b))
        })?;
        let terms = self.method(pairs, "map", vec![times], &Ty::Infer)?;
        self.total(terms, "sum")
    }

    /// `sum` or `product` of an iterator, as ndarray computes it.
    fn total(&mut self, terms: SymValue, name: &str) -> Res<SymValue> {
        let total = self.method(Place::of(terms), name, Vec::new(), &Ty::Infer)?;
        match total {
            // Unlike an iterator's sum, ndarray's starts at +0.
            SymValue::Scalar(total) if name == "sum" => {
                let zero = self.zero(self.var(total));
                self.operation_named("add", &[zero, total])
            }
            other => Ok(other),
        }
    }

    /// The plain function's answer depends on the strides, which are certain only along a row.
    fn as_slice(&mut self, view: &View) -> Res<SymValue> {
        let is_row = |at: usize| self.signature.operands[at].addressing == Addressing::PerRow;
        let is_last_axis = view.rank() == 1 && view.axes[view.axes.len() - 1].len.is_some();
        if !(is_last_axis && view.operand().is_some_and(is_row)) {
            return self.error(
                "this view may have any strides, so `as_slice` could give `None`",
                "index the view or use its `iter`, or take a `&[T]`",
            );
        }
        let present = self.boolean(true);
        let slice = View {
            is_slice: true,
            ..view.clone()
        };
        Ok(SymValue::option(present, SymValue::View(slice)))
    }
}
