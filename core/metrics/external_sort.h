// Sorts more items than memory holds: each time memory is full they are sorted and written to a
// scratch file as a run, and at the end the runs are merged.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/base/file_system.h"

namespace edl {

/// The memory and the one scratch file that several sorts share. The file is made when it is first
/// needed, and is deleted with this object.
class SortSpace {
 public:
  SortSpace(FileSystem& files, std::string folder, int64_t memory_bytes)
      : files_(files), folder_(std::move(folder)), memory_bytes_(memory_bytes) {}

  /// Each sort calls this once, before any of them takes an item.
  void add_sort() { ++sorts_; }
  [[nodiscard]] size_t bytes_per_sort() const { return memory_bytes_ / sorts_; }
  /// Sorts are merged one at a time, so one merge's read buffers may total this many bytes.
  [[nodiscard]] size_t bytes_per_merge() const { return memory_bytes_ / 4; }

  /// Appends `bytes` to the file and returns their offset. Throws an IoError when the disk is full.
  int64_t write(std::span<const std::byte> bytes);
  void read(int64_t offset, std::span<std::byte> bytes) { file_->read(offset, bytes); }

 private:
  FileSystem& files_;
  std::string folder_;
  int64_t memory_bytes_;
  int64_t sorts_ = 0;
  std::unique_ptr<ScratchFile> file_;
  int64_t file_bytes_ = 0;
};

/// `Item` is trivially copyable. If its `<` tells any two unequal items apart, the result does not
/// depend on the memory limit or on the order in which the items are added.
template <typename Item>
class ExternalSort {
 public:
  /// `space` must outlive the sort.
  explicit ExternalSort(SortSpace& space) : space_(space) { space.add_sort(); }

  void add(const Item& item) {
    items_.push_back(item);
    if (items_.size() * sizeof(Item) >= space_.bytes_per_sort()) write_run();
  }

  /// Calls `visit(item)` for all the items in rising order, and forgets them.
  template <typename Visit>
  void drain(const Visit& visit) {
    if (!runs_.empty() && !items_.empty()) write_run();
    std::sort(items_.begin(), items_.end());
    for (const Item& item : std::exchange(items_, {})) visit(item);
    if (!runs_.empty()) merge_runs(visit);
    runs_.clear();
  }

 private:
  struct Run {
    int64_t offset = 0;  // Where its unread items start in the file.
    size_t unread = 0;
    std::vector<Item> buffer;
    size_t taken = 0;  // How many of the buffer's items the merge has taken.
  };

  /// A run's lowest item that the merge has not visited yet.
  struct Head {
    Item item;
    Run* run = nullptr;
  };

  void write_run() {
    std::sort(items_.begin(), items_.end());
    runs_.push_back(
        {.offset = space_.write(std::as_bytes(std::span(items_))), .unread = items_.size()});
    items_.clear();
  }

  template <typename Visit>
  void merge_runs(const Visit& visit) {
    const auto is_later = [](const Head& a, const Head& b) { return b.item < a.item; };
    std::vector<Head> heads;  // A heap, with the lowest item first.
    heads.reserve(runs_.size());
    for (Run& run : runs_) heads.push_back({.item = take(run), .run = &run});
    std::make_heap(heads.begin(), heads.end(), is_later);
    while (!heads.empty()) {
      std::pop_heap(heads.begin(), heads.end(), is_later);
      auto& [item, run] = heads.back();
      visit(item);
      if (run->taken == run->buffer.size() && run->unread == 0) {
        heads.pop_back();
      } else {
        item = take(*run);
        std::push_heap(heads.begin(), heads.end(), is_later);
      }
    }
  }

  const Item& take(Run& run) {
    if (run.taken == run.buffer.size()) {
      const size_t room = space_.bytes_per_merge() / runs_.size() / sizeof(Item);
      run.buffer.resize(std::clamp<size_t>(room, 1, run.unread));
      const std::span<std::byte> bytes = std::as_writable_bytes(std::span(run.buffer));
      space_.read(run.offset, bytes);
      run.offset += std::ssize(bytes);
      run.unread -= run.buffer.size();
      run.taken = 0;
    }
    return run.buffer[run.taken++];
  }

  SortSpace& space_;
  std::vector<Item> items_;  // The items that are in no run yet.
  std::vector<Run> runs_;
};

}  // namespace edl
