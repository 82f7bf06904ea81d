// What the parts of the emulated driver share with each other and with cuBLAS.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <functional>

// CUDA's own numbers for the results that the emulator gives.
enum Status {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100,
  INVALID_CONTEXT = 201,
  ILLEGAL_STATE = 401,
  NOT_SUPPORTED = 801,
  CAPTURE_UNSUPPORTED = 900,
  CAPTURE_INVALIDATED = 901,
};

bool has_context();
#define NEED_CONTEXT \
  if (!has_context()) return INVALID_CONTEXT

// Does `work` on the one stream: now, or at each replay if a graph is being captured.
int enqueue(std::function<void()> work);

// For calls that make the host wait, which are illegal during a capture and spoil it.
int synchronise(const char* call);

// Two pieces of work that use one `resource` must be ordered, or a replay stops the process.
void claim_in_capture(const void* resource);

inline bool tracing() { return getenv("EMULATOR_TRACE"); }
