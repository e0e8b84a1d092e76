//! The memory and the launches of one operation, on a real device or the emulator alike.

#![allow(unsafe_code)]

use cudarc::driver::CudaStream;
use jagcheck_types::{Element, Result};

use super::arguments::{Fill, FillArgs};
use super::buffer::{Allocation, Buffer, Bytes, BytesMut, Readable};
use super::emulator::Block;
use super::error::device_error;
use super::gpu::{Device, Gpu};
use super::region::{Region, VECTOR_BYTES, skew, vector_count};
use super::stream_order::{Access, BufferGuard};
use crate::memory::{ByteLoan, zeroed};

/// As in `cuda/common.cuh`.
pub const WARP_THREADS: usize = 32;
pub const BLOCK_THREADS: usize = 256;
pub const BLOCK_ITEMS: usize = 1024;

/// Keeps alive every [`Region`] that it gives out, until the work queued on them is done.
pub struct Job<'a> {
    pub gpu: &'a Gpu,
    guards: Vec<BufferGuard<'a>>,
    temporaries: Vec<Buffer>,
    /// Outputs on the host, each with the region that stands in for it on a real device.
    host_outputs: Vec<(ByteLoan<'a>, Region)>,
}

impl Gpu {
    /// Does `work`, and then copies back the outputs that are on the host.
    pub(super) fn run<'a, R>(&'a self, work: impl FnOnce(&mut Job<'a>) -> Result<R>) -> Result<R> {
        let (guards, temporaries, host_outputs) = Default::default();
        let mut job = Job { gpu: self, guards, temporaries, host_outputs };
        let result = work(&mut job)?;
        if let Some(driver) = self.driver() {
            for (loan, region) in &mut job.host_outputs {
                // SAFETY: the region is a temporary of the job, made as large as the loan.
                unsafe { driver.download(region.address, loan.bytes())? };
            }
        }
        Ok(result)
    }

    pub(super) fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.allocate_like(Region { address: 0, bytes })
    }

    /// A buffer of the device's own with these bytes in it. It waits for the copy.
    pub(super) fn copy_in(&self, bytes: &[u8]) -> Result<Buffer> {
        let mut buffer = self.allocate_like(Region::of(bytes))?;
        self.run(|job| {
            let to = job.write_buffer(&mut buffer)?;
            // SAFETY: the buffer was made as large as `bytes`, which outlive the wait below.
            unsafe { job.copy_in(bytes, to) }
        })?;
        self.synchronize()?;
        Ok(buffer)
    }

    fn allocate_like(&self, model: Region) -> Result<Buffer> {
        let (bytes, skew) = (model.bytes, self.poison.map_or(0, |_| skew(model)));
        let mut buffer = match self.driver() {
            Some(driver) => Buffer::Real(Allocation {
                slice: driver.allocate(bytes + skew)?,
                skew,
                _keeps_events_on: driver.shared.keeps_events_on.clone(),
            }),
            None => Buffer::Emulated(Block::new(bytes)?),
        };
        if let Some(poison) = self.poison {
            self.run(|job| job.fill(buffer.region(), poison))?;
        }
        Ok(buffer)
    }
}

impl<'a> Job<'a> {
    pub fn read(&mut self, bytes: Bytes<'a>) -> Result<Region> {
        match bytes {
            Bytes::Host(bytes) if self.gpu.driver().is_none() => Ok(Region::of(bytes)),
            Bytes::Host(bytes) => Ok(self.keep(self.gpu.copy_in(bytes)?)),
            Bytes::Device(buffer) => {
                let (stream, home) = (self.stream_for(buffer)?, buffer.home().clone());
                let (region, guard) = buffer.read_on(stream);
                self.guards.push(BufferGuard::new(stream, home, Access::Read, guard));
                Ok(region)
            }
        }
    }

    pub fn write(&mut self, bytes: BytesMut<'a>) -> Result<Region> {
        match bytes {
            BytesMut::Host(loan) => {
                self.host_outputs.push((loan, Region::default()));
                let last = self.host_outputs.len() - 1;
                let mut region = Region::of_mut(self.host_outputs[last].0.bytes());
                if self.gpu.driver().is_some() {
                    region = self.keep(self.gpu.allocate_like(region)?);
                }
                self.host_outputs[last].1 = region;
                Ok(region)
            }
            BytesMut::Device(buffer) => {
                let (stream, home) = (self.stream_for(buffer)?, buffer.home().clone());
                let (region, guard) = buffer.write_on(stream);
                self.guards.push(BufferGuard::new(stream, home, Access::Write, guard));
                Ok(region)
            }
        }
    }

