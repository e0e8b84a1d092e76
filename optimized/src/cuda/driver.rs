//! The calls to NVIDIA's driver.

#![allow(unsafe_code)]

use std::sync::Arc;

use cudarc::driver::result::{self, mem_pool};
use cudarc::driver::{
    CudaContext, CudaModule, CudaSlice, CudaStream, DeviceRepr, DriverError, LaunchConfig,
    PushKernelArg, sys,
};
use cudarc::nvrtc::Ptx;
use jagcheck_types::{Error, Result};

use super::context::bind_for_drop;
use super::error::device_error;

const PTX: &str = include_str!("../../cuda/kernels.ptx");

/// The device's own pool returns its memory at each synchronization, and getting it back takes
/// longer than most kernels. Ours keeps this much.
const RETAINED_BYTES: u64 = 1 << 30;

#[derive(Debug)]
pub struct Driver {
    pub stream: Arc<CudaStream>,
    pub shared: Arc<Shared>,
}

/// What serves any stream of a context.
#[derive(Debug)]
pub struct Shared {
    module: Arc<CudaModule>,
    pool: sys::CUmemoryPool,
    /// It gets no work. cudarc records and awaits events only while the `CudaContext` has a
    /// stream that it made, and cannot see those of another `CudaContext` for the same device.
    pub keeps_events_on: Arc<CudaStream>,
}

// SAFETY: the pool is a handle, and the driver's functions may be called from any thread.
unsafe impl Send for Shared {}
// SAFETY: as for `Send`.
unsafe impl Sync for Shared {}

pub fn default_stream(ordinal: usize) -> Result<Arc<CudaStream>> {
    // SAFETY: this only loads the driver's library, as the next call would. That one would panic
    // without it.
    if !unsafe { sys::is_culib_present() } {
        return Err(device_error("no NVIDIA driver is installed"));
    }
    Ok(CudaContext::new(ordinal).map_err(failure("open the device"))?.default_stream())
}

impl Driver {
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        let module = stream.context().load_module(Ptx::from_src(PTX));
        let module = module.map_err(failure("load the kernels, which need CUDA 13.0"))?;
        let keeps_events_on = stream.context().new_stream().map_err(failure("make a stream"))?;
        let pool = new_pool(stream.context()).map_err(failure("make a memory pool"))?;
        Ok(Self { stream, shared: Shared { module, pool, keeps_events_on }.into() })
    }

    pub fn for_stream(&self, stream: Arc<CudaStream>) -> Result<Self> {
        // An equal `CudaContext` would not do, since each keeps its own count of streams.
        if !Arc::ptr_eq(stream.context(), self.stream.context()) {
            return Err(device_error("the stream belongs to another CudaContext"));
        }
        Ok(Self { stream, shared: self.shared.clone() })
    }

    pub fn synchronize(&self) -> Result<()> {
        self.stream.synchronize().map_err(failure("finish its work"))
    }

    pub fn allocate(&self, bytes: usize) -> Result<CudaSlice<u8>> {
        // SAFETY: the pool and the stream are alive, and the slice alone owns the new block.
        let allocate = |()| unsafe {
            let address =
                mem_pool::alloc_async(self.shared.pool, bytes.max(1), self.stream.cu_stream())?;
            Ok(self.stream.upgrade_device_ptr(address, bytes))
        };
        self.bind().and_then(allocate).map_err(|error| match error.0 {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory { bytes: bytes as u128 },
            _ => failure("allocate")(error),
        })
    }

    /// # Safety
    /// There must be room at `address`. If `from` is page-locked, it must last until the stream
    /// is synchronized; other memory has been read when this returns.
    pub unsafe fn upload(&self, from: &[u8], address: u64) -> Result<()> {
        // SAFETY: by the caller's promises.
        let copy =
            |()| unsafe { result::memcpy_htod_async(address, from, self.stream.cu_stream()) };
        self.bind().and_then(copy).map_err(failure("copy to the device"))
    }

    /// # Safety
    /// There must be as many bytes at `address` as in `to`.
    pub unsafe fn download(&self, address: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: by the caller's promise; and `to` stays borrowed until the copy is done.
        let copy = |()| unsafe { result::memcpy_dtoh_async(to, address, self.stream.cu_stream()) };
        self.bind().and_then(copy).map_err(failure("copy from the device"))?;
        self.synchronize()
    }

    /// # Safety
    /// As [`Job::launch`](super::job::Job::launch).
    pub unsafe fn launch<A>(
        &self,
        kernel: &str,
        [blocks, threads]: [u32; 2],
        args: A,
    ) -> Result<()> {
        #[repr(transparent)]
        struct Plain<A>(A);
        // SAFETY: the caller promises that `A` has the layout of the kernel's parameter.
        unsafe impl<A> DeviceRepr for Plain<A> {}

        let config = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (threads, 1, 1),
            shared_mem_bytes: 0,
        };
        let function = self.bind().and_then(|()| self.shared.module.load_function(kernel));
        let function = function.map_err(failure("find a kernel"))?;
        // SAFETY: by the caller's promises.
        let launched =
            unsafe { self.stream.launch_builder(&function).arg(&Plain(args)).launch(config) };
        launched.map(drop).map_err(failure("launch a kernel"))
    }

    fn bind(&self) -> Result<(), DriverError> {
        self.stream.context().bind_to_thread()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let context = self.keeps_events_on.context();
        bind_for_drop(context);
        // SAFETY: nothing else has the pool. The driver keeps it until its last block is freed.
        context.record_err(unsafe { mem_pool::destroy(self.pool) });
    }
}

fn new_pool(context: &CudaContext) -> Result<sys::CUmemoryPool, DriverError> {
    context.bind_to_thread()?;
    // SAFETY: zeros are a value of each field, and the driver's default for those not set.
    let mut properties: sys::CUmemPoolProps = unsafe { std::mem::zeroed() };
    properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = context.cu_device();
    let (threshold, mut bytes) =
        (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, RETAINED_BYTES);
    // SAFETY: both pointers outlive their calls, and that attribute is a 64-bit number.
    unsafe {
        let pool = mem_pool::create(&raw const properties)?;
        mem_pool::set_attribute(pool, threshold, (&raw mut bytes).cast()).map(|()| pool)
    }
}

fn failure(task: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| {
        let cause = error.error_string().unwrap_or_default().to_string_lossy();
        device_error(format!("CUDA could not {task}: {cause} ({:?})", error.0))
    }
}
