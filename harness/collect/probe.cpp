#include "collect/probe.hpp"

#include <cupti_activity.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#include "collect/status.hpp"

namespace gpuwhy::collect {
namespace {

void require_support(std::uint32_t device) {
  GPUWHY_PARAMS(CUpti_Profiler_DeviceSupported_Params, support);
  support.cuDevice = static_cast<CUdevice>(device);
  support.api = CUPTI_PROFILER_RANGE_PROFILING;
  GPUWHY_CUPTI(cuptiProfilerDeviceSupported, &support);
  if (support.isSupported == CUPTI_PROFILER_CONFIGURATION_SUPPORTED) return;
  const std::pair<CUpti_Profiler_Support_Level, const char*> obstacles[] = {
      {support.architecture, "this architecture"},
      {support.sli, "SLI"},
      {support.vGpu, "this virtual GPU"},
      {support.confidentialCompute, "confidential computing"},
      {support.cmp, "a mining card"},
      {support.wsl, "this WSL set-up"}};
  std::string obstacle = "this card";
  for (const auto& [level, name] : obstacles) {
    if (level != CUPTI_PROFILER_CONFIGURATION_SUPPORTED) obstacle = name;
  }
  throw CollectError{"the driver gives no counters with " + obstacle,
                     "Counters need compute capability 7.5 or higher, and the host's consent."};
}

}  // namespace

Chip open_profiler(CUcontext context) {
  std::uint32_t device = 0;
  GPUWHY_CUPTI(cuptiGetDeviceId, context, &device);
  GPUWHY_PARAMS(CUpti_Profiler_Initialize_Params, initialize);
  GPUWHY_CUPTI(cuptiProfilerInitialize, &initialize);
  require_support(device);
  GPUWHY_PARAMS(CUpti_Device_GetChipName_Params, chip);
  chip.deviceIndex = device;
  GPUWHY_CUPTI(cuptiDeviceGetChipName, &chip);
  return {device, chip.pChipName};
}

std::unique_ptr<Probe> make_probe(const std::string& pass, CUcontext context, Replay replay,
                                  std::optional<double> seconds) {
  if (pass == "counters") return make_counter_probe(context, replay);
  if (pass == "instructions") return make_instruction_probe(context);
  if (pass == "samples") return make_sample_probe(context, seconds);
  throw std::invalid_argument{"unknown pass: " + pass};
}

}  // namespace gpuwhy::collect
