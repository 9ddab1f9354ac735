// The system calls that name a file. Those that change one are made on the overlay instead.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "rerun/notes.hpp"
#include "rerun/overlay.hpp"
#include "rerun/request.hpp"

namespace gpuwhy::rerun {

struct FileCall;

class FileCalls {
 public:
  /// `first_run` is a time just before the first run began.
  FileCalls(Overlay& overlay, Notes& notes, std::filesystem::file_time_type first_run);

  static std::vector<long> numbers();
  /// False if the request is none of `numbers()`. Throws std::system_error where the call fails.
  bool answer(const Request& request);

 private:
  Overlay::Resolved resolve(const Request& request, const FileCall& call, int index, bool follow);
  void look(const Request& request, const FileCall& call);
  void open(const Request& request, const FileCall& call);
  void change(const Request& request, const FileCall& call);
  void note_input(const std::string& path);
  void note_missing(const std::string& path);
  std::string writable(const std::string& path, Overlay::Content content);

  Overlay* overlay_;
  Notes* notes_;
  std::filesystem::file_time_type first_run_;
  std::string start_folder_;
};

}  // namespace gpuwhy::rerun
