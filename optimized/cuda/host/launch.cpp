// Runs a kernel on the processor.

#include "../kernels.cu"

static const Kernel* find_kernel(const char* name) {
    const Kernel* kernel = Kernel::last;
    while (kernel && (kernel->name[0] != name[0] || strcmp(kernel->name, name) != 0)) kernel = kernel->previous;
    return kernel;
}

// A GPU promises no order among blocks, so each launch has another.
// False if there is no such kernel, or it is launched with other arguments than its own, or with
// blocks that are not whole warps within its bound.
extern "C" bool jagcheck_launch(const char* name, u32 blocks, u32 threads, const void* args, size_t args_bytes) {
    const Kernel* kernel = find_kernel(name);
    if (!kernel || kernel->args_bytes != args_bytes || blocks == 0) return false;
    if (threads == 0 || threads > BLOCK_THREADS || threads % WARP_THREADS != 0) return false;
    blockDim.x = threads;
    for (ShuffledOrder order(blocks); blocks > 0; blocks--) {
        blockIdx.x = order.next();
        EmulatedBlock::current().run(kernel->run_thread, args);
    }
    return true;
}
