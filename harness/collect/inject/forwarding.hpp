// Finds the function that a call would have reached, if the collector had not interposed it.
#pragma once

namespace gpuwhy::collect {

struct Interposed {
  const char* symbol;
  /// Its symbol version, which is the library's original soname whatever its file is now called.
  const char* version;
  /// Another function of that library, which the caller must have called before.
  const char* sibling;
};

/// Null if no other loaded library defines it. Where several do, as when two wheels each bring a
/// copy, it is the one to which the dynamic linker bound the sibling for the code at `caller`.
void* original_of(const Interposed& function, const void* caller);

}  // namespace gpuwhy::collect
