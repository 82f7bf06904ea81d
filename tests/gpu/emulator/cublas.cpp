// The cuBLAS calls that libgpuarray makes, as plain loops. Matrices are stored by columns.
#include <algorithm>
#include <vector>

#include "emulator.h"

constexpr int NOT_INITIALISED = 1, BAD_ARGUMENT = 7, UNSUPPORTED = 15;
static struct Handle {
  const void* workspace;
} the_handle;

static int enqueue_on(Handle* handle, std::function<void()> work) {
  if (handle != &the_handle || !has_context()) return NOT_INITIALISED;
  claim_in_capture(handle->workspace);
  return enqueue(work);
}

// C = alpha · op(A) · op(B) + beta · C, for `count` matrices that lie a `step` apart.
template <class T>
int gemm(Handle* handle, int turn_a, int turn_b, int m, int n, int k, T alpha, T* a, int lda,
         long step_a, T* b, int ldb, long step_b, T beta, T* c, int ldc, long step_c, int count) {
  if (lda < std::max(1, turn_a ? k : m) || ldb < std::max(1, turn_b ? n : k) || ldc < std::max(1, m))
    return BAD_ARGUMENT;
  if (tracing()) fprintf(stderr, "emulator: gemm %d x (m=%d n=%d k=%d)\n", count, m, n, k);
  return enqueue_on(handle, [=] {
    std::vector<T> columns(size_t(m) * k), sums(m);
    for (int matrix = 0; matrix < count; matrix++) {
      T *A = a + matrix * step_a, *B = b + matrix * step_b, *C = c + matrix * step_c;
      for (size_t l = 0; l < k; l++)
        for (size_t i = 0; i < m; i++) columns[l * m + i] = turn_a ? A[l + i * lda] : A[i + l * lda];
      for (size_t j = 0; j < n; j++) {
        std::fill(sums.begin(), sums.end(), 0);
        for (size_t l = 0; l < k; l++) {
          T factor = turn_b ? B[j + l * ldb] : B[l + j * ldb];
          for (size_t i = 0; i < m; i++) sums[i] += columns[l * m + i] * factor;
        }
        for (size_t i = 0; i < m; i++)
          C[i + j * ldc] = alpha * sums[i] + (beta ? beta * C[i + j * ldc] : 0);
      }
    }
  });
}

template <class T>
int gemv(Handle* handle, int turn, long m, long n, T alpha, T* A, long lda, T* x, long step_x,
         T beta, T* y, long step_y) {
  if (lda < std::max(1L, m) || !step_x || !step_y) return BAD_ARGUMENT;
  return enqueue_on(handle, [=] {
    for (long i = 0; i < (turn ? n : m); i++) {
      double sum = 0;
      for (long j = 0; j < (turn ? m : n); j++)
        sum += (turn ? A[j + i * lda] : A[i + j * lda]) * x[j * step_x];
      y[i * step_y] = alpha * sum + (beta ? beta * y[i * step_y] : 0);
    }
  });
}

template <class T>
int ger(Handle* handle, long m, long n, T alpha, T* x, long step_x, T* y, long step_y, T* A, long lda) {
  if (lda < std::max(1L, m) || !step_x || !step_y) return BAD_ARGUMENT;
  return enqueue_on(handle, [=] {
    for (long j = 0; j < n; j++)
      for (long i = 0; i < m; i++) A[i + j * lda] += alpha * x[i * step_x] * y[j * step_y];
  });
}

template <class T>
int dot(Handle* handle, long n, T* x, long step_x, T* y, long step_y, T* result) {
  return enqueue_on(handle, [=] {
    double sum = 0;
    for (long i = 0; i < n; i++) sum += x[i * step_x] * y[i * step_y];
    *result = sum;
  });
}

#define ROUTINES(L, T)                                                                            \
  int cublas##L##gemm_v2(Handle* h, int ta, int tb, int m, int n, int k, T* alpha, T* A, int lda, \
                         T* B, int ldb, T* beta, T* C, int ldc) {                                 \
    return gemm(h, ta, tb, m, n, k, *alpha, A, lda, 0, B, ldb, 0, *beta, C, ldc, 0, 1);           \
  }                                                                                               \
  int cublas##L##gemmStridedBatched(Handle* h, int ta, int tb, int m, int n, int k, T* alpha,     \
                                    T* A, int lda, long sa, T* B, int ldb, long sb, T* beta,      \
                                    T* C, int ldc, long sc, int count) {                          \
    return gemm(h, ta, tb, m, n, k, *alpha, A, lda, sa, B, ldb, sb, *beta, C, ldc, sc, count);    \
  }                                                                                               \
  int cublas##L##gemv_v2(Handle* h, int t, int m, int n, T* alpha, T* A, int lda, T* x, int sx,   \
                         T* beta, T* y, int sy) {                                                 \
    return gemv(h, t, m, n, *alpha, A, lda, x, sx, *beta, y, sy);                                 \
  }                                                                                               \
  int cublas##L##ger_v2(Handle* h, int m, int n, T* alpha, T* x, int sx, T* y, int sy, T* A,      \
                        int lda) {                                                                \
    return ger(h, m, n, *alpha, x, sx, y, sy, A, lda);                                            \
  }                                                                                               \
  int cublas##L##dot_v2(Handle* h, int n, T* x, int sx, T* y, int sy, T* result) {                \
    return dot(h, n, x, sx, y, sy, result);                                                       \
  }                                                                                               \
  int cublas##L##gemmBatched() { return UNSUPPORTED; }

extern "C" {

ROUTINES(S, float)
ROUTINES(D, double)

int cublasCreate_v2(Handle** handle) { return *handle = &the_handle, SUCCESS; }
int cublasDestroy_v2() { return SUCCESS; }
int cublasSetStream_v2() { return SUCCESS; }
int cublasSetAtomicsMode() { return SUCCESS; }
int cublasSetPointerMode_v2() { return SUCCESS; }
int cublasGetPointerMode_v2(Handle*, int* mode) { return *mode = 0, SUCCESS; }
int cublasSetWorkspace_v2(Handle* handle, void* workspace) {
  if (handle != &the_handle) return NOT_INITIALISED;
  return handle->workspace = workspace, SUCCESS;
}
}