    pub fn write_buffer(&mut self, buffer: &'a mut Buffer) -> Result<Region> {
        self.write(buffer.bytes_mut())
    }

    /// Room for `count` 64-bit numbers.
    pub fn scratch(&mut self, count: usize) -> Result<Region> {
        self.temporary(count.saturating_mul(size_of::<u64>()))
    }

    pub fn temporary(&mut self, bytes: usize) -> Result<Region> {
        Ok(self.keep(self.gpu.allocate(bytes)?))
    }

    /// `count` 64-bit zeros, for kernels to report in.
    pub fn report(&mut self, count: usize) -> Result<Region> {
        let report = self.scratch(count)?;
        self.fill(report, 0)?;
        Ok(report)
    }

    /// Sets every byte of a region that is this job's to write.
    pub fn fill(&mut self, out: Region, byte: u8) -> Result<()> {
        let fill = Fill { vector: [byte; VECTOR_BYTES], ..Fill::default() };
        // SAFETY: the kernel writes `out` and reads nothing.
        unsafe { self.launch("fill", vector_count(out), FillArgs { out, fill }) }
    }

    /// A copy of `bytes`. This asks for no wait, though the driver may wait to stage them.
    pub fn constant(&mut self, bytes: Vec<u8>) -> Result<Region> {
        let region = self.temporary(bytes.len())?;
        // SAFETY: the region was made as large, and a `Vec` of ours is not page-locked.
        unsafe { self.copy_in(&bytes, region)? };
        Ok(region)
    }

    /// The content of one of this job's regions, once all that is queued is done.
    pub fn fetch<T: Element>(&self, from: Region) -> Result<Vec<T>> {
        let mut elements = zeroed(from.bytes / size_of::<T>())?;
        let mut loan = ByteLoan::new(&mut elements);
        let to = loan.bytes();
        // SAFETY: the job keeps the region alive, and `to` is new and no larger than it.
        unsafe {
            match self.gpu.driver() {
                Some(driver) => driver.download(from.address, to)?,
                None => to.as_mut_ptr().copy_from(host_pointer(from), to.len()),
            }
        }
        drop(loan);
        Ok(elements)
    }

    /// Queues a kernel that does `items` pieces of work.
    ///
    /// # Safety
    /// `args` must have the layout of the kernel's parameter, and describe accesses that stay
    /// within this job's regions, writing only those that it gave out for writing.
    pub unsafe fn launch<A>(&self, kernel: &str, items: usize, args: A) -> Result<()> {
        // SAFETY: by the caller's promises.
        unsafe { self.launch_blocks(kernel, items.div_ceil(BLOCK_ITEMS), threads_for(items), args) }
    }

    /// Queues a kernel with this many blocks, each of `threads` threads.
    ///
    /// # Safety
    /// As [`Self::launch`].
    pub unsafe fn launch_blocks<A>(
        &self,
        kernel: &str,
        blocks: usize,
        threads: usize,
        args: A,
    ) -> Result<()> {
        let blocks = i32::try_from(blocks);
        let grid = match blocks.map_err(|_| device_error("the work is too large for one grid"))? {
            0 => return Ok(()),
            blocks => [blocks as u32, threads as u32],
        };
        // SAFETY: by the caller's promises.
        unsafe {
            match &self.gpu.device {
                Device::Real(driver) => driver.launch(kernel, grid, args),
                Device::Emulated(emulator) => emulator.launch(kernel, grid, args),
            }
        }
    }

    /// # Safety
    /// As [`Driver::upload`](super::driver::Driver::upload).
    unsafe fn copy_in(&self, from: &[u8], to: Region) -> Result<()> {
        // SAFETY: by the caller's promises.
        unsafe {
            match self.gpu.driver() {
                Some(driver) => driver.upload(from, to.address)?,
                None => host_pointer(to).copy_from(from.as_ptr(), from.len()),
            }
        }
        Ok(())
    }

    fn keep(&mut self, mut buffer: Buffer) -> Region {
        let region = buffer.region();
        self.temporaries.push(buffer);
        region
    }

    fn stream_for(&self, buffer: &dyn Readable) -> Result<&'a CudaStream> {
        let stream = self.gpu.driver().map(|driver| &*driver.stream);
        let stream = stream.filter(|stream| stream.context() == buffer.home().context());
        stream.ok_or_else(|| device_error("a buffer belongs to another device or context"))
    }
}

/// The size of a block that is dealt up to this many items. It has no warp that would be idle.
pub fn threads_for(items: usize) -> usize {
    items.min(BLOCK_THREADS).next_multiple_of(WARP_THREADS)
}

fn host_pointer(region: Region) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(region.address as usize)
}
