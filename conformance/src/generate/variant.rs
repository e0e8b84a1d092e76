//! Ragged variants, and their bytes.

use jagcheck_types::{DType, IndexType, RaggedVariant, Splits};

use super::{Ragged, Source, all_corruptions, all_special_values};
use crate::layout::Layout;
use crate::shrink::each_changed;
use crate::tensors;
use crate::wire::{Dialect, Encoding};

/// Every small layout, every special value, and every corruption of the specimens.
pub fn all_small_variants() -> impl Iterator<Item = RaggedVariant> {
    let small = Layout::all_small().into_iter().map(Ragged::counting);
    let widths = [IndexType::Int64, IndexType::Int32, IndexType::Int64].into_iter().cycle();
    let valid = small
        .chain(all_special_values().map(Ragged::holding))
        .zip(widths)
        .map(|(it, width)| it.variant(width));
    let corrupted = Ragged::specimens().into_iter().flat_map(|Ragged { layout, values }| {
        let all = each_changed(&layout.splits(), |level| all_corruptions(level));
        all.into_iter().map(move |levels| RaggedVariant::new(values.clone(), levels))
    });
    valid.chain(corrupted)
}

impl Source<'_> {
    /// A valid variant.
    pub fn variant(&mut self, dtype: DType) -> RaggedVariant {
        let (ragged, index_type) = (self.ragged(dtype), self.index_type());
        match self.below(24) {
            22 if self.may_stray() => RaggedVariant::new(ragged.values, Splits::default()),
            23 if self.may_stray() => {
                RaggedVariant::new(self.tensor(dtype, &[]), Splits::default())
            }
            _ => ragged.variant(index_type),
        }
    }

    /// Makes the splits disagree with themselves or with the values.
    pub fn corrupt_variant(&mut self, variant: &mut RaggedVariant) {
        let (index_type, mut levels) = (variant.splits.index_type(), variant.splits.to_vecs());
        if levels.is_empty() || self.one_in(5) {
            variant.values = self.misshapen(&variant.values);
        } else {
            let level = self.below(levels.len());
            self.corrupt(&mut levels[level], index_type);
            variant.splits = Splits::new(index_type, levels).unwrap_or_default();
        }
    }

    /// A variant of any dtype, which is sometimes invalid.
    pub fn any_variant(&mut self) -> RaggedVariant {
        let dtype = self.dtype();
        let mut variant = self.variant(dtype);
        if self.flaw(1).is_some() {
            self.corrupt_variant(&mut variant);
        }
        variant
    }

    /// A variant that differs from `other` in one respect, and is most often valid by itself.
    pub fn unlike(&mut self, other: &RaggedVariant) -> RaggedVariant {
        let (mut index_type, mut levels) = (other.splits.index_type(), other.splits.to_vecs());
        let (mut dtype, mut shape) = (other.values.dtype(), other.values.shape().to_vec());
        let level = self.position(levels.len());
        match (self.below(10), levels.get_mut(level)) {
            (0 | 1, _) => dtype = self.dtype_other_than(dtype),
            (2, Some(_)) => drop(levels.remove(0)),
            (3, Some(_)) if index_type == IndexType::Int32 => index_type = IndexType::Int64,
            (3, Some(_)) => index_type = IndexType::Int32,
            // One item moves to the next row.
            (4..8, Some(splits)) if splits.len() > 2 => {
                let at = 1 + self.position(splits.len() - 2);
                splits[at] += if splits[at] > splits[at - 1] { -1 } else { 1 };
            }
            // An extra empty row, so that one list of splits is a prefix of the other.
            (4..8, Some(_)) => {
                let last = levels[0].last().copied();
                levels[0].extend(last);
            }
            // These would broadcast, or have as many elements.
            (8, _) if shape.len() > 2 => shape[1..].reverse(),
            (9, _) if shape.len() > 1 => shape[1] = 1,
            _ => shape.push(1),
        }
        RaggedVariant::new(
            self.tensor(dtype, &shape),
            Splits::new(index_type, levels).unwrap_or_default(),
        )
    }

    /// The rows of a ragged tensor, of which one sometimes does not belong.
    pub fn variant_rows(&mut self) -> Vec<RaggedVariant> {
        self.treat_rows_as_objects();
        let dtype = self.dtype();
        let whole = self.ragged(dtype).variant(self.index_type());
        let mut rows = jagcheck_reference::variant::batch(&whole).unwrap_or_default();
        let at = self.position(rows.len());
        match (self.flaw(3), rows.get_mut(at)) {
            (Some(0), Some(row)) => self.corrupt_variant(row),
            (Some(_), Some(row)) => *row = self.unlike(row),
            _ => {}
        }
        rows
    }

    /// A serialized variant in any mix of dialects, which is sometimes invalid.
    pub fn encoded_variant(&mut self) -> Vec<u8> {
        let mut encoding = if self.one_in(3) {
            Encoding::of_rows(self.variant_rows())
        } else {
            Encoding::of_scalar(self.any_variant())
        };
        let flaw = self.flaw(12);
        let (element, mut bulk) = (self.position(encoding.elements.len()), self.bulk());
        let fields = encoding.elements.get_mut(element);
        match (flaw, fields) {
            (Some(0), _) => encoding.dtype = self.pick(&[0, 1, 20]),
            (Some(1), _) => {
                encoding.type_name =
                    self.pick(&["", "RaggedTensorVarian", "tensorflow::TensorList"])
            }
            (Some(2), _) => {
                encoding.shape =
                    self.pick(&[&[][..], &[0], &[2], &[1, 1], &[-1], &[1 << 44]]).into()
            }
            (Some(3), Some(fields)) => fields.truncate(self.below(fields.len())),
            (Some(flaw @ 4..8), Some(fields)) => {
                let at = self.position(fields.len());
                let field = &mut fields[at];
                match (flaw, field.shape.first_mut()) {
                    (4, _) => {
                        *field = tensors::counting(self.dtype(), field.tensor.shape(), 0).into()
                    }
                    (5, _) | (_, None) => field.shape.push(1),
                    (6, Some(size)) => *size += self.pick(&[-1, 1, 3]),
                    (_, Some(size)) => *size = self.pick(&[-1, 1 << 44, i64::MAX]),
                }
            }
            _ => {}
        }
        let has_corners = self.capabilities.corner_cases;
        let dialects =
            if has_corners { &Dialect::ALL[..] } else { Dialect::ordinary(DType::Int32) };
        let (usual, is_mixed) = (self.pick(dialects), has_corners && self.one_in(4));
        let mut bytes = encoding.write(&mut || {
            if is_mixed { Dialect::ALL[bulk.usize(..Dialect::ALL.len())] } else { usual }
        });
        let at = bulk.usize(..bytes.len());
        match flaw {
            Some(8) => bytes.truncate(at),
            Some(9) => bytes.push(bulk.u8(..)),
            Some(10 | 11) => bytes[at] ^= 1 << bulk.u8(..8),
            _ => {}
        }
        bytes
    }
}
