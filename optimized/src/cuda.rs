//! The kernels on an NVIDIA GPU. They need only a driver, which is loaded at run time.
//!
//! ```
//! use jagcheck_optimized::Padding;
//! use jagcheck_optimized::cuda::{Gpu, IndexInput};
//!
//! # #[cfg(feature = "cuda-host")] {
//! # let gpu = Gpu::emulated(); /*
//! let gpu = Gpu::new(0)?;
//! # */
//! let (values, splits) = (gpu.upload(&[1, 2, 3])?, gpu.upload(&[0_i64, 2, 2, 3])?);
//! let rows = gpu.validate_splits(&[IndexInput::new(&splits)])?;
//! let dense = gpu.ragged_to_dense(&values, &rows, &Padding::new(0))?;
//! assert_eq!(gpu.download(&dense)?.data(), [1, 2, 0, 0, 3, 0]);
//! # }
//! # Ok::<(), jagcheck_optimized::Error>(())
//! ```
//!
//! [`Gpu`] has the methods of [`Kernels`] that move or add tensor data, with the same results and
//! errors. It also reduces, sums and takes the softmax along rows, where a float may be rounded
//! otherwise. Each method can also fail with [`Error::Device`] or [`Error::OutOfMemory`], and
//! refuses strings. Shape inference, products and attention stay on the host.
//!
//! An [`Input`] or [`Output`] can be a [`DeviceTensor`], a buffer of [`cudarc`]'s or a host slice.
//! With device buffers, a call only queues work on the stream, unless it says that it waits. A
//! host slice is copied across the bus, and the call waits for that. The driver may also wait when
//! it first loads a kernel, and to copy a default whose size does not divide 16 bytes.
//!
//! Any thread may use or drop a [`Gpu`] or its tensors. That makes their context current on it.
//!
//! [`Kernels`]: crate::Kernels
//! [`Error::Device`]: crate::Error::Device
//! [`Error::OutOfMemory`]: crate::Error::OutOfMemory

mod arguments;
mod arithmetic;
mod buffer;
mod context;
mod driver;
mod emulator;
mod error;
mod frame;
mod gather;
mod gpu;
mod job;
mod mask;
mod operand;
mod partition;
mod ragged_to_dense;
mod region;
mod split_v;
mod stream_order;
mod tensor;
mod variant;

pub use cudarc;

pub use self::arithmetic::Offsets;
pub use self::gpu::Gpu;
pub use self::operand::{IndexInput, Input, Output};
pub use self::partition::DevicePartitions;
pub use self::tensor::{AnyDeviceTensor, DeviceTensor};
pub use self::variant::RaggedInput;
