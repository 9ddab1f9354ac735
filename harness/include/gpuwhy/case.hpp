// Declares a case and its variants. A problem is a type with these members:
//
//   static CaseInfo info();
//   explicit Problem(Setup&);   makes the inputs and outputs, for `Setup::size()`
//   Work work() const;          the least bytes and FLOPs that solve it
//   void reference();           fills each output's `expected()`
//
// Two more are optional. They are the CPU's side of the race, and fill each output's `host()`:
//
//   void plain_cpu();           the loop that one would write first; without it, `reference` is
//                               timed, if it fills every element
//   void good_cpu();            the CPU at its best; it is tried with several numbers of OpenMP
//                               threads, down to one, and the quickest counts
//
// Problem types with one case name (float and double, or two layouts) make one case.
#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "gpuwhy/data.hpp"

namespace gpuwhy {

struct CaseInfo {
  std::string name;
  /// What the case sets out to answer, in a sentence.
  std::string question{};
  /// The size at which the variants are timed, and what it counts.
  std::size_t size = std::size_t{1} << 26;
  std::string unit = "elements";
  /// The largest size that the kernels' index arithmetic allows.
  std::size_t max_size = std::size_t{1} << 30;
  /// Results are checked at these sizes too, where edge handling goes wrong.
  std::vector<std::size_t> check_sizes{1, 100, 1031};
};

struct Work {
  double bytes = 0;
  double flops = 0;
};

/// A claim that `gpuwhy score` tests. The diagnosis never sees it.
struct Flaw {
  std::string rule;
  /// The variant of the same case that fixes it.
  std::string fix;
};

struct VariantInfo {
  std::string name;
  /// What sets the variant apart, in a sentence.
  std::string idea{};
  std::vector<Flaw> flaws{};
  /// A library's solution, for comparison.
  bool peer = false;
  /// An experiment that is meant to fail the check. Passing it is then the failure.
  bool fails_check = false;
  /// Overrides the case's size, unless 0.
  std::size_t size = 0;
};

/// Thrown by a variant that cannot run here, such as for want of an optional library.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The number of groups of `per_block` that cover `count`.
constexpr unsigned blocks_for(std::size_t count, std::size_t per_block) {
  return static_cast<unsigned>((count + per_block - 1) / per_block);
}

/// The number of multiprocessors on the card in use.
int multiprocessors();

namespace detail {

struct ProblemType {
  CaseInfo (*info)();
  std::shared_ptr<void> (*create)(Setup&);
  Work (*work)(const void*);
  void (*reference)(void*);
  /// Null where the problem has none.
  void (*plain_cpu)(void*) = nullptr;
  void (*good_cpu)(void*) = nullptr;
};

template <class P>
constexpr ProblemType type_of() {
  ProblemType type{&P::info,
                   [](Setup& setup) -> std::shared_ptr<void> { return std::make_shared<P>(setup); },
                   [](const void* problem) { return static_cast<const P*>(problem)->work(); },
                   [](void* problem) { static_cast<P*>(problem)->reference(); }};
  if constexpr (requires(P & problem) { problem.plain_cpu(); })
    type.plain_cpu = [](void* problem) { static_cast<P*>(problem)->plain_cpu(); };
  if constexpr (requires(P & problem) { problem.good_cpu(); })
    type.good_cpu = [](void* problem) { static_cast<P*>(problem)->good_cpu(); };
  return type;
}

template <class P>
inline const ProblemType kProblemType = type_of<P>();

class Registered {
 public:
  Registered(const Registered&) = delete;
  Registered& operator=(const Registered&) = delete;
  virtual void launch(void* problem) const = 0;

  const ProblemType* type;
  VariantInfo info;
  const char* file;

 protected:
  Registered(const ProblemType& problem_type, VariantInfo variant_info, const char* source_file);
  virtual ~Registered() = default;
};

}  // namespace detail

/// Define one at namespace scope to register it. `run` queues the whole solution on the default
/// stream and returns without waiting. It is called many times, so it leaves the inputs alone.
template <class P>
class Variant final : public detail::Registered {
 public:
  Variant(VariantInfo variant_info, void (*run)(P&), const char* source_file = __builtin_FILE())
      : Registered{detail::kProblemType<P>, std::move(variant_info), source_file}, run_{run} {}
  void launch(void* problem) const override { run_(*static_cast<P*>(problem)); }

 private:
  void (*run_)(P&);
};

}  // namespace gpuwhy
