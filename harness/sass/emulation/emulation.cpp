#include "sass/emulation/emulation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <span>

#include "sass/emulation/block_walk.hpp"
#include "sass/emulation/hot_atomics.hpp"

namespace gpuwhy::sass {
namespace {

constexpr std::uint64_t kMinBlocks = 2;

// How large a sample is taken, and the standard error up to which its counts are relied on.
struct Effort {
  std::size_t steps;
  std::uint64_t blocks, blocks_if_alike;
  double error;
};
constexpr Effort kWithoutData{150'000, 48, 12, 0.025}, kWithData{600'000, 1024, 32, 0.1};
// With data, blocks are alike if their instructions differ by no more than this share.
constexpr double kAlike = 0.25;
// So many blocks must have their data, for them to stand for a grid whose data was cut off.
constexpr std::uint64_t kMinBlocksWithData = 16;
// A block has no items if the first runs this many times its instructions.
constexpr double kIdle = 8;

Counts counts_of(const Step& step) {
  const Traffic& t = step.traffic;
  const auto as = [](auto... values) { return Counts{static_cast<double>(values)...}; };
  return as(1, step.lanes, step.lanes_on, t.sectors, t.sectors_ideal, t.tags, t.wavefronts,
            t.wavefronts_ideal, t.local_sectors, t.new_sectors, t.new_lines, step.lanes_on > 0,
            t.bulk_sectors, t.resent_sectors);
}

void add(Counts& total, const Counts& part, double weight) {
  for (std::size_t k = 0; k < total.size(); ++k) total[k] += weight * part[k];
}

using Block = std::map<int, Counts>;
// For each instruction, the means of its counts and of their squares.
using Moments = std::map<int, std::pair<Counts, Counts>>;

double instructions_of(const Block& block) {
  double total = 0;
  for (const auto& [index, tally] : block) total += tally[0];
  return total;
}

class BlockSampler {
 public:
  BlockSampler(const Function& function, const Launch& launch, double max_error)
      : warps_{warps_in(launch)},
        max_error_{max_error},
        has_data_{launch.snapshot != nullptr},
        walk_{function, launch,
              [this, &function](int i, Space space, const Numbers& at, Lanes lanes) {
                if (space != Space::kGlobal) return;
                if (has_data_ && function[i].access == Access::kAtomic) atomics_.add(at, lanes);
                if (at.knows(lanes)) reach(i, at, lanes, function[i].width);
              }},
        tallies_(function.size()) {
    result_.counts.resize(function.size());
    result_.uncertainties.resize(function.size());
  }

  std::size_t steps() const { return steps_; }

  // If a block takes too many steps, the warps that were emulated are scaled up to the whole block.
  std::optional<Block> emulate_block(std::uint64_t number) {
    atomics_.next_block();
    const unsigned emulated = walk_.run(number, [&](const std::vector<Step>& steps, double weight) {
      steps_ += steps.size();
      double& length = warp_lengths_.emplace_back();
      for (const Step& step : steps) {
        length += step.weight;
        add(tallies_[step.index], counts_of(step), weight * step.weight);
        result_.uncertainties[step.index] |= step.uncertainties;
      }
    });
    if (emulated == 0) return std::nullopt;
    const auto [least, most] = std::ranges::minmax(std::span{warp_lengths_}.last(emulated));
    const bool are_alike = has_data_ && emulated > 1 && most <= (1 + kAlike) * least;
    Block block;
    for (int i = 0; i < static_cast<int>(tallies_.size()); ++i) {
      if (tallies_[i][0] == 0) continue;
      add(block[i], tallies_[i], 1.0 * warps_ / emulated);
      if (emulated < warps_ && !are_alike) result_.uncertainties[i] |= kSampling;
      tallies_[i] = {};
    }
    return block;
  }

