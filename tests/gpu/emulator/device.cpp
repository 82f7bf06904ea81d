// The emulated device, its context and its memory. Parameters that go unused are left out.
#include <cstring>
#include <map>
#include <vector>

#include "emulator.h"

constexpr size_t MEMORY_BYTES = size_t(80) << 30;
static std::map<void*, size_t> allocations;
static size_t bytes_in_use;
static thread_local std::vector<void*> contexts;
static char handle;  // its address stands for the context, the stream and every event

bool has_context() { return !contexts.empty(); }

static int answer(auto* place, auto value) {
  *place = value;
  return SUCCESS;
}

extern "C" {

int cuInit() {
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  return visible && !*visible ? NO_DEVICE : SUCCESS;
}
int cuDriverGetVersion(int* version) { return answer(version, 13000); }
int cuGetErrorString(int status, const char** text) {
  static const std::map<int, const char*> texts = {
      {INVALID_VALUE, "invalid argument"},         {OUT_OF_MEMORY, "out of memory"},
      {NO_DEVICE, "no device is detected"},        {INVALID_CONTEXT, "invalid device context"},
      {ILLEGAL_STATE, "illegal state"},            {NOT_SUPPORTED, "not supported"},
      {CAPTURE_UNSUPPORTED, "illegal in capture"}, {CAPTURE_INVALIDATED, "capture invalidated"}};
  return answer(text, texts.at(status));
}
int cuGetErrorName(int status, const char** name) { return cuGetErrorString(status, name); }

int cuDeviceGet(int* device) { return answer(device, 0); }
int cuDeviceGetCount(int* count) { return answer(count, 1); }
int cuDeviceGetName(char* name) { return strcpy(name, "emulated"), SUCCESS; }
int cuDeviceGetPCIBusId(char* id) { return strcpy(id, "0"), SUCCESS; }
int cuDeviceGetAttribute(int* value, int attribute) {
  static std::map<int, int> h100 = {
      {1, 1024},                                // threads in a block
      {2, 1024},       {3, 1024},  {4, 64},     // a block's sides
      {5, 2147483647}, {6, 65535}, {7, 65535},  // a grid's sides
      {8, 49152},                               // shared memory
      {10, 32},                                 // threads in a warp
      {16, 132},                                // multiprocessors
      {41, 1},                                  // unified addressing
      {75, 9},         {76, 0}};                // compute capability
  return answer(value, h100[attribute]);
}

int cuDevicePrimaryCtxGetState(int, unsigned* flags, int* active) { return *flags = *active = 0; }
int cuDevicePrimaryCtxSetFlags() { return SUCCESS; }
int cuDevicePrimaryCtxRetain(void** context) { return answer(context, &handle); }
int cuDevicePrimaryCtxRelease() { return SUCCESS; }
int cuCtxGetDevice(int* device) {
  NEED_CONTEXT;
  return answer(device, 0);
}
int cuCtxGetCurrent(void** context) { return answer(context, has_context() ? &handle : nullptr); }
int cuCtxPushCurrent_v2(void* context) { return contexts.push_back(context), SUCCESS; }
int cuCtxPopCurrent_v2() {
  NEED_CONTEXT;
  return contexts.pop_back(), SUCCESS;
}
int cuCtxSetCurrent(void* context) {
  cuCtxPopCurrent_v2();
  return cuCtxPushCurrent_v2(context);
}

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  NEED_CONTEXT;
  *free = MEMORY_BYTES - bytes_in_use, *total = MEMORY_BYTES;
  return SUCCESS;
}
int cuMemAlloc_v2(void** memory, size_t size) {
  NEED_CONTEXT;
  if (size > MEMORY_BYTES - bytes_in_use || posix_memalign(memory, 256, size)) return OUT_OF_MEMORY;
  // NaNs, to show up reads of memory that nothing wrote. Huge arrays stay mostly untouched.
  memset(*memory, -1, std::min(size, size_t(1) << 26));
  bytes_in_use += allocations[*memory] = size;
  return SUCCESS;
}
int cuMemFree_v2(void* memory) {
  bytes_in_use -= allocations[memory];
  return free(memory), SUCCESS;
}
int cuMemAllocHost_v2(void** memory, size_t size) { return answer(memory, malloc(size)); }
int cuMemFreeHost(void* memory) { return free(memory), SUCCESS; }

int cuMemcpyHtoD_v2(void* to, void* from, size_t size) {
  NEED_CONTEXT;
  if (int status = synchronise("a transfer")) return status;
  return memcpy(to, from, size), SUCCESS;
}
int cuMemcpyHtoDAsync_v2(void* to, void* from, size_t size) { return cuMemcpyHtoD_v2(to, from, size); }
int cuMemcpyDtoHAsync_v2(void* to, void* from, size_t size) { return cuMemcpyHtoD_v2(to, from, size); }
int cuMemcpyDtoDAsync_v2(char* to, char* from, size_t size) {
  NEED_CONTEXT;
  if (to != from && to < from + size && from < to + size) return INVALID_VALUE;
  return enqueue([=] { memmove(to, from, size); });
}
int cuMemsetD8Async(void* to, unsigned char byte, size_t size) {
  NEED_CONTEXT;
  return enqueue([=] { memset(to, byte, size); });
}

int cuStreamCreate(void** stream) { return answer(stream, &handle); }
int cuStreamSynchronize() { return synchronise(__func__); }
int cuStreamWaitEvent() { return synchronise(__func__); }
int cuStreamDestroy_v2() { return SUCCESS; }
int cuEventCreate(void** event) {
  NEED_CONTEXT;
  return answer(event, &handle);
}
int cuEventRecord() { return synchronise(__func__); }
int cuEventSynchronize() { return synchronise(__func__); }
int cuEventDestroy_v2() { return SUCCESS; }

// libgpuarray insists that these exist.
int cuModuleLoadDataEx() { return NOT_SUPPORTED; }
int cuMemcpyPeerAsync() { return NOT_SUPPORTED; }
int cuIpcGetMemHandle() { return NOT_SUPPORTED; }
int cuIpcOpenMemHandle() { return NOT_SUPPORTED; }
int cuIpcCloseMemHandle() { return NOT_SUPPORTED; }
}
