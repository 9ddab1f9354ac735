// PyTorch's RecordFunction callbacks, through which its own profiler sees each operator.
//
// The collector is not built against PyTorch, so it reads PyTorch's objects by their layout, and
// only in the versions whose headers that layout was taken from. It calls no method of a tensor:
// a subclass can answer those in Python, and some tensors throw.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "profile/records.hpp"

namespace gpuwhy::collect::torch {

/// An `at::RecordFunction`.
struct Call;

/// PyTorch numbers the operators that make the nodes of the backward pass, on each thread apart.
struct SequenceNumber {
  std::uint64_t thread = 0, number = 0;
  bool operator==(const SequenceNumber&) const = default;
};

/// Inputs as a run of numbers, which is quick to make, to compare and to hash.
using PackedInputs = std::vector<std::int64_t>;

/// PyTorch calls these on the thread that runs the operator, or the node of the backward pass.
struct Observer {
  void (*on_operator)(const Call&) noexcept;
  void (*on_node)(const Call&) noexcept;
  void (*on_end)(const Call&) noexcept;
};

class UnknownVersion : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Registers the observer, switched off, and returns whether PyTorch is loaded. Call it until it
/// returns true or throws UnknownVersion, and not from a resource callback.
bool attach(const Observer& given);
/// While it is off, an operator costs what it does without gpuwhy.
void switch_observer(bool on);

std::string_view name_of(const Call& call);
/// That of an operator that may make a node, or that of the operator that made this node.
std::optional<SequenceNumber> sequence_number(const Call& call, bool is_node);
/// Only valid in `on_operator`. Of the values, it keeps only integers and flags.
void pack_inputs(const Call& call, PackedInputs& out);
std::vector<records::Input> unpack_inputs(const PackedInputs& packed);

}  // namespace gpuwhy::collect::torch
