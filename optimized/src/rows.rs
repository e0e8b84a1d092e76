//! What every copying operation comes down to: writing rows of bytes, padded to one width.

use std::borrow::Cow;

use jagcheck_types::{Element, Result, Side};

use crate::kernels::Stores;
use crate::memory::{write_bytes, zeroed};
use crate::reach::{ByReach, SHORT_ROW, Windows, WindowsMut, by_reach};
use crate::simd::{Simd, Stream, prefetch_past};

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

/// The usual tile, and the size of the others.
static ZEROS: [u8; 4096] = [0; _];

/// Padding, repeated far enough to copy from in bulk.
pub struct Fill {
    /// Whole periods, at least [`SHORT_ROW`] bytes of them.
    tile: Cow<'static, [u8]>,
    /// The one byte that the padding consists of, if so.
    byte: Option<u8>,
}

impl Fill {
    /// Prepares to pad an output of `out_bytes`. An empty period stands for zeros.
    pub fn new(period: &[u8], out_bytes: usize) -> Self {
        let first = period.first().copied().unwrap_or(0);
        let byte = period.iter().all(|&byte| byte == first).then_some(first);
        let tile = match byte {
            Some(0) => ZEROS[..].into(),
            _ => {
                period.repeat(out_bytes.clamp(SHORT_ROW, ZEROS.len()).div_ceil(period.len())).into()
            }
        };
        Self { tile, byte }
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

    fn stream(&self, bytes: usize, out: &mut Stream) {
        (0..bytes / self.tile.len()).for_each(|_| out.push(&self.tile));
        out.push(&self.tile[..bytes % self.tile.len()]);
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
    pub stores: Stores,
}

impl RowWriter<'_> {
    /// Writes one row per span from the start of `out`, and may scribble on the rest of `out`.
    #[inline(always)]
    pub fn write<S: Simd>(self, simd: S, spans: impl Iterator<Item = Span>, out: &mut [u8]) {
        let Self { row_bytes, pad, .. } = self;
        match pad {
            Side::Left => by_reach(simd, row_bytes, Rows::<_, true> { writer: self, spans, out }),
            Side::Right => by_reach(simd, row_bytes, Rows::<_, false> { writer: self, spans, out }),
        }
    }

    #[cold]
    #[inline(never)]
    fn write_at_edge(self, span: Span, row: &mut [u8]) {
        self.write_exact(span, row);
    }

    #[inline(always)]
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

    fn stream(self, span: Span, out: &mut Stream) {
        let gap = self.row_bytes - span.length;
        let before = if self.pad == Side::Left { gap } else { 0 };
        self.fill.stream(before, out);
        out.push(&self.values[span.start..][..span.length]);
        self.fill.stream(gap - before, out);
    }
}

struct Rows<'a, I, const PADS_LEFT: bool> {
    writer: RowWriter<'a>,
    spans: I,
    out: &'a mut [u8],
}

/// The place of each byte in a stretch of a short row. A signed byte can count no further.
const PLACES: [u8; 128] = {
    let (mut places, mut place) = ([0; _], 0);
    while place < places.len() {
        places[place] = place as u8;
        place += 1;
    }
    places
};

impl<I: Iterator<Item = Span>, const PADS_LEFT: bool> ByReach for Rows<'_, I, PADS_LEFT> {
    #[inline(always)]
    fn short<S: Simd, const REACH: usize>(self, simd: S) {
        let Self { writer, mut spans, out } = self;
        let (values, row_bytes) = (Windows::<REACH>::new(writer.values), writer.row_bytes);
        let mut written = 0;
        // The inner loop makes no call, so that it keeps everything in registers.
        loop {
            let tile: [u8; REACH] = *writer.fill.tile.first_chunk().expect("a tile is a short row");
            let mut rows = WindowsMut::<REACH>::new(out);
            let at_an_edge = loop {
                let Some(span) = spans.next() else { return };
                // On the left, a row is the bytes that end with its values, with the first replaced.
                let gap = row_bytes - span.length;
                let (start, head) = if PADS_LEFT {
                    (span.start.wrapping_sub(gap), gap)
                } else {
                    (span.start, span.length)
                };
                let Some(from) = values.at(start) else { break span };
                let Some(to) = rows.at(written) else { break span };
                if writer.stores != Stores::Cached {
                    prefetch_past(to);
                }
                for at in (0..REACH / S::BYTES).map(|vector| vector * S::BYTES) {
                    let place = at % PLACES.len();
                    let count = head.saturating_sub(at - place).min(PLACES.len());
                    let last = (count as i16 - 1) as i8;
                    let (values, fill) = (S::load(&from[at..]), S::load(&tile[at..]));
                    let (first, rest) = if PADS_LEFT { (fill, values) } else { (values, fill) };
                    S::store(
                        simd.select(S::load(&PLACES[place..]), last, first, rest),
                        &mut to[at..],
                    );
                }
                written += row_bytes;
            };
            writer.write_at_edge(at_an_edge, &mut out[written..written + row_bytes]);
            written += row_bytes;
        }
    }

    #[inline(always)]
    fn long(self) {
        let Self { writer, spans, out } = self;
        if writer.stores == Stores::Streamed {
            return Stream::over(out, |out| spans.for_each(|span| writer.stream(span, out)));
        }
        for (span, row) in spans.zip(out.chunks_exact_mut(writer.row_bytes)) {
            writer.write_exact(span, row);
        }
    }
}
