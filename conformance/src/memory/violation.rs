//! An access that a kernel had no right to make, and its place in words.

use std::borrow::Cow;

use jagcheck_types::{DType, with_element};

use crate::model::finding::{Cause, Finding, Symptom};

/// What a finding says of a buffer.
#[derive(Clone, Debug)]
pub struct Label {
    pub name: Cow<'static, str>,
    pub item_bytes: usize,
    /// Known only of a contiguous tensor.
    pub shape: Option<Vec<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    ReadOutside,
    WroteOutside,
    WroteToInput,
}

#[derive(Debug)]
pub struct Violation {
    pub label: Label,
    pub breach: Breach,
    /// In bytes, from the start of a buffer of `length`.
    pub offset: isize,
    pub length: usize,
    /// Which of the call's buffers it is, in the order of their allocation.
    pub number: usize,
    /// What the buffer began with, unless that was poison.
    pub original: Option<Vec<u8>>,
}

impl Violation {
    pub fn symptom(&self) -> Symptom {
        if self.breach == Breach::WroteToInput {
            Symptom::InputChanged
        } else {
            Symptom::OutOfBounds
        }
    }

    pub fn finding(&self) -> Finding {
        let side = if self.offset < 0 { "before the start of" } else { "past the end of" };
        let deed = match self.breach {
            Breach::ReadOutside => format!("read {side}"),
            Breach::WroteOutside => format!("wrote {side}"),
            Breach::WroteToInput => "wrote to".into(),
        };
        let finding =
            self.symptom().with(format!("it {deed} {}, {}", self.label.name, self.place()));
        if self.offset < 0 { finding.caused_by(Cause::AccessBeforeStart) } else { finding }
    }

    fn place(&self) -> String {
        let Label { item_bytes, shape, .. } = &self.label;
        let mut element = self.offset.div_euclid(*item_bytes as isize);
        let Some(shape) = shape.as_ref().filter(|it| !it.is_empty() && !it[1..].contains(&0))
        else {
            let unit = if *item_bytes == 1 { "byte" } else { "element" };
            return format!("at {unit} {element} of a buffer of {}", self.length / item_bytes);
        };
        let mut index = vec![0; shape.len()];
        for axis in (1..shape.len()).rev() {
            index[axis] = element.rem_euclid(shape[axis] as isize);
            element = element.div_euclid(shape[axis] as isize);
        }
        index[0] = element;
        format!("at index {index:?} of shape {shape:?}")
    }
}

pub fn item_bytes(dtype: DType) -> usize {
    with_element!(dtype, T => size_of::<T>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_outside_a_tensor_runs_over_on_its_first_axis() {
        let detail = |breach, offset, shape: Option<&[usize]>| {
            let label = Label { name: "x".into(), item_bytes: 4, shape: shape.map(Into::into) };
            Violation { label, breach, offset, length: 24, number: 0, original: None }
                .finding()
                .detail
        };
        let shape = Some(&[2, 3][..]);
        assert_eq!(
            detail(Breach::ReadOutside, 28, shape),
            "it read past the end of x, at index [2, 1] of shape [2, 3]"
        );
        assert_eq!(
            detail(Breach::WroteOutside, -1, shape),
            "it wrote before the start of x, at index [-1, 2] of shape [2, 3]"
        );
        assert_eq!(
            detail(Breach::WroteToInput, 9, None),
            "it wrote to x, at element 2 of a buffer of 6"
        );
    }
}
