//! The one walk over nested containers, which reads each of them once.

use std::ops::Range;

use jagcheck_optimized::Error;
use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyMemoryView, PyTuple};
use smallvec::{SmallVec, smallvec};

use crate::array::{self, Descr, Layout, MAX_RANK, NdArray};
use crate::claims::overlap;
use crate::containers::plain_lists::uniform_length;
use crate::containers::{Data, Nulls, Reader, is_nan};
use crate::error::{Raised, Result};

pub enum Container<'py> {
    /// Arrays of objects are among these.
    Sequence(Bound<'py, PyAny>),
    Array(NdArray<'py>, Nulls),
}

pub struct Node<'py> {
    pub container: Container<'py>,
    /// A sequence has only its length.
    pub shape: SmallVec<[usize; 2]>,
    /// The axis of the result that its first axis lies along.
    pub(super) depth: usize,
    /// At first, its index in its parent.
    pub position: usize,
}

impl Node<'_> {
    /// The least rank of a result that has it.
    pub(super) fn rank(&self) -> usize {
        self.depth + self.shape.len()
    }

    pub(super) fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The addresses of its items, if it is an array.
    pub(super) fn extent(&self) -> Option<Range<usize>> {
        match &self.container {
            Container::Sequence(sequence) => sequence.cast().ok().map(|it| Layout::of(it).extent),
            Container::Array(array, _) => Some(Layout::of(array).extent),
        }
    }
}

/// An item, and the outermost row that it is in.
pub struct Sighting<'py> {
    pub item: Bound<'py, PyAny>,
    pub row: usize,
}

/// The first of each kind among the children of the sequences at one depth.
#[derive(Default)]
pub struct Children<'py> {
    pub item: Option<Sighting<'py>>,
    null: Option<usize>,
    /// pandas has NaN for a missing row or string, so what it is depends on the others.
    pub nan: Option<Sighting<'py>>,
}

#[derive(Default)]
pub struct Survey<'py> {
    /// Each container, followed by those within it.
    pub nodes: Vec<Node<'py>>,
    /// By the depth of their parents.
    pub children: Vec<Children<'py>>,
    /// One item of each type.
    pub specimens: Vec<Bound<'py, PyAny>>,
    pub array_dtypes: Vec<Descr<'py>>,
    pub empty_array_dtypes: Vec<Descr<'py>>,
    first_masked_row: Option<usize>,
    reader: Reader<'py>,
    /// The addresses of `out`, which is filled with the default before any item is read.
    out: Option<Range<usize>>,
}

impl<'py> Survey<'py> {
    pub fn of(values: &Bound<'py, PyAny>, out: Option<Range<usize>>) -> Result<Self> {
        let mut survey = Self { out, ..Self::default() };
        match Data::of(values)? {
            Data::Sequence(rows) => survey.visit_sequence(rows, 0, 0, None)?,
            Data::Array(array, nulls) if holds_rows(&array) => {
                survey.visit_array(array, nulls, 0, 0, None)?
            }
            // With every row missing, pandas has a column of floats.
            Data::Array(array, _) if is_all_nan(&array)? => {
                survey.visit_sequence(array.call_method0("tolist")?, 0, 0, None)?
            }
            _ => {
                return Err(Raised::kind(format!(
                    "with no splits, values must hold rows, which this {} does not",
                    values.get_type().name()?
                )));
            }
        }
        Ok(survey)
    }

    /// A null is an empty row on a ragged axis, and a null item further in.
    pub fn first_row_with_null(
        &self,
        ragged_rank: usize,
        rank: usize,
        is_text: bool,
    ) -> Option<usize> {
        let rows =
            self.children.iter().enumerate().skip(ragged_rank).flat_map(|(depth, children)| {
                let nan = children.nan.as_ref().filter(|_| is_text || depth + 1 < rank);
                [children.null, nan.map(|it| it.row)]
            });
        rows.chain([self.first_masked_row]).flatten().min()
    }

    /// `row` is the outermost one that it is in, unless it is the whole.
    fn visit_sequence(
        &mut self,
        sequence: Bound<'py, PyAny>,
        depth: usize,
        position: usize,
        row: Option<usize>,
    ) -> Result<()> {
        // This also ends the walk of a list that holds itself.
        check_rank(depth + 1)?;
        self.check_apart(&sequence)?;
        if self.children.len() <= depth {
            self.children.resize_with(depth + 1, Children::default);
        }
        let (own, container) = (self.nodes.len(), Container::Sequence(sequence.clone()));
        self.nodes.push(Node { container, shape: smallvec![0], depth, position });
        let (mut length, mut item_type) = (0, None);
        for child in sequence.try_iter()? {
            let child = child?;
            if item_type != Some(child.get_type_ptr())
                && self.visit_child(&child, depth, length, row.unwrap_or(length))?
            {
                item_type = Some(child.get_type_ptr());
                if let Some(all) = (length == 0).then(|| uniform_length(&sequence)).flatten() {
                    length = all;
                    break;
                }
            }
            length += 1;
        }
        self.nodes[own].shape[0] = length;
        Ok(())
    }

