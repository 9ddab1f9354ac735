// Kernels that resemble a rule's flaw but are slow for another reason, beside those that have it.
// test_lookalikes.py emulates them.
#include <cuda_fp16.h>
#include <curand_kernel.h>
#include <mma.h>

#include <cstdio>

#define KERNEL extern "C" __global__ void

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int thread_count() { return gridDim.x * blockDim.x; }

__device__ float decayed(float input, int steps) {
  float level = 0;
  for (int step = 0; step < steps; ++step) level = fmaf(level, 0.999f, input);
  return level;
}

// Loops that more threads could share.

KERNEL sum(const float* in, float* out, int n) {
  float total = 0;
  for (int i = thread_index(); i < n; i += thread_count()) total += in[i] * in[i];
  out[thread_index()] = total;
}

KERNEL wide_sum(const int* in, long long* out, int n) {
  long long total = 0;
  for (int i = thread_index(); i < n; i += thread_count()) total += in[i];
  out[thread_index()] = total;
}

KERNEL least(const float* in, int* out, int n) {
  float best = INFINITY;
  int place = 0;
  for (int i = thread_index(); i < n; i += thread_count()) {
    if (in[i] < best) best = in[i], place = i;
  }
  out[thread_index()] = place;
}

KERNEL scaled(const float* in, float* out, int n) {
  for (int i = thread_index(); i < n; i += thread_count()) out[i] = 2 * in[i];
}

KERNEL integral(const float* start, float* out, int n) {
  double total = 0;
  float x = start[thread_index()];
  for (int i = 0; i < n / 4096; ++i, x += 1e-3f) total += __expf(-x * x);
  out[thread_index()] = total;
}

KERNEL darts(const unsigned* seeds, int* out, int n) {
  curandState state;
  curand_init(seeds[thread_index()], 0, 0, &state);
  int hits = 0;
  for (int i = 0; i < n / 4096; ++i) {
    const float x = curand_uniform(&state), y = curand_uniform(&state);
    hits += x * x + y * y < 1;
  }
  out[thread_index()] = hits;
}

KERNEL many_decays(const float* in, float* out, int n) {
  for (int i = thread_index(); i < n / 64; i += thread_count()) out[i] = decayed(in[i], n / 65536);
}

KERNEL many_trees(const float* in, float* out, int n) {
  __shared__ float partial[256];
  for (int row = blockIdx.x; row < n / 256; row += gridDim.x) {
    partial[threadIdx.x] = in[row * 256 + threadIdx.x];
    for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
      __syncthreads();
      if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];
    }
    if (threadIdx.x == 0) out[row] = partial[0];
  }
}

// Loops in which each iteration needs the one before.

KERNEL decay(const float* in, float* out, int n) {
  out[thread_index()] = decayed(in[thread_index()], n / 1024);
}

KERNEL spring(const float* in, float* out, int n) {
  float x = in[thread_index()], v = 0;
  for (int step = 0; step < n / 1024; ++step) {
    v = fmaf(-1e-4f, x, v * 0.99999f);
    x = fmaf(1e-4f, v, x);
  }
  out[thread_index()] = x;
}

KERNEL pendulum(const float* in, float* out, int n) {
  float angle = in[thread_index()], speed = 0;
  for (int frame = 0; frame < n / 65536; ++frame) {
    for (int step = 0; step < n / 65536; ++step) {
      speed -= 1e-3f * __sinf(angle);
      angle += 1e-3f * speed;
    }
    out[frame * thread_count() + thread_index()] = angle;
  }
}

KERNEL smoothed(const float* in, float* out, int n) {
  float level = 0;
  for (int i = thread_index(); i < n; i += thread_count()) out[i] = level = 0.9f * level + in[i];
}

KERNEL hash_chain(const unsigned* in, unsigned* out, int n) {
  unsigned hash = in[thread_index()];
  for (int round = 0; round < n / 1024; ++round) hash = (hash ^ (hash >> 15)) * 0x85ebca77u + 1;
  out[thread_index()] = hash;
}

KERNEL chase(const int* next, int* out, int n) {
  int node = thread_index();
  for (int hop = 0; hop < n / 4096; ++hop) node = next[node];
  out[thread_index()] = node;
}

