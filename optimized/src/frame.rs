//! Sliding windows over one axis of a signal.
//!
//! The operation on data is [`Kernels::frame`].

use jagcheck_types::{Dim, Element, Error, Framing, Result, Shape, Side, Tensor, TensorView};

use crate::kernels::{Kernels, check_out_length};
use crate::rows::{Fill, RowWriter, Source, Span, copy_elements};
use crate::shape::{Sizes, absolute_axis};
use crate::simd::{Kernel, Simd};

impl Kernels {
    /// Replaces one axis of `signal` with `[count, length]`: windows that start every `step`.
    ///
    /// # Errors
    /// If the step is 0 or the axis is out of range; past a limit.
    ///
    /// ```
    /// use jagcheck_optimized::{Framing, Kernels};
    ///
    /// let windows = Kernels::new().frame(&[1, 2, 3, 4], &Framing::new(3, 2).with_pad_end(0))?;
    /// assert_eq!((windows.shape(), windows.data()), (&[2, 3][..], &[1, 2, 3, 3, 4, 0][..]));
    /// # Ok::<(), jagcheck_optimized::Error>(())
    /// ```
    pub fn frame<'a, T: Element>(
        &self,
        signal: impl Into<TensorView<'a, T>>,
        framing: &Framing<T>,
    ) -> Result<Tensor<T>> {
        let signal = signal.into();
        let (_, shape) = framed_sizes(signal.shape(), framing)?;
        let mut out = self.allocate(&shape)?;
        self.frame_into(signal, framing, &mut out)?;
        Tensor::new(&shape, out)
    }

    /// As [`Self::frame`], into a buffer of the size that [`frame_shape`] gives.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn frame_into<'a, T: Element>(
        &self,
        signal: impl Into<TensorView<'a, T>>,
        framing: &Framing<T>,
        out: &mut [T],
    ) -> Result<()> {
        let signal = signal.into();
        let (axis, shape) = framed_sizes(signal.shape(), framing)?;
        check_out_length(out.len(), self.element_count(&shape)?)?;
        copy_elements(signal.data(), framing.pad_end.as_slice(), &mut [out], &|source, outs| {
            let windows = Windows::new(signal.shape(), axis, framing, source.element_bytes);
            self.write_windows(source, windows, outs[0]);
        })
    }

    fn write_windows(&self, source: Source, windows: Windows, out: &mut [u8]) {
        let fill = &Fill::new(source.fill, out.len());
        let writer = RowWriter {
            values: source.values,
            fill,
            row_bytes: windows.window_bytes,
            stores: self.stores(out.len(), windows.window_bytes),
            pad: Side::Right,
        };
        let rows_each = (out.len() / writer.row_bytes).div_ceil(self.task_count(out.len()));
        self.threads.run(
            out.chunks_mut(rows_each * writer.row_bytes).enumerate(),
            |(task, out)| {
                self.simd.run(Frame { windows, writer, first_row: task * rows_each, out });
            },
        );
    }
}

/// The windows of one series: the framed axis, at one index of the axes before it.
#[derive(Clone, Copy)]
pub(crate) struct Windows {
    pub count: usize,
    pub series_bytes: usize,
    pub step_bytes: usize,
    pub window_bytes: usize,
}

impl Windows {
    /// For a result that is not empty, which bounds every product.
    pub fn new<T>(
        signal: &[usize],
        axis: usize,
        framing: &Framing<T>,
        element_bytes: usize,
    ) -> Self {
        let size = signal[axis];
        let cell_bytes = signal[axis + 1..].iter().product::<usize>() * element_bytes;
        Self {
            count: window_count(size as u64, framing) as usize,
            series_bytes: size * cell_bytes,
            // A longer step has one window, and so is never taken.
            step_bytes: framing.step.min(size) * cell_bytes,
            window_bytes: framing.length * cell_bytes,
        }
    }
}

struct Frame<'a> {
    windows: Windows,
    writer: RowWriter<'a>,
    first_row: usize,
    out: &'a mut [u8],
}

impl Kernel for Frame<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Windows { count, series_bytes, step_bytes, window_bytes } = self.windows;
        let (mut series, mut window) = (self.first_row / count, self.first_row % count);
        let spans = (0..self.out.len() / window_bytes).map(|_| {
            if window == count {
                (series, window) = (series + 1, 0);
            }
            let offset = window * step_bytes;
            window += 1;
            let length = window_bytes.min(series_bytes - offset);
            Span { start: series * series_bytes + offset, length }
        });
        self.writer.write(simd, spans, self.out);
    }
}

/// The shape of [`Kernels::frame`], which is fully known if the signal's is.
///
/// # Errors
/// If the step is 0 or the axis is out of range.
///
/// ```
/// use jagcheck_optimized::frame::frame_shape;
/// use jagcheck_optimized::{Framing, shape};
///
/// assert_eq!(frame_shape(&shape![_, 10], &Framing::<f32>::new(4, 3))?, shape![_, 3, 4]);
/// # Ok::<(), jagcheck_optimized::Error>(())
/// ```
pub fn frame_shape<T>(signal: &Shape, framing: &Framing<T>) -> Result<Shape> {
    check_step(framing)?;
    let Some(dims) = signal.dims() else { return Ok(Shape::UNKNOWN) };
    let (before, from_axis) = dims.split_at(absolute_axis("axis", framing.axis, dims.len())?);
    let count = from_axis[0].known().map(|size| u64::try_from(window_count(size, framing)));
    let too_many = |_| Error::TooManyElements { shape: Box::new(signal.clone()) };
    let count = count.transpose().map_err(too_many)?.map_or(Dim::Unknown, Dim::Known);
    let framed = [count, Dim::Known(framing.length as u64)];
    Ok(before.iter().chain(&framed).chain(&from_axis[1..]).cloned().collect())
}

/// The framed axis, and the shape of the result.
pub(crate) fn framed_sizes<T>(signal: &[usize], framing: &Framing<T>) -> Result<(usize, Sizes)> {
    check_step(framing)?;
    let axis = absolute_axis("axis", framing.axis, signal.len())?;
    let mut sizes = Sizes::from_slice(signal);
    sizes[axis] = framing.length;
    sizes.insert(axis, window_count(signal[axis] as u64, framing) as usize);
    Ok((axis, sizes))
}

/// Counts the multiples of the step among the positions where a window may start.
fn window_count<T>(size: u64, framing: &Framing<T>) -> u128 {
    let must_fit = if framing.pad_end.is_some() { 1 } else { framing.length as u128 };
    (u128::from(size) + 1).saturating_sub(must_fit).div_ceil(framing.step as u128)
}

fn check_step<T>(framing: &Framing<T>) -> Result<()> {
    match framing.step {
        0 => Err(Error::OutOfRange { argument: "step", value: 0, requirement: "at least 1" }),
        _ => Ok(()),
    }
}
