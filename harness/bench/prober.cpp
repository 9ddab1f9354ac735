#include "bench/prober.hpp"

#include <set>
#include <utility>

#include "collect/cubins.hpp"
#include "collect/driver.hpp"
#include "collect/launch_call.hpp"
#include "collect/product_log.hpp"
#include "collect/status.hpp"

namespace gpuwhy::bench {
namespace {

constexpr int kMaxPasses = 100;

}  // namespace

Prober::Prober(std::filesystem::path folder) : folder_{std::move(folder)} {
  subscription_.enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
  for (const CUpti_CallbackId id : collect::launch_callbacks()) {
    subscription_.enable(CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
}

std::vector<records::Probed> Prober::describe(const std::function<void()>& work) {
  collect::product_log::listen();
  collect::product_log::take();
  std::vector<records::Probed> launches = watch(work, std::nullopt);
  collect::product_log::pause_after(0);
  return launches;
}

std::vector<records::Probed> Prober::measure(const std::string& pass,
                                             const std::function<void()>& work,
                                             const L2Flush& flush, collect::CounterSet set,
                                             const std::function<bool(std::size_t)>& spared) {
  // This first run also loads the code and allocates the scratch memory.
  const std::vector<records::Probed> launches = describe(work);
  if (!probe_) {
    CUcontext context = nullptr;
    collect::driver("cuCtxGetCurrent", &context);
    probe_ = collect::make_probe(pass, context, collect::Replay::kByCaller);
  }
  probe_->choose(set);
  std::vector<records::Probed> measured;
  std::set<records::Launch> shapes;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (!shapes.insert(launches[i].launch).second || spared(i)) continue;
    probe_done_ = false;
    for (int round = 0; !probe_done_; ++round) {
      if (round == kMaxPasses)
        throw collect::CollectError{"a variant's launches change from run to run", ""};
      flush.queue();
      watch(work, i);
    }
    probe_->read(measured.emplace_back(launches[i]));
    measured.back().pointers.clear();
  }
  return measured;
}

std::vector<records::Probed> Prober::watch(const std::function<void()>& work,
                                           std::optional<std::size_t> probed) {
  probed_ = probed;
  launches_.clear();
  watching_ = true;
  try {
    work();
  } catch (...) {
    failure_ = std::current_exception();
  }
  watching_ = false;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  finish_launches();
  return launches_;
}

void Prober::on_call(CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id,
                     const CUpti_CallbackData& call) {
  if (!watching_ || failure_) return;
  const auto launch = collect::read_launch(id, call.functionParams);
  if (!launch || launch->function == nullptr || collect::is_captured(*launch)) return;
  const bool entering = call.callbackSite == CUPTI_API_ENTER;
  if (entering) {
    launches_.push_back(collect::describe_launch(*launch, call.symbolName));
    launches_.back().product = collect::product_log::take();
    launches_.back().pointers = collect::likely_pointers(*launch);
  }
  if (probed_ != launches_.size() - 1) return;
  collect::driver("cuCtxSynchronize");
  if (entering) return probe_->start();
  probe_done_ = probe_->stop();
}

void Prober::on_resource(CUpti_CallbackId /*id*/, const CUpti_ResourceData& resource) {
  if (!folder_.empty()) collect::save_cubin(resource, folder_);
}

void Prober::on_failure(const std::exception& /*error*/) noexcept {
  failure_ = std::current_exception();
}

}  // namespace gpuwhy::bench
