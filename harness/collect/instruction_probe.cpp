#include <cupti_sass_metrics.h>

#include <utility>

#include "collect/probe.hpp"
#include "collect/status.hpp"

namespace gpuwhy::collect {
namespace {

constexpr std::pair<const char*, const char*> kCounts[] = {
    {"executed", "smsp__sass_inst_executed"},
    {"lanes", "smsp__sass_thread_inst_executed"},
    {"lanes_on", "smsp__sass_thread_inst_executed_pred_on"},
    {"sectors", "smsp__sass_sectors_mem_global"},
    {"sectors_ideal", "smsp__sass_sectors_mem_global_ideal"},
    {"tags", "smsp__sass_l1tex_tags_mem_global"},
    {"local_sectors", "smsp__sass_sectors_mem_local"},
    {"wavefronts", "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared"},
    {"wavefronts_ideal", "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal"}};

class InstructionProbe final : public Probe {
 public:
  InstructionProbe(CUcontext context, const Chip& chip) : context_{context}, device_{chip.device} {
    std::vector<CUpti_SassMetrics_Config> configs;
    for (const auto& [name, metric] : kCounts) {
      GPUWHY_PARAMS(CUpti_SassMetrics_GetProperties_Params, properties);
      properties.pChipName = chip.name.c_str();
      properties.pMetricName = metric;
      if (cuptiSassMetricsGetProperties(&properties) != CUPTI_SUCCESS) continue;
      configs.push_back({properties.metric.metricId, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU});
      names_[properties.metric.metricId] = name;
    }
    GPUWHY_PARAMS(CUpti_SassMetricsSetConfig_Params, config);
    config.numOfMetricConfig = configs.size();
    config.pConfigs = configs.data();
    config.deviceIndex = device_;
    GPUWHY_CUPTI(cuptiSassMetricsSetConfig, &config);
  }
  ~InstructionProbe() override {
    disable();
    GPUWHY_PARAMS(CUpti_SassMetricsUnsetConfig_Params, unset);
    unset.deviceIndex = device_;
    cuptiSassMetricsUnsetConfig(&unset);
  }

  void start() override {
    GPUWHY_PARAMS(CUpti_SassMetricsEnable_Params, enable);
    enable.ctx = context_;
    enable.enableLazyPatching = 1;
    GPUWHY_CUPTI(cuptiSassMetricsEnable, &enable);
    enabled_ = true;
  }

  bool stop() override {
    functions_ = flush();
    disable();
    return true;
  }

  void read(records::Probed& probed) override {
    const auto found = functions_.find(probed.launch.symbol);
    if (found == functions_.end()) return;
    probed.cubin = found->second.cubin;
    probed.counts = found->second.rows;
  }

 private:
  void disable() {
    if (!std::exchange(enabled_, false)) return;
    GPUWHY_PARAMS(CUpti_SassMetricsDisable_Params, disable);
    disable.ctx = context_;
    cuptiSassMetricsDisable(&disable);
  }

  CountsByFunction flush() const {
    GPUWHY_PARAMS(CUpti_SassMetricsGetDataProperties_Params, shape);
    shape.ctx = context_;
    GPUWHY_CUPTI(cuptiSassMetricsGetDataProperties, &shape);
    if (shape.numOfPatchedInstructionRecords == 0 || shape.numOfInstances == 0) return {};
    // The header leaves open whether the instances already count the metrics: allow for either.
    const std::size_t slots = shape.numOfInstances * names_.size();
    std::vector<CUpti_SassMetrics_Data> rows(shape.numOfPatchedInstructionRecords);
    std::vector<CUpti_SassMetrics_InstanceValue> values(rows.size() * slots);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      rows[i].structSize = sizeof rows[i];
      rows[i].pInstanceValues = &values[i * slots];
    }
    GPUWHY_PARAMS(CUpti_SassMetricsFlushData_Params, flush);
    flush.ctx = context_;
    flush.numOfPatchedInstructionRecords = rows.size();
    flush.numOfInstances = shape.numOfInstances;
    flush.pMetricsData = rows.data();
    GPUWHY_CUPTI(cuptiSassMetricsFlushData, &flush);

    CountsByFunction functions;
    for (const CUpti_SassMetrics_Data& row : rows) {
      for (const auto& value : std::span{row.pInstanceValues, slots}) {
        const auto name = names_.find(value.metricId);
        if (value.value == 0 || name == names_.end() || row.functionName == nullptr) continue;
        FunctionCounts& function = functions[row.functionName];
        function.cubin = row.cubinCrc;
        function.rows[row.pcOffset][name->second] += value.value;
      }
    }
    return functions;
  }

  CUcontext context_;
  std::uint32_t device_;
  std::map<std::uint64_t, const char*> names_;
  CountsByFunction functions_;
  bool enabled_ = false;
};

}  // namespace

std::unique_ptr<Probe> make_instruction_probe(CUcontext context) {
  if constexpr (!kCanCountInstructions) {
    throw CollectError{"gpuwhy was built against a CUPTI older than 13.2",
                       "Install nvidia-cuda-cupti 13.2 and build again; scripts/setup does both."};
  }
  return std::make_unique<InstructionProbe>(context, open_profiler(context));
}

}  // namespace gpuwhy::collect
