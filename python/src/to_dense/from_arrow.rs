//! Padding Arrow list arrays.

use arrow_array::ArrayRef;
use jagcheck_optimized::arrow::ArrowRagged;
use jagcheck_optimized::{DType, Element, Kernels, TensorView, with_element};
use numpy::{PyArrayDescr, PyArrayDescrMethods};

use super::canvas::{Canvas, Place};
use super::request::{Answer, Request};
use crate::array::{self, Array, Out, Start};
use crate::arrow;
use crate::error::Result;
use crate::number::Conversion;

/// Whether the kernels can pad the column where it lies. If not, it has to be read row by row.
pub fn suits(request: &Request, chunks: &[ArrayRef]) -> Result<bool> {
    if chunks[0].data_type().is_null() {
        return Ok(false);
    }
    let no_rows = chunks[0].slice(0, 0);
    let ragged = Kernels::new().validate_arrow(&[&no_rows], request.null_items)?;
    let converts = match (ragged.dtype(), &request.dtype) {
        (None, _) | (_, None) => true,
        (Some(DType::String), Some(asked)) => asked.kind() == b'O',
        (Some(_), Some(asked)) => array::dtype_of(asked).is_some(),
    };
    Ok(converts && request.allows_ragged_rank(ragged.ragged_rank()))
}

pub fn pad<'py>(request: &Request<'py>, chunks: &[ArrayRef]) -> Answer<'py> {
    let (py, null_items, pad) = (request.py, request.null_items, request.sides.pad);
    let own = Kernels::new().validate_arrow(&[&chunks[0].slice(0, 0)], null_items)?.dtype();
    let string = |bytes: &[u8]| arrow::text(py, arrow::item_type(chunks[0].data_type()), bytes);
    let (dtype, empty_text) = match (own, &request.dtype) {
        (Some(DType::String), _) => (PyArrayDescr::object(py), Some(string(b"")?)),
        (None, _) | (_, Some(_)) => (request.chosen_dtype(None)?, None),
        (Some(own), None) => (PyArrayDescr::new(py, own.to_string())?, None),
    };
    let default = request.default(&dtype, empty_text.as_ref())?;
    let arrays: Vec<_> = chunks.iter().map(|chunk| &**chunk).collect();
    let ragged = &request.run(|kernels| kernels.validate_arrow(&arrays, null_items))?;
    let shape = &request.outlined(&default, |padding| ragged.dense_shape(padding))?;
    let numbers = own.zip(array::dtype_of(&dtype));
    let is_plain = numbers.is_some_and(|(own, asked)| own == asked);
    let mut out =
        request.out(shape, &dtype, if is_plain { Start::Anything } else { Start::Zeros })?;

    match numbers {
        Some((own, _)) if is_plain => {
            with_element!(own, T => pad_numbers::<T>(request, ragged, &default, &mut out))?
        }
        Some((own, asked)) => {
            let canvas = Canvas::new(out, &default, request.null_items)?;
            out = convert_numbers(
                request,
                ragged,
                &default,
                Conversion::between(own, asked),
                canvas,
            )?;
        }
        None => {
            let (canvas, mut outcome) = (Canvas::new(out, &default, request.null_items)?, Ok(()));
            let place = |position: usize, bytes: &[u8]| {
                if outcome.is_ok() {
                    outcome = string(bytes)
                        .map_err(Into::into)
                        .and_then(|it| canvas.write_object(&it, position));
                }
            };
            request
                .outlined(&default, |it| Kernels::new().place_arrow_strings(ragged, it, place))?;
            out = outcome.map(|()| canvas.out)?;
        }
    }
    request.answer(
        out,
        |it| it.arrow_mask(shape, ragged, pad),
        |it| it.arrow_lengths(shape, ragged),
    )
}

fn pad_numbers<T: Element>(
    request: &Request,
    ragged: &ArrowRagged,
    default: &Array,
    out: &mut Out,
) -> Result<()> {
    let elements = default.bytes()?.chunks(size_of::<T>()).filter_map(T::from_bytes);
    let elements: Vec<_> = elements.collect();
    let (padding, out) =
        (request.padding(TensorView::new(default.shape(), &elements)?), out.elements()?);
    request.threads.run(request.py, |kernels| kernels.arrow_to_dense_into(ragged, &padding, out))
}

fn convert_numbers<'py>(
    request: &Request,
    ragged: &ArrowRagged,
    default: &Array,
    conversion: Conversion,
    mut canvas: Canvas<'py>,
) -> Result<Out<'py>> {
    let (out, mut misfit) = (canvas.out.bytes()?, None);
    let place = |to: usize, numbers: &[u8]| {
        misfit = misfit.or_else(|| Some((conversion.write(numbers, out, to).err()?, to)));
    };
    let py = request.py;
    request.outlined(default, |it| {
        py.detach(|| Kernels::new().place_arrow_numbers(ragged, it, place))
    })?;
    match misfit {
        None => Ok(canvas.out),
        Some((number, to)) => {
            Err(canvas.misfit(number, Place::padded(to, canvas.out.array().shape())))
        }
    }
}
