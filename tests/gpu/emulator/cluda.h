// CUDA C and libgpuarray's names, for a kernel that g++ compiles for the CPU.
#pragma once
#include <stddef.h>

#include "thread_state.h"

// <math.h> takes longer to parse than a kernel does to compile.
#define MATHS(name)                                                      \
  extern "C" double name(double) noexcept;                               \
  extern "C" float name##f(float) noexcept;                              \
  inline float name(float x) { return name##f(x); }                      \
  template <class Integer>                                               \
  double name(Integer x) { return name(double(x)); }
MATHS(exp) MATHS(expm1) MATHS(exp2) MATHS(log) MATHS(log1p) MATHS(log2) MATHS(log10) MATHS(sqrt)
MATHS(sin) MATHS(cos) MATHS(tan) MATHS(sinh) MATHS(cosh) MATHS(tanh) MATHS(erf) MATHS(erfc)
MATHS(fabs) MATHS(floor) MATHS(ceil) MATHS(round) MATHS(rint) MATHS(trunc)
#define pow(x, y) __builtin_pow(x, y)
#define fmod(x, y) __builtin_fmod(x, y)
#define fmax(x, y) __builtin_fmax(x, y)
#define fmaxf(x, y) __builtin_fmaxf(x, y)
#define fmodf(x, y) __builtin_fmodf(x, y)
#define isnan(x) __builtin_isnan(double(x))
#define isinf(x) __builtin_isinf(double(x))
#define nan(tag) __builtin_nan("")
#define NAN __builtin_nanf("")
#define INFINITY __builtin_inff()
auto max(auto a, auto b) { return a > b ? a : b; }
auto min(auto a, auto b) { return a < b ? a : b; }
auto abs(auto a) { return a < 0 ? -a : a; }

using ga_bool = unsigned char;
using ga_byte = signed char;
using ga_ubyte = unsigned char;
using ga_short = short;
using ga_ushort = unsigned short;
using ga_int = int;
using ga_uint = unsigned;
using ga_long = long long;
using ga_ulong = unsigned long long;
using ga_float = float;
using ga_double = double;
using ga_size = size_t;
using ga_ssize = ptrdiff_t;

extern "C" {
ThreadState emulator_state;
}
#define threadIdx emulator_state.thread
#define blockIdx emulator_state.block
#define blockDim emulator_state.block_size
#define gridDim emulator_state.grid_size
#define LID_0 threadIdx.x
#define LID_1 threadIdx.y
#define LID_2 threadIdx.z
#define GID_0 blockIdx.x
#define GID_1 blockIdx.y
#define GID_2 blockIdx.z
#define LDIM_0 blockDim.x
#define LDIM_1 blockDim.y
#define LDIM_2 blockDim.z
#define GDIM_0 gridDim.x
#define GDIM_1 gridDim.y
#define GDIM_2 gridDim.z
#define warpSize 32
#define GA_WARP_SIZE 32
#define __syncthreads() emulator_state.barrier()
#define local_barrier() emulator_state.barrier()

// A CPU has one kind of memory and one kind of function, and blocks take turns.
#define __device__
#define __global__
#define __shared__ static
#define KERNEL extern "C"
#define WITHIN_KERNEL static
#define GLOBAL_MEM
#define LOCAL_MEM static
#define LOCAL_MEM_ARG
#define GA_DECL_SHARED_PARAM(type, name)
#define GA_DECL_SHARED_BODY(type, name) type* name = (type*)emulator_state.shared_memory;

// Threads switch only at barriers, so every statement is atomic.
#define ATOMICS(letter, type)                                        \
  inline void atom_add_##letter##g(type* at, type x) { *at += x; } \
  inline void atom_xchg_##letter##g(type* at, type x) { *at = x; }
ATOMICS(i, ga_int) ATOMICS(l, ga_long) ATOMICS(f, ga_float) ATOMICS(d, ga_double)

template <int... I>
struct Positions {};

template <class... Parameter, int... I>
void call_with(void (*kernel)(Parameter...), void** arguments, Positions<I...>) {
  kernel(*(Parameter*)arguments[I]...);
}

template <class... Parameter>
void call_with(void (*kernel)(Parameter...), void** arguments) {
  call_with(kernel, arguments, Positions<__integer_pack((int)sizeof...(Parameter))...>());
}

template <class... Parameter>
int* parameter_sizes(void (*)(Parameter...)) {
  static int sizes[] = {sizeof(Parameter)..., 0};
  return sizes;
}

// The driver appends this to the kernel's source.
#define EXPORT(kernel)                                                            \
  extern "C" void emulator_call(void** arguments) { call_with(kernel, arguments); } \
  extern "C" int* emulator_sizes() { return parameter_sizes(kernel); }
