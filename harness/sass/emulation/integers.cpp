#include <algorithm>
#include <bit>
#include <unordered_map>

#include "sass/emulation/operation.hpp"

namespace gpuwhy::sass {
namespace {

using Word = std::uint32_t;
using Wide = std::uint64_t;
using In = const Instruction&;
using S = const Sources&;

Wide low(Wide value) { return static_cast<Word>(value); }

// An operand, extended as signed or unsigned according to the instruction's type.
auto number(In in) {
  const bool wide = in.has("U64") || in.has("S64");
  return [wide, is_signed = !in.has("U32")](Wide value) -> std::int64_t {
    if (wide) return static_cast<std::int64_t>(value);
    return is_signed ? static_cast<std::int32_t>(value) : static_cast<std::int64_t>(low(value));
  };
}

Results with_carries(Wide sum) { return {sum, {(sum >> 32) >= 1, (sum >> 32) >= 2}}; }
Wide carried(S s) { return Wide{s.p[0]} + Wide{s.p[1]}; }

Wide logic(Wide a, Wide b, Wide c, Wide table) {
  Wide result = 0;
  for (unsigned row = 0; row < 8; ++row) {
    if (((table >> row) & 1) == 0) continue;
    result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
  }
  return result;
}

Operation add(In /*in*/) {
  return [](S s) { return with_carries(s.v[0] + s.v[1] + s.v[2] + carried(s)); };
}

Operation multiply(In in) {
  return [as = number(in), high = in.has("HI"), wide = in.has("WIDE")](S s) -> Results {
    const Wide product = static_cast<Wide>(as(s.v[0])) * static_cast<Wide>(as(s.v[1]));
    const Wide sum = product + s.v[2];
    if (high) return {(sum >> 32) + carried(s), {sum < product}};
    return {sum + carried(s), {wide && sum < product}};
  };
}

Operation scale_and_add(In in) {
  return [high = in.has("HI"), extend = in.has("SX32")](S s) {
    if (!high) return with_carries(low(s.v[0] << (s.v[2] & 31)) + s.v[1] + carried(s));
    const Wide upper = extend ? 0 - ((s.v[0] >> 31) & 1) : s.v[2];
    const Wide shifted = (upper << 32 | low(s.v[0])) << (s.v[extend ? 2 : 3] & 31);
    return with_carries((shifted >> 32) + s.v[1] + carried(s));
  };
}

Operation funnel_shift(In in) {
  const Wide bits = in.has("U64") || in.has("S64") ? 64 : 32;
  return [bits, left = in.has("L"), wraps = in.has("W"), high = in.has("HI"),
          is_signed = in.has("S32") || in.has("S64")](S s) -> Results {
    const Wide by = wraps ? s.v[1] % bits : std::min<Wide>({low(s.v[1]), bits, 63});
    const Wide both = s.v[2] << 32 | low(s.v[0]);
    const Wide right = is_signed ? static_cast<std::int64_t>(both) >> by : both >> by;
    return {(left ? both << by : right) >> (high ? 32 : 0)};
  };
}

Operation compare(In in) {
  return [as = number(in), relation = Relation{in}, upper_half = in.has("EX"),
          wraps = (in.has("EQ") || in.has("NE")) && in.has("U32")](S s) -> Results {
    const std::int64_t a = as(s.v[0]);
    const std::int64_t b = as(s.v[1]);
    const bool answer = upper_half && a == b ? s.p[1] : relation.holds(a, b);
    const auto margin = static_cast<std::int64_t>(static_cast<Wide>(a) - static_cast<Wide>(b));
    // A counter may also become equal by wrapping around.
    return {0, relation.joined(answer, s.p[0]), wraps ? static_cast<std::int32_t>(margin) : margin};
  };
}

Operation extreme(In in) {
  const std::string_view opcode = plain_opcode(in);
  return [as = number(in), adds = opcode == "VIADDMNMX", three = opcode == "VIMNMX3",
          clamps = in.has("RELU")](S s) {
    const std::int64_t a = as(adds ? s.v[0] + s.v[1] : s.v[0]);
    const std::int64_t b = as(s.v[adds ? 2 : 1]);
    const std::int64_t c = three ? as(s.v[2]) : b;
    const std::int64_t chosen = s.p[0] ? std::min({a, b, c}) : std::max({a, b, c});
    return Results{static_cast<Wide>(clamps && chosen < 0 ? 0 : chosen)};
  };
}

Results permute(S s) {
  const Wide bytes = s.v[2] << 32 | low(s.v[0]);
  Wide result = 0;
  for (int k = 0; k < 4; ++k) {
    const Wide choice = s.v[1] >> (4 * k);
    const Wide byte = (bytes >> (8 * (choice & 7))) & 0xff;
    result |= ((choice & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * k);
  }
  return {result};
}

Operation extend(In in) {
  return [is_signed = !in.has("U32")](S s) -> Results {
    const Wide spare = 64 - std::clamp<Wide>(s.v[1], 1, 32);
    const Wide top = s.v[1] == 0 ? 0 : s.v[0] << spare;
    return {is_signed ? static_cast<Wide>(static_cast<std::int64_t>(top) >> spare) : top >> spare};
  };
}

Operation leading_one(In in) {
  if (!in.has("U32")) return {};
  return [as_shift = in.has("SH")](S s) -> Results {
    const int zeros = std::countl_zero(static_cast<Word>(s.v[0]));
    return {static_cast<Wide>(as_shift && zeros < 32 ? zeros : 31 - zeros)};
  };
}

Results reverse(S s) {
  Wide result = 0;
  for (int bit = 0; bit < 32; ++bit) result |= ((s.v[0] >> bit) & 1) << (31 - bit);
  return {result};
}

Results move(S s) { return {s.v[0]}; }
Results select(S s) { return {s.v[s.p[0] ? 0 : 1]}; }
Results magnitude(S s) {
  return {static_cast<Wide>(std::abs(std::int64_t{static_cast<std::int32_t>(s.v[0])}))};
}
Results ones(S s) { return {static_cast<Wide>(std::popcount(low(s.v[0])))}; }
Results bitwise(S s) {
  const Wide result = low(logic(s.v[0], s.v[1], s.v[2], s.v[3]));
  return {result, {result != 0 || s.p[0]}};
}
Results of_predicates(S s) {
  const auto by = [&](Wide table) {
    return (logic(Wide{s.p[0]}, Wide{s.p[1]}, Wide{s.p[2]}, table) & 1) != 0;
  };
  return {0, {by(s.v[0]), by(s.v[1])}};
}

template <Results (*kFunction)(S)>
Operation just(In /*in*/) {
  return kFunction;
}

}  // namespace

Operation integer_operation(const Instruction& in) {
  static const std::unordered_map<std::string_view, Operation (*)(In)> table{
      {"MOV", just<move>},     {"S2R", just<move>},     {"S2UR", just<move>},
      {"CS2R", just<move>},    {"R2UR", just<move>},    {"LDC", just<move>},
      {"LDCU", just<move>},    {"IADD", add},           {"IADD3", add},
      {"VIADD", add},          {"IMAD", multiply},      {"LEA", scale_and_add},
      {"SHF", funnel_shift},   {"ISETP", compare},      {"IMNMX", extreme},
      {"VIMNMX", extreme},     {"VIMNMX3", extreme},    {"VIADDMNMX", extreme},
      {"SEL", just<select>},   {"PRMT", just<permute>}, {"IABS", just<magnitude>},
      {"POPC", just<ones>},    {"FLO", leading_one},    {"BREV", just<reverse>},
      {"LOP3", just<bitwise>}, {"SGXT", extend},        {"PLOP3", just<of_predicates>}};
  const auto found = table.find(plain_opcode(in));
  const bool plain_form =
      has_only(in, {"32",  "64", "128", "AND",  "EQ",  "EX",  "GE", "GT",   "HI",   "IADD",
                    "L",   "LE", "LT",  "LUT",  "MOV", "NE",  "OR", "R",    "RELU", "S32",
                    "S64", "SH", "SHL", "SX32", "U32", "U64", "W",  "WIDE", "X",    "XOR"});
  const bool understood = plain_form || in.space == Space::kConstant;
  return found != table.end() && understood ? found->second(in) : Operation{};
}

}  // namespace gpuwhy::sass
