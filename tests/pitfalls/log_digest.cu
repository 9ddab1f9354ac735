// Brings each block of a log to the card, and hashes its words.
#include "common.cuh"

constexpr int WORDS = 1 << 22, BLOCKS = 80, ROUNDS = 200;
constexpr size_t BYTES = WORDS * sizeof(uint32_t);

__host__ __device__ inline uint32_t mixed(uint32_t word) {
  for (int round = 0; round < ROUNDS; ++round) word = bits_at(word, round);
  return word;
}

__global__ void digest(uint32_t* words) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  words[i] = mixed(words[i]);
}

int main(int argc, char** argv) {
  const int lanes = pick_version(argc, argv) == 1 ? 1 : 2;
  uint32_t *log, *buffers = device_array<uint32_t>(2 * WORDS);
  CHECK(cudaMallocHost(&log, BYTES + BLOCKS * sizeof(uint32_t)));
  for (int i = 0; i < WORDS + BLOCKS; ++i) log[i] = bits_at(i, 1);
  cudaStream_t streams[2];
  for (auto& stream : streams) CHECK(cudaStreamCreate(&stream));
  digest<<<1, 256>>>(buffers);
  uint32_t* to = nullptr;
  double seconds = wall_seconds([&] {
    for (int b = 0; b < BLOCKS; ++b) {
      const cudaStream_t s = streams[b % lanes];
      to = buffers + b % lanes * WORDS;
      CHECK(cudaMemcpyAsync(to, log + b, BYTES, cudaMemcpyHostToDevice, s));  // gpuwhy: no-overlap
      digest<<<WORDS / 256, 256, 0, s>>>(to);
    }
  });

  expect(0, download(to, 1)[0], mixed(log[BLOCKS - 1]), 0);
  return report(seconds);
}
