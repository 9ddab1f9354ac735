// Keeps a confined program's sockets among its own processes.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "rerun/notes.hpp"
#include "rerun/overlay.hpp"
#include "rerun/request.hpp"

namespace gpuwhy::rerun {

/// Moves this process, which must have one thread, to a network that holds only a loopback device.
/// Returns false, having changed nothing, where the system does not allow that.
bool enter_private_network();

class SocketCalls {
 public:
  /// Without a private network, the program gets no internet sockets at all.
  SocketCalls(Overlay& overlay, Notes& notes, bool private_network)
      : overlay_{&overlay}, notes_{&notes}, private_network_{private_network} {}

  static std::vector<long> numbers();
  /// False if the request is none of `numbers()`.
  bool answer(const Request& request);

 private:
  bool may_create(int family, int type);
  bool may_use_address(const Request& request);
  bool may_use_name(const Request& request, const std::string& name);

  Overlay* overlay_;
  Notes* notes_;
  bool private_network_;
  std::set<std::string> abstract_names_;
};

}  // namespace gpuwhy::rerun
