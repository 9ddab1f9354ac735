// Counts without counters: a launch is played through on the host, with its real shape and
// parameters and no data.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "sass/emulation/step.hpp"
#include "sass/function.hpp"

namespace gpuwhy::sass {

/// In the order of `Counts`. The first few are as CUPTI would measure them. A request is an
/// execution with some lane on.
constexpr std::array kCountNames{"executed",      "lanes",       "lanes_on",   "sectors",
                                 "sectors_ideal", "tags",        "wavefronts", "wavefronts_ideal",
                                 "local_sectors", "new_sectors", "new_lines",  "requests"};
constexpr std::size_t kMeasurableCounts = 9;
using Counts = std::array<double, kCountNames.size()>;

struct Emulation {
  /// For each instruction, over the whole grid. Each branch on data is taken to go either way
  /// equally often, and each loop on data to turn about once.
  std::vector<Counts> counts;
  std::vector<std::uint8_t> doubts;
  /// For each access of global memory whose addresses are known.
  std::map<int, Extent> extents;
  /// The instructions of the longest block, over those of the mean one.
  double longest_block = 1;
};

/// Plays the first and last blocks, and a sample of the rest. Nothing if not one warp could be
/// followed to its end.
std::optional<Emulation> emulate(const Function& function, const Launch& launch);

/// Thread -> the address that it used at an instruction the first time, and the second.
using FirstAddresses = std::map<unsigned, std::vector<std::uint64_t>>;

/// For the first block's accesses, by instruction. One whose address is ever unknown is empty, and
/// one that does not run is absent. A second address is kept only where it differs from the first.
std::optional<std::map<int, FirstAddresses>> first_addresses(const Function& function,
                                                             const Launch& launch,
                                                             bool shared_only = false);

}  // namespace gpuwhy::sass
