#include "collect/inject/forwarding.hpp"

#include <dlfcn.h>
#include <link.h>

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy::collect {
namespace {

using Handle = std::unique_ptr<void, int (*)(void*)>;

const link_map* library_of(const void* address) {
  Dl_info ignored;
  void* library = nullptr;
  dladdr1(address, &ignored, &library, RTLD_DL_LINKMAP);
  return static_cast<const link_map*>(library);
}

// The handles keep them loaded. RTLD_NEXT would miss those that came in with a Python extension.
std::vector<Handle> loaded_libraries() {
  std::vector<std::string> names;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        static_cast<std::vector<std::string>*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &names);
  std::vector<Handle> handles;
  for (const std::string& name : names) {
    if (void* handle = dlopen(name.empty() ? nullptr : name.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      handles.emplace_back(handle, dlclose);
    }
  }
  return handles;
}

// What the dynamic linker wrote into a library's global offset table for a symbol that it imports.
const void* bound_address(const link_map& library, std::string_view symbol) {
  std::map<Elf64_Sxword, Elf64_Addr> tags;
  for (const Elf64_Dyn* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    tags[entry->d_tag] = entry->d_un.d_ptr;
  }
  // The C library has added the base to these addresses, unless their section is read-only.
  const auto at = [&](Elf64_Addr address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF's addresses are numbers.
    return reinterpret_cast<const char*>(address + (address < library.l_addr ? library.l_addr : 0));
  };
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(at(tags[DT_SYMTAB]));
  const char* names = at(tags[DT_STRTAB]);
  for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    const std::span relocations{reinterpret_cast<const Elf64_Rela*>(at(tags[table])),
                                tags[size] / sizeof(Elf64_Rela)};
    for (const Elf64_Rela& relocation : relocations) {
      const std::size_t index = ELF64_R_SYM(relocation.r_info);
      if (index == 0 || symbol != names + symbols[index].st_name) continue;
      return *reinterpret_cast<void* const*>(at(relocation.r_offset));
    }
  }
  return nullptr;
}

}  // namespace

void* original_of(const Interposed& function, const void* caller) {
  const std::vector<Handle> handles = loaded_libraries();
  const link_map* collector = library_of(reinterpret_cast<const void*>(&original_of));
  std::vector<const link_map*> callers{library_of(caller)};
  std::map<const link_map*, void*> definitions;
  for (const Handle& handle : handles) {
    link_map* library = nullptr;
    dlinfo(handle.get(), RTLD_DI_LINKMAP, &library);
    callers.push_back(library);
    void* found = dlvsym(handle.get(), function.symbol, function.version);
    if (found != nullptr && library_of(found) != collector) definitions[library_of(found)] = found;
  }
  dlerror();  // The program must not find our failed searches there.
  // After a tail call the return address is the caller's caller, so then any library will do.
  for (const link_map* library : callers) {
    if (definitions.size() < 2 || library == nullptr) continue;
    const auto bound = definitions.find(library_of(bound_address(*library, function.sibling)));
    if (bound != definitions.end()) return bound->second;
  }
  return definitions.empty() ? nullptr : definitions.begin()->second;
}

}  // namespace gpuwhy::collect
