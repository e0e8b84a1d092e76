//! The call into the `matrixmultiply` crate.

#![allow(unsafe_code)]

use jagcheck_types::DType;

use crate::arithmetic::number::Float;
use crate::arithmetic::passes::tile::Matrix;

/// Writes `left` times `right` to `out`, whose rows lie end to end, or adds it.
pub fn multiply<F: Float>(left: Matrix<F>, right: Matrix<F>, out: &mut [F], adds: bool) {
    let ([rows, depth], [right_rows, columns]) = (left.shape(), right.shape());
    assert!(depth == right_rows && rows.checked_mul(columns) == Some(out.len()));
    let [[left_down, left_along], [right_down, right_along]] =
        [left, right].map(|it| it.strides().map(usize::cast_signed));
    macro_rules! call {
        ($gemm:path) => {
            // SAFETY: `F` is the type that `$gemm` takes. A `Matrix` holds all its cells, the
            // shapes were checked above, and `out` is borrowed by nothing else.
            unsafe {
                $gemm(
                    rows,
                    depth,
                    columns,
                    1.0,
                    left.data().as_ptr().cast(),
                    left_down,
                    left_along,
                    right.data().as_ptr().cast(),
                    right_down,
                    right_along,
                    adds.into(),
                    out.as_mut_ptr().cast(),
                    columns.cast_signed(),
                    1,
                )
            }
        };
    }
    match F::DTYPE {
        DType::Float32 => call!(matrixmultiply::sgemm),
        DType::Float64 => call!(matrixmultiply::dgemm),
        _ => unreachable!("there are no other floats to compute in"),
    }
}
