//! A batch as the arguments of one call, in lent memory.

use std::borrow::Cow;
use std::iter::repeat_n;

use jagcheck_types::{AnyTensor, DType};
use serde_json::{Map, Value, json};

use crate::embed::binding::{Binding, PagesForm, RowsForm, Supply};
use crate::embed::host::Payload;
use crate::memory::allocator::GuardedAllocator;
use crate::memory::buffer::Buffer;
use crate::memory::view::View;
use crate::memory::violation::item_bytes;
use crate::model::layout::Layout;
use crate::op::tensors::{from_bytes, from_lanes};
use crate::rowwise::batch::{Batch, Hollow, Repeat, offsets_of};
use crate::rowwise::op::RowOp;
use crate::rowwise::pages::Pages;
use crate::rowwise::role::{Role, dtype_of};
use crate::rowwise::stored::SpareRows;

const HOLLOW_ALIGNMENT: usize = 64;
/// In a hollow case, an index for each of more items could take gigabytes.
const MOST_INDICES: usize = 1 << 24;

/// Gathers the buffers of a [`Payload`]. Each method gives `None` if memory runs out.
pub struct Packer<'a> {
    allocator: &'a mut GuardedAllocator,
    buffers: Vec<Buffer>,
    /// Those of the first launch come first.
    pub updates: Vec<Update>,
}

/// An argument that the kernel updates. It is lent as any input is, so a write beside it shows.
pub struct Update {
    name: String,
    view: View,
    before: AnyTensor,
}

impl Update {
    /// Takes out what the kernel has left, and puts back what it was given. With it comes its name.
    pub fn take(self) -> (String, AnyTensor) {
        let Self { name, view, before } = self;
        let mut bytes = before.as_bytes().unwrap_or_default().to_vec();
        view.swap(&mut bytes);
        if before.dtype() == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        (name, from_bytes(before.dtype(), before.shape(), &bytes).expect("any bytes are numbers"))
    }
}

/// One call of a kernel.
struct Call<'a> {
    op: &'a RowOp,
    batch: &'a Batch,
    pools: Vec<Pages<'a>>,
}

impl<'a> Packer<'a> {
    pub fn new(allocator: &'a mut GuardedAllocator) -> Self {
        Self { allocator, buffers: Vec::new(), updates: Vec::new() }
    }

    pub fn seal(self, json: &Value) -> Payload {
        Payload { json: json.to_string(), buffers: self.buffers }
    }

    pub fn launch(&mut self, op: &RowOp, binding: &Binding, batch: &Batch) -> Option<Value> {
        let signature = &op.signature;
        let batch = &*with_hollow_rows(binding, batch)?;
        let pools = batch.pools.iter().map(|pool| Pages::new(batch, pool)).collect();
        let call = &Call { op, batch, pools };
        let (mut tensors, mut numbers, mut outputs) = (Map::new(), Map::new(), Vec::new());
        for (name, role) in signature.arguments.iter().filter(|(name, _)| binding.names(name)) {
            tensors.insert(name.clone(), self.argument(call, name, role)?);
        }
        for (name, supply) in &binding.0 {
            match supply {
                Supply::Tensor(_) => {}
                Supply::Option => {
                    numbers.extend(call.option(name).map(|value| (name.clone(), value)))
                }
                Supply::Out => {
                    let all = signature.returned().iter().map(|role| self.output(role, batch));
                    outputs = all.collect::<Option<_>>()?;
                }
                _ => match call.index(supply)? {
                    Index::Number(number) => _ = numbers.insert(name.clone(), number.into()),
                    Index::Tensor(shape, all) => {
                        let mut all = all.into_iter().map(|index| index as u64);
                        let tensor = from_lanes(dtype_of(batch.index_dtype), &shape, &mut || {
                            all.next().unwrap_or(0)
                        });
                        tensors
                            .insert(name.clone(), self.input(name, &tensor, Layout::Contiguous)?);
                    }
                },
            }
        }
        let mut upstream = Vec::new();
        for (result, name, role) in signature.upstream() {
            let form = match batch.hollow {
                Some(_) => self.hollow(&name, role.dtype_in(batch), role.shape_in(batch)),
                None => self.input(&name, batch.tensor(&name), batch.layout(&name)),
            };
            upstream.push((result, form?));
        }
        let other = match batch.repeat {
            Some(_) => self.launch(op, binding, &op.input(batch).mirrored())?,
            None => Value::Null,
        };
        let contents = match batch.repeat {
            Some(Repeat::ReusedTensors) => {
                self.launch(op, binding, &Batch { repeat: None, ..batch.clone() })?
            }
            _ => Value::Null,
        };
        let differentiated = signature.differentiated.iter().map(|&at| &signature.arguments[at].0);
        let ranks = signature.returned().iter().map(|role| role.shape_in(batch).len());
        Some(json!({
            "tensors": tensors,
            "numbers": numbers,
            "outputs": outputs,
            "ranks": ranks.collect::<Vec<_>>(),
            "updated": signature.updated().collect::<Vec<_>>(),
            "upstream": upstream,
            "other": other,
            "contents": contents,
            "schedule": batch.schedule,
            "is_hollow": batch.hollow.is_some(),
            "differentiated": differentiated.collect::<Vec<_>>(),
        }))
    }

    pub fn input(&mut self, name: &str, tensor: &AnyTensor, layout: Layout) -> Option<Value> {
        self.allocator.input(name, tensor, layout).map(|view| self.describe(view))
    }

