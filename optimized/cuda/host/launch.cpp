// Runs a kernel on the processor.

#include "../kernels.cu"

static const Kernel* find_kernel(const char* name) {
    const Kernel* kernel = Kernel::last;
    while (kernel && strcmp(kernel->name, name) != 0) kernel = kernel->previous;
    return kernel;
}

// Visits each number below `count` once, in an order that `seed` decides.
template <class Visit> static void in_shuffled_order(u32 count, u64 seed, Visit visit) {
    u64 mask = 0;
    while (mask + 1 < count) mask = 2 * mask + 1;
    // Modulo a power of two, such a generator has a full period if its increment is odd.
    for (u64 turn = 0, state = seed >> 32; turn <= mask; turn++) {
        state = (state * 1664525 + (seed | 1)) & mask;
        if (state < count) visit(state);
    }
}

// A GPU promises no order among blocks or threads, so each launch has another.
// False if there is no such kernel, or it is launched with other arguments or threads than its own.
extern "C" bool jagcheck_launch(const char* name, u32 blocks, u32 threads, const void* args, size_t args_bytes) {
    static thread_local u64 seed;
    auto next_seed = [] { return (seed = seed * 6364136223846793005 + 1442695040888963407) >> 16; };
    const Kernel* kernel = find_kernel(name);
    if (!kernel || kernel->args_bytes != args_bytes || threads != BLOCK_THREADS || blocks == 0) return false;
    in_shuffled_order(blocks, next_seed(), [&](u32 block) {
        blockIdx.x = block;
        in_shuffled_order(threads, next_seed(), [&](u32 thread) {
            threadIdx.x = thread;
            kernel->run_thread(args);
        });
    });
    return true;
}
