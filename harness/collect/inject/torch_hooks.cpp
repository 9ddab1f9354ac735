#include "collect/inject/torch_hooks.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <span>

namespace gpuwhy::collect::torch {
namespace {

// To add a version, compare what follows with its headers, and run test_operator_sampling.py on it.
constexpr std::uint64_t kFirstMinor = 9, kLastMinor = 16;

// Byte offsets in at::RecordFunction and c10::TensorImpl, and of the vector in c10::ListImpl.
constexpr int kCallThread = 88, kCallSequence = 200, kCallInputs = 208, kCallForwardThread = 304;
constexpr int kTensorStorage = 16, kListElements = 16;
// The number of dimensions is at 64 until 2.12, and then at 56. These are counted from there.
constexpr int kSizes = 8, kElements = 96, kType = 104;
int dimensions_offset(std::uint64_t minor) { return minor < 13 ? 64 : 56; }
constexpr std::size_t kInlineDimensions = 5;

// A c10::IValue.
struct Value {
  enum Tag : std::uint32_t { kTensor = 1, kInt = 5, kBool = 10, kList = 14 };
  union {
    const std::byte* object;
    std::int64_t integer;
    bool flag;
  };
  Tag tag;
};

// An at::RecordFunctionCallback. The result of `start` is always empty.
struct Callback {
  std::unique_ptr<char> (*start)(const Call&);
  void (*end)(const Call&, void*);
  double sampling_probability = 1;
  /// The first is for operators, and the second for the nodes of the backward pass.
  std::array<bool, 10> scopes{};
  bool needs_inputs = false, needs_outputs = false, needs_ids = false;
};

// By c10::ScalarType.
constexpr std::array<std::string_view, 25> kTypeNames{"uint8",
                                                      "int8",
                                                      "int16",
                                                      "int32",
                                                      "int64",
                                                      "float16",
                                                      "float32",
                                                      "float64",
                                                      "",
                                                      "complex64",
                                                      "complex128",
                                                      "bool",
                                                      "",
                                                      "",
                                                      "",
                                                      "bfloat16",
                                                      "",
                                                      "",
                                                      "",
                                                      "",
                                                      "",
                                                      "",
                                                      "",
                                                      "float8_e5m2",
                                                      "float8_e4m3fn"};

// The limits of a profile.
constexpr std::size_t kMaxInputs = 32, kMaxDimensions = 16, kMaxListedTensors = 64;
constexpr std::int64_t kMaxExtent = std::int64_t{1} << 48;
constexpr std::int64_t kNoType = -1;

Observer observer;
int tensor_dimensions;
std::array<std::uint64_t, 2> handles;
void (*enable)(std::uint64_t);
void (*disable)(std::uint64_t);
const char* (*name)(const Call*);
std::atomic<bool> is_ending{false};

template <class T>
T field(const void* object, int offset) {
  T value;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some of the fields are pointers.
  std::memcpy(&value, static_cast<const std::byte*>(object) + offset, sizeof(T));
  return value;
}

template <class Function>
bool find(void* library, const char* symbol, Function*& out) {
  out = reinterpret_cast<Function*>(dlsym(library, symbol));
  if (out == nullptr) dlerror();  // Or the program would take this failure for its own.
  return out != nullptr;
}

struct Tensor {
  std::int64_t type = kNoType, elements = 0;
  std::span<const std::int64_t> shape, strides;
};

// A tensor without storage, such as a sparse or an undefined one, is left empty. So is one whose
// sizes do not give its number of elements, as in a build between two releases.
Tensor tensor_of(const Value& value) {
  if (value.tag != Value::kTensor || field<const void*>(value.object, kTensorStorage) == nullptr) {
    return {};
  }
  const std::byte* base = value.object + tensor_dimensions;
  const auto dimensions = field<std::size_t>(base, 0);
  if (dimensions > kMaxDimensions) return {};
  const auto* sizes = dimensions > kInlineDimensions
                          ? field<const std::int64_t*>(base, kSizes)
                          : reinterpret_cast<const std::int64_t*>(base + kSizes);
  const auto elements = field<std::uint64_t>(base, kElements);
  const auto product =
      std::accumulate(sizes, sizes + dimensions, std::uint64_t{1}, std::multiplies<>{});
  if (product != elements || elements > kMaxExtent) return {};
  return {field<std::uint16_t>(base, kType),
          static_cast<std::int64_t>(elements),
          {sizes, dimensions},
          {sizes + std::max(dimensions, kInlineDimensions), dimensions}};
}

void pack_run(std::span<const std::int64_t> run, PackedInputs& out) {
  const bool fits = std::ranges::all_of(
      run, [](std::int64_t number) { return -kMaxExtent <= number && number <= kMaxExtent; });
  out.push_back(fits ? std::ssize(run) : 0);
  if (fits) out.insert(out.end(), run.begin(), run.end());
}

void pack_numbers(std::span<const Value> values, PackedInputs& out) {
  std::array<std::int64_t, kMaxDimensions> numbers{};
  std::size_t count = 0;
  for (const Value& value : values) {
    if (count == numbers.size() || (value.tag != Value::kInt && value.tag != Value::kBool)) break;
    numbers.at(count++) = value.tag == Value::kInt ? value.integer : std::int64_t{value.flag};
  }
  pack_run(std::span{numbers}.first(count == values.size() ? count : 0), out);
}

// The last shape of a long list stands for all the rest, and is their number of elements.
void pack_shapes(std::span<const Value> tensors, PackedInputs& out) {
  const bool is_long = tensors.size() > kMaxListedTensors;
  const std::size_t listed = is_long ? kMaxListedTensors - 1 : tensors.size();
  out.push_back(static_cast<std::int64_t>(listed) + (is_long ? 1 : 0));
  for (const Value& value : tensors.first(listed)) pack_run(tensor_of(value).shape, out);
  std::int64_t rest = 0;
  for (const Value& value : tensors.subspan(listed)) {
    rest = std::min(rest + tensor_of(value).elements, kMaxExtent);
  }
  if (is_long) pack_run({&rest, 1}, out);
}

// Its type, then its shape, strides and values, each after its length, and then its tensors.
void pack(const Value& value, PackedInputs& out) {
  std::span<const Value> values{&value, 1};
  if (value.tag == Value::kList) {
    const auto [begin, end] = field<std::array<const Value*, 2>>(value.object, kListElements);
    values = {begin, end};
  }
  const Tensor first = values.empty() ? Tensor{} : tensor_of(values.front());
  const Tensor own = value.tag == Value::kList ? Tensor{} : first;
  out.push_back(first.type);
  pack_run(own.shape, out);
  pack_run(own.strides, out);
  pack_numbers(values, out);
  pack_shapes(value.tag == Value::kList && first.type != kNoType ? values : values.first(0), out);
}

std::uint64_t known_minor_version(void* library) {
  std::uint64_t (*abi_version)() = nullptr;
  const std::uint64_t version =
      find(library, "aoti_torch_abi_version", abi_version) ? abi_version() : 0;
  const std::uint64_t major = version >> 56;
  const std::uint64_t minor = version >> 48 & 0xff;
  if (major == 2 && kFirstMinor <= minor && minor <= kLastMinor) return minor;
  throw UnknownVersion{fmt::format(
      "they can be read in PyTorch 2.{} to 2.{}, and this is {}", kFirstMinor, kLastMinor,
      major == 0 ? "an older version" : fmt::format("{}.{}", major, minor))};
}

}  // namespace

bool attach(const Observer& given) {
  void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) {
    dlerror();
    return false;
  }
  tensor_dimensions = dimensions_offset(known_minor_version(library));
  std::uint64_t (*add)(Callback) = nullptr;
  if (!find(library, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", add) ||
      !find(library, "_ZN2at16reenableCallbackEm", enable) ||
      !find(library, "_ZN2at15disableCallbackEm", disable) ||
      !find(library, "_ZNK2at14RecordFunction4nameEv", name)) {
    throw UnknownVersion{"this build of PyTorch has no callbacks for them"};
  }
  observer = given;
  const auto end = [](const Call& call, void* /*context*/) { observer.on_end(call); };
  handles[0] = add({.start =
                        [](const Call& call) {
                          observer.on_operator(call);
                          return std::unique_ptr<char>{};
                        },
                    .end = end,
                    .scopes = {true},
                    .needs_inputs = true});
  // To ask for a node's inputs would make PyTorch copy them.
  handles[1] = add({.start =
                        [](const Call& call) {
                          observer.on_node(call);
                          return std::unique_ptr<char>{};
                        },
                    .end = end,
                    .scopes = {false, true}});
  switch_observer(false);
  // This runs before PyTorch destroys its list of callbacks, which exists by now.
  std::atexit([] { is_ending = true; });
  return true;
}

void switch_observer(bool on) {
  if (is_ending) return;
  for (const std::uint64_t handle : handles) (on ? enable : disable)(handle);
}

std::string_view name_of(const Call& call) { return name(&call); }

std::optional<SequenceNumber> sequence_number(const Call& call, bool is_node) {
  const auto number = field<std::int64_t>(&call, kCallSequence);
  if (number < 0) return std::nullopt;
  return SequenceNumber{field<std::uint64_t>(&call, is_node ? kCallForwardThread : kCallThread),
                        static_cast<std::uint64_t>(number)};
}

void pack_inputs(const Call& call, PackedInputs& out) {
  out.clear();
  const std::span inputs{field<const Value*>(&call, kCallInputs),
                         std::min(field<std::size_t>(&call, kCallInputs + 8), kMaxInputs)};
  for (const Value& value : inputs) pack(value, out);
}

std::vector<records::Input> unpack_inputs(const PackedInputs& packed) {
  auto next = packed.begin();
  const auto run = [&] {
    const std::int64_t length = *next++;
    next += length;
    return std::vector<std::int64_t>{next - length, next};
  };
  std::vector<records::Input> inputs;
  while (next != packed.end()) {
    records::Input& input = inputs.emplace_back();
    const auto type = static_cast<std::size_t>(*next++);
    if (type < kTypeNames.size() && !kTypeNames.at(type).empty()) input.dtype = kTypeNames.at(type);
    input.shape = run();
    input.strides = run();
    input.values = run();
    input.shapes.resize(static_cast<std::size_t>(*next++));
    std::ranges::generate(input.shapes, run);
  }
  return inputs;
}

}  // namespace gpuwhy::collect::torch
