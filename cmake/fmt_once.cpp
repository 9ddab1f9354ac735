// Compiles the few functions that <fmt/core.h> declares and does not define. Taking the address of
// one makes the compiler emit it.
#include <fmt/format.h>

#include <tuple>

namespace {

[[gnu::used]] const std::tuple kEmitted{
    static_cast<std::string (*)(fmt::string_view, fmt::format_args)>(&fmt::vformat),
    static_cast<void (*)(fmt::string_view, fmt::format_args)>(&fmt::vprint),
    static_cast<void (*)(std::FILE*, fmt::string_view, fmt::format_args)>(&fmt::vprint),
    &fmt::detail::assert_fail, &fmt::detail::throw_format_error};

}  // namespace
