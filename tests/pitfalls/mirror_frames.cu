// Reverses the order of the eight channels in each frame of a recording.
#include "common.cuh"

constexpr int CHANNELS = 8, FRAMES = 1 << 24, WORDS = FRAMES * CHANNELS / 2;

struct Frame {
  short channels[CHANNELS];
};
struct __align__(16) AlignedFrame {
  short channels[CHANNELS];
};

template <class T>
__global__ void mirror(const T* __restrict__ in, T* __restrict__ out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const T frame = in[i];  // gpuwhy: uncoalesced-access
  T mirrored;
  for (int c = 0; c < CHANNELS; ++c) mirrored.channels[c] = frame.channels[CHANNELS - 1 - c];
  out[i] = mirrored;  // gpuwhy: uncoalesced-access
}

template <class T>
double seconds_with(const float* in, float* out) {
  const T* frames = reinterpret_cast<const T*>(in);
  return device_seconds(60,
                        [&] { mirror<<<FRAMES / 256, 256>>>(frames, reinterpret_cast<T*>(out)); });
}

int main(int argc, char** argv) {
  const bool is_slow = pick_version(argc, argv) == 1;
  float* in = device_values(WORDS, 1);
  float* out = device_array<float>(WORDS);
  double seconds = is_slow ? seconds_with<Frame>(in, out) : seconds_with<AlignedFrame>(in, out);

  const auto* given = reinterpret_cast<const short*>(in);
  spot_check(reinterpret_cast<short*>(out), 2 * WORDS, CHANNELS, [&](size_t i, short got) {
    expect(i, got, download(given + (i ^ (CHANNELS - 1)), 1)[0], 0);
  });
  return report(seconds);
}
