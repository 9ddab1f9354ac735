#include "collect/machine.hpp"

#include <cupti_version.h>

#include "collect/driver.hpp"
#include "collect/probe.hpp"
#include "collect/status.hpp"
#include "collect/subscription.hpp"

namespace gpuwhy::collect {
namespace {

void list_cards(const Journal& journal) {
  int cards = 0;
  driver("cuDeviceGetCount", &cards);
  for (int ordinal = 0; ordinal < cards; ++ordinal) journal.write(describe_device(ordinal));
}

}  // namespace

void check_machine(const Journal& journal) {
  const char* stage = "cupti";
  const auto pass_on_to = [&](const char* next, const std::string& detail = "") {
    journal.write(records::Status{stage, "works", detail});
    stage = next;
  };
  try {
    pass_on_to("driver", std::to_string(CUPTI_API_VERSION));
    require_driver();
    list_cards(journal);
    pass_on_to("trace");
    // The order is that of a run for counters: subscription, context, probe.
    static const Subscription* const subscription = new Subscription{*new IdleListener};
    subscription->enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    pass_on_to("context");
    CUcontext context = make_context();
    pass_on_to("counters");
    static Probe* const probe = make_counter_probe(context, Replay::kByCupti).release();
    probe->start();
    pass_on_to("");
  } catch (const std::exception& error) {
    journal.write(missing(stage, error));
  }
}

}  // namespace gpuwhy::collect
