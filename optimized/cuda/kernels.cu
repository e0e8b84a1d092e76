// Every kernel. `build-ptx` compiles this file for GPUs, and `host/launch.cpp` for the processor.
//
// No kernel has a barrier or shared memory, so its threads can run one at a time, in any order.
// Each takes one struct of 64-bit fields, which the file of the same name in `src/cuda` mirrors.

#include "frame.cuh"
#include "partition.cuh"
#include "ragged_to_dense.cuh"
#include "split_v.cuh"
#include "variant.cuh"
