#include "collect/inject/operator_log.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "collect/inject/threads.hpp"

namespace gpuwhy::collect {
namespace {

constexpr std::size_t kMaxDepth = 64, kMaxNameBytes = 200, kRememberedForwards = 1 << 16;
// This is around each node, and around the sums of the gradients that the node gives.
constexpr std::string_view kEngine = "autograd::engine::evaluate_function";

OperatorLog* instance = nullptr;

}  // namespace

struct OperatorLog::Running {
  const torch::Call* call = nullptr;
  std::string name;
  torch::PackedInputs inputs;
  bool is_engine = false, is_backward = false;
  /// In the backward pass, that of the forward operator if it was sampled.
  const Place* forward = nullptr;
  /// Known once it has queued work.
  std::optional<std::uint32_t> id;
};

/// The operators that a thread is in, the outermost first. Entries keep their memory for the next.
class OperatorLog::Stack {
 public:
  /// Forgets what began in an earlier window, as its end may have come on another thread.
  std::span<Running> in_window(std::uint64_t window) {
    if (std::exchange(window_, window) != window) depth_ = 0;
    return std::span{entries_}.first(depth_);
  }

  Running* push() {
    if (depth_ == kMaxDepth) return nullptr;
    if (depth_ == entries_.size()) entries_.emplace_back();
    return &entries_[depth_++];
  }

  void pop(const torch::Call& call) {
    for (std::size_t depth = depth_; depth > 0; --depth) {
      if (entries_[depth - 1].call != &call) continue;
      depth_ = depth - 1;
      return;
    }
  }

  /// The nanoseconds spent on this thread's operators that have not been logged yet.
  std::uint64_t overhead = 0;

