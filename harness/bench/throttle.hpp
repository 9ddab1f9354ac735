#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuwhy::bench {

/// Asks NVML why the card has slowed its clock. It only reads: the clocks are never changed.
class ThrottleWatch {
 public:
  explicit ThrottleWatch(const std::string& uuid);
  /// A mask of the current throttle reasons. Empty if NVML is missing or the query fails.
  std::optional<std::uint64_t> poll() const;

 private:
  void* device_ = nullptr;
  int (*read_reasons_)(void*, std::uint64_t*) = nullptr;
};

/// The reasons in a mask that distort a timing, in words. Being idle is not one.
std::vector<std::string> throttle_reasons(std::uint64_t mask);

}  // namespace gpuwhy::bench
