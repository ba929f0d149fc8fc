// A CUDA kernel, cuBLAS and a tile kernel share buffers and a stream, and are replayed as one graph.
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <tilework/tilework.hpp>
#include <vector>

namespace tl = tilework::language;

constexpr int kSize = 512, kCount = kSize * kSize;

__global__ void fill(float* out, float value) { out[blockIdx.x * blockDim.x + threadIdx.x] = value; }

const char* const kActivation = "__device__ float leaky(float x, float slope) { return x > 0 ? x : slope * x; }";

void activate(tl::Pointer<float> x, int BLOCK) {
  auto at = x + tl::program_id(0) * BLOCK + tl::arange(0, BLOCK);
  tl::store(at, tl::call_device<float>(kActivation, "leaky", {tl::load(at), 0.25f}));
}

void check(int status, int line = __builtin_LINE()) {
  if (status == 0) return;
  std::fprintf(stderr, "the call on line %d failed with %d\n", line, status);
  std::exit(1);
}

int main() {
  if (tilework::cuda_device_count() == 0) {
    std::puts("this example needs a GPU");
    return 77;
  }
  float *a, *b, *c;
  for (float** buffer : {&a, &b, &c}) check(cudaMalloc(buffer, kCount * sizeof(float)));
  cudaStream_t stream;
  check(cudaStreamCreate(&stream));
  cublasHandle_t blas;
  check(cublasCreate(&blas));
  check(cublasSetStream(blas, stream));
  const tilework::Kernel kernel = tilework::Kernel("activate", activate).on("cuda:0", stream);

  const auto step = [&] {
    const float one = 1, zero = 0;
    fill<<<kCount / 256, 256, 0, stream>>>(a, 2);
    fill<<<kCount / 256, 256, 0, stream>>>(b, -3);
    check(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, kSize, kSize, kSize, &one, a, kSize, b, kSize, &zero, c, kSize));
    kernel[kCount / 1024](c, 1024);
  };
  step();  // Compiles, and lets cuBLAS allocate.

  cudaGraph_t graph;
  cudaGraphExec_t replay;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  step();
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&replay, graph));
  check(cudaMemsetAsync(c, 0, kCount * sizeof(float), stream));
  check(cudaGraphLaunch(replay, stream));

  std::vector<float> result(kCount);
  check(cudaMemcpyAsync(result.data(), c, kCount * sizeof(float), cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  const bool isRight = std::count(result.begin(), result.end(), -1.5f * kSize) == kCount;
  std::puts(isRight ? "right" : "wrong");
  return isRight ? 0 : 1;
}