  // Of a large array, a snapshot holds only the start. This finds how many of the first blocks need
  // no more than that. If it is too few, all the blocks have to do without.
  std::uint64_t blocks_with_data(std::uint64_t blocks) {
    const auto has_data = [&](std::uint64_t number) {
      return walk_.run(number, [](const auto&, double) {}) > 0 && !walk_.has_missed();
    };
    if (blocks <= kMinBlocksWithData || has_data(blocks - 1) || !has_data(kMinBlocksWithData - 1))
      return blocks;
    do {
      blocks = std::max(blocks / 4, kMinBlocksWithData);
    } while (!has_data(blocks - 1));
    return blocks;
  }

  // A grid of a fixed size may have items for only its first few blocks, which a sample of the
  // whole would miss. This finds how many those are, or gives 0 if they are not few.
  std::uint64_t first_blocks_with_items(std::uint64_t blocks) {
    const double least = instructions_of(ends_.front()) / kIdle;
    const auto has_items = [&](std::uint64_t number) {
      double length = 0;
      const unsigned emulated =
          walk_.run(number, [&](const std::vector<Step>& steps, double weight) {
            for (const Step& step : steps) length += weight * step.weight;
          });
      return emulated == 0 || length * warps_ / emulated > least;
    };
    if (instructions_of(ends_.back()) > least || has_items(blocks / 4)) return 0;
    std::uint64_t busy = 0, idle = blocks / 4;
    while (busy + 1 < idle) {
      const std::uint64_t middle = std::midpoint(busy, idle);
      (has_items(middle) ? busy : idle) = middle;
    }
    return idle;
  }

  // Adds the counts of `sample`, scaled up to represent that many `blocks` of the grid. They lie
  // beside the first or the last block, unless they come after those that have items.
  void count(const std::vector<Block>& sample, double blocks, bool are_idle = false) {
    const auto size = static_cast<double>(sample.size());
    Moments moments;
    for (const Block& block : sample) {
      longest_ = std::max(longest_, instructions_of(block));
      total_ += instructions_of(block) * blocks / size;
      for (const auto& [i, tally] : block) {
        add(result_.counts[i], tally, blocks / size);
        Counts squares = tally;
        for (double& value : squares) value *= value;
        add(moments[i].first, tally, 1 / size);
        add(moments[i].second, squares, 1 / size);
      }
    }
    if (size < blocks) mark_uneven_as_uncertain(moments, size, blocks, are_idle);
  }

  // Of a sample with data, the ends are not asked, as they often have less of it.
  bool is_alike(const Block& block, const std::vector<Block>& sample) const {
    if (has_data_) {
      return sample.empty() ||
             std::abs(instructions_of(block) / instructions_of(sample.front()) - 1) <= kAlike;
    }
    return std::all_of(ends_.begin(), ends_.end(), [&](const Block& end) { return end == block; });
  }

  void count_end(Block block) { count({ends_.emplace_back(std::move(block))}, 1); }

  Emulation finish(double blocks) {
    result_.longest_block = longest_ * blocks / std::max(total_, 1.0);
    std::ranges::sort(warp_lengths_);
    result_.longest_warp =
        warp_lengths_.back() / warp_lengths_[(warp_lengths_.size() - 1) * 9 / 10];
    result_.hottest_atomic = atomics_.share();
    return std::move(result_);
  }

 private:
  void mark_uneven_as_uncertain(Moments& moments, double size, double blocks, bool are_idle) {
    for (std::size_t k = 0; k < kMeasurableCounts; ++k) {
      // If the first or last block does far more than the sample, its unsampled neighbours may too.
      for (const Block& block : std::span{ends_}.subspan(are_idle ? 1 : 0)) {
        for (const auto& [i, tally] : block) {
          if (tally[k] > 2 * moments[i].first[k]) result_.uncertainties[i] |= kSampling;
        }
      }
      for (const auto& [i, moment] : moments) {
        const double mean = moment.first[k];
        const double variance = (moment.second[k] - mean * mean) * (1 - size / blocks);
        if (variance > std::max(size - 1, 1.0) * std::pow(max_error_ * mean, 2)) {
          result_.uncertainties[i] |= kSampling;
        }
      }
    }
  }

  void reach(int i, const Numbers& addresses, Lanes lanes, int width) {
    Extent& extent = result_.extents[i];
    for_lanes(lanes, [&](int lane) {
      extent.first = std::min(extent.first, addresses.of[lane]);
      extent.last = std::max(extent.last, addresses.of[lane] + width - 1);
    });
  }

