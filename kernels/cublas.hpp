// cuBLAS, for the peers. It is loaded at run time, so the build does not need it.
#pragma once

#include <dlfcn.h>
#include <library_types.h>

#include <gpuwhy/case.hpp>
#include <stdexcept>
#include <string>

namespace cublas {

/// A row-major matrix, or the first of a batch.
struct Matrix {
  const void* values;
  int row_length;
  bool is_transposed = false;
  long long batch_stride = 0;
};

/// `batch` products of `rows` x `depth` by `depth` x `columns`, each times `scale`.
struct Product {
  cudaDataType type;
  int rows, columns, depth;
  int batch = 1;
  float scale = 1;
};

namespace detail {

constexpr const char* kLibrary = "libcublas.so.13";
constexpr int kSumInFp32 = 68;         // CUBLAS_COMPUTE_32F
constexpr int kDefaultAlgorithm = -1;  // CUBLAS_GEMM_DEFAULT

using Create = int(void** handle);
using Gemm = int(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
                 const void* alpha, const void* a, cudaDataType a_type, int lda, long long a_stride,
                 const void* b, cudaDataType b_type, int ldb, long long b_stride, const void* beta,
                 void* c, cudaDataType c_type, int ldc, long long c_stride, int batch, int compute,
                 int algorithm);

struct Library {
  void* handle = nullptr;
  Gemm* gemm = nullptr;
};

template <class Function>
Function* find(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) throw gpuwhy::Unavailable{std::string{kLibrary} + " has no " + name};
  return reinterpret_cast<Function*>(symbol);
}

// Nothing is released: at exit, the CUDA context may be gone before a destructor runs.
inline Library load() {
  void* library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    throw gpuwhy::Unavailable{std::string{"cannot load cuBLAS: "} + dlerror()};
  Library loaded{.gemm = find<Gemm>(library, "cublasGemmStridedBatchedEx")};
  if (const int status = find<Create>(library, "cublasCreate_v2")(&loaded.handle))
    throw gpuwhy::Unavailable{"cublasCreate failed with status " + std::to_string(status)};
  return loaded;
}

}  // namespace detail

/// Queues C = A B. The matrices of C lie one after another.
inline void multiply(const Product& p, const Matrix& a, const Matrix& b, void* c,
                     int c_row_length) {
  constexpr int kNotSupported = 15;  // CUBLAS_STATUS_NOT_SUPPORTED
  static const detail::Library library = detail::load();
  const float zero = 0;
  // cuBLAS is column-major, so it sees each matrix transposed: B' A' = C'.
  const int status = library.gemm(library.handle, b.is_transposed, a.is_transposed, p.columns,
                                  p.rows, p.depth, &p.scale, b.values, p.type, b.row_length,
                                  b.batch_stride, a.values, p.type, a.row_length, a.batch_stride,
                                  &zero, c, p.type, c_row_length, 1LL * p.rows * c_row_length,
                                  p.batch, detail::kSumInFp32, detail::kDefaultAlgorithm);
  if (status == kNotSupported) throw gpuwhy::Unavailable{"cuBLAS has no such product on this card"};
  if (status != 0) throw std::runtime_error{"cuBLAS failed with status " + std::to_string(status)};
}

}  // namespace cublas
