#include "profile/journal.hpp"

#include <nlohmann/json.hpp>

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) {
    if (value) out = *value;
  }
  static void from_json(const json& in, std::optional<T>& value) {
    if (!in.is_null()) value = in.get<T>();
  }
};

namespace gpuwhy::records {

// Most records are only ever written, so the library's own macro would add a reader for nothing.
#define GPUWHY_FIELDS(Type, ...)                                               \
  void to_json(nlohmann::json& nlohmann_json_j, const Type& nlohmann_json_t) { \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))   \
  }

#ifndef NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT  // Ubuntu 22.04's version, 3.10, lacks it.
#define GPUWHY_READ_IF_GIVEN(field) \
  if (in.contains(#field)) in[#field].get_to(record.field);
#define NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Type, ...)               \
  GPUWHY_FIELDS(Type, __VA_ARGS__)                                               \
  void from_json(const nlohmann::json& in, Type& record) {                       \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(GPUWHY_READ_IF_GIVEN, __VA_ARGS__)) \
  }
#endif

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Device, ordinal, name, uuid, properties)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Launch, symbol, grid, block, registers,
                                                static_shared, dynamic_shared, local_bytes)
GPUWHY_FIELDS(Parameter, offset, value, alignment, bytes)
GPUWHY_FIELDS(Probed, scope, launch, parameters, blocks_per_sm, counters, counts, samples, cubin,
              callee_samples, product, pointers)
GPUWHY_FIELDS(SavedRegion, address, bytes, saved)
GPUWHY_FIELDS(Snapshot, scope, position, regions, pointers, constants, globals)
GPUWHY_FIELDS(Missing, what, reason, remedy)
GPUWHY_FIELDS(Ceilings, values)
GPUWHY_FIELDS(Flaw, rule, fix)
GPUWHY_FIELDS(Variant, case_name, question, unit, name, idea, file, size, max_size, flaws, peer,
              fails_check, own_size)
GPUWHY_FIELDS(Check, scope, sizes, mismatch)
GPUWHY_FIELDS(Times, samples, first, median, total, spread)
GPUWHY_FIELDS(TimedKernel, launch, times)
GPUWHY_FIELDS(Timing, scope, bytes, flops, cold, warm, stable, throttled, shared_card, kernels)
GPUWHY_FIELDS(Cpu, name, vectors, threads, memory_read, memory_mixed, l1_read, fp32_flops,
              fp64_flops, availability)
GPUWHY_FIELDS(EndToEnd, to_device, run, to_host)
GPUWHY_FIELDS(SweepSample, scope, size, least_bytes, least_flops, copied_bytes, plain, good,
              threads, kernel, resident, pinned, pageable, first_call)
GPUWHY_FIELDS(WrongResult, scope, size, by, mismatch)
GPUWHY_FIELDS(Status, scope, state, detail)
GPUWHY_FIELDS(Process, pid, launcher, start)
GPUWHY_FIELDS(Shape, id, launch)
GPUWHY_FIELDS(Name, id, text)
GPUWHY_FIELDS(Frame, file, position)
GPUWHY_FIELDS(Site, id, python, callee, native, callers, thread, compiling)
GPUWHY_FIELDS(Input, dtype, shape, strides, values, shapes)
GPUWHY_FIELDS(Operator, id, name, outer, inputs, module, optimizer, backward, forward_site)
GPUWHY_FIELDS(Failure, call, status, fault, time, site, launch)
GPUWHY_FIELDS(End, time, launches)
GPUWHY_FIELDS(Lost, records)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, scope, occurrence, launch, in_graph, alike, is_sampled,
                                   seconds, needs_all_counters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Wanted, folder, name, pattern, shape, in_graph, occurrence,
                                   all_memory, max_bytes)
GPUWHY_FIELDS(Saving, bytes, total)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Region, address, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Variable, symbol, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Attributes, cooperative, cluster, carveout, stack_bytes,
                                   heap_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Captured, scope, device, launch, attributes, offsets, variables,
                                   regions, checksum, checksum_after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Buffer, address, bytes, is_variable, element, element_bytes,
                                   is_stored, is_loaded, ignored)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Candidate, scope, cubin, launch, variables)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plan, pass, folder, captured, buffers, original, candidates,
                                   fills_outputs, cold, timeout)
GPUWHY_FIELDS(Element, offset, expected, actual, expected_is_fill, actual_is_fill)
GPUWHY_FIELDS(Difference, buffer, elements, error, first, worst)
GPUWHY_FIELDS(Reference, is_faithful, changes_memory, outputs_are_filled, has_unfilled_outputs,
              noise)
GPUWHY_FIELDS(Compared, scope, differences, original, times, throttled, described,
              described_original)

}  // namespace gpuwhy::records

namespace gpuwhy {
namespace {

template <class Record>
constexpr const char* kType = nullptr;

}  // namespace

template <class Record>
void Journal::write(const Record& record) const {
  if (!file_) return;
  nlohmann::json line = record;
  line["type"] = kType<Record>;
  // Names come from the user's program, and need not be UTF-8.
  file_->append(line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
}

#define GPUWHY_RECORD(Type)                           \
  namespace {                                         \
  template <>                                         \
  constexpr const char* kType<records::Type> = #Type; \
  }                                                   \
  template void Journal::write(const records::Type&) const;

GPUWHY_RECORD(Device)
GPUWHY_RECORD(Probed)
GPUWHY_RECORD(Missing)
GPUWHY_RECORD(Ceilings)
GPUWHY_RECORD(Variant)
GPUWHY_RECORD(Check)
GPUWHY_RECORD(Timing)
GPUWHY_RECORD(Cpu)
GPUWHY_RECORD(SweepSample)
GPUWHY_RECORD(WrongResult)
GPUWHY_RECORD(Status)
GPUWHY_RECORD(Process)
GPUWHY_RECORD(Shape)
GPUWHY_RECORD(Name)
GPUWHY_RECORD(Site)
GPUWHY_RECORD(Operator)
GPUWHY_RECORD(Failure)
GPUWHY_RECORD(End)
GPUWHY_RECORD(Lost)
GPUWHY_RECORD(Saving)
GPUWHY_RECORD(Captured)
GPUWHY_RECORD(Snapshot)
GPUWHY_RECORD(Reference)
GPUWHY_RECORD(Compared)

template <class Record>
std::vector<Record> read_records(std::istream& in) {
  std::vector<Record> records;
  for (std::string line; std::getline(in, line);) {
    const auto record = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (record.is_object()) records.push_back(record.get<Record>());
  }
  return records;
}

template std::vector<records::Target> read_records(std::istream&);
template std::vector<records::Wanted> read_records(std::istream&);
template std::vector<records::Plan> read_records(std::istream&);

}  // namespace gpuwhy
