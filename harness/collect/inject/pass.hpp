#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "collect/status.hpp"
#include "collect/subscription.hpp"
#include "profile/journal.hpp"

namespace gpuwhy::collect {

/// What the collector does during one run of a program. It is never destroyed, as callbacks can
/// arrive after static destructors have run.
class Pass : public Listener {
 public:
  Pass(std::string name, const Journal& journal) : name_{std::move(name)}, journal_{&journal} {}

  /// The process is ending. Work that is still on the card gets this long to finish.
  virtual void finish(std::chrono::milliseconds wait_for_card) = 0;
  /// From here on the program is left alone.
  void stand_down() { active_ = false; }

  void on_failure(const std::exception& error) noexcept final {
    if (!active_.exchange(false)) return;
    try {
      journal_->write(missing(name_, error));
    } catch (const std::exception&) {
      // The journal cannot be written. Its missing End record shows the failure.
    }
  }

  bool active() const { return active_; }
  const Journal& journal() const { return *journal_; }

 protected:
  const std::string& name() const { return name_; }

 private:
  std::string name_;
  const Journal* journal_;
  std::atomic<bool> active_{true};
};

}  // namespace gpuwhy::collect
