// Loads and launches kernels. g++ compiles each one, and a block's threads are fibres.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <fstream>
#include <regex>
#include <string>
#include <vector>

#include "emulator.h"
#include "thread_state.h"

using std::string;

constexpr unsigned MOST_THREADS = 1024, MOST_SHARED_BYTES = 49152, MOST_PARAMETER_BYTES = 4096;

struct Kernel {
  string source, name;
  void (*call)(void**) = nullptr;
  int* parameter_sizes;  // ends with a zero
  ThreadState* state;
  bool has_barriers;
};

// At the first launch, because many kernels are loaded and never used.
static void compile(Kernel& kernel) {
  string stem = string(getenv("EMULATOR_KERNELS")) + "/" + kernel.name + "-" +
                std::to_string(std::hash<string>()(kernel.source));
  if (access((stem + ".so").c_str(), R_OK)) {
    string draft = stem + "." + std::to_string(getpid());
    std::regex shared_memory(R"(extern __shared__ (\w+) (\w+)\[\];)");
    std::ofstream(stem + ".cu") << kernel.source;
    std::ofstream(draft + ".cpp")
        << "#include \"cluda.h\"\n"
        << std::regex_replace(kernel.source, shared_memory, "GA_DECL_SHARED_BODY($1, $2)")
        << "\nEXPORT(" << kernel.name << ")\n";
    string command =
        "g++ -std=c++20 -w -O1 -fwrapv -fno-gnu-unique -shared -fPIC -nostdlib -Wl,-Bsymbolic "
        "-I\"$EMULATOR_HEADERS\" '" + draft + ".cpp' -o '" + draft + "'";
    if (system(command.c_str())) abort();
    rename(draft.c_str(), (stem + ".so").c_str());
    remove((draft + ".cpp").c_str());
  }
  void* library = dlopen((stem + ".so").c_str(), RTLD_NOW);
  if (!library) {
    fprintf(stderr, "emulator: %s\n", dlerror());
    abort();
  }
  kernel.call = (void (*)(void**))dlsym(library, "emulator_call");
  kernel.parameter_sizes = ((int* (*)())dlsym(library, "emulator_sizes"))();
  kernel.state = (ThreadState*)dlsym(library, "emulator_state");
  kernel.has_barriers = kernel.source.find("__syncthreads") != string::npos ||
                        kernel.source.find("local_barrier") != string::npos;
}

// Saves the callee's registers and stack pointer in `from`, and resumes `to`.
// swapcontext would do, but for the system call that it makes each time.
extern "C" void switch_stack(void** from, void* to);
asm(R"(
  .text
  .hidden switch_stack
  .globl switch_stack
switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");
constexpr int SAVED_REGISTERS = 6;

static struct Fibre {
  alignas(16) char stack[16384];
  void* stack_pointer;
  bool finished;
} fibres[MOST_THREADS], *running;
static void* scheduler;
static std::function<void()> thread_body;

static void barrier() { switch_stack(&running->stack_pointer, scheduler); }

static void start_fibre() {
  thread_body();
  running->finished = true;
  barrier();
}

static Triple unravel(size_t i, Triple size) {
  return {unsigned(i % size.x), unsigned(i / size.x % size.y), unsigned(i / size.x / size.y)};
}

// Between barriers the threads go upwards or downwards at random, which shows up races.
static void run_block_as_fibres(ThreadState& state, unsigned threads) {
  for (unsigned i = 0; i < threads; i++) {
    void** top = (void**)std::end(fibres[i].stack) - 2;
    *top = (void*)start_fibre;
    fibres[i].stack_pointer = top - SAVED_REGISTERS;
    fibres[i].finished = false;
  }
  for (unsigned left = threads; left;) {
    bool upwards = rand() % 2;
    for (unsigned turn = 0; turn < threads; turn++) {
      unsigned i = upwards ? turn : threads - 1 - turn;
      if ((running = &fibres[i])->finished) continue;
      state.thread = unravel(i, state.block_size);
      switch_stack(&scheduler, running->stack_pointer);
      left -= running->finished;
    }
  }
}

static void run(Kernel& kernel, Triple grid, Triple block, unsigned shared_bytes, void** arguments) {
  std::vector<char> shared_memory(shared_bytes + 16, -1);
  ThreadState& state = *kernel.state;
  state = {{}, {}, block, grid, shared_memory.data(), barrier};
  thread_body = [&] { kernel.call(arguments); };
  for (size_t i = size_t(grid.x) * grid.y * grid.z; i--;) {
    state.block = unravel(i, grid);
    if (kernel.has_barriers) {
      run_block_as_fibres(state, block.x * block.y * block.z);
      continue;
    }
    for (unsigned z = 0; z < block.z; z++)
      for (unsigned y = 0; y < block.y; y++)
        for (unsigned x = 0; x < block.x; x++) {
          state.thread = {x, y, z};
          kernel.call(arguments);
        }
  }
}

extern "C" {

// The emulated NVRTC passes the source on as its "PTX", and so does this linker.
int cuLinkCreate(unsigned, void*, void*, string** linker) {
  NEED_CONTEXT;
  *linker = new string;
  return SUCCESS;
}
int cuLinkAddData(string* linker, int, char* source) {
  *linker = source;
  return SUCCESS;
}
int cuLinkComplete(string* linker, const char** image, size_t* size) {
  *image = linker->c_str(), *size = linker->size() + 1;
  return SUCCESS;
}
int cuLinkDestroy(string* linker) {
  delete linker;
  return SUCCESS;
}
int cuModuleLoadData(string** module, char* image) {
  NEED_CONTEXT;
  *module = new string(image);
  return SUCCESS;
}
int cuModuleGetFunction(Kernel** kernel, string* module, char* name) {
  *kernel = new Kernel{*module, name};
  return SUCCESS;
}
int cuModuleUnload() { return SUCCESS; }
int cuFuncGetAttribute(int* most_threads) {
  *most_threads = MOST_THREADS;
  return SUCCESS;
}

int cuLaunchKernel(Kernel* kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared_bytes, void*, void** arguments) {
  NEED_CONTEXT;
  if (!kernel->call) compile(*kernel);
  std::vector<uint64_t> values;
  for (int* size = kernel->parameter_sizes; *size; size++)
    memcpy(&values.emplace_back(), *arguments++, *size);
  bool legal = gx && gy && gz && gy <= 65535 && gz <= 65535 && bx && by && bz && bz <= 64 &&
               bx * by * bz <= MOST_THREADS && shared_bytes <= MOST_SHARED_BYTES &&
               8 * values.size() <= MOST_PARAMETER_BYTES;
  if (!legal || tracing())
    fprintf(stderr, "emulator: %s (%u,%u,%u) x (%u,%u,%u)%s\n", kernel->name.c_str(), gx, gy, gz, bx,
            by, bz, legal ? "" : " is an illegal launch");
  if (!legal) return INVALID_VALUE;
  return enqueue([=]() mutable {
    std::vector<void*> pointers;
    for (auto& value : values) pointers.push_back(&value);
    run(*kernel, {gx, gy, gz}, {bx, by, bz}, shared_bytes, pointers.data());
  });
}
}
