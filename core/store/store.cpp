// A store is one memory-mapped cache file of a data set's imported records. It holds the records,
// then their end offsets ("ends"), then a checksum for each block of those bytes, and a trailer.
#include "core/store/store.h"

#include <array>

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/shape.h"

namespace edl {
namespace {

constexpr size_t cache_line_bytes = 64;
constexpr size_t max_prefetched_record_bytes = 512;
constexpr size_t max_buffered_ends_bytes = 64 << 10;
/// Records are hashed, written and checksummed in pieces that stay in the second-level cache.
constexpr size_t written_piece_bytes = 256 << 10;

/// The bytes that one checksum covers. Blocks are small, so that checking one record reads little
/// else from the disk when the store is larger than memory.
constexpr size_t store_block_bytes = 16 << 10;

struct StoreTrailer {
  uint64_t ends_offset = 0;
  uint64_t checksums_offset = 0;
  uint64_t checksum = 0;

  /// The checksum covers the store's name too, so that no store can pass for another.
  [[nodiscard]] uint64_t checksum_for(const std::string& name) const {
    return hash_text(fmt::format("{} {} {}", name, ends_offset, checksums_offset));
  }
};

std::string store_path(const std::string& cache_folder, const std::string& name) {
  return fmt::format("{}/{}.edl-store", cache_folder, name);
}

}  // namespace

void refuse_damaged_store() {
  throw DamagedStore(Diagnostic{.code = "invalid_data",
                                .message = "the data cache does not give back what was put in it",
                                .hint = "set EDL_CACHE_DIR to a folder on another disk"});
}

StoreWriter::StoreWriter(const std::string& cache_folder)
    : folder_(cache_folder), file_(cache_folder), ends_(cache_folder) {
  waiting_ends_.put<uint64_t>(0);
}

void StoreWriter::append(std::string_view records, std::span<const uint64_t> ends) {
  uint64_t begin = 0;
  for (const uint64_t end : ends) {
    has_sparse_record_ |= records[begin] == static_cast<char>(RecordForm::sparse);
    waiting_ends_.put<uint64_t>(file_.size() + end);
    begin = end;
  }
  if (waiting_ends_.size() > max_buffered_ends_bytes) flush_ends();
  file_.reserve(records.size());
  while (!records.empty()) {
    const std::string_view piece =
        records.substr(0, written_piece_bytes - (file_.size() % written_piece_bytes));
    hasher_.add(std::as_bytes(std::span(piece)));
    write_with_checksums(piece);
    records.remove_prefix(piece.size());
  }
}

void StoreWriter::flush_ends() {
  ends_.write(waiting_ends_.view());
  waiting_ends_.cut_to(0);
}

void StoreWriter::write_with_checksums(std::string_view bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view part = rest.substr(0, store_block_bytes - block_.size());
    rest.remove_prefix(part.size());
    if (part.size() == store_block_bytes) {
      checksums_.put(hash_text(part));
    } else {
      block_ += part;
      if (block_.size() == store_block_bytes) end_block();
    }
  }
  file_.write(bytes);
}

void StoreWriter::end_block() {
  checksums_.put(hash_text(block_));
  block_.clear();
}

std::string StoreWriter::publish() {
  flush_ends();
  // The store's name is a hash of its records. The hash includes their number, since the same bytes
  // may be split into records in different ways.
  hasher_.add_number((ends_.size() / sizeof(uint64_t)) - 1);
  // A sparse record leaves out its missing columns, which changes the hash. A checkpoint may name a
  // store of the same data with no sparse records, so the prefix `2:` tells a resumed run that the
  // two hashes cannot be compared.
  std::string name = (has_sparse_record_ ? "2:" : "") + hasher_.hex();

  StoreTrailer trailer{.ends_offset = static_cast<uint64_t>(file_.size())};
  ends_.read_back([this](std::string_view piece) { write_with_checksums(piece); });
  if (!block_.empty()) end_block();
  trailer.checksums_offset = file_.size();
  trailer.checksum = trailer.checksum_for(name);
  checksums_.put(trailer);
  file_.write(checksums_.view());
  file_.publish(name + ".edl-store");
  sweep_cache_if_due(folder_, file_.size());
  return name;
}

