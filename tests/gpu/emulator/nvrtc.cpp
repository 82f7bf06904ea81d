// NVRTC's stand-in. It passes the source on, for the driver to compile with g++.
#include <algorithm>
#include <cstring>
#include <fstream>
#include <string>

using std::string;

constexpr int ARCHITECTURES[] = {75, 90, 100, 120};

extern "C" {

int nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = std::size(ARCHITECTURES), 0; }
int nvrtcGetSupportedArchs(int* list) { return std::ranges::copy(ARCHITECTURES, list), 0; }

int nvrtcCreateProgram(string** program, char* source, char*, int n_headers, char** headers) {
  // libgpuarray's own header is kept beside the kernels, for compiling them with a real NVRTC.
  string header = string(getenv("EMULATOR_KERNELS")) + "/libgpuarray.cuh";
  if (n_headers && !std::ifstream(header)) std::ofstream(header) << headers[0];
  *program = new string(source);
  return 0;
}
int nvrtcDestroyProgram(string** program) { return delete *program, 0; }
int nvrtcCompileProgram() { return 0; }
int nvrtcGetProgramLogSize(string*, size_t* size) { return *size = 1, 0; }
int nvrtcGetProgramLog(string*, char* log) { return *log = 0; }
int nvrtcGetPTXSize(string* program, size_t* size) { return *size = program->size() + 1, 0; }
int nvrtcGetPTX(string* program, char* ptx) { return strcpy(ptx, program->c_str()), 0; }
const char* nvrtcGetErrorString() { return ""; }
}
