#pragma once

#include <map>
#include <vector>

#include "sass/function.hpp"

namespace gpuwhy::sass {

/// One way out of a branch, as far as the point where the two ways meet again.
struct Side {
  Indices instructions;
  /// It is there for odd values, such as the denormals of a division or a huge angle.
  bool is_rare = false;
};

struct Fork {
  Side taken, passed;
  std::vector<Register> writes;
  bool writes_frame = false;
};

/// Where the paths from each branch meet, and what lies on them.
class Forks {
 public:
  explicit Forks(const Function& function);

  /// The first instruction that every path from `branch` comes to, or the function's size.
  int join(int branch) const { return joins_[branch]; }
  const Fork& at(int branch);

 private:
  Indices next(int i) const;
  Indices backward_order() const;
  Side side(int first, int branch) const;

  const Function* function_;
  Indices joins_;
  std::map<int, Fork> forks_;
};

}  // namespace gpuwhy::sass
