#pragma once

#include <functional>
#include <map>
#include <vector>

#include "sass/emulation/forks.hpp"
#include "sass/emulation/step.hpp"
#include "sass/function.hpp"

namespace gpuwhy::sass {

/// Takes warps through a kernel, one after another. All that is loaded is unknown.
///
/// Lanes that part at a branch run each side in turn, as on the card. Where the branch depends on
/// data, all the lanes run both sides once, and the steps are marked as in doubt.
class Walk {
 public:
  /// Hears of each access: the instruction, the memory that it reached, and its lanes' addresses.
  using Observer = std::function<void(int, Space, const Numbers&, Lanes)>;

  Walk(const Function& function, Observer observer);

  /// Forgets what the block before had loaded.
  void begin_block() { loaded_.clear(); }
  /// False if the warp was not done after `most_steps`, or went where it could not be followed.
  bool run(Warp& warp, std::size_t most_steps);
  const std::vector<Step>& steps() const { return steps_; }

 private:
  Lanes run(int at, int until, Lanes lanes);
  Lanes run_nested(int at, int until, Lanes lanes);
  Lanes part(int branch, Lanes passing, Lanes taking);
  Lanes guess(int branch, Lanes lanes);
  Lanes leave(int at, Lanes lanes, Lanes on, bool sure);
  Lanes call(int at, Lanes lanes);
  Condition own_condition(const Instruction& in) const;
  bool waits_at(int join) const;
  Step& note(int at, Lanes lanes, Lanes on, std::uint8_t doubts);
  void access(Step& step, Lanes lanes);

  const Function* function_;
  Observer observer_;
  Forks forks_;
  std::vector<Plan> plans_;
  Loaded loaded_;

  Warp* warp_ = nullptr;
  std::vector<Step> steps_;
  std::size_t most_steps_ = 0;
  // The branches whose sides are being tried, and the share of the time that leads here.
  Indices guesses_;
  double weight_ = 1;
  int depth_ = 0;
  Lanes returned_ = 0;
  bool may_have_left_ = false, lost_ = false;
};

}  // namespace gpuwhy::sass
