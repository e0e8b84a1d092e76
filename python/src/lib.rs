//! The extension module `jagcheck._native`. It translates, and leaves the work to the kernels.

#![deny(unsafe_code)]

mod adapter;
mod arguments;
mod arithmetic;
mod array;
mod arrow;
mod claims;
mod collate;
mod containers;
mod cuda;
mod dlpack;
mod error;
mod exact;
mod framework;
mod lists;
mod number;
mod operations;
mod pool;
mod result_shapes;
mod shapes;
mod simulator;
mod testing;
mod threads;
mod to_dense;

// Only the GIL keeps another thread from freeing an array's shape while it is being read.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;
    use pyo3::types::IntoPyDict;

    #[pymodule_export]
    use crate::adapter::check_adapter;
    use crate::arguments::{count, integer};
    #[pymodule_export]
    use crate::arithmetic::{
        attention, row_contract, row_cumsum, row_matmul, row_reduce, row_softmax,
    };
    use crate::array::recycling;
    #[pymodule_export]
    use crate::collate::{kind_of, measure, rereadable};
    #[pymodule_export]
    use crate::operations::{add, from_dense, split};
    #[pymodule_export]
    use crate::pool::TensorPool;
    #[pymodule_export]
    use crate::shapes::{
        broadcast, compatible, concat, dense_shape, join, merge, refines, split_shapes,
    };
    #[pymodule_export]
    use crate::simulator::{LaunchTrace, SimulatedKernel};
    #[pymodule_export]
    use crate::testing::{GuardedBuffer, Harness, Traps, widen};
    #[pymodule_export]
    use crate::to_dense::{pack, to_dense};

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "it is Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        #[pyfunction]
        fn after_fork() {
            crate::claims::forget_all();
            recycling::free_idle();
        }
        let py = module.py();
        let hooks = [("after_in_child", wrap_pyfunction!(after_fork, py)?)].into_py_dict(py)?;
        py.import("os")?.call_method("register_at_fork", (), Some(&hooks)).map(drop)
    }

    /// Sets how many bytes of freed results are kept for later ones, and gives the old limit.
    ///
    /// It is 128 MiB at first. With 0, the memory of a result goes back as soon as it is freed.
    #[pyfunction]
    fn set_cache_limit(#[pyo3(from_py_with = integer)] bytes: i64) -> PyResult<usize> {
        Ok(recycling::set_limit(count("bytes", bytes)?))
    }

    /// Runs a command line, whose first item is the program, and gives its exit status.
    #[pyfunction]
    fn run_command(py: Python, command_line: Vec<OsString>) -> u8 {
        py.detach(|| jagcheck::cli::run(command_line))
    }
}
