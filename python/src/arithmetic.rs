//! Arithmetic over rows.

mod widened;

use jagcheck_optimized::{
    AttentionOptions, DType, Element, Indices, Kernels, Reduction, TensorView, with_element,
};
use numpy::PyArrayDescr;
use pyo3::prelude::*;

use self::widened::{Narrow, Sums, sum_dtype};
use crate::arguments::{count, indices, integer, optional_integer, read_offsets};
use crate::array::{Array, Out, Start, dtype_of, expect_dtype, name_of};
use crate::containers::plain_array;
use crate::cuda::{Call, OverRows};
use crate::error::{Raised, Result};
use crate::framework::Framework;
use crate::threads::Threads;

type Answer<'py> = Result<Bound<'py, PyAny>>;

/// Packed arrays of one dtype, which is an integer or a float.
struct Operands<'py, const N: usize> {
    arrays: Vec<Array<'py>>,
    dtype: DType,
}

impl<'py, const N: usize> Operands<'py, N> {
    fn read(operation: &str, given: [(&str, &Bound<'py, PyAny>); N]) -> Result<Self> {
        if Call::begin(given[0].1)?.is_some() {
            return Err(Raised::kind(format!(
                "{operation} has no CUDA kernel, so move its tensors to the CPU first"
            )));
        }
        let arrays = given.iter().map(|(name, array)| plain_array(name, array)?.packed());
        Self::of(operation, given.map(|(name, _)| name), arrays.collect::<Result<_>>()?)
    }

    fn of(operation: &str, names: [&str; N], arrays: Vec<Array<'py>>) -> Result<Self> {
        let expected = arrays[0].dtype();
        for (name, array) in names.iter().zip(&arrays) {
            expect_dtype(name, array.dtype(), expected)?;
        }
        let dtype = dtype_of(expected)
            .filter(|it| !matches!(it, DType::Bool | DType::Complex64 | DType::Complex128))
            .ok_or_else(|| {
                Raised::kind(format!("{operation} does not support dtype {}", name_of(expected)))
            })?;
        Ok(Self { arrays, dtype })
    }

    fn shapes(&self) -> [&[usize]; N] {
        std::array::from_fn(|position| self.arrays[position].shape())
    }

    /// `shape` is that of the result. If the ranks are wrong any will do, since the kernel refuses them.
    fn run<T: Element>(
        &self,
        framework: Framework,
        threads: i64,
        shape: &[usize],
        kernel: impl FnOnce(Kernels, [TensorView<T>; N], &mut [T]) -> jagcheck_optimized::Result<()>
        + Send,
    ) -> Answer<'py> {
        // Allocating can run Python code, so it comes before the inputs' bytes are borrowed.
        let mut out = Out::new(shape, self.arrays[0].dtype(), Start::Anything)?;
        let elements = out.elements()?;
        let views = self.arrays.iter().map(|it| Ok(TensorView::new(it.shape(), it.elements()?)?));
        let views = views.collect::<Result<Vec<_>>>()?;
        let py = self.arrays[0].py();
        let views = std::array::from_fn(|position| views[position]);
        Threads::new(threads)?.run(py, |kernels| kernel(kernels, views, elements))?;
        Ok(framework.export(out.into_result())?)
    }
}

/// [`Operands::run`], with the type of their elements.
macro_rules! run {
    ($operands:ident, $framework:expr, $threads:expr, $shape:expr, $kernel:expr) => {
        with_element!(@arms $operands.dtype, T, $operands.run::<T>($framework, $threads, $shape, $kernel);
            Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64,
            Float16 jagcheck_optimized::f16, BFloat16 jagcheck_optimized::bf16,
            Float32 f32, Float64 f64)
    };
}

/// The "sum", "mean", "max" or "min" of each row of `values` [n, ...], as [rows, ...].
///
/// Row i is `values[offsets[i]:offsets[i + 1]]`. An empty row gives 0, NaN, -inf or +inf. Sums of
/// bools and integers have 64 bits.
#[pyfunction]
#[pyo3(
    signature = (values, offsets, reduction, *, framework=Framework::NumPy, threads=1),
    text_signature = "(values, offsets, reduction, *, framework='numpy', threads=1)"
)]
pub fn row_reduce<'py>(
    values: &Bound<'py, PyAny>,
    offsets: &Bound<'py, PyAny>,
    reduction: &str,
    #[pyo3(from_py_with = Framework::named)] framework: Framework,
    #[pyo3(from_py_with = integer)] threads: i64,
) -> Answer<'py> {
    let reduction = reduction.parse()?;
    let is_sum = reduction == Reduction::Sum;
    if let Some(call) = Call::begin(values)? {
        let values = if is_sum { &call.widened(values, sum_dtype)? } else { values };
        return call.over_rows(OverRows::Reduce(reduction), values, offsets);
    }
    let values = plain_array("values", values)?.packed()?;
    if is_sum && let Some(sums) = widened_sums(Sums::OfRows, &values, offsets, threads)? {
        return Ok(framework.export(sums)?);
    }
    let operands = Operands::of("row_reduce", ["values"], vec![values])?;
    let offsets = read_offsets("offsets", offsets)?;
    let offsets = indices(&offsets)?;
    let shape = match operands.shapes() {
        [[_, inner @ ..]] => [&[row_count(offsets)], inner].concat(),
        _ => Vec::new(),
    };
    run!(operands, framework, threads, &shape, |it, [values], out| it
        .row_reduce_into(values, offsets, reduction, out))
}

