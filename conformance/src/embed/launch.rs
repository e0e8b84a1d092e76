//! A batch as the arguments of one call, in lent memory.

use std::borrow::Cow;
use std::iter::repeat_n;

use jagcheck_types::AnyTensor;
use serde_json::{Map, Value, json};

use crate::embed::binding::{Binding, RowsForm, Supply};
use crate::embed::host::Payload;
use crate::memory::allocator::{GuardedAllocator, View};
use crate::memory::buffer::Buffer;
use crate::memory::violation::item_bytes;
use crate::model::layout::Layout;
use crate::op::tensors::tensor_of;
use crate::rowwise::batch::{Batch, Hollow, Repeat};
use crate::rowwise::input::Input;
use crate::rowwise::op::RowOp;
use crate::rowwise::signature::{Role, dtype_of};

const HOLLOW_ALIGNMENT: usize = 64;
const MOST_ROW_IDS: usize = 1 << 24;

/// Gathers the buffers of a [`Payload`]. Each method gives `None` if memory runs out.
pub struct Packer<'a> {
    allocator: &'a mut GuardedAllocator,
    buffers: Vec<Buffer>,
}

impl<'a> Packer<'a> {
    pub fn new(allocator: &'a mut GuardedAllocator) -> Self {
        Self { allocator, buffers: Vec::new() }
    }

    pub fn seal(self, json: &Value) -> Payload {
        Payload { json: json.to_string(), buffers: self.buffers }
    }

    pub fn launch(&mut self, op: &RowOp, binding: &Binding, batch: &Batch) -> Option<Value> {
        let signature = &op.signature;
        let batch = &*match batch.hollow {
            Some(Hollow { rows, length }) => {
                let lengths = batch.lengths.keys().map(|axis| (axis.clone(), vec![length; rows]));
                Cow::Owned(Batch { lengths: lengths.collect(), ..batch.clone() })
            }
            None => Cow::Borrowed(batch),
        };
        let (mut tensors, mut numbers, mut outputs) = (Map::new(), Map::new(), Vec::new());
        for (name, supply) in &binding.0 {
            let key = name.clone();
            match supply {
                Supply::Tensor(at) => {
                    tensors.insert(key, self.argument(name, &signature.arguments[*at].1, batch)?)
                }
                Supply::Option => {
                    numbers.extend(batch.options.get(name).map(|it| (key, it.clone())));
                    continue;
                }
                Supply::Width(axis) => numbers.insert(key, axis.size_in(batch).into()),
                Supply::Rows(RowsForm::MaxLength, axis) => numbers
                    .insert(key, batch.lengths[axis].iter().max().copied().unwrap_or(0).into()),
                // One for each item could take gigabytes.
                Supply::Rows(RowsForm::RowIds, _)
                    if batch.hollow.is_some_and(|it| it.items() > MOST_ROW_IDS) =>
                {
                    return None;
                }
                Supply::Rows(form, axis) => tensors.insert(
                    key,
                    self.input(name, &indices(*form, batch, axis), Layout::Contiguous)?,
                ),
                Supply::Out => {
                    let all = signature.returns.iter().map(|role| self.output(role, batch));
                    outputs = all.collect::<Option<_>>()?;
                    continue;
                }
            };
        }
        let mut upstream = Vec::new();
        for (result, name, role) in signature.upstream() {
            let form = match batch.hollow {
                Some(_) => self.hollow(&name, &role, batch),
                None => self.input(&name, batch.tensor(&name), batch.layout(&name)),
            };
            upstream.push((result, form?));
        }
        let other = match batch.repeat {
            Some(_) => self.launch(op, binding, &Input { signature, batch }.mirrored())?,
            None => Value::Null,
        };
        let contents = match batch.repeat {
            Some(Repeat::ReusedTensors) => {
                self.launch(op, binding, &Batch { repeat: None, ..batch.clone() })?
            }
            _ => Value::Null,
        };
        let differentiated = signature.differentiated.iter().map(|&at| &signature.arguments[at].0);
        Some(json!({
            "tensors": tensors,
            "numbers": numbers,
            "outputs": outputs,
            "results": signature.returns.len(),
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

    fn argument(&mut self, name: &str, role: &Role, batch: &Batch) -> Option<Value> {
        if batch.hollow.is_some() {
            return self.hollow(name, role, batch);
        }
        let (tensor, layout) =
            batch.storage_of_argument(name, role).apply(role, batch.tensor(name));
        self.input(name, &tensor, layout)
    }

    fn output(&mut self, role: &Role, batch: &Batch) -> Option<Value> {
        if batch.hollow.is_some() {
            return self.hollow("out", role, batch);
        }
        let shape = batch.storage_of_result(role).shape(&role.shape_in(batch));
        let view = self.allocator.output("out", role.dtype_in(batch), &shape);
        view.map(|view| self.describe(view))
    }

    fn hollow(&mut self, name: &str, role: &Role, batch: &Batch) -> Option<Value> {
        let (dtype, shape) = (role.dtype_in(batch), role.shape_in(batch));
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

fn indices(form: RowsForm, batch: &Batch, axis: &str) -> AnyTensor {
    let lengths = batch.lengths[axis].iter().copied();
    let all: Vec<usize> = match form {
        RowsForm::Offsets => batch.offsets(axis).into_iter().map(|it| it as usize).collect(),
        RowsForm::RowIds => lengths.enumerate().flat_map(|(row, it)| repeat_n(row, it)).collect(),
        _ => lengths.collect(),
    };
    tensor_of(dtype_of(batch.index_dtype), &[all.len()], all.iter().map(|&it| it as f64))
}