std::unique_ptr<Store> Store::open(const std::string& cache_folder, const std::string& name) {
  const std::string path = store_path(cache_folder, name);
  Descriptor file = open_cache_file(path);
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || status.st_size == 0) return nullptr;
  const void* bytes = ::mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (bytes == MAP_FAILED) throw_errno("cannot map", path);
  auto store = std::make_unique<Store>(
      path, std::move(file), std::string_view(static_cast<const char*>(bytes), status.st_size));
  if (!store->read_trailer(name)) return nullptr;
  return store;
}

void Store::remove(const std::string& cache_folder, const std::string& name) {
  ::unlink(store_path(cache_folder, name).c_str());
}

Store::~Store() { ::munmap(const_cast<char*>(bytes_.data()), bytes_.size()); }

bool Store::read_trailer(const std::string& name) {
  if (bytes_.size() < sizeof(StoreTrailer)) return false;
  const size_t end = bytes_.size() - sizeof(StoreTrailer);
  const auto trailer = RecordCursor(bytes_.substr(end)).take<StoreTrailer>();
  if (trailer.checksum != trailer.checksum_for(name)) return false;
  ends_offset_ = trailer.ends_offset;
  checksums_offset_ = trailer.checksums_offset;
  const size_t blocks = ceil_div(checksums_offset_, store_block_bytes);
  if (checksums_offset_ + (blocks * sizeof(uint64_t)) != end) return false;
  records_ = static_cast<int64_t>((checksums_offset_ - ends_offset_) / sizeof(uint64_t)) - 1;
  is_checked_ = std::vector<std::atomic<bool>>(blocks);
  return true;
}

void Store::check_block(uint64_t block) const {
  const std::string_view bytes =
      bytes_.substr(0, checksums_offset_).substr(block * store_block_bytes, store_block_bytes);
  RecordCursor checksum(bytes_.substr(checksums_offset_ + (block * sizeof(uint64_t))));
  if (hash_text(bytes) != checksum.take<uint64_t>()) {
    discard_cache_file(path_, file_);
    refuse_damaged_store();
  }
  is_checked_[block].store(true, std::memory_order_relaxed);
}

inline RecordCursor Store::checked_bytes(uint64_t begin, uint64_t end) const {
  for (uint64_t block = begin / store_block_bytes; block * store_block_bytes < end; ++block) {
    if (!is_checked_[block].load(std::memory_order_relaxed)) check_block(block);
  }
  return RecordCursor({bytes_.data() + begin, end - begin});
}

RecordCursor Store::record(int64_t number) const {
  using Bounds = std::array<uint64_t, 2>;
  if (number < 0 || number >= records_) refuse_damaged_store();
  const uint64_t offset = ends_offset_ + (number * sizeof(uint64_t));
  const auto [begin, end] = checked_bytes(offset, offset + sizeof(Bounds)).take<Bounds>();
  if (begin > end || end > ends_offset_) {
    discard_cache_file(path_, file_);
    refuse_damaged_store();
  }
  return checked_bytes(begin, end);
}

void Store::find_records(std::span<const int64_t> numbers,
                         std::vector<RecordCursor>& records) const {
  for (const int64_t number : numbers) {
    __builtin_prefetch(bytes_.data() + ends_offset_ + (number * sizeof(uint64_t)));
  }
  records.clear();
  for (const int64_t number : numbers) {
    const std::string_view bytes = records.emplace_back(record(number)).rest();
    const size_t fetched = bytes.size() <= max_prefetched_record_bytes ? bytes.size() : 1;
    for (size_t at = 0; at < fetched; at += cache_line_bytes) __builtin_prefetch(bytes.data() + at);
  }
}

}  // namespace edl
