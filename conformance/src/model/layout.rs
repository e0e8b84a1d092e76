//! How a tensor's elements lie in memory.

use serde::{Deserialize, Serialize};

/// From the third item on, an offset does not fit an int32.
const FAR_STRIDE: usize = 1 << 30;

/// A way to lay a tensor out, as some view of another would be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// Row-major, with no gaps.
    #[default]
    Contiguous,
    /// Part of each item of a wider tensor, as `x[:, 1:-1]`.
    Sliced,
    /// Every other element, as `x[..., ::2]`.
    Stepped,
    /// This axis and the next have changed places.
    Transposed(usize),
    /// This axis has a stride of 0, or with `None`, every axis.
    Broadcast(Option<usize>),
    /// Its items lie 2^30 elements apart.
    Far,
}

/// Where the elements lie in a buffer. All numbers count elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strides {
    /// Of each axis.
    pub steps: Vec<usize>,
    /// The place of the first element.
    pub offset: usize,
    /// The size of the buffer, which ends with the last element.
    pub span: usize,
}

impl Layout {
    /// Its input class, unless it is contiguous.
    pub fn class(self) -> Option<&'static str> {
        Some(match self {
            Self::Contiguous => return None,
            Self::Sliced => "sliced",
            Self::Stepped => "stepped",
            Self::Transposed(_) => "transposed",
            Self::Broadcast(_) => "broadcast",
            Self::Far => "far-strides",
        })
    }

    /// Whether a tensor of this shape can have it, and then differs from a contiguous one.
    pub fn suits(self, shape: &[usize]) -> bool {
        let has_axes = match self {
            Self::Transposed(axis) => axis < shape.len().saturating_sub(1),
            Self::Far => matches!(shape.first(), Some(3..=8)),
            _ => true,
        };
        has_axes && !shape.contains(&0) && !shape.is_empty() && {
            let [own, plain] = [self, Self::Contiguous].map(|it| it.strides(shape).steps);
            (0..shape.len()).any(|axis| shape[axis] > 1 && own[axis] != plain[axis])
        }
    }

    /// Whether the last stride is 1, in a shape that it suits.
    pub fn has_dense_last_axis(self, shape: &[usize]) -> bool {
        self.strides(shape).steps.last() == Some(&1)
    }

    /// For a shape that it suits.
    pub fn strides(self, shape: &[usize]) -> Strides {
        let is_broadcast =
            |axis| matches!(self, Self::Broadcast(own) if own.is_none_or(|own| own == axis));
        let mut order: Vec<_> = (0..shape.len()).filter(|&axis| !is_broadcast(axis)).collect();
        if let Self::Transposed(axis) = self {
            order.swap(axis, axis + 1);
        }
        let (mut steps, mut step) = (vec![0; shape.len()], 1 + usize::from(self == Self::Stepped));
        for axis in order.into_iter().rev() {
            steps[axis] = step;
            step *= shape[axis].max(1);
        }
        match self {
            Self::Sliced => steps[0] += 2,
            Self::Far => steps[0] = FAR_STRIDE,
            _ => {}
        }
        let offset = usize::from(self == Self::Sliced);
        let reach: usize =
            shape.iter().zip(&steps).map(|(size, step)| (size.max(&1) - 1) * step).sum();
        Strides { steps, offset, span: if shape.contains(&0) { 0 } else { offset + reach + 1 } }
    }
}

impl Strides {
    /// The place of each element, in row-major order.
    pub fn places(&self, shape: &[usize]) -> Vec<usize> {
        shape.iter().zip(&self.steps).fold(vec![self.offset], |outer, (&size, &step)| {
            outer.into_iter().flat_map(|start| (0..size).map(move |at| start + at * step)).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Layout::*;

    #[test]
    fn each_layout_places_the_elements_as_its_view_would() {
        let expected = [
            (Contiguous, [0, 1, 2, 3, 4, 5]),
            (Sliced, [1, 2, 3, 6, 7, 8]),
            (Stepped, [0, 2, 4, 6, 8, 10]),
            (Transposed(0), [0, 2, 4, 1, 3, 5]),
            (Broadcast(Some(0)), [0, 1, 2, 0, 1, 2]),
            (Broadcast(Some(1)), [0, 0, 0, 1, 1, 1]),
            (Broadcast(None), [0; 6]),
        ];
        for (layout, places) in expected {
            let strides = layout.strides(&[2, 3]);
            assert_eq!((strides.places(&[2, 3]), strides.span), (places.into(), places[5] + 1));
            assert_eq!(layout.suits(&[2, 3]), layout != Contiguous);
        }
        assert!(!Transposed(0).suits(&[1, 3]) && !Transposed(1).suits(&[2, 3]));
    }
}
