#pragma once

#include <deque>
#include <filesystem>
#include <string>

#include "profile/journal.hpp"

namespace gpuwhy::rerun {

/// Keeps the last few things that could explain why a confined run behaved differently from the
/// first.
/// Each becomes a Status record whose state is its kind.
class Notes {
 public:
  /// What the program tried to do, as words that follow "it tried to".
  void refused(std::string action) { add(refused_, std::move(action)); }
  void changed(const std::filesystem::path& file) { add(changed_, file.filename()); }
  /// Notes a file that the first run wrote and this run looked at.
  void reread(const std::filesystem::path& file) { add(reread_, file.filename()); }
  void missed(const std::filesystem::path& file) { add(missed_, file.filename()); }

  void write(const Journal& journal) const {
    const std::pair<const char*, const std::deque<std::string>*> kinds[] = {
        {"refused", &refused_}, {"changed", &changed_}, {"reread", &reread_}, {"missed", &missed_}};
    for (const auto& [kind, texts] : kinds) {
      for (const std::string& text : *texts) journal.write(records::Status{"rerun", kind, text});
    }
  }

 private:
  static constexpr std::size_t kMaxOfAKind = 3;

  static void add(std::deque<std::string>& texts, std::string text) {
    std::erase(texts, text);
    texts.push_back(std::move(text));
    if (texts.size() > kMaxOfAKind) texts.pop_front();
  }

  std::deque<std::string> refused_, changed_, reread_, missed_;
};

}  // namespace gpuwhy::rerun
