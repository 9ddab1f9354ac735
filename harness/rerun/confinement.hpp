#pragma once

#include <string>

#include "rerun/file_calls.hpp"
#include "rerun/network.hpp"

namespace gpuwhy::rerun {

/// Keeps a program from changing anything that outlasts it, and from reaching other programs.
///
/// It guards against what ordinary programs do. It is no defence against one that sets out to
/// escape, as a thread can change a path after we have read it.
class Confinement {
 public:
  /// The process must have one thread.
  Confinement(const std::string& work_folder, Notes& notes);

  /// Confines the calling thread, and all that it starts. Another thread must call `answer_one`.
  /// Throws std::system_error where the system cannot do all of it.
  void enter();
  /// Readable while a call of the program waits for `answer_one`.
  int descriptor() const { return listener_; }
  void answer_one();
  /// Whether the program's writes have taken all the room that they may.
  bool has_filled_scratch();

 private:
  void answer_call_on_process(const Request& request);

  Notes* notes_;
  bool private_network_ = enter_private_network();
  Overlay overlay_;
  FileCalls files_;
  SocketCalls sockets_{overlay_, *notes_, private_network_};
  std::uintmax_t room_at_start_ = std::filesystem::space(overlay_.scratch()).available;
  int listener_ = -1;
};

}  // namespace gpuwhy::rerun
