#include "collect/inject/nvtx_ranges.hpp"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <filesystem>
#include <set>

#include "collect/inject/collector.hpp"

namespace gpuwhy::collect {
namespace {

std::string_view text_of(const char* text) { return text != nullptr ? text : ""; }

std::string text_of(const wchar_t* text) {
  const std::wstring_view wide = text != nullptr ? text : L"";
  std::u32string characters{wide.begin(), wide.end()};
  try {
    return std::filesystem::path{characters}.string();  // The library's one converter to UTF-8.
  } catch (const std::filesystem::filesystem_error&) {
    return "";
  }
}

std::string text_of(const nvtxEventAttributes_t* attributes) {
  switch (attributes != nullptr ? attributes->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return std::string{text_of(attributes->message.ascii)};
    case NVTX_MESSAGE_TYPE_UNICODE:
      return text_of(attributes->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return std::string{text_of(reinterpret_cast<const char*>(attributes->message.registered))};
    default:
      return "";
  }
}

// The handle of a domain or of a registered string is the address of our one copy of its text.
const char* intern(std::string_view text) {
  static auto& mutex = *new std::mutex;
  static auto& texts = *new std::set<std::string, std::less<>>;
  const std::lock_guard lock{mutex};
  return texts.emplace(text).first->c_str();
}

template <class Text>
const char* handle_of(Text text) noexcept {
  return intern(text_of(text));
}

template <class Text>
const char* register_string(const void* /*domain*/, Text text) noexcept {
  return handle_of(text);
}

using Words = std::array<std::uint64_t, 2>;

// NCCL gives each of its calls a range, with an extended payload that holds the message's size.
template <class Text>
Words payload_of(const void* domain, Text text) {
  Words words{};
  if constexpr (std::is_same_v<Text, const nvtxEventAttributes_t*>) {
    constexpr auto kExtendedPayload = static_cast<std::int32_t>(0xDFBD0009);
    struct Payload {
      std::uint64_t schema;
      std::size_t size;
      const void* data;
    };
    if (text == nullptr || text->payloadType != kExtendedPayload || text->reserved0 < 1 ||
        text_of(static_cast<const char*>(domain)) != "NCCL") {
      return words;
    }
    const auto* payload = std::bit_cast<const Payload*>(text->payload.ullValue);
    if (payload != nullptr && payload->data != nullptr) {
      std::memcpy(words.data(), payload->data, std::min(payload->size, sizeof words));
    }
  }
  return words;
}

void log_now(EventKind kind, nvtxRangeId_t id, std::string_view name, Words payload = {}) {
  const std::uint64_t time = now();
  log_host_event({.start = time,
                  .end = time,
                  .bytes = payload[0],
                  .content = payload[1],
                  .correlation = static_cast<std::uint32_t>(id),
                  .kind = kind},
                 name);
}

std::atomic<nvtxRangeId_t> last_range{0};

template <class Text>
nvtxRangeId_t start_range(const void* domain, Text text) noexcept {
  const nvtxRangeId_t id = ++last_range;
  log_now(EventKind::kRangeBegin, id, text_of(text), payload_of(domain, text));
  return id;
}

void end_range(const void* /*domain*/, nvtxRangeId_t id) noexcept {
  log_now(EventKind::kRangeEnd, id, "");
}

struct PushedRange {
  const void* domain;
  nvtxRangeId_t id;
};

// Never destroyed, as a range can be popped by a later destructor.
std::vector<PushedRange>& pushed_ranges() {
  thread_local auto& ranges = *new std::vector<PushedRange>;
  return ranges;
}

// These two return the same values as NVTX does with no tool attached.
template <class Text>
int push_range(const void* domain, Text text) noexcept {
  pushed_ranges().push_back({domain, start_range(domain, text)});
  return NVTX_NO_PUSH_POP_TRACKING;
}

int pop_range(const void* domain) noexcept {
  std::vector<PushedRange>& ranges = pushed_ranges();
  const auto last = std::find_if(ranges.rbegin(), ranges.rend(),
                                 [&](const PushedRange& range) { return range.domain == domain; });
  if (last != ranges.rend()) {
    end_range(domain, last->id);
    ranges.erase(std::next(last).base());
  }
  return NVTX_NO_PUSH_POP_TRACKING;
}

template <class Text>
nvtxRangeId_t start_in_default_domain(Text text) noexcept {
  return start_range(nullptr, text);
}

template <class Text>
int push_in_default_domain(Text text) noexcept {
  return push_range(nullptr, text);
}

// The entries that are left empty do nothing.
class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    callbacks.GetModuleFunctionTable(module, &entries_, &size_);
  }
  template <class Result, class... Arguments>
  void set(unsigned id, Result (*function)(Arguments...) noexcept) const {
    if (id < size_) *entries_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable entries_ = nullptr;
  unsigned size_ = 0;
};

}  // namespace

bool hook_nvtx(void* get_export_table) {
  using Narrow = const char*;
  using Wide = const wchar_t*;
  using Attributes = const nvtxEventAttributes_t*;
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(
      reinterpret_cast<NvtxGetExportTableFunc_t>(get_export_table)(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return false;

  const Table core{*callbacks, NVTX_CB_MODULE_CORE};
  core.set(NVTX_CBID_CORE_RangeStartA, &start_in_default_domain<Narrow>);
  core.set(NVTX_CBID_CORE_RangeStartW, &start_in_default_domain<Wide>);
  core.set(NVTX_CBID_CORE_RangeStartEx, &start_in_default_domain<Attributes>);
  core.set(
      NVTX_CBID_CORE_RangeEnd, +[](nvtxRangeId_t id) noexcept { end_range(nullptr, id); });
  core.set(NVTX_CBID_CORE_RangePushA, &push_in_default_domain<Narrow>);
  core.set(NVTX_CBID_CORE_RangePushW, &push_in_default_domain<Wide>);
  core.set(NVTX_CBID_CORE_RangePushEx, &push_in_default_domain<Attributes>);
  core.set(
      NVTX_CBID_CORE_RangePop, +[]() noexcept { return pop_range(nullptr); });

  const Table domains{*callbacks, NVTX_CB_MODULE_CORE2};
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, &start_range<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, &end_range);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, &push_range<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, &pop_range);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, &handle_of<Narrow>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, &handle_of<Wide>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, &register_string<Narrow>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, &register_string<Wide>);
  return true;
}

}  // namespace gpuwhy::collect
