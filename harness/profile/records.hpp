// What the harness measures. `Journal` writes these records, and Python assembles them into a
// profile. tests/python/test_layouts.py fails if record/journal.py declares them otherwise.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gpuwhy::records {

using Dim = std::array<unsigned, 3>;

struct Device {
  int ordinal = 0;
  std::string name;
  /// Keys the cache of ceilings, and stays out of profiles.
  std::string uuid;
  std::map<std::string, std::int64_t> properties;
};

struct Launch {
  std::string symbol;
  Dim grid{}, block{};
  unsigned registers = 0, static_shared = 0, dynamic_shared = 0, local_bytes = 0;
  auto operator<=>(const Launch&) const = default;
};

/// Four bytes of a kernel's parameters, or a pointer reduced to its alignment.
struct Parameter {
  unsigned offset = 0;
  std::optional<std::int32_t> value;
  std::optional<unsigned> alignment;
  /// From a pointer to the end of its allocation.
  std::optional<std::uint64_t> bytes;
};

/// Each is an offset among a kernel's parameters, and the address that is there.
using Pointers = std::vector<std::pair<unsigned, std::uint64_t>>;

/// Instruction offset -> name of the count -> count.
using PerInstruction = std::map<std::uint32_t, std::map<std::string, std::uint64_t>>;

/// What one pass of the collector learned about one launch.
struct Probed {
  /// The variant, or the target of an injected run.
  std::string scope;
  Launch launch;
  std::vector<Parameter> parameters;
  std::optional<int> blocks_per_sm;
  std::map<std::string, double> counters;
  PerInstruction counts, samples;
  /// The low 32 bits of the checksum of the cubin that ran.
  std::optional<std::uint32_t> cubin;
  /// Symbol -> stall reason -> samples, for the functions that the kernel calls outside its own
  /// code. The symbol and the reason are empty where CUPTI does not give them.
  std::map<std::string, std::map<std::string, std::uint64_t>> callee_samples;
  /// What cuBLASLt logged for the product that this launch computes.
  std::string product;
  /// Only for the launches of one whole run of a variant, which are written in their order.
  Pointers pointers;
};

/// Something that could not be collected.
struct Missing {
  std::string what, reason, remedy;
};

struct Ceilings {
  std::map<std::string, double> values;
};

struct Flaw {
  std::string rule, fix;
};

struct Variant {
  std::string case_name, question, unit, name, idea, file;
  std::size_t size = 0, max_size = 0;
  std::vector<Flaw> flaws;
  bool peer = false, fails_check = false;
  /// It overrides its case's size, and runs at no other.
  bool own_size = false;
};

struct Check {
  std::string scope;
  std::vector<std::size_t> sizes;
  /// The first wrong element, in words. Absent when all were right.
  std::optional<std::string> mismatch;
};

struct Times {
  int samples = 0;
  double first = 0, median = 0, total = 0;
  /// The robust standard deviation of the samples.
  double spread = 0;
};

struct TimedKernel {
  Launch launch;
  Times times;
};

struct Timing {
  std::string scope;
  double bytes = 0, flops = 0;
  Times cold;
  double warm = 0;
  bool stable = false;
  /// Why the card slowed its clock. Absent where the driver would not say.
  std::optional<std::vector<std::string>> throttled;
  /// Whether another process took the card in the midst of most samples.
  bool shared_card = false;
  std::vector<TimedKernel> kernels;
};

/// The host, and its ceilings with all its threads.
struct Cpu {
  std::string name, vectors;
  int threads = 0;
  double memory_read = 0, memory_mixed = 0, l1_read = 0, fp32_flops = 0, fp64_flops = 0;
  /// The share of that time for which the threads had their cores.
  double availability = 0;
};

/// From inputs on the host to outputs on the host, by the host's clock.
struct EndToEnd {
  double to_device = 0, run = 0, to_host = 0;
};

/// What one pass of the CPU comparison measured at one size.
struct SweepSample {
  std::string scope;
  std::size_t size = 0;
  double least_bytes = 0, least_flops = 0, copied_bytes = 0;
  std::optional<double> plain, good;
  std::optional<int> threads;
  std::optional<double> kernel, resident;
  std::optional<EndToEnd> pinned, pageable;
  std::optional<double> first_call;
};

