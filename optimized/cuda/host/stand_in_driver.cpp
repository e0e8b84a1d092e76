// A libcuda.so for tests, which runs launches on the processor. It has the driver's functions that
// the kernels' host code reaches through cudarc, and refuses what the real ones would.
//
// STAND_IN_DEVICE_BYTES sets the size of the device's memory. With 0, there is no device.

#include <sys/mman.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

#include "launch.cpp"

namespace {

enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    NOT_FOUND = 500,
};

// Any pointer but null serves as a context, stream, event or pool.
using Handle = void*;
char the_context, the_rest;
thread_local Handle current_context;
thread_local u64 waits;

constexpr u64 GUARD_BYTES = 64 << 10;
std::mutex mutex;
std::map<u64, u64> allocations;
u64 bytes_in_use;

u64 device_bytes() {
    const char* setting = getenv("STAND_IN_DEVICE_BYTES");
    return setting ? strtoull(setting, nullptr, 10) : u64(8) << 30;
}

u64 round_up(u64 number, u64 step) { return (number + step - 1) / step * step; }

Status in_context() { return current_context ? SUCCESS : INVALID_CONTEXT; }

Status note_wait() {
    waits++;
    return in_context();
}

Status make(Handle* handle) {
    *handle = &the_rest;
    return in_context();
}

Status check_range(u64 address, u64 bytes) {
    std::lock_guard lock(mutex);
    auto after = allocations.upper_bound(address);
    bool is_inside = after != allocations.begin() && address + bytes <= prev(after)->first + prev(after)->second;
    return is_inside ? in_context() : INVALID_VALUE;
}

template <class Copy> Status copy_if_inside(u64 address, u64 bytes, Copy copy) {
    Status status = bytes > 0 ? check_range(address, bytes) : SUCCESS;
    if (status == SUCCESS) copy(reinterpret_cast<void*>(address));
    return status;
}

}  // namespace

extern "C" {

// How often this thread would have waited for a real device.
u64 stand_in_waits() { return waits; }

Status cuInit(u32) { return device_bytes() > 0 ? SUCCESS : NO_DEVICE; }

Status cuGetErrorString(Status, const char** text) {
    *text = "refused by the stand-in driver";
    return SUCCESS;
}

Status cuDeviceGet(int* device, int ordinal) {
    *device = 0;
    return ordinal == 0 ? SUCCESS : INVALID_DEVICE;
}

// Only support for memory pools is asked about.
Status cuDeviceGetAttribute(int* value, int, int) {
    *value = 1;
    return SUCCESS;
}

Status cuDeviceGetName(char* name, int room, int) {
    strncpy(name, "Stand-in", room);
    return SUCCESS;
}

Status cuDevicePrimaryCtxRetain(Handle* context, int) {
    *context = &the_context;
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

// Work is done as soon as it is queued, so there is never anything to wait for.
Status cuCtxSynchronize() { return note_wait(); }
Status cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
Status cuStreamCreate(Handle* stream, u32) { return make(stream); }
Status cuStreamSynchronize(Handle) { return note_wait(); }
Status cuStreamWaitEvent(Handle, Handle, u32) { return in_context(); }
Status cuStreamDestroy_v2(Handle) { return in_context(); }
Status cuEventCreate(Handle* event, u32) { return make(event); }
Status cuEventRecord(Handle, Handle) { return in_context(); }
Status cuEventDestroy_v2(Handle) { return in_context(); }
Status cuMemPoolCreate(Handle* pool, const void*) { return make(pool); }
Status cuMemPoolSetAttribute(Handle, int, void*) { return SUCCESS; }
Status cuMemPoolDestroy(Handle) { return SUCCESS; }

// Each block ends as near a guard page as its alignment allows.
Status cuMemAllocAsync(u64* address, u64 bytes, Handle) {
    std::lock_guard lock(mutex);
    if (bytes > device_bytes() - bytes_in_use) return OUT_OF_MEMORY;
    u64 open_bytes = round_up(bytes, GUARD_BYTES);
    void* mapping = mmap(nullptr, open_bytes + GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping, open_bytes, PROT_READ | PROT_WRITE) != 0) return OUT_OF_MEMORY;
    *address = u64(mapping) + open_bytes - round_up(bytes, VECTOR_BYTES);
    allocations[*address] = bytes;
    bytes_in_use += bytes;
    return in_context();
}

Status cuMemAllocFromPoolAsync(u64* address, u64 bytes, Handle, Handle stream) {
    return cuMemAllocAsync(address, bytes, stream);
}

Status cuMemFreeAsync(u64 address, Handle) {
    std::lock_guard lock(mutex);
    auto block = allocations.extract(address);
    if (!block) return INVALID_VALUE;
    u64 bytes = block.mapped(), open_bytes = round_up(bytes, GUARD_BYTES);
    munmap(reinterpret_cast<void*>(address + round_up(bytes, VECTOR_BYTES) - open_bytes), open_bytes + GUARD_BYTES);
    bytes_in_use -= bytes;
    return SUCCESS;
}

Status cuMemcpyHtoDAsync_v2(u64 to, const void* from, u64 bytes, Handle) {
    return copy_if_inside(to, bytes, [=](void* place) { memcpy(place, from, bytes); });
}

Status cuMemcpyDtoHAsync_v2(void* to, u64 from, u64 bytes, Handle) {
    return copy_if_inside(from, bytes, [=](void* place) { memcpy(to, place, bytes); });
}

Status cuMemcpyDtoDAsync_v2(u64 to, u64 from, u64 bytes, Handle stream) {
    return cuMemcpyHtoDAsync_v2(to, reinterpret_cast<void*>(from), bytes, stream);
}

Status cuMemsetD8Async(u64 to, u8 byte, u64 bytes, Handle) {
    return copy_if_inside(to, bytes, [=](void* place) { memset(place, byte, bytes); });
}

Status cuModuleLoadData(std::string** module, const char* ptx) {
    *module = new std::string(ptx);
    return in_context();
}

Status cuModuleUnload(std::string* module) {
    delete module;
    return SUCCESS;
}

// The kernel that runs is the one compiled here, but the PTX must have it too.
Status cuModuleGetFunction(const Kernel** kernel, const std::string* module, const char* name) {
    *kernel = find_kernel(name);
    std::string entry = ".entry " + std::string(name) + "(";
    return *kernel && strstr(module->c_str(), entry.c_str()) ? SUCCESS : NOT_FOUND;
}

Status cuLaunchKernel(const Kernel* kernel, u32 blocks, u32 grid_y, u32 grid_z, u32 threads, u32 block_y,
                      u32 block_z, u32, Handle, void** args, void**) {
    if (in_context() != SUCCESS) return INVALID_CONTEXT;
    bool is_flat = grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1;
    return is_flat && jagcheck_launch(kernel->name, blocks, threads, args[0], kernel->args_bytes) ? SUCCESS
                                                                                                 : INVALID_VALUE;
}
}
