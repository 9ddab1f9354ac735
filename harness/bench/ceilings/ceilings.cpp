#include "bench/ceilings/ceilings.hpp"

namespace gpuwhy::bench {

records::Ceilings measure_ceilings() {
  Values values;
  measure_host_costs(values);
  Timer timer{collect::KernelRecords::kConcurrent};  // As in a program's trace.
  values["traced_launch_seconds"] = launch_seconds();
  measure_memory(timer, values);
  measure_arithmetic(timer, values);
  measure_tensor_cores(timer, values);
  measure_dispatch(timer, values);
  measure_latencies(values);
  return {values};
}

}  // namespace gpuwhy::bench