/// A wrong result in the CPU comparison.
struct WrongResult {
  std::string scope;
  std::size_t size = 0;
  /// "variant", "plain" or "good".
  std::string by;
  std::string mismatch;
};

/// Progress, and the reason for a variant that has no timing.
struct Status {
  std::string scope;
  /// "begin", and then "done", "unavailable" or "failed".
  std::string state;
  std::string detail;
};

/// The first record of an injected process.
struct Process {
  int pid = 0;
  /// The variables by which mpirun, srun or torchrun gives a process its rank.
  std::map<std::string, std::string> launcher;
  /// When the collector was started, by `now()`.
  std::uint64_t start = 0;
};

/// Shapes, names and sites give the meaning of the ids in events.
struct Shape {
  std::uint32_t id = 0;
  Launch launch;
};

struct Name {
  std::uint32_t id = 0;
  std::string text;
};

/// A Python file and line, or a binary and an address in it.
struct Frame {
  std::string file;
  std::uint64_t position = 0;
  auto operator<=>(const Frame&) const = default;
};

struct Site {
  std::uint32_t id = 0;
  /// The user's innermost Python line, and the library file that it called.
  std::optional<Frame> python;
  std::string callee;
  /// Innermost first.
  std::vector<Frame> native;
  /// The user's Python lines that directly called the function that holds `python`, and its
  /// callers in turn.
  std::vector<Frame> callers;
  /// The name of a thread that runs no Python. It can tell which library the thread works for.
  std::string thread;
  /// Whether `torch.compile` was at work between the user's line and here.
  bool compiling = false;
  auto operator<=>(const Site&) const = default;
};

/// One argument of an operator: a tensor, a list of tensors, or integers or flags.
struct Input {
  std::optional<std::string> dtype;
  std::vector<std::int64_t> shape, strides, values;
  std::vector<std::vector<std::int64_t>> shapes;
};

/// A PyTorch operator with its inputs and its place.
struct Operator {
  std::uint32_t id = 0;
  /// `outer` is the outermost operator around it, or itself.
  std::string name, outer;
  std::vector<Input> inputs;
  /// The classes of the innermost modules, as in "Block/Linear".
  std::string module;
  /// The function of `torch.optim` that it runs in.
  std::string optimizer;
  bool backward = false;
  /// In the backward pass, the site of the forward operator, which has no native frames; or 0.
  std::uint32_t forward_site = 0;
};

/// A launch that was refused, or the first call to report a kernel's fault.
struct Failure {
  std::string call, status;
  bool fault = false;
  std::uint64_t time = 0;
  std::uint32_t site = 0;
  Launch launch;
};

/// The last record of an injected process that reached its exit handlers.
struct End {
  std::uint64_t time = 0;
  /// Launches by symbol, in a pass that probes.
  std::map<std::string, std::uint64_t> launches;
};

struct Lost {
  std::size_t records = 0;
};

/// A launch that the first run picked to be probed. Python writes these, and a later run reads
/// them.
struct Target {
  std::string scope;
  /// Counted from 0, among the launches of this symbol and shape.
  std::uint64_t occurrence = 0;
  Launch launch;
  /// Launches inside graphs and outside them are counted apart.
  bool in_graph = false;
  /// The later occurrences that took as long, in order, which can serve for the other probes.
  std::vector<std::uint64_t> alike;
  bool is_sampled = false;
  /// Its time in the first run.
  double seconds = 0;
  /// Whether its instructions' counts cannot stand in for the counters of the further passes.
  bool needs_all_counters = false;
};

/// A launch to capture. Python writes these.
struct Wanted {
  /// The folder to make and save it in. It is the scope of the records about it.
  std::string folder;
  /// The kernel's whole demangled name. If that is empty, a regular expression to search for.
  std::string name, pattern;
  /// Only the launches that fit these two are counted, from 0.
  std::optional<Launch> shape;
  std::optional<bool> in_graph;
  std::uint64_t occurrence = 0;
  /// Whether to save the allocations that no pointer leads to.
  bool all_memory = false;
  /// 0 for no limit.
  std::uint64_t max_bytes = 0;
};

