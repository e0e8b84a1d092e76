// Every kernel. `build-ptx` compiles this file for GPUs, and `host/launch.cpp` for the processor.
//
// Each takes one struct of 64-bit fields, which the file of the same name in `src/cuda` mirrors.

#include "arithmetic.cuh"
#include "frame.cuh"
#include "partition.cuh"
#include "ragged_to_dense.cuh"
#include "split_v.cuh"
#include "variant.cuh"