    /// Whether other objects of its type are items too, with nothing more to tell.
    fn visit_child(
        &mut self,
        child: &Bound<'py, PyAny>,
        depth: usize,
        position: usize,
        row: usize,
    ) -> Result<bool> {
        let found = &mut self.children[depth];
        match Data::read(child, &mut self.reader)? {
            Data::Null => _ = found.null.get_or_insert(row),
            Data::Item(item) if is_nan(&item) => {
                _ = found.nan.get_or_insert(Sighting { item, row })
            }
            Data::Item(item) => {
                found.item.get_or_insert_with(|| Sighting { item: item.clone(), row });
                if !self.specimens.iter().any(|it| it.get_type_ptr() == item.get_type_ptr()) {
                    self.specimens.push(item.clone());
                }
                return Ok(item.is(child));
            }
            Data::Sequence(sequence) => {
                self.visit_sequence(sequence, depth + 1, position, Some(row))?
            }
            Data::Array(array, nulls) => {
                self.visit_array(array, nulls, depth + 1, position, Some(row))?
            }
        }
        Ok(false)
    }

    fn visit_array(
        &mut self,
        array: NdArray<'py>,
        nulls: Nulls,
        depth: usize,
        position: usize,
        row: Option<usize>,
    ) -> Result<()> {
        let Layout { shape, dtype, .. } = Layout::of(&array);
        check_rank(depth + shape.len())?;
        self.check_apart(&array)?;
        if dtype.has_object() && !shape.is_empty() {
            let objects = if nulls.first().is_some() {
                nulls.filled_with_none(&array)?
            } else {
                array.into_any()
            };
            return self.visit_sequence(objects, depth, position, row);
        }
        // `np.array([])` is float64, whatever the other rows are.
        if *shape != [0] || dtype.char() != b'd' {
            let dtypes = if shape.contains(&0) {
                &mut self.empty_array_dtypes
            } else {
                &mut self.array_dtypes
            };
            if !dtypes.iter().any(|it| it.is_equiv_to(&dtype)) {
                dtypes.push(dtype);
            }
        }
        if let Some(first) = nulls.first() {
            let row_elements = shape.iter().skip(1).product::<usize>().max(1);
            self.first_masked_row.get_or_insert(row.unwrap_or(first / row_elements));
        }
        match row {
            Some(row) if shape.is_empty() => {
                self.children[depth - 1]
                    .item
                    .get_or_insert(Sighting { item: array.into_any(), row });
            }
            _ => {
                let (container, shape) =
                    (Container::Array(array, nulls), SmallVec::from_slice(&shape));
                self.nodes.push(Node { container, shape, depth, position });
            }
        }
        Ok(())
    }

    /// Refuses an array, or a buffer such as a `memoryview`, that lies in `out`.
    fn check_apart(&self, object: &Bound<'py, PyAny>) -> Result<()> {
        let Some(out) = &self.out else { return Ok(()) };
        let array = match object.cast() {
            Ok(array) => Ok(array.clone()),
            Err(_) if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() => {
                return Ok(());
            }
            Err(_) => PyMemoryView::from(object).and_then(|buffer| array::as_array(&buffer)),
        };
        match array.is_ok_and(|array| overlap(&Layout::of(&array).extent, out)) {
            true => Err(Raised::value("out overlaps an input")),
            false => Ok(()),
        }
    }
}

fn holds_rows(array: &NdArray) -> bool {
    let Layout { shape, dtype, .. } = Layout::of(array);
    shape.len() > usize::from(!dtype.has_object())
}

fn is_all_nan(array: &NdArray) -> PyResult<bool> {
    let is_nan = || array.call_method1("__ne__", (array,))?.call_method0("all")?.is_truthy();
    Ok(Layout::of(array).shape.len() == 1 && is_nan()?)
}

fn check_rank(rank: usize) -> Result<()> {
    match rank <= MAX_RANK {
        true => Ok(()),
        false => Err(Error::RankLimit { rank, limit: MAX_RANK }.into()),
    }
}
