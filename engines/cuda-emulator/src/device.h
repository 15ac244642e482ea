// What CUDA C++ builds in, for g++. Each CUDA thread is a fiber, and only one runs at a time.
#pragma once
#include <math.h>
#include <utility>

#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)

template <class Part> struct alignas(2 * sizeof(Part)) Pair {
    Part x, y;
};
using char2 = Pair<signed char>;
using short2 = Pair<short>;
using float2 = Pair<float>;
using double2 = Pair<double>;

// The layout of `Access` in watch.rs.
struct EmulatedAccess {
    const void *address;
    std::size_t bytes;
    const void *site;
    bool is_write;
};

// The layout of `Thread` in kernel.rs.
struct EmulatedThread {
    struct {
        unsigned x, y;
    } thread, block;
    float2 (*shared)[];
    const unsigned long long *arguments;
    void (*barrier)(const void *);
    const void *fiber;
    void (*note)(const EmulatedThread *, const EmulatedAccess *);
};

static const EmulatedThread *emulated_thread;
float2 (*emulated_shared)[];
#define threadIdx (emulated_thread->thread)
#define blockIdx (emulated_thread->block)
#define shared_values (*emulated_shared)

#ifdef WATCH
// The address sanitizer's hooks, which g++ calls before each load and store.
#define HOOK(name, bytes, is_write, ...)                                                                               \
    extern "C" [[gnu::no_sanitize_address]] void __asan_##name##_noabort(const void *address __VA_OPT__(, )            \
                                                                             __VA_ARGS__) {                            \
        EmulatedAccess access{address, bytes, __builtin_return_address(0), is_write};                                  \
        if (emulated_thread) emulated_thread->note(emulated_thread, &access);                                          \
    }
#define HOOKS(bytes) HOOK(load##bytes, bytes, false) HOOK(store##bytes, bytes, true)
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16);
HOOK(loadN, bytes, false, std::size_t bytes) HOOK(storeN, bytes, true, std::size_t bytes);
#endif

[[gnu::no_sanitize_address]] inline void __syncthreads() {
    const EmulatedThread *self = emulated_thread;
    self->barrier(self->fiber);
    emulated_thread = self;
}

template <class Value> Value __ldg(const Value *place) { return *place; }
template <class Value> Value __ldcg(const Value *place) { return *place; }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
// It is no race, so it goes unwatched.
template <class Value> [[gnu::no_sanitize_address]] void atomicAdd(Value *place, Value value) { *place += value; }
inline unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }

template <class... Parameters, std::size_t... I> void call(void (*kernel)(Parameters...), std::index_sequence<I...>) {
    static_assert(((sizeof(Parameters) == 8) && ...), "the host passes 64 bits for each parameter");
    kernel(Parameters(emulated_thread->arguments[I])...);
}

template <class... Parameters> constexpr unsigned arity(void (*)(Parameters...)) { return sizeof...(Parameters); }

#define EXPORT(kernel)                                                                                                 \
    extern "C" unsigned emulated_arity() { return arity(kernel); }                                                     \
    extern "C" [[gnu::no_sanitize_address]] void emulated_entry(const EmulatedThread *thread) {                        \
        emulated_thread = thread;                                                                                      \
        emulated_shared = thread->shared;                                                                              \
        call(kernel, std::make_index_sequence<arity(kernel)>());                                                       \
    }
