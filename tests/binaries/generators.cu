// Uses of cuRAND for `gpuwhy inspect`, which are compiled and never run. A line that should get a
// warning is marked with its rule.
#include <curand_kernel.h>

__device__ int thread_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class State>
__global__ void seed(State* states, unsigned long long value) {
  curand_init(value + thread_id(), 0, 0, &states[thread_id()]);
}

template <class State>
__global__ void draw(State* states, float* out, int n) {
  State local = states[thread_id()];
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += curand_uniform(&local);
  states[thread_id()] = local;
  out[thread_id()] = sum;
}

// The user's own structure, which has the size of a state.
template <class State>
struct Particle {
  float fields[sizeof(State) / sizeof(float)];
};

template <class State>
__global__ void kick(State* states, Particle<State>* particles) {
  State local = states[thread_id()];
  particles[thread_id()].fields[0] += curand_uniform(&local);  // gpuwhy: uncoalesced-access
  states[thread_id()] = local;
}

template <class State>
__global__ void seed_from_particle(Particle<State>* particles) {
  float* fields = particles[thread_id()].fields;
  State local;
  curand_init(__float_as_uint(fields[0]), 0, 0, &local);  // gpuwhy: uncoalesced-access
  fields[1] = curand_uniform(&local);
}

template <class State>
__global__ void seed_and_clear(State* states, Particle<State>* particles) {
  curand_init(thread_id(), 0, 0, &states[thread_id()]);
  particles[thread_id()].fields[0] = 0;  // gpuwhy: uncoalesced-access
}

#define INSTANTIATE(State)                                       \
  template __global__ void seed(State*, unsigned long long);     \
  template __global__ void draw(State*, float*, int);            \
  template __global__ void kick(State*, Particle<State>*);       \
  template __global__ void seed_from_particle(Particle<State>*); \
  template __global__ void seed_and_clear(State*, Particle<State>*);

INSTANTIATE(curandStateXORWOW_t)
INSTANTIATE(curandStatePhilox4_32_10_t)
INSTANTIATE(curandStateMRG32k3a_t)

// Skipping to a subsequence indexes an array and divides in a loop, all in cuRAND's own code.
__global__ void seed_subsequences(curandStateMRG32k3a_t* states) {
  curand_init(1234, thread_id(), 0, &states[thread_id()]);
}
