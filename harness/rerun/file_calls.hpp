// The system calls that name a file. Those that change one are made on the overlay instead.
#pragma once

#include <string>
#include <vector>

#include "rerun/notes.hpp"
#include "rerun/overlay.hpp"
#include "rerun/request.hpp"

namespace gpuwhy::rerun {

struct FileCall;

class FileCalls {
 public:
  FileCalls(Overlay& overlay, Notes& notes);

  static std::vector<long> numbers();
  /// False if the request is none of `numbers()`. Throws std::system_error where the call fails.
  bool answer(const Request& request);

 private:
  Overlay::Resolved resolve(const Request& request, const FileCall& call, int index, bool follow);
  void look(const Request& request, const FileCall& call);
  void open(const Request& request, const FileCall& call);
  void change(const Request& request, const FileCall& call);
  std::string writable(const std::string& path, Overlay::Content content);

  Overlay* overlay_;
  Notes* notes_;
  std::string start_folder_;
};

}  // namespace gpuwhy::rerun
