//! The lanes of one access as runs of evenly spaced cells, each of which is checked by its two ends.

use std::cell::Cell;

use multiversion::multiversion;

use crate::error::Result;
use crate::memory::storage::{Memory, Storage, address_of, offset_in};
use crate::ops::pointer;

/// Lanes are taken in groups of so many. One that is no run is taken lane by lane.
const GROUP: usize = 16;

/// Lanes that are not masked, and lie in bounds. Each has `WIDTH` bytes.
pub struct Run<'a, const WIDTH: usize> {
    pub storage: usize,
    pub first_lane: usize,
    pub count: usize,
    bytes: Storage<'a>,
    offset: usize,
    stride: isize,
}

/// `verb` says what the access does, for the message about a stray one.
#[multiversion(targets("x86_64+avx2+fma"))]
pub fn resolve<'a, const WIDTH: usize>(
    memory: &Memory<'a>,
    pointers: &[i64],
    mask: &[bool],
    verb: &str,
) -> Result<Vec<Run<'a, WIDTH>>> {
    let mut runs: Vec<Run<WIDTH>> = Vec::with_capacity(pointers.len().div_ceil(GROUP));
    for (group, (pointers, mask)) in pointers.chunks(GROUP).zip(mask.chunks(GROUP)).enumerate() {
        if let (Ok(pointers), Ok(mask)) =
            (<&[i64; GROUP]>::try_from(pointers), <&[bool; GROUP]>::try_from(mask))
        {
            let stride = pointers[1].wrapping_sub(pointers[0]);
            let mut unevenness = 0;
            for lane in 1..GROUP {
                unevenness |= pointers[lane].wrapping_sub(pointers[lane - 1]) ^ stride;
            }
            if *mask == [false; GROUP] {
                continue;
            } else if *mask == [true; GROUP]
                && unevenness == 0
                && let Some(run) = Run::new(memory, pointers[0], group * GROUP, GROUP, stride)
            {
                append(&mut runs, run);
                continue;
            }
        }
        for (lane, (&pointer, _)) in pointers.iter().zip(mask).enumerate().filter(|it| *it.1.1) {
            let run = Run::new(memory, pointer, group * GROUP + lane, 1, WIDTH as i64);
            append(&mut runs, run.ok_or_else(|| memory.stray(pointer, WIDTH, verb))?);
        }
    }
    Ok(runs)
}

#[inline(always)]
fn append<'a, const WIDTH: usize>(runs: &mut Vec<Run<'a, WIDTH>>, run: Run<'a, WIDTH>) {
    match runs.last_mut() {
        Some(last)
            if (last.storage, last.first_lane + last.count, last.stride)
                == (run.storage, run.first_lane, run.stride)
                && last.offset_of(last.count) == run.offset =>
        {
            last.count += run.count
        }
        _ => runs.push(run),
    }
}

impl<'a, const WIDTH: usize> Run<'a, WIDTH> {
    /// `None` if any lane is stray.
    #[inline(always)]
    fn new(
        memory: &Memory<'a>,
        pointer: i64,
        first_lane: usize,
        count: usize,
        stride: i64,
    ) -> Option<Self> {
        let storage = pointer::storage(pointer);
        let bytes = memory.bytes(storage)?;
        let (offset, limit) =
            (offset_in(bytes, pointer::address(pointer)), bytes.len().checked_sub(WIDTH)?);
        let last = offset.checked_add_signed(stride.checked_mul(count as i64 - 1)? as isize)?;
        let is_valid = offset <= limit && last <= limit && (pointer | stride) % WIDTH as i64 == 0;
        is_valid.then_some(Self {
            storage,
            first_lane,
            count,
            bytes,
            offset,
            stride: stride as isize,
        })
    }

    /// Of its lane with this number, from 0.
    pub fn address(&self, at: usize) -> usize {
        address_of(self.bytes) as usize + self.offset_of(at)
    }

    pub fn is_contiguous(&self) -> bool {
        self.stride == WIDTH as isize
    }

    pub fn get(&self, at: usize) -> [u8; WIDTH] {
        self.cell(at).each_ref().map(Cell::get)
    }

    pub fn set(&self, at: usize, word: [u8; WIDTH]) {
        self.cell(at).iter().zip(word).for_each(|(cell, byte)| cell.set(byte));
    }

    /// Into its own lanes of a tile.
    pub fn read(&self, words: &mut [[u8; WIDTH]]) {
        let words = &mut words[self.first_lane..][..self.count];
        if self.is_contiguous() {
            let bytes = words.as_flattened_mut().iter_mut();
            bytes.zip(&self.bytes[self.offset..]).for_each(|(byte, cell)| *byte = cell.get());
        } else {
            (0..).zip(words).for_each(|(at, word)| *word = self.get(at));
        }
    }

    /// From its own lanes of a tile.
    pub fn write(&self, words: &[[u8; WIDTH]]) {
        let words = &words[self.first_lane..][..self.count];
        if self.is_contiguous() {
            let cells = self.bytes[self.offset..].iter();
            cells.zip(words.as_flattened()).for_each(|(cell, &byte)| cell.set(byte));
        } else {
            (0..).zip(words).for_each(|(at, &word)| self.set(at, word));
        }
    }

    fn offset_of(&self, at: usize) -> usize {
        self.offset.wrapping_add_signed(self.stride.wrapping_mul(at as isize))
    }

    fn cell(&self, at: usize) -> &'a [Cell<u8>; WIDTH] {
        self.bytes[self.offset_of(at)..].first_chunk().expect("both ends of the run are in bounds")
    }
}
