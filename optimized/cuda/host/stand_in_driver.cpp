// A libcuda.so for tests, which runs launches on the processor. It has the driver's functions that
// the kernels' host code reaches through cudarc, and refuses what the real ones would.
//
// It also refuses two things that a real driver may let pass: any call on a stream, event, module or
// pool from a thread with no current context, and two streams' unordered uses of one block.
//
// STAND_IN_DEVICE_BYTES sets the size of the device's memory. With 0, there is no device.
// STAND_IN_DEVICES sets how many devices share that memory: 1, unless it is 2. A kernel can use only
// the blocks of its own device, and managed ones.
// If STAND_IN_WITHOUT_POOLS is set, the device has no memory pools.

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "launch.cpp"
#include "stream_order.h"

namespace {

enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    ILLEGAL_STATE = 401,
    NOT_FOUND = 500,
    ILLEGAL_ADDRESS = 700,
    NOT_SUPPORTED = 801,
};

// Any pointer but null serves as a context or pool.
using Handle = void*;
char contexts[2], the_pool;
thread_local Handle current_context;
thread_local u64 waits, staged_copies;
std::atomic<u64> calls_without_context, unordered_uses;

// Null is the default stream. cudarc's other streams are non-blocking, so only events and waits on
// the host order any two.
using Stream = Clock*;
using Event = Clock*;

struct Block {
    u64 bytes;
    // The one that was current when it was allocated.
    int device;
    bool is_managed;
    Uses uses;
};

constexpr u64 GUARD_BYTES = 64 << 10;
// A kernel is known to write a block by changing it. Larger blocks are not compared, and count as read.
constexpr u64 COMPARED_BYTES = 4 << 10;

// It guards all that follows, and every clock.
std::mutex mutex;
std::map<u64, Block> allocations;
u64 bytes_in_use;
Clock default_stream, queued, awaited;

u64 device_bytes() {
    const char* setting = getenv("STAND_IN_DEVICE_BYTES");
    return setting ? strtoull(setting, nullptr, 10) : u64(8) << 30;
}

int device_count() {
    const char* setting = getenv("STAND_IN_DEVICES");
    return setting && atoi(setting) == 2 ? 2 : 1;
}

int current_device() { return static_cast<char*>(current_context) - contexts; }

u64 round_up(u64 number, u64 step) { return (number + step - 1) / step * step; }

bool has_pools() { return !getenv("STAND_IN_WITHOUT_POOLS"); }

template <class Call> Status in_context(Call call) {
    if (!current_context) {
        calls_without_context++;
        return INVALID_CONTEXT;
    }
    std::lock_guard lock(mutex);
    return call();
}

Status in_context() {
    return in_context([] { return SUCCESS; });
}

// For calls that can fail in no other way.
template <class Step> Status do_in_context(Step step) {
    return in_context([&] {
        step();
        return SUCCESS;
    });
}

Clock& clock_of(Stream stream) { return stream ? *stream : default_stream; }

Status wait_on_host(const Clock& work) {
    waits++;
    return do_in_context([&] { catch_up(awaited, work); });
}

// Starts a piece of work, which follows all that the host has waited for.
void queue_on(Stream stream) {
    catch_up(clock_of(stream), awaited);
    clock_of(stream)[stream] = ++queued[stream];
}

Status use(Block& block, Stream stream, bool is_write) {
    if (block.uses.add(stream, clock_of(stream), is_write)) return SUCCESS;
    unordered_uses++;
    return ILLEGAL_STATE;
}

// The block that holds all of these bytes, with its address.
std::pair<const u64, Block>* find_block(u64 address, u64 bytes) {
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return nullptr;
    auto& [start, block] = *prev(after);
    return bytes <= block.bytes && address - start <= block.bytes - bytes ? &*prev(after) : nullptr;
}

template <class Copy> Status copy_if_inside(u64 address, u64 bytes, Stream stream, bool is_write, Copy copy) {
    return in_context([&] {
        if (bytes == 0) return SUCCESS;
        auto found = find_block(address, bytes);
        if (!found) return INVALID_VALUE;
        copy(reinterpret_cast<void*>(address));
        queue_on(stream);
        return use(found->second, stream, is_write);
    });
}

