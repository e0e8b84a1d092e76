//! The lanes of one access as runs of evenly spaced cells, each of which is checked by its two ends.

use std::cell::Cell;

use multiversion::multiversion;

use crate::error::Result;
use crate::memory::storage::{Memory, Storage, address_of, offset_in};
use crate::ops::pointer;

/// A run is extended by so many lanes at once, where it can be.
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
    let (mut runs, mut start) = (Vec::with_capacity(pointers.len() / GROUP), 0);
    while start < pointers.len() {
        if !mask[start] {
            start += if mask[start..].first_chunk() == Some(&[false; GROUP]) { GROUP } else { 1 };
            continue;
        }
        let (count, stride) = even_lanes(&pointers[start..], &mask[start..]);
        match Run::new(memory, pointers[start], start, count, stride) {
            Some(run) => runs.push(run),
            // Its lanes may lie in several storages.
            None => {
                for (lane, &pointer) in (start..).zip(&pointers[start..start + count]) {
                    let run = Run::new(memory, pointer, lane, 1, 0);
                    runs.push(run.ok_or_else(|| memory.stray(pointer, WIDTH, verb))?);
                }
            }
        }
        start += count;
    }
    Ok(runs)
}

/// How many of the first lanes are on and evenly spaced, and how far apart they are.
#[inline(always)]
fn even_lanes(pointers: &[i64], mask: &[bool]) -> (usize, i64) {
    let stride = pointers.get(1).map_or(0, |second| second.wrapping_sub(pointers[0]));
    let is_even = |window: &[i64]| {
        let gaps =
            window[1..].iter().zip(window).map(|(after, before)| after.wrapping_sub(*before));
        gaps.fold(0, |unevenness, gap| unevenness | gap ^ stride) == 0
    };
    let is_on = |first: usize| mask[first..].first_chunk() == Some(&[true; GROUP]);
    let mut count = if is_on(0) && is_even(&pointers[..GROUP]) { GROUP } else { 1 };
    while count > 1 && is_on(count) && is_even(&pointers[count - 1..][..GROUP + 1]) {
        count += GROUP;
    }
    while mask.get(count) == Some(&true)
        && pointers[count].wrapping_sub(pointers[count - 1]) == stride
    {
        count += 1;
    }
    (count, stride)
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
        let (storage, stride) =
            (pointer::storage(pointer), if count > 1 { stride } else { WIDTH as i64 });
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
