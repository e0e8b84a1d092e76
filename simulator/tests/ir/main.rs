//! The simulator on IR as text. Kernels in Triton are tested from Python.

mod launches;
mod mutation;
mod parsing;
