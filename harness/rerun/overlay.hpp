#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>

namespace gpuwhy::rerun {

/// The files as a confined program sees them: the real ones, with its own changes laid over them.
///
/// A path that the program changes is first copied into a scratch folder. From then on that copy
/// stands for the path and for all below it, and where the copy is removed the path looks removed.
/// All paths here are absolute and free of symbolic links, as `resolve` gives them. Failures throw
/// std::system_error, with the error that the program should see.
class Overlay {
 public:
  /// How much of a real file its copy needs.
  enum class Content : std::uint8_t { kNone, kIfSmall, kAll };

  struct Resolved {
    std::string path;
    /// Whether it was reached through a change, so that the kernel would find something else.
    bool diverted = false;
  };

  /// The scratch folder is made in `work_folder`, where the program's writes are real.
  explicit Overlay(const std::string& work_folder);
  /// Removes the scratch folder, and the private folders.
  ~Overlay();
  Overlay(const Overlay&) = delete;
  Overlay& operator=(const Overlay&) = delete;

  /// `name` is relative to the descriptor `folder` of `thread`, which may be AT_FDCWD.
  Resolved resolve(pid_t thread, int folder, std::string_view name, bool follow_last);
  /// Where the path's content is now.
  std::string readable(const std::string& path) const;
  /// Where the path can be changed without harm.
  std::string writable(const std::string& path, Content content);

  /// Whether it is in the work folder, or in a private folder.
  bool is_own(std::string_view path) const;
  /// Lets a new folder be real, if it lies directly in a temporary folder. A private folder is
  /// where programs put sockets and run compilers, for which a copy would not do.
  void adopt_if_temporary(const std::string& path);
  const std::string& scratch() const { return scratch_; }

 private:
  bool is_changed(std::string_view path) const;
  std::optional<std::string> link_target(const std::string& path);
  std::string without_scratch(std::string path) const;
  void copy_up(const std::string& path, Content content);

  std::string work_folder_, scratch_;
  std::set<std::string> temporary_folders_, private_folders_;
  std::set<std::string, std::less<>> changed_;
  std::unordered_set<std::string> known_folders_;
  std::uintmax_t copied_bytes_ = 0;
};

/// Whether `path` is `folder`, or lies below it.
bool is_within(std::string_view path, std::string_view folder);

}  // namespace gpuwhy::rerun
