// Loads the Arrow module: the shared library that holds edl's code that uses Apache Arrow.
#include "core/arrow/arrow.h"

#include <filesystem>

#include <dlfcn.h>
#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace edl {
namespace {

/// `lib` is inside the binary's folder in the build tree, and beside that folder once installed.
std::filesystem::path module_path() {
  constexpr const char* name = "lib/edl/edl_arrow.so";
  std::error_code error;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
  return std::filesystem::exists(folder / name, error) ? folder / name
                                                       : folder.parent_path() / name;
}

}  // namespace

void* arrow_entry(const char* name, std::string_view need) {
  // Binding is lazy, since resolving all of Arrow's symbols takes longer than reading a small file.
  void* module = dlopen(module_path().c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (void* entry = module == nullptr ? nullptr : dlsym(module, name)) return entry;
  throw UserError(
      {.code = "invalid_command",
       .message = fmt::format("{} needs edl's Arrow module, which cannot be loaded: {}", need,
                              printable(dlerror())),
       .hint =
           "install edl whole, with its folder `lib/edl`, from a build that has `EDL_ARROW` on"});
}

}  // namespace edl
