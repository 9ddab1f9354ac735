// The inputs and outputs of a problem. The harness owns the memory; these are views of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

// To use one of these as an element, include cuda_fp16.h, cuda_bf16.h or cuda_fp8.h.
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

namespace gpuwhy {

/// An element passes when |got - expected| <= absolute + relative * |expected|.
/// Integers must match exactly, and a NaN never passes. Half, bf16 and FP8 are so coarse that a
/// right result may round to either neighbour, so they may be off by one more step unless
/// `relative` is 0.
struct Tolerance {
  double relative = 1e-5;
  double absolute = 0;
  /// For a costly reference: only elements 0, stride, 2 * stride... have an expected value.
  /// The other floating-point elements must still be written and finite.
  std::size_t stride = 1;
};

namespace detail {

enum class Number : std::uint8_t {
  kF32,
  kF64,
  kU8,
  kI32,
  kU32,
  kI64,
  kU64,
  kI8,
  kF16,
  kBf16,
  kE4m3,
  kE5m2
};

template <class T>
constexpr Number number_of() {
  if constexpr (std::is_same_v<T, float>) {
    return Number::kF32;
  } else if constexpr (std::is_same_v<T, double>) {
    return Number::kF64;
  } else if constexpr (std::is_same_v<T, std::uint8_t>) {
    return Number::kU8;
  } else if constexpr (std::is_same_v<T, std::int8_t>) {
    return Number::kI8;
  } else if constexpr (std::is_same_v<T, __half>) {
    return Number::kF16;
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return Number::kBf16;
  } else if constexpr (std::is_same_v<T, __nv_fp8_e4m3>) {
    return Number::kE4m3;
  } else if constexpr (std::is_same_v<T, __nv_fp8_e5m2>) {
    return Number::kE5m2;
  } else {
    static_assert(std::is_integral_v<T> && (sizeof(T) == 4 || sizeof(T) == 8),
                  "use double, float, half, bf16, FP8, or an integer of 8, 32 or 64 bits");
    if (sizeof(T) == 4) return std::is_signed_v<T> ? Number::kI32 : Number::kU32;
    return std::is_signed_v<T> ? Number::kI64 : Number::kU64;
  }
}

struct Mirror {
  void* host;
  void* device;
  /// For an output only.
  void* expected = nullptr;
};

class Memory {
 public:
  virtual ~Memory() = default;
  virtual Mirror add_input(std::size_t count, std::size_t element_bytes) = 0;
  virtual Mirror add_random(std::size_t count, Number number, double low, double high) = 0;
  virtual Mirror add_output(std::size_t count, Number number, const Tolerance& tolerance) = 0;
  virtual void* scratch(std::size_t slot, std::size_t bytes) = 0;
};

}  // namespace detail

/// Values on the host, which the harness copies to the card once the problem is constructed.
template <class T>
class Input {
 public:
  Input(detail::Mirror mirror, std::size_t count) : mirror_{mirror}, count_{count} {}
  std::size_t size() const { return count_; }
  const T* device() const { return static_cast<const T*>(mirror_.device); }
  /// Writable in the problem's constructor; later writes do not reach the card.
  std::span<T> host() const { return {static_cast<T*>(mirror_.host), count_}; }
  const T& operator[](std::size_t i) const { return host()[i]; }

 private:
  detail::Mirror mirror_;
  std::size_t count_;
};

/// Memory on the card that a variant must fill. It is poisoned before each check, so a variant
/// that accumulates into it clears it first.
template <class T>
class Output {
 public:
  Output(detail::Mirror mirror, std::size_t count, std::size_t stride)
      : mirror_{mirror}, count_{count}, stride_{stride} {}
  std::size_t size() const { return count_; }
  std::size_t stride() const { return stride_; }
  T* device() const { return static_cast<T*>(mirror_.device); }
  /// Where the CPU reference writes. It starts as zeros.
  std::span<T> expected() const { return {static_cast<T*>(mirror_.expected), count_}; }
  /// Where a CPU baseline writes every element. It is poisoned too.
  std::span<T> host() const { return {static_cast<T*>(mirror_.host), count_}; }

 private:
  detail::Mirror mirror_;
  std::size_t count_;
  std::size_t stride_;
};

/// Working memory on the card. A slot is allocated on first use, outside the timed runs.
class Scratch {
 public:
  explicit Scratch(detail::Memory& memory) : memory_{&memory} {}
  template <class T>
  T* get(std::size_t count, std::size_t slot = 0) const {
    return static_cast<T*>(memory_->scratch(slot, count * sizeof(T)));
  }

 private:
  detail::Memory* memory_;
};

/// Handed to a problem's constructor. Random data is the same in every run.
class Setup {
 public:
  Setup(detail::Memory& memory, std::size_t size) : memory_{&memory}, size_{size} {}
  std::size_t size() const { return size_; }
  Scratch scratch() const { return Scratch{*memory_}; }

  /// Uniform in [low, high).
  template <class T>
  Input<T> random(std::size_t count, double low, double high) {
    return {memory_->add_random(count, detail::number_of<T>(), low, high), count};
  }
  /// Zeros, to be filled through `host()`.
  template <class T>
  Input<T> input(std::size_t count) {
    static_assert(std::is_trivially_copyable_v<T>);
    return {memory_->add_input(count, sizeof(T)), count};
  }
  template <class T>
  Input<T> input(const std::vector<T>& values) {
    Input<T> result = input<T>(values.size());
    if (!values.empty())
      std::memcpy(result.host().data(), values.data(), sizeof(T) * values.size());
    return result;
  }
  template <class T>
  Output<T> output(std::size_t count, const Tolerance& tolerance = {}) {
    return {memory_->add_output(count, detail::number_of<T>(), tolerance), count, tolerance.stride};
  }

 private:
  detail::Memory* memory_;
  std::size_t size_;
};

}  // namespace gpuwhy
