//! The types of `include/jagcheck.h`, and the calls into a library.
//!
//! A library is the code under test, so nothing can make a call into it sound. That is why it is
//! only ever loaded in a worker process.

#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::path::Path;

use crate::model::error::HarnessError;

const ABI_VERSION: u32 = 1;

/// A pointer to memory that outlives `'a`.
#[repr(transparent)]
pub struct Pointer<'a, T>(*const T, PhantomData<&'a [T]>);

impl<'a, T> Pointer<'a, T> {
    pub fn to(items: &'a [T]) -> Self {
        Self(items.as_ptr(), PhantomData)
    }

    pub fn to_mut(items: &'a mut [T]) -> Self {
        Self(items.as_mut_ptr(), PhantomData)
    }

    pub fn erased(self) -> Pointer<'a, c_void> {
        Pointer(self.0.cast(), PhantomData)
    }
}

#[repr(C)]
pub struct Tensor<'a> {
    pub data: Pointer<'a, c_void>,
    pub shape: Pointer<'a, usize>,
    pub rank: usize,
    pub count: usize,
    pub element_bytes: usize,
    pub dtype: c_int,
}

#[repr(C)]
pub struct Partition<'a> {
    pub data: Pointer<'a, c_void>,
    pub count: usize,
    pub index_bytes: usize,
    pub kind: c_int,
}

#[repr(C)]
pub struct Ragged<'a> {
    pub values: Tensor<'a>,
    pub partitions: Pointer<'a, Partition<'a>>,
    pub partition_count: usize,
}

#[repr(C)]
pub struct RaggedToDense<'a> {
    pub input: Ragged<'a>,
    pub fill: Tensor<'a>,
    pub out: Tensor<'a>,
    pub sides: [c_int; 2],
}

#[repr(C)]
pub struct DenseToRagged<'a> {
    pub dense: Tensor<'a>,
    pub out: Ragged<'a>,
    pub sides: [c_int; 2],
}

#[repr(C)]
pub struct SplitV<'a> {
    pub value: Tensor<'a>,
    pub axis: usize,
    pub sizes: Pointer<'a, i64>,
    pub pieces: Pointer<'a, Tensor<'a>>,
    pub piece_count: usize,
}

#[repr(C)]
pub struct VariantAdd<'a> {
    pub inputs: Pointer<'a, Ragged<'a>>,
    pub input_count: usize,
    pub out: Tensor<'a>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Kernels {
    abi_version: u32,
    name: *const c_char,
    capabilities: *const c_char,
    pub ragged_to_dense: Option<extern "C" fn(&RaggedToDense) -> c_int>,
    pub dense_to_ragged: Option<extern "C" fn(&DenseToRagged) -> c_int>,
    pub split_v: Option<extern "C" fn(&SplitV) -> c_int>,
    pub variant_add: Option<extern "C" fn(&VariantAdd) -> c_int>,
}

#[repr(C)]
pub struct RowReduce<'a> {
    pub rows: RowScan<'a>,
    pub reduction: c_int,
}

#[repr(C)]
pub struct RowScan<'a> {
    pub values: Tensor<'a>,
    pub offsets: Partition<'a>,
    pub out: Tensor<'a>,
}

#[repr(C)]
pub struct RowProduct<'a> {
    pub sides: [Tensor<'a>; 2],
    pub offsets: Partition<'a>,
    pub out: Tensor<'a>,
}

#[repr(C)]
pub struct Attention<'a> {
    pub inputs: [Tensor<'a>; 3],
    pub offsets: [Partition<'a>; 2],
    pub out: Tensor<'a>,
    pub scale: f64,
    pub causal: i64,
    pub window: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ArithmeticKernels {
    size: usize,
    pub row_reduce: Option<extern "C" fn(&RowReduce) -> c_int>,
    pub row_softmax: Option<extern "C" fn(&RowScan) -> c_int>,
    pub row_cumsum: Option<extern "C" fn(&RowScan) -> c_int>,
    pub row_matmul: Option<extern "C" fn(&RowProduct) -> c_int>,
    pub row_contract: Option<extern "C" fn(&RowProduct) -> c_int>,
    pub attention: Option<extern "C" fn(&Attention) -> c_int>,
}

impl ArithmeticKernels {
    /// All null for a library that has no such table, as are the entries past the end of a short one.
    fn of(library: &libloading::Library) -> Result<Self, HarnessError> {
        let mut kernels = Self::default();
        // SAFETY: by the header, the symbol starts with its size.
        let Ok(table) = (unsafe { library.get::<*const usize>("jagcheck_arithmetic") }) else {
            return Ok(kernels);
        };
        // SAFETY: as above.
        let size = unsafe { **table };
        if size == 0 || !size.is_multiple_of(size_of::<usize>()) {
            return Err(HarnessError::Malformed(format!(
                "jagcheck_arithmetic.size is {size}, but must be sizeof(jagcheck_arithmetic_kernels)"
            )));
        }
        let known = size.min(size_of::<Self>());
        // SAFETY: both have that many bytes. They are whole fields, which every version of the header
        // has in this order.
        unsafe { table.cast::<u8>().copy_to_nonoverlapping((&raw mut kernels).cast(), known) };
        Ok(kernels)
    }

    pub fn ops(&self) -> impl Iterator<Item = &'static str> {
        let all = [
            self.row_reduce.map(|_| "row_reduce"),
            self.row_softmax.map(|_| "row_softmax"),
            self.row_cumsum.map(|_| "row_cumsum"),
            self.row_matmul.map(|_| "row_matmul"),
            self.row_contract.map(|_| "row_contract"),
            self.attention.map(|_| "attention"),
        ];
        all.into_iter().flatten()
    }
}

/// A library that stays loaded until the process ends.
pub struct Library {
    pub kernels: Kernels,
    pub arithmetic: ArithmeticKernels,
}

impl Library {
    pub fn open(file: &Path) -> Result<Self, HarnessError> {
        let unloadable = |error: libloading::Error| {
            HarnessError::Malformed(error.source().unwrap_or(&error).to_string())
        };
        // SAFETY: by the header, the symbol starts with its version, and at this version is a
        // `Kernels`. What the library does when it loads is its own affair.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(file).map_err(unloadable)?));
            let table = *library.get::<*const Kernels>("jagcheck_library").map_err(unloadable)?;
            match *table.cast::<u32>() {
                ABI_VERSION => {
                    Ok(Self { kernels: *table, arithmetic: ArithmeticKernels::of(library)? })
                }
                other => Err(HarnessError::Malformed(format!(
                    "the library has ABI version {other}, but this jagcheck has {ABI_VERSION}"
                ))),
            }
        }
    }

    pub fn name(&self) -> String {
        self.text(|kernels| kernels.name).unwrap_or_else(|| "library".into())
    }

    pub fn capabilities(&self) -> String {
        self.text(|kernels| kernels.capabilities).unwrap_or_else(|| "{}".into())
    }

    pub fn ops(&self) -> Vec<&'static str> {
        let all = [
            self.kernels.ragged_to_dense.map(|_| "ragged_to_dense"),
            self.kernels.dense_to_ragged.map(|_| "dense_to_ragged"),
            self.kernels.split_v.map(|_| "split_v"),
            self.kernels.variant_add.map(|_| "variant_add"),
        ];
        all.into_iter().flatten().chain(self.arithmetic.ops()).collect()
    }

    fn text(&self, field: fn(&Kernels) -> *const c_char) -> Option<String> {
        let text = field(&self.kernels);
        // SAFETY: by the header, each of these fields is null or a string.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into())
    }
}