    fn argument(
        &mut self,
        call @ Call { op, batch, .. }: &Call,
        name: &str,
        role: &Role,
    ) -> Option<Value> {
        let pages = call.pages_of(name);
        if batch.hollow.is_some() {
            let shape = pages.map_or_else(|| role.shape_in(batch), |pages| pages.shape(name));
            return self.hollow(name, role.dtype_in(batch), shape);
        }
        let (tensor, layout) = match pages {
            Some(pages) => (
                pages.pool_from(name, &|row| op.first_needed(batch, name, row)),
                Layout::Contiguous,
            ),
            None => SpareRows::of(role, batch).apply(role, batch.tensor(name), batch.layout(name)),
        };
        let gap = pages.map_or(0, |pages| pages.first);
        let view = match gap {
            0 => self.allocator.input(name, &tensor, layout)?,
            _ => self.allocator.input_after_gap(name, &tensor, gap)?,
        };
        self.updates.extend(role.is_updated.then(|| Update {
            name: name.into(),
            view: view.clone(),
            before: tensor,
        }));
        let mut form = self.describe(view);
        form["gap"] = gap.into();
        Some(form)
    }

    fn output(&mut self, role: &Role, batch: &Batch) -> Option<Value> {
        let (dtype, shape) = (role.dtype_in(batch), role.shape_in(batch));
        if batch.hollow.is_some() {
            return self.hollow("out", dtype, shape);
        }
        let view = self.allocator.output("out", dtype, &SpareRows::of(role, batch).shape(&shape));
        view.map(|view| self.describe(view))
    }

    fn hollow(&mut self, name: &str, dtype: DType, shape: Vec<usize>) -> Option<Value> {
        let count = shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size))?;
        let buffer =
            self.allocator.allocate(name, [count, item_bytes(dtype)], HOLLOW_ALIGNMENT, true)?;
        let strides = Layout::Contiguous.strides(&shape);
        let mut form = self.describe(View { buffer, dtype, shape, strides });
        form["is_hollow"] = true.into();
        Some(form)
    }

    fn describe(&mut self, View { buffer, dtype, shape, strides }: View) -> Value {
        self.buffers.push(buffer);
        json!({
            "buffer": self.buffers.len() - 1,
            "dtype": dtype.to_string(),
            "item_bytes": item_bytes(dtype),
            "shape": shape,
            "strides": strides.steps,
            "offset": strides.offset,
        })
    }
}

/// `None` if its indices would be too many.
fn with_hollow_rows<'a>(binding: &Binding, batch: &'a Batch) -> Option<Cow<'a, Batch>> {
    let Some(hollow @ Hollow { rows, length }) = batch.hollow else {
        return Some(Cow::Borrowed(batch));
    };
    let has_row_ids = binding.0.iter().any(|it| matches!(it.1, Supply::Rows(RowsForm::RowIds, _)));
    let has_pages = batch.pools.iter().any(|pool| pool.axis.is_some());
    if (has_row_ids || has_pages) && hollow.items() > MOST_INDICES {
        return None;
    }
    let lengths = batch.lengths.keys().map(|axis| (axis.clone(), vec![length; rows]));
    Some(Cow::Owned(Batch { lengths: lengths.collect(), ..batch.clone() }))
}

/// What tells a kernel of the sizes, the rows or the pages.
enum Index {
    Number(usize),
    /// With its shape.
    Tensor(Vec<usize>, Vec<i64>),
}

impl Call<'_> {
    fn pages_of(&self, name: &str) -> Option<&Pages<'_>> {
        self.pools.iter().find(|pages| pages.pool.tensors.contains_key(name))
    }

    /// A case holds a padding that is not finite as text, which an own op could mean as text.
    fn option(&self, name: &str) -> Option<Value> {
        let value = self.batch.options.get(name)?;
        let is_float = self.op.definition().is_some() && name == "padding" && value.is_string();
        Some(if is_float { json!({"float": value}) } else { value.clone() })
    }

    /// `None` for a supply that is none.
    fn index(&self, supply: &Supply) -> Option<Index> {
        let list = |all: Vec<i64>| Index::Tensor(vec![all.len()], all);
        Some(match supply {
            Supply::Size(axis) => Index::Number(axis.size_in(self.batch)),
            Supply::Rows(form, axis) => {
                let lengths = self.batch.lengths_on(axis);
                match form {
                    RowsForm::Offsets => list(offsets_of(&lengths)),
                    RowsForm::Lengths => {
                        list(lengths.iter().map(|&length| length as i64).collect())
                    }
                    RowsForm::RowIds => list(
                        (0..).zip(&*lengths).flat_map(|(row, &it)| repeat_n(row, it)).collect(),
                    ),
                    RowsForm::MaxLength => {
                        Index::Number(lengths.iter().copied().max().unwrap_or(0))
                    }
                }
            }
            Supply::Pages(form, name) => {
                let pages = self.pages_of(name)?;
                match form {
                    PagesForm::Table => {
                        let table = pages.table();
                        Index::Tensor(table.shape().into(), table.data().into())
                    }
                    PagesForm::Ids => list(pages.page_ids()),
                    PagesForm::Offsets => list(pages.page_offsets()),
                    PagesForm::Slots => list(pages.slots()),
                    PagesForm::Size => Index::Number(pages.page_size()),
                }
            }
            Supply::Tensor(_) | Supply::Option | Supply::Out => return None,
        })
    }
}