/// Progress of a capture. The total grows as more pointers are found.
struct Saving {
  std::uint64_t bytes = 0, total = 0;
};

/// An allocation on the card.
struct Region {
  std::uint64_t address = 0, bytes = 0;
};

/// An array on the card, of which the first `saved` bytes were saved.
struct SavedRegion {
  std::uint64_t address = 0, bytes = 0, saved = 0;
};

/// The memory that a launch started from. Its regions lie in one file, from `position` on.
struct Snapshot {
  /// The correlation of the launch.
  std::string scope;
  std::uint64_t position = 0;
  std::vector<SavedRegion> regions;
  /// Its pointers, and the addresses of the __constant__ and __device__ variables, as
  /// sass::Snapshot has them.
  Pointers pointers, constants, globals;
};

/// A __device__ or __constant__ variable.
struct Variable {
  std::string symbol;
  std::uint64_t bytes = 0;
};

/// What a launch depends on, besides its shape.
struct Attributes {
  bool cooperative = false;
  /// All 0 if the launch asks for none.
  Dim cluster{};
  /// The preferred share of the L1 for shared memory, in percent, or -1.
  int carveout = -1;
  std::size_t stack_bytes = 0, heap_bytes = 0;
};

/// A launch that was saved. Its variables and regions lie in their files in this order.
struct Captured {
  std::string scope;
  Device device;
  Launch launch;
  Attributes attributes;
  /// Of the kernel's parameters.
  std::vector<unsigned> offsets;
  std::vector<Variable> variables;
  std::vector<Region> regions;
  /// Of all the regions, before and after the launch.
  std::uint64_t checksum = 0;
  std::optional<std::uint64_t> checksum_after;
};

/// An array in a saved launch: a part of a region, or a variable.
struct Buffer {
  /// For a variable, the address is its index among the saved variables.
  std::uint64_t address = 0, bytes = 0;
  bool is_variable = false;
  /// "f16", "bf16", "f32" or "f64". Elements of any other type are equal or not.
  std::string element;
  unsigned element_bytes = 1;
  /// What the kernel's code may do with it.
  bool is_stored = false, is_loaded = false;
  bool ignored = false;
};

/// Code to run on a saved launch.
struct Candidate {
  std::string scope, cubin;
  Launch launch;
  /// Each of its variables' symbols -> the index of the saved variable that it is, or -1.
  std::map<std::string, int> variables;
};

/// What gpuwhy-replay is to do. Python writes it.
struct Plan {
  /// "compare", "once", or the name of a probe.
  std::string pass;
  std::string folder;
  Captured captured;
  std::vector<Buffer> buffers;
  Candidate original;
  std::vector<Candidate> candidates;
  /// Whether to fill the outputs with a pattern before each run, and to empty the L2.
  bool fills_outputs = false, cold = false;
  /// The seconds after which the original, or else a candidate, has hung. 0 for the default.
  double timeout = 0;
};

/// An element that differs, by its offset in its buffer and its bits.
struct Element {
  std::uint64_t offset = 0, expected = 0, actual = 0;
  /// Whether each is what outputs are filled with there.
  bool expected_is_fill = false, actual_is_fill = false;
};

struct Difference {
  /// An index into the plan's buffers. Memory outside them is -1, and has addresses for offsets.
  int buffer = 0;
  std::uint64_t elements = 0;
  /// The largest relative error. Absent where it is not finite, or the elements are not floats.
  std::optional<double> error;
  Element first, worst;
};

/// How the original behaves in a replay. It is written again when more is known.
struct Reference {
  /// Whether it leaves the memory as it did in the program. Absent if that is not known.
  std::optional<bool> is_faithful;
  bool changes_memory = false, outputs_are_filled = false, has_unfilled_outputs = false;
  /// How it differs from itself.
  std::vector<Difference> noise;
};

/// A candidate's results, and its times in turns with the original.
struct Compared {
  std::string scope;
  std::vector<Difference> differences;
  Times original, times;
  std::vector<std::string> throttled;
  /// The two launches, with their parameters and occupancy.
  Probed described, described_original;
};

}  // namespace gpuwhy::records
