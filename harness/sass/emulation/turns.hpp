#pragma once

#include <vector>

#include "sass/emulation/step.hpp"

namespace gpuwhy::sass {

/// Watches a loop, and leaps over its turns once they are alike.
///
/// Turns are taken in windows. When three in a row move every register and every comparison's
/// margin by even steps, the number of windows until some comparison changes its answer follows,
/// and the last window is made to stand for them.
class Turns {
 public:
  /// Called each time that `lanes` go round again. `steps` is all that the warp has run.
  void take(Lanes lanes, State& state, std::vector<Step>& steps);

 private:
  struct Mark {
    std::size_t step;
    State state;
  };
  bool leap(State& state, std::vector<Step>& steps) const;

  Lanes lanes_ = 0;
  std::size_t first_step_ = 0, turns_ = 0, window_ = 0;
  std::vector<Mark> marks_;
};

}  // namespace gpuwhy::sass
