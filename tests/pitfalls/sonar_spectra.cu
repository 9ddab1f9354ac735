// Spectrum of every hydrophone's record, for each ping of a survey line.
#include <cufft.h>

#include "common.cuh"

constexpr int SAMPLES = 4096, HYDROPHONES = 256, PINGS = 200, STORED = 4;

static void ok(cufftResult status) {
  if (status != CUFFT_SUCCESS) exit(2);
}

namespace v1 {
void spectra(cufftComplex* ping, cufftComplex* out) {
  cufftHandle plan;
  ok(cufftPlan1d(&plan, SAMPLES, CUFFT_C2C, HYDROPHONES));  // gpuwhy: setup-in-loop
  ok(cufftExecC2C(plan, ping, out, CUFFT_FORWARD));
  ok(cufftDestroy(plan));  // gpuwhy: setup-in-loop
}
}  // namespace v1

namespace v2 {
void spectra(cufftComplex* ping, cufftComplex* out) {
  static cufftHandle plan;
  static cufftResult made = cufftPlan1d(&plan, SAMPLES, CUFFT_C2C, HYDROPHONES);
  ok(made);
  ok(cufftExecC2C(plan, ping, out, CUFFT_FORWARD));
}
}  // namespace v2

int main(int argc, char** argv) {
  auto spectra = pick_version(argc, argv) == 1 ? v1::spectra : v2::spectra;
  constexpr int PING = SAMPLES * HYDROPHONES;
  auto* line = (cufftComplex*)device_values(2 * STORED * PING, 1);
  auto* out = device_array<cufftComplex>(PING);
  spectra(line, out);
  double seconds = wall_seconds([&] {
    for (int p = 1; p <= PINGS; ++p) spectra(line + p % STORED * PING, out);
  });

  double want = 0;
  for (int s = 0; s < SAMPLES; ++s) want += value_at(2 * (PINGS % STORED * PING + s), 1);
  expect(0, download(out, 1)[0].x, want, 1e-4);
  return report(seconds);
}
