// Memory that processes of one host share: an anonymous file (a memfd) that one process creates,
// and others open through /proc.
#include "transport/mapping.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace edl {
namespace {

std::span<std::byte> map_file(const Descriptor& file, size_t bytes, int protection) {
  void* start = ::mmap(nullptr, bytes, protection, MAP_SHARED | MAP_NORESERVE, file.get(), 0);
  if (start == MAP_FAILED) return {};
  ::madvise(start, bytes, MADV_DONTDUMP);  // A core dump would fill in every untouched page.
  return {static_cast<std::byte*>(start), bytes};
}

}  // namespace

std::shared_ptr<Mapping> Mapping::create(const char* label, size_t bytes) {
  rlimit file_size{};
  if (::getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur < bytes) return nullptr;
  Descriptor file(::memfd_create(label, MFD_CLOEXEC));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) return nullptr;
  const std::span<std::byte> mapped = map_file(file, bytes, PROT_READ | PROT_WRITE);
  return mapped.empty() ? nullptr : std::make_shared<Mapping>(std::move(file), mapped);
}

std::shared_ptr<Mapping> Mapping::open(int pid, int descriptor, Access access) {
  const bool writes = access == Access::write;
  const Descriptor file = open_descriptor_of(pid, descriptor, writes ? O_RDWR : O_RDONLY);
  struct stat status{};
  // F_GET_SEALS fails for a file that is not shared memory.
  if (!file || ::fcntl(file.get(), F_GET_SEALS) < 0 || ::fstat(file.get(), &status) != 0) {
    return nullptr;
  }
  const std::span<std::byte> mapped =
      map_file(file, status.st_size, writes ? PROT_READ | PROT_WRITE : PROT_READ);
  return mapped.empty() ? nullptr : std::make_shared<Mapping>(Descriptor(), mapped);
}

Mapping::~Mapping() { ::munmap(bytes_.data(), bytes_.size()); }

Descriptor open_descriptor_of(int pid, int descriptor, int flags) {
  const std::string path = fmt::format("/proc/{}/fd/{}", pid, descriptor);
  return Descriptor(::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK));
}

}  // namespace edl
