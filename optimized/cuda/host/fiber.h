// A thread of execution that runs only when another switches to it.
//
// A block of 256 threads switches thousands of times. `swapcontext` makes a system call each time,
// so it serves only the processors that have no few lines of their own here.
#pragma once

#include <stddef.h>

// Inlined, each switch has its own jump, whose target the processor learns to predict.
#define ALWAYS_INLINE inline __attribute__((always_inline))

#if defined(__x86_64__) || defined(__aarch64__)

struct Fiber {
    void *stack_pointer, *frame_pointer, *resume_at;

    // The stack must end at a multiple of 16, and `entry` must never return.
    void start(char* stack, size_t bytes, void (*entry)()) {
#ifdef __x86_64__
        // A function expects to find a return address pushed. A null one ends a backtrace.
        bytes -= sizeof(void*);
        *reinterpret_cast<void**>(stack + bytes) = nullptr;
#endif
        *this = {stack + bytes, nullptr, reinterpret_cast<void*>(entry)};
    }
};

// Every other register is declared lost, so the compiler saves those that are in use.
ALWAYS_INLINE void switch_fiber(Fiber* from, Fiber* to) {
#ifdef __x86_64__
    asm volatile(
        "lea 1f(%%rip), %%rax\n"
        "mov %%rsp, 0(%0); mov %%rbp, 8(%0); mov %%rax, 16(%0)\n"
        "mov 0(%1), %%rsp; mov 8(%1), %%rbp; jmp *16(%1)\n"
        "1:"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2",
          "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
#ifdef __AVX512F__
          "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25", "xmm26", "xmm27",
          "xmm28", "xmm29", "xmm30", "xmm31", "k1", "k2", "k3", "k4", "k5", "k6", "k7", "k0",
#endif
          "cc", "memory");
#else
    register Fiber *saved asm("x0") = from, *resumed asm("x1") = to;
    asm volatile(
        "adr x16, 1f\n mov x2, sp\n stp x2, x29, [x0]\n str x16, [x0, 16]\n"
        "ldp x2, x29, [x1]\n ldr x16, [x1, 16]\n mov sp, x2\n mov x30, xzr\n br x16\n"
        "1: hint 36"  // A landing pad, where branch targets are enforced.
        : "+r"(saved), "+r"(resumed)
        :
        : "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",
#ifndef __APPLE__
          "x18",
#endif
          "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30", "v0", "v1", "v2", "v3", "v4", "v5",
          "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22",
          "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "cc", "memory");
#endif
}

#else

#include <ucontext.h>

struct Fiber {
    ucontext_t context;

    void start(char* stack, size_t bytes, void (*entry)()) {
        getcontext(&context);
        context.uc_stack.ss_sp = stack;
        context.uc_stack.ss_size = bytes;
        context.uc_link = nullptr;
        makecontext(&context, entry, 0);
    }
};

inline void switch_fiber(Fiber* from, Fiber* to) { swapcontext(&from->context, &to->context); }

#endif
