#pragma once

#include <map>
#include <optional>
#include <string>

#include "collect/subscription.hpp"

namespace gpuwhy::collect {

/// Tells beforehand whether replaying a kernel would be slow. CUPTI saves all the memory that the
/// program holds on the card, and what does not fit beside it there goes to the host, at about a
/// gigabyte a second. Not thread-safe.
class ReplayRoom {
 public:
  /// Subscribes to the calls that allocate.
  static void watch(const Subscription& subscription);
  static bool watches(CUpti_CallbackId id);
  void on_allocation(CUcontext context);
  void forget(CUcontext context) { free_at_first_.erase(context); }

  /// Why no kernel of the current context should be replayed now, if that is so.
  std::optional<std::string> obstacle() const;

 private:
  // What was in use before the first allocation is other processes', and is not saved.
  std::map<CUcontext, std::size_t> free_at_first_;
};

}  // namespace gpuwhy::collect