 private:
  std::vector<Running> entries_;
  std::size_t depth_ = 0;
  std::uint64_t window_ = 0;
};

OperatorLog::Stack* OperatorLog::stack() { return of_this_thread<Stack>(); }

void OperatorLog::on_site(const records::Site& site, std::uint32_t name) {
  const auto is_torch = [](const records::Frame& frame) {
    return frame.file.find("/libtorch") != std::string::npos;
  };
  if (std::ranges::any_of(site.native, is_torch) && !has_looked_.exchange(true)) attach();
  if (!is_attached_) return;
  const std::lock_guard lock{mutex_};
  if (launched_.size() < EventLog::kMaxIds && launched_.emplace(site.python, name).second) {
    has_new_launch_ = true;
  }
}

void OperatorLog::attach() {
  instance = this;
  forwards_.resize(kRememberedForwards);
  try {
    is_attached_ =
        torch::attach({[](const torch::Call& call) noexcept { instance->on_start(call, false); },
                       [](const torch::Call& call) noexcept { instance->on_start(call, true); },
                       [](const torch::Call& call) noexcept {
                         if (Stack* running = stack()) running->pop(call);
                       }});
  } catch (const torch::UnknownVersion& error) {
    pass_->journal().write(records::Missing{
        "operators", error.what(),
        "Kernels and lines are still explained. For operators, give a torch.profiler trace to "
        "`gpuwhy report`."});
  }
}

void OperatorLog::set_sampling(bool on) {
  if (is_sampling_.exchange(on) == on) return;
  if (on) ++window_;
  torch::switch_observer(on);
}

void OperatorLog::on_start(const torch::Call& call, bool is_node) noexcept {
  try {
    Stack* running = stack();
    if (running == nullptr) return;
    // A forked child, such as a DataLoader's worker, is not active.
    if (!pass_->active() || ++sampled_ - sampled_at_launch_ > kMaxWithoutLaunch) {
      return set_sampling(false);
    }
    const std::uint64_t start = now();
    enter(call, is_node, *running);
    running->overhead += now() - start;
  } catch (const std::exception& error) {
    pass_->on_failure(error);
  }
}

void OperatorLog::enter(const torch::Call& call, bool is_node, Stack& running) {
  const std::string_view name = torch::name_of(call);
  // These only mark that Python code takes over the operator around them.
  if (name == "PythonDispatchMode" || name == "PythonSubclass") return;
  const std::size_t depth = running.in_window(window_).size();
  Running* own = running.push();
  if (own == nullptr) return;
  Running* outer = depth > 0 ? own - 1 : nullptr;
  own->call = &call;
  own->name = name.substr(0, kMaxNameBytes);
  own->is_engine = own->name.starts_with(kEngine);
  own->is_backward = own->is_engine || is_node || (outer != nullptr && outer->is_backward);
  own->forward = outer != nullptr && !own->is_engine ? outer->forward : nullptr;
  own->id.reset();
  own->inputs.clear();
  if (!is_node) torch::pack_inputs(call, own->inputs);

  const auto number = torch::sequence_number(call, is_node);
  if (!number || own->is_engine) return;
  const std::lock_guard lock{mutex_};
  Forward& forward = forward_of(*number);
  if (!is_node) {
    // An operator that makes no node has the number of the next that does, so the last one wins.
    forward = {*number, own->is_backward ? own->forward : current_place()};
    return;
  }
  own->forward = forward.number == *number ? forward.place : nullptr;
  if (outer != nullptr && outer->is_engine) outer->forward = own->forward;
}

OperatorLog::Forward& OperatorLog::forward_of(const torch::SequenceNumber& number) {
  return forwards_[(number.thread * 7919 + number.number) % forwards_.size()];
}

// To walk the stack for each operator would take too long, so only the main thread's have a place.
const OperatorLog::Place* OperatorLog::current_place() {
  const std::uint64_t signature = python_signature();
  if (const auto found = places_.find(signature); found != places_.end()) return &found->second;
  if (signature == 0 || places_.size() >= EventLog::kMaxIds) return nullptr;
  const auto site = python_site(python_thread(), kMaxPythonCallers);
  const Place place{site && site->python ? log_->site_id(*site) : 0, torch_frames()};
  return &places_.emplace(signature, place).first->second;
}

std::uint32_t OperatorLog::id_of(const Running& inner, const Running& outer) {
  const Place* place = inner.is_backward ? inner.forward : current_place();
  const auto key = std::tie(inner.name, outer.name, inner.inputs, place, inner.is_backward);
  if (const auto found = ids_.find(key); found != ids_.end()) return found->second;
  if (ids_.size() >= EventLog::kMaxIds) return 0;
  const std::uint32_t id = ids_.emplace(key, ids_.size() + 1).first->second;
  const Place at = place != nullptr ? *place : Place{};
  pass_->journal().write(records::Operator{
      id, inner.name, outer.name, torch::unpack_inputs(inner.inputs), at.frames.modules,
      at.frames.optimizer, inner.is_backward, inner.is_backward ? at.site : 0});
  return id;
}

void OperatorLog::on_work(const Event& call) {
  Stack* running = is_attached_ ? stack() : nullptr;
  if (running == nullptr) return;
  const std::span<Running> around = running->in_window(window_);
  const std::lock_guard lock{mutex_};
  if (is_sampling_ && !around.empty() && !around.back().is_engine) {
    Running& inner = around.back();
    const bool is_first = !inner.id;
    const auto is_operator = [](const Running& entry) { return !entry.is_engine; };
    if (is_first) inner.id = id_of(inner, *std::ranges::find_if(around, is_operator));
    log_->on_event({.start = call.start,
                    .end = call.start,
                    .bytes = is_first ? 1U : 0U,
                    .content = inner.id.value_or(0),
                    .correlation = call.correlation,
                    .kind = EventKind::kOperator});
  }
  // The time was spent in pieces, all of them before this call.
  if (const std::uint64_t overhead = std::exchange(running->overhead, 0); overhead > 0) {
    log_->on_event({.start = call.start - overhead,
                    .end = call.start,
                    .lane = call.lane,
                    .kind = EventKind::kProfiler});
  }
  sampled_at_launch_ = sampled_.load();
  set_sampling(windows_.on_launch(std::exchange(has_new_launch_, false)) && sampled_ < kMaxSampled);
}

}  // namespace gpuwhy::collect
