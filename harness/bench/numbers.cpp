#include "bench/numbers.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gpuwhy::bench {
namespace {

template <class Visitor>
auto with_type(Number number, Visitor visit) {
  switch (number) {
    case Number::kF32:
      return visit(float{});
    case Number::kF64:
      return visit(double{});
    case Number::kU8:
      return visit(std::uint8_t{});
    case Number::kI8:
      return visit(std::int8_t{});
    case Number::kF16:
      return visit(__half{});
    case Number::kBf16:
      return visit(__nv_bfloat16{});
    case Number::kE4m3:
      return visit(__nv_fp8_e4m3{});
    case Number::kE5m2:
      return visit(__nv_fp8_e5m2{});
    case Number::kI32:
      return visit(std::int32_t{});
    case Number::kU32:
      return visit(std::uint32_t{});
    case Number::kI64:
      return visit(std::int64_t{});
    default:
      return visit(std::uint64_t{});
  }
}

/// For a floating-point type narrower than float: the bits of its fraction, and its least exponent.
struct Format {
  int fraction_bits = 0, min_exponent = 0;
};
template <class T>
constexpr Format kNarrow{};
template <>
constexpr Format kNarrow<__half>{10, -14};
template <>
constexpr Format kNarrow<__nv_bfloat16>{7, -126};
template <>
constexpr Format kNarrow<__nv_fp8_e4m3>{3, -6};
template <>
constexpr Format kNarrow<__nv_fp8_e5m2>{2, -14};

/// A type that C++ can compute with and print, and that holds every value of T.
template <class T>
using Wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

/// The gap between the values of a narrow type around `value`.
double step_at(double value, Format format) {
  return std::ldexp(1.0, std::max(std::ilogb(value), format.min_exponent) - format.fraction_bits);
}

// SplitMix64's finaliser: any element can be made without the ones before it.
std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

template <class T>
void fill(T* values, std::size_t count, double low, double high, std::uint64_t seed) {
  const std::uint64_t first = scramble(seed + 1);
#pragma omp parallel for if (count > 100000)
  for (std::size_t i = 0; i < count; ++i) {
    const double unit =
        static_cast<double>(scramble(first + i * 0x9e3779b97f4a7c15ULL) >> 11) * 0x1p-53;
    const double value = low + (high - low) * unit;
    if constexpr (std::is_integral_v<T>) {
      values[i] = static_cast<T>(std::floor(value));
    } else {
      const T rounded = static_cast<T>(static_cast<Wide<T>>(value));
      values[i] = static_cast<Wide<T>>(rounded) < high ? rounded : static_cast<T>(low);
    }
  }
}

template <class T>
bool is_right(Wide<T> got, Wide<T> expected, bool compared, const Tolerance& tolerance) {
  if constexpr (std::is_integral_v<T>) {
    return !compared || got == expected;
  } else {
    if (!compared) return std::isfinite(got);
    if (got == expected) return true;
    double allowed = tolerance.absolute + tolerance.relative * std::abs(double{expected});
    if (kNarrow<T>.fraction_bits > 0 && tolerance.relative > 0)
      allowed += step_at(expected, kNarrow<T>);
    return std::isfinite(expected) && std::abs(double{got} - expected) <= allowed;
  }
}

template <class T>
std::optional<std::string> compare(const T* got, const T* expected, std::size_t count,
                                   const Tolerance& tolerance) {
  const std::size_t stride = std::max<std::size_t>(tolerance.stride, 1);
  const auto wide = [](T value) { return static_cast<Wide<T>>(value); };
  std::size_t first = count;
#pragma omp parallel for reduction(min : first) if (count > 100000)
  for (std::size_t i = 0; i < count; ++i) {
    const bool compared = stride == 1 || i % stride == 0;
    if (!is_right<T>(wide(got[i]), wide(expected[i]), compared, tolerance))
      first = std::min(first, i);
  }
  if (first == count) return std::nullopt;
  const std::string wanted =
      first % stride == 0 ? fmt::format("{}", wide(expected[first])) : "a number";
  if (std::isnan(static_cast<double>(wide(got[first])))) {
    return fmt::format("element {} is unwritten or NaN, and should be {}", first, wanted);
  }
  return fmt::format("element {} is {}, and should be {}", first, wide(got[first]), wanted);
}

}  // namespace

std::size_t size_of(Number number) {
  return with_type(number, [](auto value) { return sizeof value; });
}

void fill_random(void* values, std::size_t count, Number number, double low, double high,
                 std::uint64_t seed) {
  with_type(number, [&]<class T>(T) { fill(static_cast<T*>(values), count, low, high, seed); });
}

std::optional<std::string> first_mismatch(const void* got, const void* expected, std::size_t count,
                                          Number number, const Tolerance& tolerance) {
  return with_type(number, [&]<class T>(T) {
    return compare(static_cast<const T*>(got), static_cast<const T*>(expected), count, tolerance);
  });
}

}  // namespace gpuwhy::bench