std::string compared_content(u64 address) {
    u64 bytes = allocations.at(address).bytes;
    return std::string(reinterpret_cast<const char*>(address), bytes <= COMPARED_BYTES ? bytes : 0);
}

// The blocks that a kernel's arguments point into, by address, each with its content.
std::map<u64, std::string> blocks_named_in(const void* args, u64 args_bytes) {
    std::vector<u64> words(args_bytes / sizeof(u64));
    memcpy(words.data(), args, words.size() * sizeof(u64));
    std::map<u64, std::string> named;
    for (u64 word : words) {
        if (auto found = find_block(word, 1)) named[found->first] = compared_content(found->first);
    }
    return named;
}

}  // namespace

extern "C" {

// How often this thread would have waited for a real device.
u64 stand_in_waits() { return waits; }
// How often it copied from pageable memory, for which a real driver may wait.
u64 stand_in_staged_copies() { return staged_copies; }
// A destructor cannot report a refusal, so these are counted too.
u64 stand_in_calls_without_context() { return calls_without_context; }
u64 stand_in_unordered_uses() { return unordered_uses; }

u64 stand_in_bytes_in_use() {
    std::lock_guard lock(mutex);
    return bytes_in_use;
}

Status cuInit(u32) { return device_bytes() > 0 ? SUCCESS : NO_DEVICE; }

Status cuGetErrorString(Status, const char** text) {
    *text = "refused by the stand-in driver";
    return SUCCESS;
}

Status cuDeviceGet(int* device, int ordinal) {
    *device = ordinal;
    return 0 <= ordinal && ordinal < device_count() ? SUCCESS : INVALID_DEVICE;
}

// Only support for memory pools is asked about.
Status cuDeviceGetAttribute(int* value, int, int) {
    *value = has_pools();
    return SUCCESS;
}

Status cuDeviceGetName(char* name, int room, int) {
    strncpy(name, "Stand-in", room);
    return SUCCESS;
}

Status cuDevicePrimaryCtxRetain(Handle* context, int device) {
    *context = &contexts[device];
    return SUCCESS;
}

Status cuCtxGetDevice(int* device) {
    if (!current_context) return INVALID_CONTEXT;
    *device = current_device();
    return SUCCESS;
}

// Only the ordinal of the device is asked about.
Status cuPointerGetAttribute(int* ordinal, int, u64 address) {
    std::lock_guard lock(mutex);
    auto found = find_block(address, 1);
    if (!found) return INVALID_VALUE;
    *ordinal = found->second.device;
    return SUCCESS;
}

Status cuCtxGetCurrent(Handle* context) {
    *context = current_context;
    return SUCCESS;
}

Status cuCtxSetCurrent(Handle context) {
    current_context = context;
    return SUCCESS;
}

Status cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }

// Work is done as soon as it is queued, so waiting only moves clocks.
Status cuCtxSynchronize() { return wait_on_host(queued); }
Status cuStreamSynchronize(Stream stream) { return wait_on_host(clock_of(stream)); }

Status cuStreamWaitEvent(Stream stream, Event event, u32) {
    return do_in_context([=] { catch_up(clock_of(stream), *event); });
}

// An event forgets what it was recorded after before.
Status cuEventRecord(Event event, Stream stream) {
    return do_in_context([=] { *event = clock_of(stream); });
}

Status cuEventCreate(Event* event, u32) {
    return do_in_context([=] { *event = new Clock; });
}

Status cuEventDestroy_v2(Event event) {
    return do_in_context([=] { delete event; });
}

Status cuStreamCreate(Stream* stream, u32) {
    return do_in_context([=] { *stream = new Clock; });
}

// It is never freed, since clocks know a stream by its address.
Status cuStreamDestroy_v2(Stream) { return in_context(); }

Status cuMemPoolCreate(Handle* pool, const void*) {
    *pool = &the_pool;
    return has_pools() ? in_context() : NOT_SUPPORTED;
}

Status cuMemPoolSetAttribute(Handle, int, void*) { return in_context(); }
Status cuMemPoolDestroy(Handle) { return in_context(); }

