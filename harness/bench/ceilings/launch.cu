// What it costs to get work and data to the card.
#include <chrono>
#include <vector>

#include "bench/ceilings/ceilings.hpp"
#include "bench/statistics.hpp"
#include "gpuwhy/case.hpp"

namespace gpuwhy::bench {
namespace {

constexpr int kLaunches = 200;
constexpr std::size_t kCopyBytes = 64 << 20;

__global__ void do_nothing() {}

// The median over a few runs, by the host's clock, of `work` until the card is idle.
double host_seconds(const std::function<void()>& work, int repeats = 1) {
  std::vector<double> runs;
  for (int run = 0; run < 5; ++run) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) work();
    finish_launches();
    runs.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return median(runs) / repeats;
}

double graph_node_seconds() {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  check(cudaStreamCreate(&stream), "creating a stream");
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "capturing a graph");
  for (int i = 0; i < kLaunches; ++i) do_nothing<<<1, 32, 0, stream>>>();
  check(cudaStreamEndCapture(stream, &graph), "capturing a graph");
  check(cudaGraphInstantiate(&ready, graph), "instantiating a graph");
  const double seconds = host_seconds([&] { cudaGraphLaunch(ready, stream); }) / kLaunches;
  cudaGraphExecDestroy(ready);
  cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
  return seconds;
}

void measure_copies(const std::string& kind, void* host, const DeviceBuffer& device,
                    Values& values) {
  const auto copy = [](void* to, void* from, std::size_t bytes, int repeats) {
    return host_seconds([=] { check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying"); },
                        repeats);
  };
  values[kind + "_to_device"] = kCopyBytes / copy(device.get(), host, kCopyBytes, 1);
  values[kind + "_to_host"] = kCopyBytes / copy(host, device.get(), kCopyBytes, 1);
  values[kind + "_small_copy_seconds"] = copy(host, device.get(), 4, 50);
}

}  // namespace

double launch_seconds() {
  return host_seconds([] { do_nothing<<<1, 32>>>(); }, kLaunches);
}

double copy_call_seconds() {
  constexpr std::size_t kBytes = 4096;
  const DeviceBuffer device{kBytes};
  void* pinned = nullptr;
  check(cudaMallocHost(&pinned, kBytes), "allocating pinned memory");
  const double seconds = host_seconds(
      [&] { cudaMemcpyAsync(device.get(), pinned, kBytes, cudaMemcpyHostToDevice); }, kLaunches);
  cudaFreeHost(pinned);
  return seconds;
}

void measure_host_costs(Values& values) {
  const DeviceBuffer device{kCopyBytes};
  std::vector<char> pageable(kCopyBytes, 1);
  measure_copies("pageable", pageable.data(), device, values);
  void* pinned = nullptr;
  check(cudaMallocHost(&pinned, kCopyBytes), "allocating pinned memory");
  measure_copies("pinned", pinned, device, values);
  cudaFreeHost(pinned);

  values["copy_call_seconds"] = copy_call_seconds();
  values["launch_seconds"] = launch_seconds();
  values["launch_and_sync_seconds"] = host_seconds(
      [] {
        do_nothing<<<1, 32>>>();
        cudaDeviceSynchronize();
      },
      kLaunches);
  values["graph_node_seconds"] = graph_node_seconds();
}

void measure_dispatch(Timer& timer, Values& values) {
  const double floor = best_seconds(timer, [] { do_nothing<<<1, 32>>>(); });
  values["kernel_floor_seconds"] = floor;
  const unsigned blocks = 2000 * multiprocessors();
  const auto rate = [&](unsigned threads) {
    return blocks / (best_seconds(timer, [&] { do_nothing<<<blocks, threads>>>(); }) - floor);
  };
  values["block_dispatches"] = rate(32);
  values["warp_dispatches"] = 32 * rate(1024);
}

}  // namespace gpuwhy::bench