KERNEL diffuse(const float* in, float* out, int n) {
  __shared__ float heat[256];
  heat[threadIdx.x] = in[thread_index()];
  for (int step = 0; step < n / 4096; ++step) {
    __syncthreads();
    const float mean = 0.5f * (heat[(threadIdx.x + 1) % 256] + heat[(threadIdx.x + 255) % 256]);
    __syncthreads();
    heat[threadIdx.x] = mean;
  }
  out[thread_index()] = heat[threadIdx.x];
}

KERNEL eliminate(const float* in, float* out, int) {
  __shared__ float tile[16][17];
  const int row = threadIdx.x / 16, column = threadIdx.x % 16;
  tile[row][column] = in[thread_index()];
#pragma unroll
  for (int pivot = 0; pivot < 60; ++pivot) {
    __syncthreads();
    const float change = tile[row][pivot % 16] * tile[pivot % 16][column];
    __syncthreads();
    tile[row][column] -= change;
  }
  out[thread_index()] = tile[row][column];
}

// Time that is not the kernel's own work.

KERNEL await_flag(const volatile int* flag, float* out, int) {
  while (*flag == 0) continue;
  out[thread_index()] = decayed(threadIdx.x, 200);
}

KERNEL allocate(const float* in, float* out, int n) {
  const int length = n / 65536;
  float* copy = new float[length];
  for (int i = 0; i < length; ++i) copy[i] = in[i * thread_count() + thread_index()];
  float total = 0;
  for (int i = 0; i < length; ++i) total += copy[i];
  out[thread_index()] = total;
  delete[] copy;
}

// Few bytes in flight.

KERNEL copied(const float* in, float* out, int) { out[thread_index()] = in[thread_index()]; }

KERNEL summed_in_place(const float* field, float* out, const float* weight, int layers) {
  out[thread_index()] = 0;
  for (int layer = 0; layer < layers; ++layer)
    out[thread_index()] += weight[layer] * field[layer * thread_count() + thread_index()];
}

KERNEL powered(const float* in, float* out, int) {
  out[thread_index()] = powf(in[thread_index()], 1.7f);
}

// Matrix products.