// Each block ends as near a guard page as its alignment allows.
Status cuMemAllocAsync(u64* address, u64 bytes, Stream stream) {
    return in_context([=] {
        if (bytes > device_bytes() - bytes_in_use) return OUT_OF_MEMORY;
        u64 open_bytes = round_up(bytes, GUARD_BYTES);
        void* mapping = mmap(nullptr, open_bytes + GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapping == MAP_FAILED || mprotect(mapping, open_bytes, PROT_READ | PROT_WRITE) != 0) return OUT_OF_MEMORY;
        *address = u64(mapping) + open_bytes - round_up(bytes, VECTOR_BYTES);
        bytes_in_use += bytes;
        queue_on(stream);
        return use(allocations[*address] = Block{bytes, current_device()}, stream, true);
    });
}

// Any stream may use the block at once.
Status cuMemAllocManaged(u64* address, u64 bytes, u32) {
    Status status = cuMemAllocAsync(address, bytes, nullptr);
    if (status != SUCCESS) return status;
    return do_in_context([=] { allocations.at(*address) = Block{bytes, current_device(), true}; });
}

Status cuMemAllocFromPoolAsync(u64* address, u64 bytes, Handle, Stream stream) {
    return cuMemAllocAsync(address, bytes, stream);
}

Status cuMemFreeAsync(u64 address, Stream stream) {
    return in_context([=] {
        auto block = allocations.extract(address);
        if (!block) return INVALID_VALUE;
        u64 bytes = block.mapped().bytes, open_bytes = round_up(bytes, GUARD_BYTES);
        munmap(reinterpret_cast<void*>(address + round_up(bytes, VECTOR_BYTES) - open_bytes), open_bytes + GUARD_BYTES);
        bytes_in_use -= bytes;
        queue_on(stream);
        return use(block.mapped(), stream, true);
    });
}

Status cuMemcpyHtoDAsync_v2(u64 to, const void* from, u64 bytes, Stream stream) {
    staged_copies++;
    return copy_if_inside(to, bytes, stream, true, [=](void* place) { memcpy(place, from, bytes); });
}

Status cuMemcpyDtoHAsync_v2(void* to, u64 from, u64 bytes, Stream stream) {
    return copy_if_inside(from, bytes, stream, false, [=](void* place) { memcpy(to, place, bytes); });
}

Status cuMemcpyDtoDAsync_v2(u64 to, u64 from, u64 bytes, Stream stream) {
    Status read = copy_if_inside(from, bytes, stream, false, [](void*) {});
    auto write = [=](void* place) { memcpy(place, reinterpret_cast<void*>(from), bytes); };
    return read == SUCCESS ? copy_if_inside(to, bytes, stream, true, write) : read;
}

Status cuMemsetD8Async(u64 to, u8 byte, u64 bytes, Stream stream) {
    return copy_if_inside(to, bytes, stream, true, [=](void* place) { memset(place, byte, bytes); });
}

Status cuModuleLoadData(std::string** module, const char* ptx) {
    return do_in_context([=] { *module = new std::string(ptx); });
}

Status cuModuleUnload(std::string* module) {
    return do_in_context([=] { delete module; });
}

// The kernel that runs is the one compiled here, but the PTX must have it too.
Status cuModuleGetFunction(const Kernel** kernel, const std::string* module, const char* name) {
    if (in_context() != SUCCESS) return INVALID_CONTEXT;
    *kernel = find_kernel(name);
    std::string entry = ".entry " + std::string(name) + "(";
    return *kernel && strstr(module->c_str(), entry.c_str()) ? SUCCESS : NOT_FOUND;
}

Status cuLaunchKernel(const Kernel* kernel, u32 blocks, u32 grid_y, u32 grid_z, u32 threads, u32 block_y,
                      u32 block_z, u32, Stream stream, void** args, void**) {
    std::map<u64, std::string> before;
    if (do_in_context([&] { before = blocks_named_in(args[0], kernel->args_bytes); }) != SUCCESS) return INVALID_CONTEXT;
    // The lock is not held here, so that a kernel that faults stops no other thread.
    bool is_flat = grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1;
    if (!is_flat || !jagcheck_launch(kernel->name, blocks, threads, args[0], kernel->args_bytes)) return INVALID_VALUE;
    return in_context([&] {
        queue_on(stream);
        for (auto& [address, content] : before) {
            Block& block = allocations.at(address);
            if (block.device != current_device() && !block.is_managed) return ILLEGAL_ADDRESS;
            Status status = use(block, stream, compared_content(address) != content);
            if (status != SUCCESS) return status;
        }
        return SUCCESS;
    });
}
}