/// The softmax of `values` [n, ...] along each row. An element of -inf gives 0.
#[pyfunction]
#[pyo3(
    signature = (values, offsets, *, framework=Framework::NumPy, threads=1),
    text_signature = "(values, offsets, *, framework='numpy', threads=1)"
)]
pub fn row_softmax<'py>(
    values: &Bound<'py, PyAny>,
    offsets: &Bound<'py, PyAny>,
    #[pyo3(from_py_with = Framework::named)] framework: Framework,
    #[pyo3(from_py_with = integer)] threads: i64,
) -> Answer<'py> {
    if let Some(call) = Call::begin(values)? {
        return call.over_rows(OverRows::Softmax, values, offsets);
    }
    let operands = Operands::read("row_softmax", [("values", values)])?;
    let offsets = read_offsets("offsets", offsets)?;
    let offsets = indices(&offsets)?;
    let shape = operands.shapes()[0].to_vec();
    run!(operands, framework, threads, &shape, |it, [values], out| it
        .row_softmax_into(values, offsets, out))
}

/// The running sums of `values` [n, ...] along each row, each with its own item.
///
/// Those of bools and integers have 64 bits.
#[pyfunction]
#[pyo3(
    signature = (values, offsets, *, framework=Framework::NumPy, threads=1),
    text_signature = "(values, offsets, *, framework='numpy', threads=1)"
)]
pub fn row_cumsum<'py>(
    values: &Bound<'py, PyAny>,
    offsets: &Bound<'py, PyAny>,
    #[pyo3(from_py_with = Framework::named)] framework: Framework,
    #[pyo3(from_py_with = integer)] threads: i64,
) -> Answer<'py> {
    if let Some(call) = Call::begin(values)? {
        return call.over_rows(OverRows::Cumsum, &call.widened(values, sum_dtype)?, offsets);
    }
    let values = plain_array("values", values)?.packed()?;
    if let Some(sums) = widened_sums(Sums::Running, &values, offsets, threads)? {
        return Ok(framework.export(sums)?);
    }
    let operands = Operands::of("row_cumsum", ["values"], vec![values])?;
    let offsets = read_offsets("offsets", offsets)?;
    let offsets = indices(&offsets)?;
    let shape = operands.shapes()[0].to_vec();
    run!(operands, framework, threads, &shape, |it, [values], out| it
        .row_cumsum_into(values, offsets, out))
}

/// Each row of `values` [n, k] times its matrix of `weights` [rows, k, m], as [n, m].
#[pyfunction]
#[pyo3(
    signature = (values, offsets, weights, *, framework=Framework::NumPy, threads=1),
    text_signature = "(values, offsets, weights, *, framework='numpy', threads=1)"
)]
pub fn row_matmul<'py>(
    values: &Bound<'py, PyAny>,
    offsets: &Bound<'py, PyAny>,
    weights: &Bound<'py, PyAny>,
    #[pyo3(from_py_with = Framework::named)] framework: Framework,
    #[pyo3(from_py_with = integer)] threads: i64,
) -> Answer<'py> {
    let operands = Operands::read("row_matmul", [("values", values), ("weights", weights)])?;
    let offsets = read_offsets("offsets", offsets)?;
    let offsets = indices(&offsets)?;
    let shape = match operands.shapes() {
        [&[n, _], &[_, _, m]] => vec![n, m],
        _ => Vec::new(),
    };
    run!(operands, framework, threads, &shape, |it, [values, weights], out| it
        .row_matmul_into(values, offsets, weights, out))
}

