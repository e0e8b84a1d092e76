//! What every copying operation comes down to: writing rows of bytes, padded to one width.

use jagcheck_types::{Element, Result, Side};

use crate::memory::{write_bytes, zeroed};
use crate::simd::Simd;

/// Up to this many bytes, moving whole vectors beats calling `memcpy` with a varying length.
pub const SHORT_ROW: usize = 256;

/// The inputs of a copying kernel, with the dtype erased.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub values: &'a [u8],
    /// One period of the padding.
    pub fill: &'a [u8],
    pub element_bytes: usize,
}

/// Runs a kernel that fills `outs` with elements of `values` and `fill`, or with zeros.
pub fn copy_elements<T: Element>(
    values: &[T],
    fill: &[T],
    outs: &mut [&mut [T]],
    kernel: &dyn Fn(Source, &mut [&mut [u8]]),
) -> Result<()> {
    if outs.iter().all(|out| out.is_empty()) {
        return Ok(());
    }
    if let (Some(values), Some(fill)) = (T::as_bytes(values), T::as_bytes(fill)) {
        let source = Source { values, fill, element_bytes: size_of::<T>() };
        write_bytes(outs, |outs| kernel(source, outs));
        return Ok(());
    }
    // Strings own memory, so the kernel moves tickets for them. Ticket 0 is the empty string.
    let empty = T::default();
    let holders: Vec<&T> = [&empty].into_iter().chain(values).chain(fill).collect();
    let tickets: Vec<u64> = (1..holders.len() as u64).collect();
    let (value_tickets, fill_tickets) = tickets.split_at(values.len());
    let mut moved = outs.iter().map(|out| zeroed::<u64>(out.len())).collect::<Result<Vec<_>>>()?;
    let mut moved_slices: Vec<_> = moved.iter_mut().map(Vec::as_mut_slice).collect();
    copy_elements(value_tickets, fill_tickets, &mut moved_slices, kernel)?;
    for (cell, &ticket) in outs.iter_mut().flat_map(|out| &mut **out).zip(moved.iter().flatten()) {
        cell.clone_from(holders[ticket as usize]);
    }
    Ok(())
}

/// Padding, repeated far enough to copy from in bulk.
pub struct Fill {
    /// Whole periods, at least [`SHORT_ROW`] bytes of them.
    tile: Vec<u8>,
    /// The one byte that the padding consists of, if so.
    byte: Option<u8>,
}

impl Fill {
    /// Prepares to pad an output of `out_bytes`. An empty period stands for zeros.
    pub fn new(period: &[u8], out_bytes: usize) -> Self {
        let first = period.first().copied().unwrap_or(0);
        if period.iter().all(|&byte| byte == first) {
            return Self { tile: vec![first; SHORT_ROW], byte: Some(first) };
        }
        let periods = out_bytes.clamp(SHORT_ROW, 4096).div_ceil(period.len());
        Self { tile: period.repeat(periods), byte: None }
    }

    /// Pads all of `out`, which must begin at the start of a period.
    #[inline]
    pub fn write(&self, out: &mut [u8]) {
        match self.byte {
            Some(byte) => out.fill(byte),
            None => out.chunks_mut(self.tile.len()).for_each(|chunk| {
                chunk.copy_from_slice(&self.tile[..chunk.len()]);
            }),
        }
    }
}

/// Where a row's bytes are in the values. `length` is at most the width of a row.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: usize,
    pub length: usize,
}

/// Copies spans of `values` into consecutive rows of `row_bytes`, and pads each.
#[derive(Clone, Copy)]
pub struct RowWriter<'a> {
    pub values: &'a [u8],
    pub fill: &'a Fill,
    pub row_bytes: usize,
    pub pad: Side,
}

impl RowWriter<'_> {
    /// Writes one row per span from the start of `out`, and may scribble on the rest of `out`.
    #[inline(always)]
    pub fn write<S: Simd>(self, simd: S, spans: impl Iterator<Item = Span>, out: &mut [u8]) {
        // The constant in each of the first arms makes its inner loop disappear.
        if self.row_bytes <= S::Half::BYTES {
            self.write_short(simd.half(), S::Half::BYTES, spans, out);
        } else if self.row_bytes <= S::BYTES {
            self.write_short(simd, S::BYTES, spans, out);
        } else if self.row_bytes <= SHORT_ROW {
            self.write_short(simd, self.row_bytes.next_multiple_of(S::BYTES), spans, out);
        } else {
            for (span, row) in spans.zip(out.chunks_exact_mut(self.row_bytes)) {
                self.write_exact(span, row);
            }
        }
    }

    /// Short rows are bound by mispredicted branches on their length, so this has none: it loads
    /// `reach` bytes whatever the length and blends the padding in. What spills past the row is
    /// overwritten by the next. Only rows near the end of either buffer take the exact path.
    #[inline(always)]
    fn write_short<S: Simd>(
        self,
        simd: S,
        reach: usize,
        spans: impl Iterator<Item = Span>,
        out: &mut [u8],
    ) {
        let tile = &self.fill.tile[..reach];
        let mut at = 0;
        for span in spans {
            // Padded on the left, a row is the bytes that end with its values, with the first ones replaced.
            let gap = self.row_bytes - span.length;
            let (start, head) = match self.pad {
                Side::Left => (span.start.wrapping_sub(gap), gap),
                Side::Right => (span.start, span.length),
            };
            let from = self.values.get(start..start.wrapping_add(reach));
            if let (Some(from), Some(to)) = (from, out.get_mut(at..at + reach)) {
                for offset in (0..reach / S::BYTES).map(|vector| vector * S::BYTES) {
                    let count = head.saturating_sub(offset).min(S::BYTES);
                    let (values, fill) = (S::load(&from[offset..]), S::load(&tile[offset..]));
                    let row = match self.pad {
                        Side::Left => simd.blend(count, fill, values),
                        Side::Right => simd.blend(count, values, fill),
                    };
                    S::store(row, &mut to[offset..]);
                }
            } else {
                self.write_exact(span, &mut out[at..at + self.row_bytes]);
            }
            at += self.row_bytes;
        }
    }

    #[inline]
    fn write_exact(self, span: Span, row: &mut [u8]) {
        let (kept, padding) = match self.pad {
            Side::Right => row.split_at_mut(span.length),
            Side::Left => {
                let (padding, kept) = row.split_at_mut(self.row_bytes - span.length);
                (kept, padding)
            }
        };
        kept.copy_from_slice(&self.values[span.start..][..span.length]);
        self.fill.write(padding);
    }
}