  unsigned warps_;
  double max_error_;
  bool has_data_;
  BlockWalk walk_;
  HotAtomics atomics_;
  std::vector<Counts> tallies_;
  std::vector<Block> ends_;
  std::vector<double> warp_lengths_;
  Emulation result_;
  std::size_t steps_ = 0;
  double longest_ = 0, total_ = 0;
};

}  // namespace

std::optional<Emulation> emulate(const Function& function, const Launch& launch) {
  const double size = 1.0 * launch.grid[0] * launch.grid[1] * launch.grid[2];
  if (function.size() == 0 || size == 0 || size > 0x1p52 || warps_in(launch) == 0)
    return std::nullopt;
  const Effort effort = launch.snapshot != nullptr ? kWithData : kWithoutData;
  BlockSampler sampler{function, launch, effort.error};
  const auto all = static_cast<std::uint64_t>(size);
  const std::uint64_t blocks = launch.snapshot != nullptr ? sampler.blocks_with_data(all) : all;
  // The first and last blocks often handle edge cases, so they are not used to represent others.
  for (const std::uint64_t number : std::set<std::uint64_t>{0, blocks - 1}) {
    auto block = sampler.emulate_block(number);
    if (!block) return std::nullopt;
    sampler.count_end(std::move(*block));
  }
  bool alike = true;
  // Samples the blocks from `first` up to `end`, to stand for `count` blocks.
  const auto add_part = [&](std::uint64_t first, std::uint64_t end, double count, bool are_idle) {
    if (first >= end) return true;
    const std::uint64_t inner = end - first, step = golden_step(inner);
    std::vector<Block> sample;
    const auto wanted = [&] {
      if (sampler.steps() >= effort.steps) return kMinBlocks;
      return alike ? effort.blocks_if_alike : effort.blocks;
    };
    while (sample.size() < std::min(inner, wanted())) {
      auto block = sampler.emulate_block(first + (sample.size() + 1) * step % inner);
      if (!block) return false;
      alike = alike && sampler.is_alike(*block, sample);
      sample.push_back(std::move(*block));
    }
    sampler.count(sample, count, are_idle);
    return true;
  };
  const std::uint64_t rest = std::max<std::uint64_t>(sampler.first_blocks_with_items(blocks), 1);
  const auto before_rest = static_cast<double>(rest);
  if (!add_part(1, rest, before_rest - 1, false) ||
      !add_part(rest, blocks - 1, size - 1 - before_rest, rest > 1)) {
    return std::nullopt;
  }
  Emulation result = sampler.finish(size);
  if (blocks < all && !alike) {
    for (std::uint8_t& uncertainty : result.uncertainties) uncertainty |= kSampling;
  }
  return result;
}

std::optional<std::map<int, FirstAddresses>> first_addresses(const Function& function,
                                                             const Launch& launch, bool shared_only,
                                                             unsigned max_warps) {
  std::map<int, FirstAddresses> result;
  std::set<int> unknown;
  unsigned number = 0;
  Walk::Block block;
  Walk walk{function, block, [&](int i, Space space, const Numbers& addresses, Lanes lanes) {
              if (shared_only && space != Space::kShared) return;
              if (!addresses.knows(lanes)) unknown.insert(i);
              FirstAddresses& own = result[i];
              for_lanes(lanes, [&](int lane) {
                std::vector<std::uint64_t>& seen = own[kLanes * number + lane];
                const std::uint64_t address = addresses.of[lane];
                if (seen.empty() || (seen.size() == 1 && seen[0] != address))
                  seen.push_back(address);
              });
            }};
  for (std::size_t left = Walk::kMaxSteps; number < warps_in(launch) && number < max_warps;
       ++number) {
    Warp warp{launch, {0, 0, 0}, number};
    if (!walk.run(warp, left)) return std::nullopt;
    left -= walk.steps().size();
  }
  for (const int i : unknown) result[i].clear();
  return number > 0 ? std::optional{std::move(result)} : std::nullopt;
}

}  // namespace gpuwhy::sass
