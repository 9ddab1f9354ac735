#pragma once

#include <vector>

#include "sass/emulation/step.hpp"

namespace gpuwhy::sass {

/// Watches one loop, and skips ahead over its iterations once they repeat.
///
/// Iterations are grouped into windows, and the warp's state is saved after each. If every
/// comparison's margin changes by a constant stride over three saved states, the number of windows
/// until some comparison changes its result can be computed. The registers are then advanced by
/// that many windows, and the last window's steps are weighted to represent them.
class LoopSkipper {
 public:
  /// Called whenever `lanes` take the loop's backward branch. `steps` is all that the warp has run.
  void next_iteration(Lanes lanes, State& state, std::vector<Step>& steps);

 private:
  struct Snapshot {
    std::size_t step;
    State state;
  };
  bool skip_ahead(State& state, std::vector<Step>& steps) const;

  Lanes lanes_ = 0;
  std::size_t first_step_ = 0, iterations_ = 0, window_ = 0;
  std::vector<Snapshot> snapshots_;
};

}  // namespace gpuwhy::sass