/// `a.T @ b` for each row of `a` [n, k] and `b` [n, m], as [rows, k, m].
#[pyfunction]
#[pyo3(
    signature = (a, b, offsets, *, framework=Framework::NumPy, threads=1),
    text_signature = "(a, b, offsets, *, framework='numpy', threads=1)"
)]
pub fn row_contract<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    offsets: &Bound<'py, PyAny>,
    #[pyo3(from_py_with = Framework::named)] framework: Framework,
    #[pyo3(from_py_with = integer)] threads: i64,
) -> Answer<'py> {
    let operands = Operands::read("row_contract", [("a", a), ("b", b)])?;
    let offsets = read_offsets("offsets", offsets)?;
    let offsets = indices(&offsets)?;
    let shape = match operands.shapes() {
        [&[_, k], &[_, m]] => {
            vec![row_count(offsets), k, m]
        }
        _ => Vec::new(),
    };
    run!(operands, framework, threads, &shape, |it, [a, b], out| it
        .row_contract_into(a, b, offsets, out))
}

/// Attention of each row of `q` [nq, h, d] over that of `k` [nk, g, d] and `v` [nk, g, e].
///
/// The result is [nq, h, e], and no `scale` means 1 / sqrt(d). A row's last query stands level
/// with its last key. With `causal` a query sees no later key, and with `window` only that many
/// earlier ones. A query that sees no key gives 0.
#[pyfunction]
#[pyo3(
    signature = (q, k, v, q_offsets, k_offsets, *, scale=None, causal=false, window=None, framework=Framework::NumPy, threads=1),
    text_signature = "(q, k, v, q_offsets, k_offsets, *, scale=None, causal=False, window=None, framework='numpy', threads=1)"
)]
#[expect(clippy::too_many_arguments, reason = "they are Python's")]
pub fn attention<'py>(
    q: &Bound<'py, PyAny>,
    k: &Bound<'py, PyAny>,
    v: &Bound<'py, PyAny>,
    q_offsets: &Bound<'py, PyAny>,
    k_offsets: &Bound<'py, PyAny>,
    scale: Option<f64>,
    causal: bool,
    #[pyo3(from_py_with = optional_integer)] window: Option<i64>,
    #[pyo3(from_py_with = Framework::named)] framework: Framework,
    #[pyo3(from_py_with = integer)] threads: i64,
) -> Answer<'py> {
    let operands = Operands::read("attention", [("q", q), ("k", k), ("v", v)])?;
    let offsets = [read_offsets("q_offsets", q_offsets)?, read_offsets("k_offsets", k_offsets)?];
    let (q_offsets, k_offsets) = (indices(&offsets[0])?, indices(&offsets[1])?);
    let (shape, key_size) = match operands.shapes() {
        [&[nq, h, d], _, &[_, _, e]] => (vec![nq, h, e], d),
        _ => Default::default(),
    };
    let scale = scale.unwrap_or(1.0 / (key_size.max(1) as f64).sqrt());
    let window = window.map(|window| count("window", window)).transpose()?;
    let options = AttentionOptions::new(scale).with_causal(causal).with_window(window);
    run!(operands, framework, threads, &shape, |it, [q, k, v], out| it
        .attention_into(q, k, v, q_offsets, k_offsets, options, out))
}

/// `None` unless the values are rows of a dtype that is too narrow for its sums.
fn widened_sums<'py>(
    sums: Sums,
    values: &Array<'py>,
    offsets: &Bound<'py, PyAny>,
    threads: i64,
) -> Result<Option<Bound<'py, PyAny>>> {
    let dtypes = dtype_of(values.dtype()).and_then(|dtype| Some((dtype, sum_dtype(dtype)?)));
    let (Some((dtype, wide)), &[count, ref inner @ ..]) = (dtypes, values.shape()) else {
        return Ok(None);
    };
    let (py, offsets) = (values.py(), read_offsets("offsets", offsets)?);
    let offsets = indices(&offsets)?;
    let shape = [&[if sums == Sums::OfRows { row_count(offsets) } else { count }], inner].concat();
    let mut out = Out::new(&shape, &PyArrayDescr::new(py, wide)?, Start::Zeros)?;
    let elements = match out.array().holds::<u64>() {
        true => bytemuck::cast_slice_mut(out.elements::<u64>()?),
        false => out.elements()?,
    };
    let narrow = Narrow { bytes: values.bytes()?, dtype, count, width: inner.iter().product() };
    Threads::new(threads)?.run(py, |kernels| narrow.add_up(kernels, sums, offsets, elements))?;
    Ok(Some(out.into_result()))
}

fn row_count(offsets: Indices) -> usize {
    offsets.len().saturating_sub(1)
}