KERNEL product(const float* a, const float* b, float* c, int n) {
  const int row = blockIdx.y * 32 + threadIdx.y, column = blockIdx.x * 32 + threadIdx.x;
  __shared__ float left[32][32], right[32][32];
  float total = 0;
  for (int k = 0; k < n; k += 32) {
    left[threadIdx.y][threadIdx.x] = a[row * n + k + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[(k + threadIdx.y) * n + column];
    __syncthreads();
    for (int i = 0; i < 32; ++i) total += left[threadIdx.y][i] * right[i][threadIdx.x];
    __syncthreads();
  }
  c[row * n + column] = total;
}

KERNEL tensor_product(const half* a, const half* b, float* c, int n) {
  using namespace nvcuda::wmma;
  const int row = 16 * (blockIdx.y * blockDim.y + threadIdx.y), column = 16 * blockIdx.x;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> total;
  fill_fragment(total, 0);
  for (int k = 0; k < n; k += 16) {
    load_matrix_sync(left, a + row * n + k, n);
    load_matrix_sync(right, b + column * n + k, n);
    mma_sync(total, left, right, total);
  }
  store_matrix_sync(c + row * n + column, total, n, mem_row_major);
}

// Constant memory.

__constant__ float kTable[256];

KERNEL filtered(const float* in, float* out, int taps) {
  float total = 0;
  for (int tap = 0; tap < taps; ++tap) total += kTable[tap] * in[thread_index() + tap];
  out[thread_index()] = total;
}

KERNEL looked_up(const unsigned char* in, float* out, int rows) {
  float total = 0;
  for (int row = 0; row < rows; ++row) total += kTable[in[row * thread_count() + thread_index()]];
  out[thread_index()] = total;
}

// Stores in a loop.

KERNEL summed_apart(const float* __restrict__ field, float* __restrict__ out,
                    const float* __restrict__ weight, int layers) {
  out[thread_index()] = 0;
  for (int layer = 0; layer < layers; ++layer)
    out[thread_index()] += weight[layer] * field[layer * thread_count() + thread_index()];
}

KERNEL reporting(const float* field, volatile float* progress, int layers) {
  float total = 0;
  for (int layer = 0; layer < layers; ++layer)
    progress[thread_index()] = total += field[layer * thread_count() + thread_index()];
}

// Work for one thread of a block.

KERNEL summed_by_one(const float* in, float* out, int) {
  __shared__ float values[1024];
  values[threadIdx.x] = in[thread_index()];
  __syncthreads();
  if (threadIdx.x != 0) return;
  float total = 0;
  for (int i = 0; i < blockDim.x; ++i) total += values[i];
  out[blockIdx.x] = total;
}

template <bool kScales>
__device__ void run_through(const float* in, float* out) {
  __shared__ float values[1024];
  values[threadIdx.x] = in[thread_index()];
  __syncthreads();
  if (threadIdx.x == 0) {
    float level = 0;
    for (int i = 0; i < blockDim.x; ++i)
      values[i] = level = (kScales ? __sinf(level) : level) + values[i];
  }
  __syncthreads();
  out[thread_index()] = values[threadIdx.x];
}

KERNEL scanned_by_one(const float* in, float* out, int) { run_through<false>(in, out); }
KERNEL iterated_by_one(const float* in, float* out, int) { run_through<true>(in, out); }

// Calls.

KERNEL checked(const float* in, float* out, int) {
  if (in[thread_index()] < 0) printf("negative input\n");
  out[thread_index()] = in[thread_index()];
}

KERNEL seeded(float* out, int seed) {
  curandState state;
  curand_init(seed, thread_index(), 0, &state);
  out[thread_index()] = curand_uniform(&state);
}

KERNEL only_seeded(curandState* states, int) {
  curand_init(1234, thread_index(), 0, &states[thread_index()]);
}

// Precise functions, and their quick forms.

template <bool kPrecise>
__device__ void attract(const float* in, float* out, int n) {
  const float own = in[thread_index()];
  float pull = 0;
#pragma unroll 4
  for (int i = 0; i < n; ++i) {
    const float gap = own - i, squared = gap * gap + 1;
    pull += gap * (kPrecise ? 1 / sqrtf(squared) : rsqrtf(squared));
  }
  out[thread_index()] = pull;
}

KERNEL attracted(const float* in, float* out, int n) { attract<true>(in, out, n); }
KERNEL attracted_quickly(const float* in, float* out, int n) { attract<false>(in, out, n); }

KERNEL entropy(const float* in, float* out, int n) {
  float total = 0, share = in[thread_index()];
  for (int i = 0; i < n; ++i) total += logf(share + i);
  out[thread_index()] = total;
}

// Atomics.

KERNEL added_term_by_term(const float* in, float* out, int n) {
  for (int i = 0; i < n; ++i)
    atomicAdd(&out[thread_index()], in[i * thread_count() + thread_index()]);
}

KERNEL added_once(const float* in, float* out, int n) {
  float total = 0;
  for (int i = 0; i < n; ++i) total += in[i * thread_count() + thread_index()];
  atomicAdd(&out[thread_index()], total);
}

// A block for each row.

__device__ float block_total(float value) {
  __shared__ float totals[32];
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
  if (threadIdx.x % 32 == 0) totals[threadIdx.x / 32] = value;
  __syncthreads();
  value = threadIdx.x % 32 < blockDim.x / 32 ? totals[threadIdx.x % 32] : 0;
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
  __syncthreads();
  return value;
}

KERNEL standardised(const half* in, half* out, int) {
  const float own = in[thread_index()], centred = own - block_total(own) / 1024;
  out[thread_index()] = centred * rsqrtf(block_total(centred * centred) / 1024);
}

KERNEL prefix_sums(const int* in, int* out, int) {
  __shared__ int sums[256];
  const int lane = threadIdx.x;
  sums[lane] = in[thread_index()];
  for (int step = 1; step < 256; step *= 2) {
    __syncthreads();
    if (const int at = 2 * step * (lane + 1) - 1; at < 256) sums[at] += sums[at - step];
  }
  for (int step = 64; step > 0; step /= 2) {
    __syncthreads();
    if (const int at = 2 * step * (lane + 1) - 1; at + step < 256) sums[at + step] += sums[at];
  }
  __syncthreads();
  out[thread_index()] = sums[lane];
}

// Each thread runs a recurrence along a row of its own.
KERNEL filtered_rows(const float* in, float* out, int n) {
  float level = 0;
  for (int i = 0; i < n; ++i) level = 0.9f * level + in[thread_index() * n + i];
  out[thread_index()] = level;
}

// Multiply-adds on two loaded values that are no matrix product.
KERNEL polynomial(const float* x, const float* offset, float* out, int n) {
  const float at = x[thread_index()], added = offset[thread_index()];
  float value = at * added;
  for (int i = 0; i < n; ++i) value = value * at + added;
  out[thread_index()] = value;
}

// Doubles from a shared tile, whose root is refined from a float's on purpose.
KERNEL refined_roots(const double* in, double* out, int n) {
  __shared__ double tile[256];
  double total = 0;
  for (int first = 0; first < n; first += 256) {
    __syncthreads();
    tile[threadIdx.x] = in[first + threadIdx.x];
    __syncthreads();
    for (const double other : tile) {
      const double square = other * other + thread_index();
      const double guess = rsqrtf(static_cast<float>(square));
      total += 0.5 * guess * (3 - square * guess * guess);
    }
  }
  out[thread_index()] = total;
}

// The running maximum rescales the sum, and yet each lane's part is independent.
KERNEL online_softmax(const float* in, float* out, int n) {
  float most = -INFINITY, total = 0;
  for (int i = thread_index(); i < n; i += thread_count()) {
    const float next = fmaxf(most, in[i]);
    total = total * __expf(most - next) + __expf(in[i] - next);
    most = next;
  }
  for (int step = 16; step > 0; step /= 2) {
    const float other = __shfl_xor_sync(~0u, most, step), next = fmaxf(most, other);
    total = total * __expf(most - next) + __shfl_xor_sync(~0u, total, step) * __expf(other - next);
    most = next;
  }
  out[thread_index()] = total;
}

template <typename Pixel>
__device__ void take_brightest(const Pixel* in, Pixel* out, int width) {
  const int at = (blockIdx.y * blockDim.y + threadIdx.y + 1) * width + thread_index() + 1;
  Pixel most = 0;
  for (int y = -1; y <= 1; ++y) {
    for (int x = -1; x <= 1; ++x) most = max(most, in[at + y * width + x]);
  }
  out[at] = most;
}

KERNEL dilated_bytes(const unsigned char* in, unsigned char* out, int width) {
  take_brightest(in, out, width);
}

KERNEL dilated_floats(const float* in, float* out, int width) { take_brightest(in, out, width); }

template <int kLanes>
__device__ void sum_run(const int* starts, const float* in, float* out) {
  const int run = thread_index() / kLanes;
  float total = 0;
  for (int i = starts[run] + threadIdx.x % kLanes; i < starts[run + 1]; i += kLanes) total += in[i];
  for (int step = kLanes / 2; step > 0; step /= 2) total += __shfl_xor_sync(~0u, total, step);
  out[run] = total;
}

KERNEL runs_by_thread(const int* starts, const float* in, float* out) {
  sum_run<1>(starts, in, out);
}
KERNEL runs_by_warp(const int* starts, const float* in, float* out) {
  sum_run<32>(starts, in, out);
}

// Each thread takes a column of a volume, and loads each value about seven times.
KERNEL swept_stencil(const float* in, float* out, int planes) {
  const int plane = thread_count();
  for (int at = plane + thread_index(); at < planes * plane; at += plane) {
    out[at] = in[at] + in[at - 1] + in[at + 1] + in[at - 256] + in[at + 256] + in[at - plane] +
              in[at + plane];
  }
}

KERNEL running_sums(const float* in, float* out, int n) {
  float total = 0;
  for (int i = thread_index(); i < n; i += thread_count()) out[i] = total += in[i];
}

// Double divisions whose divisors change in each iteration.
template <int kDivisions>
__device__ void add_quotients(const double* in, double* out, int n) {
  double total = 0;
  for (int i = 0; i < n; ++i) {
    double term = in[i];
    for (int k = 1; k <= kDivisions; ++k) term /= in[i] + k * thread_index();
    total += term;
  }
  out[thread_index()] = total;
}

KERNEL one_quotient(const double* in, double* out, int n) { add_quotients<1>(in, out, n); }
KERNEL three_quotients(const double* in, double* out, int n) { add_quotients<3>(in, out, n); }

// Loops whose length emulation cannot know.
__constant__ int kSteps;

KERNEL open_conflicts(const float* in, float* out, int) {
  __shared__ volatile float tile[256 * 32];
  tile[threadIdx.x * 32] = in[thread_index()];
  for (int i = 0; i < kSteps; ++i) tile[threadIdx.x * 32] = tile[threadIdx.x * 32] + i;
  out[thread_index()] = tile[threadIdx.x * 32];
}

KERNEL ragged_conflicts(const int* steps, float* out, int) {
  __shared__ volatile float tile[256 * 32];
  for (int i = 0; i < steps[thread_index()]; ++i)
    tile[threadIdx.x * 32] = tile[threadIdx.x * 32] + i;
  out[thread_index()] = tile[threadIdx.x * 32];
}

KERNEL open_stream(const float4* in, float* out, int) {
  float total = 0;
  for (int i = 0; i < kSteps; ++i) {
    const float4 v = in[i * thread_count() + thread_index()];
    total += (v.x + v.y + v.z + v.w) / v.x;
  }
  out[thread_index()] = total;
}

// The data switches nearly all of the stores off.
KERNEL rare_marks(const int* __restrict__ in, int* __restrict__ out, int n) {
  for (int i = 0; i < n; ++i) {
    const int at = i * thread_count() + thread_index();
    if (in[at] == -1) out[at * 32] = i;
  }
}

// Two rows of 16 RGB pixels make a warp, and their banks overlap.
KERNEL rgb_rows(const float* in, float* out, int n) {
  __shared__ volatile float tile[16][60];
  tile[threadIdx.y][3 * threadIdx.x] = in[thread_index()];
  float total = 0;
  for (int i = 0; i < n; ++i) total += tile[threadIdx.y][3 * threadIdx.x];
  out[thread_index()] = total;
}

// The data picks the element of a local array.
KERNEL local_tally(const int* in, int* out, int n) {
  int seen[64] = {};
  for (int i = 0; i < n; ++i) ++seen[in[i * thread_count() + thread_index()] & 63];
  out[thread_index()] = seen[n & 63];
}

// A recurrence, whose results the warp then averages.
KERNEL averaged_orbits(const float* in, float* out, int n) {
  float x = 0.1f;
  for (int i = thread_index(); i < n; i += thread_count()) x += 0.01f * (x - x * x * x) + in[i];
  for (int lanes = 16; lanes > 0; lanes /= 2) x += __shfl_xor_sync(~0u, x, lanes);
  out[thread_index()] = x / 32;
}

// A running sum that starts again whenever it passes a threshold.
KERNEL tipping_bucket(const float* __restrict__ in, float* __restrict__ out, int n) {
  float level = 0;
  for (int i = thread_index(); i < n; i += thread_count()) {
    level += in[i];
    out[i] = level = level > 1 ? 0 : level;
  }
}

// Each division needs the one before.
KERNEL newton_root(const double* in, double* out, int n) {
  double root = in[thread_index()];
  const double square = root;
  for (int i = 0; i < n; ++i) root = 0.5 * (root + square / root);
  out[thread_index()] = root;
}

// The time could be in either loop.
__constant__ int kPasses;

KERNEL two_open_loops(const float* in, float* out, int) {
  __shared__ volatile float tile[256 * 32];
  float x = in[thread_index()];
  for (int i = 0; i < kPasses; ++i) tile[threadIdx.x * 32] = x + i;
  x = tile[threadIdx.x * 32];
  for (int i = 0; i < kSteps; ++i) x = fmaf(x, 0.999f, 0.5f);
  out[thread_index()] = x;
}

// Each thread steps through a table from its own start, but only until it finds its key.
KERNEL linear_probing(const unsigned* keys, const unsigned* table, unsigned* out, int mask) {
  const unsigned key = keys[thread_index()];
  unsigned slot = key * 2654435761u & mask;
  while (table[slot] != key && table[slot] != 0) slot = (slot + 1) & mask;
  out[thread_index()] = slot;
}

// Stores that reach the L2 less often than their code suggests.

KERNEL brightened(const float* in, float* rgb, int n) {
  const int i = thread_index();
  if (i >= n) return;
  const float level = in[i];
  for (int channel = 0; channel < 3; ++channel) rgb[3 * i + channel] = level * (channel + 2);
}

KERNEL relaxed(float* distances, int n, int via) {
  const int from = thread_index() % n, to = thread_index() / n;
  const float detour = distances[from * n + via] + distances[via * n + to];
  if (detour >= distances[from * n + to]) return;
  distances[from * n + to] = detour;
  distances[to * n + from] = detour;
}

// Atomics whose lanes are far apart, by the mapping or by chance.

KERNEL added_by_column(const float* in, float* out, int columns) {
  atomicAdd(&out[thread_index() * columns + blockIdx.y], in[thread_index()]);
}

KERNEL rows_pooled(const float* in, float* out, int columns) {
  const int cell = thread_index() * 2654435761u >> 12;
  for (int k = 0; k < columns; ++k) {
    atomicAdd(&out[cell * columns + k], in[thread_index() * columns + k]);
  }
}

KERNEL tallied_at_random(float* out, int throws) {
  unsigned state = thread_index();
  for (int k = 0; k < throws; ++k) {
    state = (state ^ state >> 15) * 747796405 + 1;
    atomicAdd(&out[state >> 6], 1);
  }
}

// The data decides both the loop's length and whether the flag is raised.
KERNEL least_neighbour(const int* starts, const int* neighbours, int* labels, int* changed) {
  int least = labels[thread_index()];
  const int own = least;
  for (int k = starts[thread_index()]; k < starts[thread_index() + 1]; ++k) {
    least = min(least, labels[neighbours[k]]);
  }
  if (least != own) atomicExch(changed, 1);
}

// Weights that the outer loop does not change, and ones that it does.

template <bool kIsSeparable>
__device__ void blur(const float* in, const float* widths, float* out, int taps) {
  const float width = widths[thread_index()];
  float total = 0;
  for (int y = 0; y < taps; ++y) {
#pragma unroll 1
    for (int x = 0; x < taps; ++x) {
      const float distance = (kIsSeparable ? x : x * y) / width;
      total += in[thread_index() + x + 64 * y] * expf(-sqrtf(distance));
    }
  }
  out[thread_index()] = total;
}

KERNEL same_weights(const float* in, const float* widths, float* out, int taps) {
  blur<true>(in, widths, out, taps);
}

KERNEL new_weights(const float* in, const float* widths, float* out, int taps) {
  blur<false>(in, widths, out, taps);
}

KERNEL squared_in_double(const float* in, float* out) {
  const float x = in[thread_index()];
  out[thread_index()] = pow(x + 1.0, 2.0) + pow(x - 3.0, 3.0);
}

KERNEL divided_in_float(const float* in, float* out, int terms) {
  const float x = in[thread_index()];
  double total = 0;
  for (int k = 1; k <= terms; ++k) total += 0.1 * (k / (x + k) + x / (x - k));
  out[thread_index()] = total;
}

// Each block loads the pointer to its own matrix.

KERNEL batch_by_rows(const float* const* matrices, float* out, int size) {
  float total = 0;
  for (int k = 0; k < size; ++k) total += matrices[blockIdx.x][threadIdx.x * size + k];
  out[thread_index()] = total;
}

KERNEL batch_by_columns(const float* const* matrices, float* out, int size) {
  float total = 0;
  for (int k = 0; k < size; ++k) total += matrices[blockIdx.x][k * blockDim.x + threadIdx.x];
  out[thread_index()] = total;
}

__constant__ float code_book[256];

KERNEL batch_decoded(const unsigned char* const* matrices, float* out, int size) {
  float total = 0;
  for (int k = 0; k < size; ++k) {
    total += code_book[matrices[blockIdx.x][k * blockDim.x + threadIdx.x]];
  }
  out[thread_index()] = total;
}

// Texture fetches, of four channels and of one.

KERNEL wide_texels(cudaTextureObject_t texture, float* out, int count) {
  float total = 0;
  for (int k = 0; k < count; ++k) {
    const float4 texel = tex1Dfetch<float4>(texture, threadIdx.x + k);
    total += texel.x * texel.y + texel.z * texel.w;
  }
  out[thread_index()] = total;
}

KERNEL narrow_texels(cudaTextureObject_t texture, float* out, int count) {
  float total = 0;
  for (int k = 0; k < count; ++k) total += tex1Dfetch<float>(texture, threadIdx.x + k);
  out[thread_index()] = total;
}

// A mask decides which of its strided elements a thread updates.
extern "C" __global__ void masked_columns(float* values, const float* mask, int width) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (mask[i] <= 0) return;
  for (int k = 0; k < 16; ++k) values[i + k * width + threadIdx.x * 64] += mask[i];
}

// The second store may change `levels`, so each step loads the last one's result again.
KERNEL sweep(float* trail, float* levels, int n) {
  const int step = thread_count();
  for (int i = thread_index() + step; i < n; i += step) {
    levels[i] = fmaf(levels[i - step], 0.9f, levels[i]);
    trail[i] = 1;
  }
}

KERNEL marked_update(float* trail, float* levels, int n) {
  for (int i = thread_index(); i < n; i += thread_count()) {
    levels[i] = fmaf(levels[i], 0.9f, 1);
    trail[i] = 1;
  }
}
