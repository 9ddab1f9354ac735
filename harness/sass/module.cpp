// gpuwhy._sass. Its types are declared in analysis/gpuwhy/_sass.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <type_traits>

#include "profile/event.hpp"
#include "sass/cubin.hpp"
#include "sass/dependence.hpp"
#include "sass/emulation/emulation.hpp"
#include "sass/emulation/step.hpp"
#include "sass/schedule.hpp"

namespace gpuwhy::sass {
namespace {

namespace nb = nanobind;

// In the order of the enums.
constexpr const char* kSpaces[] = {"",         "global",  "shared", "local",
                                   "constant", "generic", "texture"};
constexpr const char* kAccesses[] = {"", "load", "store", "atomic"};
constexpr const char* kPipes[] = {"other", "alu",    "fma",     "fp64",    "xu",
                                  "lsu",   "tensor", "uniform", "control", "async"};
constexpr const char* kPrecisions[] = {"", "fp16", "fp32", "fp64", "tensor"};

int checked(const Function& function, int i) {
  if (i < 0 || i >= function.size()) throw nb::index_error();
  return i;
}

// One call for all the instructions, as a call for each field would be the slowest part of a
// verdict.
nb::list rows(const Function& function) {
  nb::list result;
  for (int i = 0; i < function.size(); ++i) {
    const Instruction& in = function[i];
    result.append(nb::make_tuple(
        i, in.opcode, in.modifiers, kSpaces[static_cast<int>(in.space)],
        kAccesses[static_cast<int>(in.access)], in.width, kPipes[static_cast<int>(in.pipe)],
        kPrecisions[static_cast<int>(in.precision)], in.flops, in.has_effect, in.guard.has_value(),
        function.target(i), function.loop_of(i), function.inputs(i)));
  }
  return result;
}

// Each region is its address, its size, and how much of it was saved. They follow each other in
// `bytes`. The addresses are the snapshot's pointers, constants and globals.
std::optional<Emulation> emulate_on(const Function& function, Launch launch,
                                    const nb::ndarray<const std::uint8_t, nb::c_contig>& bytes,
                                    const std::vector<std::array<std::uint64_t, 3>>& regions,
                                    const std::array<Snapshot::Addresses, 3>& addresses) {
  Snapshot snapshot{{bytes.data(), bytes.size()}, {}, addresses[0], addresses[1], addresses[2]};
  std::uint64_t position = 0;
  for (const auto& [address, size, saved] : regions) {
    snapshot.regions[address] = {size, saved, position};
    position += saved;
  }
  launch.snapshot = &snapshot;
  return emulate(function, launch);
}

using Constants = std::map<std::string, unsigned>;

// The description of `Event` that `numpy.dtype` takes.
nb::dict event_layout() {
  nb::list names;
  nb::list formats;
  nb::list offsets;
  const Event event;
  const auto add = [&]<class Field>(const char* name, const Field& field) {
    names.append(name);
    formats.append((std::is_signed_v<Field> ? "i" : "u") + std::to_string(sizeof(Field)));
    offsets.append(reinterpret_cast<const std::byte*>(&field) -
                   reinterpret_cast<const std::byte*>(&event));
  };
  // This binding stops compiling when `Event` gains or loses a field.
  [[maybe_unused]] const auto& [f0, f1, f2, f3, f4, f5, f6, f7, f8, f9, f10, f11] = event;
  add("start", event.start);
  add("end", event.end);
  add("bytes", event.bytes);
  add("content", event.content);
  add("correlation", event.correlation);
  add("lane", event.lane);
  add("name", event.name);
  add("site", event.site);
  add("kind", event.kind);
  add("flags", event.flags);
  add("device", event.device);
  add("status", event.status);
  nb::dict layout;
  layout["names"] = names;
  layout["formats"] = formats;
  layout["offsets"] = offsets;
  layout["itemsize"] = sizeof(Event);
  return layout;
}

Constants event_kinds() {
  using enum EventKind;
  const std::map<std::string, EventKind> kinds{{"KERNEL", kKernel},
                                               {"COPY_TO_DEVICE", kCopyToDevice},
                                               {"COPY_TO_HOST", kCopyToHost},
                                               {"COPY_ON_DEVICE", kCopyOnDevice},
                                               {"CONTEXT", kContext},
                                               {"COMPILE", kCompile},
                                               {"ALLOCATE", kAllocate},
                                               {"FREE", kFree},
                                               {"LAUNCH", kLaunch},
                                               {"COPY_CALL", kCopyCall},
                                               {"SYNC", kSync},
                                               {"PROFILER", kProfiler},
                                               {"RANGE_BEGIN", kRangeBegin},
                                               {"RANGE_END", kRangeEnd},
                                               {"HOST_SAMPLE", kHostSample},
                                               {"TEARDOWN", kTeardown},
                                               {"SWITCHED_IN", kSwitchedIn},
                                               {"SWITCHED_OUT", kSwitchedOut},
                                               {"POINTER", kPointer},
                                               {"OPERATOR", kOperator}};
  Constants numbers;
  for (const auto& [name, kind] : kinds) numbers[name] = static_cast<unsigned>(kind);
  return numbers;
}

// The layouts and constants that Python shares with C++, and so must not spell out itself.
void export_constants(nb::module_& module) {
  module.attr("EVENT_LAYOUT") = event_layout();
  module.attr("EVENT_KINDS") = event_kinds();
  module.attr("EVENT_FLAGS") =
      Constants{{"PAGEABLE", kPageable}, {"MANAGED", kManaged}, {"IN_GRAPH", kInGraph}};
  module.attr("SAVING_CODE") = kSavingCode;
  module.attr("SAVING_LAUNCH") = kSavingLaunch;
  module.attr("DEPENDENCES") = Constants{
      {"THREAD_X", kThreadX}, {"THREAD_Y", kThreadY}, {"THREAD_Z", kThreadZ}, {"BLOCK_X", kBlockX},
      {"BLOCK_Y", kBlockY},   {"BLOCK_Z", kBlockZ},   {"DATA", kData},        {"CHANCE", kChance}};
  module.attr("UNCERTAINTIES") =
      Constants{{"REACH", kReach},       {"GUARD", kGuard}, {"ADDRESS", kAddress},
                {"SAMPLING", kSampling}, {"USUAL", kUsual}, {"BASE", kBase}};
  module.attr("COUNT_NAMES") = kCountNames;
}

void bind(nb::module_& module) {
  nb::set_leak_warnings(false);  // A caller may still hold a diagnosis when Python exits.
  export_constants(module);
  module.def("demangle", demangle);
  module.def("first_parameter", first_parameter);
  nb::class_<Resources>(module, "Resources")
      .def_ro("registers", &Resources::registers)
      .def_ro("stack", &Resources::stack)
      .def_ro("shared", &Resources::shared)
      .def_ro("literals", &Resources::literals)
      .def_ro("indexes_constants", &Resources::indexes_constants)
      .def_ro("launches_work", &Resources::launches_work)
      .def_ro("max_threads", &Resources::max_threads)
      .def_ro("parameters", &Resources::parameters);
  nb::class_<Variable>(module, "Variable")
      .def_ro("bytes", &Variable::bytes)
      .def_ro("relocated", &Variable::relocated);
  nb::class_<Cubin>(module, "Cubin")
      .def_ro("variables", &Cubin::variables)
      .def_ro("architecture", &Cubin::architecture)
      .def_ro("functions", &Cubin::functions)
      .def_ro("kernels", &Cubin::kernels)
      .def_ro("debug", &Cubin::debug);
  module.def("read_cubin", [](const nb::bytes& image) {
    return read_cubin({image.c_str(), image.size()});
  });
  using Words = std::map<unsigned, std::uint32_t>;
  nb::class_<Launch>(module, "Launch")
      .def(nb::init<int, Dim, Dim, Words, Words, std::vector<std::uint32_t>>());
  nb::class_<Emulation>(module, "Emulation")
      .def_ro("counts", &Emulation::counts)
      .def_ro("uncertainties", &Emulation::uncertainties)
      .def_ro("extents", &Emulation::extents)
      .def_ro("longest_block", &Emulation::longest_block)
      .def_ro("longest_warp", &Emulation::longest_warp)
      .def_ro("hottest_atomic", &Emulation::hottest_atomic);
  nb::class_<Extent>(module, "Extent")
      .def(nb::init<std::uint64_t, std::uint64_t>())
      .def_ro("first", &Extent::first)
      .def_ro("last", &Extent::last);
  nb::class_<Function>(module, "Function")
      .def(nb::init<const std::vector<std::string>&>())
      .def("rows", rows)
      .def("loops",
           [](const Function& f) {
             std::vector<std::pair<int, int>> loops;
             for (const Loop& loop : f.loops()) loops.emplace_back(loop.first, loop.last);
             return loops;
           })
      .def("address_inputs",
           [](const Function& f, int i) { return f.address_inputs(checked(f, i)); })
      .def("guard_inputs", [](const Function& f, int i) { return f.guard_inputs(checked(f, i)); })
      .def("dependences", [](const Function& f, const Indices& broadcasts,
                             const Indices& unused) { return dependences(f, broadcasts, unused); })
      .def("exposed_waits",
           [](const Function& f, const std::vector<double>& executed,
              const std::vector<double>& latency) { return exposed_waits(f, executed, latency); })
      .def("emulate", emulate, nb::call_guard<nb::gil_scoped_release>())
      .def("emulate_on", emulate_on, nb::call_guard<nb::gil_scoped_release>())
      .def("first_addresses", first_addresses);
}

}  // namespace
}  // namespace gpuwhy::sass

NB_MODULE(_sass, module) { gpuwhy::sass::bind(module); }
