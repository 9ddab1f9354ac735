#include "bench/ceilings/ceilings.hpp"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>

#include "collect/subscription.hpp"

namespace gpuwhy::bench {

records::Ceilings measure_ceilings() {
  Values values;
  measure_host_costs(values);

  // The callbacks and the records are those of a program's trace.
  collect::IdleListener listener;
  const collect::Subscription subscription{listener};
  subscription.enable(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
  subscription.enable(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2);
  subscription.enable(CUPTI_CB_DOMAIN_RUNTIME_API,
                      CUPTI_RUNTIME_TRACE_CBID___cudaLaunchKernel_v13000);
  Timer timer{collect::KernelRecords::kConcurrent};
  values["traced_launch_seconds"] = launch_seconds();
  values["traced_copy_call_seconds"] = copy_call_seconds();

  measure_memory(timer, values);
  measure_arithmetic(timer, values);
  measure_tensor_cores(timer, values);
  measure_dispatch(timer, values);
  measure_latencies(values);
  return {values};
}

}  // namespace gpuwhy::bench
