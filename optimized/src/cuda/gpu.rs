//! Opening a device, and the settings that every operation on it shares.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use jagcheck_types::{Limits, Result};

use super::driver::{self, Driver};
use super::emulator::Emulator;
use super::error::device_error;
use crate::kernels::Kernels;

/// The kernels, loaded on one device and bound to one stream. Clones share both.
#[derive(Clone, Debug)]
pub struct Gpu {
    pub(super) device: Device,
    /// Checks sizes against the limits.
    pub(super) host: Kernels,
    pub(super) poison: Option<u8>,
    pub(super) has_wide_offsets: bool,
    pub(super) least_blocks: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Device {
    Real(Arc<Driver>),
    #[cfg_attr(not(feature = "cuda-host"), expect(dead_code))]
    Emulated(Emulator),
}

impl Gpu {
    /// The default stream of the device with this number.
    ///
    /// # Errors
    /// If there is no driver or no such device, if either is too old, or if the device has no
    /// memory pools.
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::on_stream(driver::default_stream(ordinal)?)
    }

    /// The caller's stream. From here on, cudarc orders the buffers of its context by events.
    ///
    /// # Errors
    /// If its driver or device is too old, or the device has no memory pools.
    pub fn on_stream(stream: Arc<CudaStream>) -> Result<Self> {
        Ok(Self::of(Device::Real(Driver::new(stream)?.into())))
    }

    /// The same kernels, memory pool and settings on another stream. Nothing is loaded again.
    ///
    /// # Errors
    /// Unless the stream comes from the same `CudaContext` as this one's.
    pub fn for_stream(&self, stream: Arc<CudaStream>) -> Result<Self> {
        let driver = self.driver().ok_or_else(|| device_error("an emulated GPU has no streams"))?;
        Ok(Self { device: Device::Real(driver.for_stream(stream)?.into()), ..self.clone() })
    }

    /// No GPU at all: the same kernel source and the same launches, run slowly on this thread.
    #[cfg(feature = "cuda-host")]
    pub fn emulated() -> Self {
        Self::of(Device::Emulated(Emulator::LINKED))
    }

    /// Replaces [`Limits::DEFAULT`].
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { host: self.host.with_limits(limits), ..self }
    }

    /// For tests: fills each new buffer with this byte, so that an unwritten cell shows, and
    /// gives the copy of a host slice the same misalignment.
    #[must_use]
    pub fn with_poison(self, poison: u8) -> Self {
        Self { poison: Some(poison), ..self }
    }

    /// For tests: uses 64-bit offsets for every buffer, as if it had 2^31 bytes or more.
    #[must_use]
    pub fn with_wide_offsets(self, has_wide_offsets: bool) -> Self {
        Self { has_wide_offsets, ..self }
    }

    /// For tests: spreads arithmetic over about this many blocks however small its input is, so
    /// that short rows take the paths of giant ones.
    #[must_use]
    pub fn with_least_blocks(self, blocks: usize) -> Self {
        Self { least_blocks: blocks.max(1), ..self }
    }

    /// Waits for all that is queued on the stream.
    ///
    /// # Errors
    /// If any of it failed.
    pub fn synchronize(&self) -> Result<()> {
        self.driver().map_or(Ok(()), Driver::synchronize)
    }

    fn of(device: Device) -> Self {
        Self {
            device,
            host: Kernels::new(),
            poison: None,
            has_wide_offsets: false,
            least_blocks: 1,
        }
    }

    pub(super) fn driver(&self) -> Option<&Driver> {
        if let Device::Real(driver) = &self.device { Some(driver) } else { None }
    }
}
