// A scan is one pass over a data set's files. Threads encode chunks of records in parallel, and
// their results are merged in file order: column statistics are summed, and the encoded records are
// appended to the store, a file of imported records. A `Layout` lists the columns to import.
#include "core/import/scan.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "core/arrow/columnar.h"
#include "core/base/text.h"
#include "core/base/threads.h"
#include "core/formats/column_names.h"
#include "core/formats/image_paths.h"
#include "core/import/record_encoder.h"

namespace edl {
namespace {

constexpr int64_t sample_bytes = 1'000'000;
constexpr size_t sample_chunk_bytes = 64 << 10;  // Small, so that a sample is split among threads.
constexpr int64_t max_sample_chunks = 64;
constexpr int64_t least_bytes_per_thread = 64 << 10;
constexpr int max_scan_threads = 32;
constexpr size_t max_listed_bad_records = 10;

std::string absence_hint(const LayoutColumn& column, const FileInfo& info) {
  if (column.role == LayoutColumn::Role::label && !info.label_hint.empty() &&
      info.columns.size() == 1) {
    return info.label_hint;
  }
  if (!column.task_name.empty()) {
    return fmt::format("name the task's column in `{}`; {}", task_key(column.task_name, "label"),
                       suggestion(column.column.name, info.columns));
  }
  if (column.role == LayoutColumn::Role::key) {
    return "set `data.key` to a column of this file, or to a list of them; " +
           suggestion(column.column.name, info.columns);
  }
  return "every file needs the columns that the model is trained on; " +
         suggestion(column.column.name, info.columns);
}

void check_has_columns(const Source& source, const FileInfo& info, const Layout& layout) {
  if (info.columns.empty()) return;
  std::set<std::string> keys;
  for (const std::string& name : info.columns) keys.insert(normalized_column_name(name));
  if (has_images_from_paths(info)) keys.insert({"image", "file"});  // The reader adds these.
  for (const LayoutColumn& wanted : layout.columns) {
    const Column& column = wanted.column;
    if (wanted.optional || column.kind == Column::Kind::stats_only || keys.contains(column.name)) {
      continue;
    }
    refuse_file({.file = source.path},
                fmt::format("this file has no column {}{}", backticked(column.name),
                            wanted.role == LayoutColumn::Role::key ? ", which is `data.key`" : ""),
                absence_hint(wanted, info));
  }
}

/// Returns a test of whether the scan must read a column, given its normalised name. It must read
/// the layout's columns. If the layout asks for statistics of the other columns too
/// (`profiles_all_columns`), it must also read those that the job does not ignore.
std::function<bool(const std::string&)> column_filter(const ScanInput& input,
                                                      const Layout& layout) {
  std::set<std::string> own;
  for (const LayoutColumn& column : layout.columns) own.insert(column.column.name);
  if (!layout.profiles_all_columns)
    return [own](const std::string& key) { return own.contains(key); };

  // `columns_with_stated_role` lists the columns whose use the job states, ignored columns
  // included. A column that the job names for another use is read even if a glob in `ignore`
  // matches it. The job may give a column by its position in the first training file's header.
  const auto resolve = [&](const std::string& name) {
    return resolve_column(name, input.reading.training_header);
  };
  const std::vector<std::string>& ignore = input.options.ignore;
  std::set<std::string> ignored;
  for (const std::string& name : ignore) ignored.insert(resolve(name));
  for (const std::string& name : input.reading.columns_with_stated_role) {
    if (std::ranges::count(ignore, name) == 0) own.insert(resolve(name));
  }
  return [own, ignored, &ignore](const std::string& key) {
    const auto covers = [&](const std::string& glob) { return matches_column(glob, key); };
    return own.contains(key) || (!ignored.contains(key) && std::ranges::none_of(ignore, covers));
  };
}

class Scan {
 public:
  /// With a null `store`, the scan reads only a sample: about the first `sample_bytes` of the data.
  Scan(const ScanInput& input, const Layout& layout, StoreWriter* store)
      : input_(input), layout_(layout), store_(store), reading_(input.reading) {
    reading_.reads_column = column_filter(input, layout);
    if (store == nullptr) reading_.chunk_bytes = sample_chunk_bytes;
    for (const LayoutColumn& column : layout.columns) result_.stats.add(column.column.name);
  }

  ScanResult run() {
    const int64_t bytes = input_.sources.bytes + input_.sources.image_bytes;
    const int64_t useful =
        (store_ == nullptr ? std::min(bytes, sample_bytes) : bytes) / least_bytes_per_thread;
    const int64_t usable = std::min(input_.context.threads, max_scan_threads);
    const auto threads = static_cast<int>(std::min(usable, useful));
    unmade_encoders_ = std::max(1, threads + (threads / 2));
    free_encoders_.reserve(unmade_encoders_);
    unmerged_.resize(unmade_encoders_);
    run_on_threads(threads, [this](int index) { run_thread(index == 0); });
    if (failure_) std::rethrow_exception(failure_);
    if (store_ != nullptr || next_source_ > input_.sources.files.size()) check_has_records();
    if (totals_rows_ > 0)
      result_.description += ", " + counted(totals_rows_, "totals row") + " left out";
    return std::move(result_);
  }

 private:
  struct ChunkWork {  // Results are merged in the order of `number`.
    int64_t number = 0;
    const Source* source = nullptr;
    std::shared_ptr<OpenFile> file;
    int64_t done_bytes = 0;
    std::exception_ptr failure;
    std::unique_ptr<RecordEncoder> encoder;  // Holds the chunk's results until they are merged.
  };

  void run_thread(bool shows_progress) {
    Chunk chunk;
    while (true) {
      // Take the encoder before the chunk, so that each encoder sees its chunks in file order.
      std::unique_ptr<RecordEncoder> encoder = take_encoder();
      ChunkWork work;
      if (!take_chunk(chunk, work)) {
        const std::scoped_lock lock(results_mutex_);
        give_back(std::move(encoder));
        return;
      }
      try {
        if (!work.failure) encoder->encode(*work.source, work.file->reader(), chunk);
        if (shows_progress && store_ != nullptr && input_.context.progress && !work.failure) {
          input_.context.progress("reading", work.done_bytes, input_.sources.bytes);
        }
      } catch (...) {
        work.failure = std::current_exception();
      }
      work.encoder = std::move(encoder);
      hand_in(std::move(work));
    }
  }

  /// There are more encoders than threads, so a thread can go on before its chunk is merged.
  std::unique_ptr<RecordEncoder> take_encoder() {
    std::unique_lock lock(results_mutex_);
    encoder_freed_.wait(lock, [&] { return !free_encoders_.empty() || unmade_encoders_ > 0; });
    if (free_encoders_.empty()) {
      --unmade_encoders_;
      lock.unlock();
      return std::make_unique<RecordEncoder>(layout_, input_.options);
    }
    std::unique_ptr<RecordEncoder> encoder = std::move(free_encoders_.back());
    free_encoders_.pop_back();
    return encoder;
  }

  void give_back(std::unique_ptr<RecordEncoder> encoder) {
    free_encoders_.push_back(std::move(encoder));
    encoder_freed_.notify_one();
  }

  bool take_chunk(Chunk& chunk, ChunkWork& work) {
    const std::scoped_lock lock(reading_mutex_);
    const bool has_sample =
        store_ == nullptr && (chunk_bytes_ >= sample_bytes || chunks_taken_ >= max_sample_chunks);
    if (stopped_ || has_sample) return false;
    try {
      if (!read_chunk(chunk)) return false;
      file_position_ =
          std::max(file_->input().file_position(), chunk.slice ? chunk.slice->file_position : 0);
      work = {.source = &input_.sources.files[next_source_ - 1],
              .file = file_,
              .done_bytes = finished_bytes_ + file_position_};
      chunk_bytes_ += chunk.slice ? chunk.slice->bytes : std::ssize(chunk.bytes);
    } catch (...) {
      work.failure = std::current_exception();
      stopped_ = true;
    }
    work.number = chunks_taken_++;
    return true;
  }

  bool read_chunk(Chunk& chunk) {
    while (!file_ || !file_->reader().next(chunk)) {
      if (file_) {
        finished_bytes_ += std::exchange(file_position_, 0);
        totals_rows_ += file_->reader().info().totals_rows;
      }
      file_.reset();
      if (next_source_++ >= input_.sources.files.size()) return false;
      const Source& source = input_.sources.files[next_source_ - 1];
      file_ = std::make_shared<OpenFile>(source, reading_);
      check_has_columns(source, file_->reader().info(), layout_);
      if (result_.description.empty()) result_.description = file_->description();
    }
    return true;
  }

  /// Queues a chunk's results, then merges queued chunks in order until one is missing.
  /// `chunks_merged_` advances only after a merge has ended, so one thread merges at a time.
  void hand_in(ChunkWork work) {
    std::unique_lock lock(results_mutex_);
    const auto place_of = [&](int64_t number) { return &unmerged_[number % unmerged_.size()]; };
    ChunkWork* const place = place_of(work.number);
    *place = std::move(work);
    while (place_of(chunks_merged_)->encoder) {
      ChunkWork next = std::move(*place_of(chunks_merged_));
      lock.unlock();
      merge(next);
      next.file.reset();
      lock.lock();
      ++chunks_merged_;
      give_back(std::move(next.encoder));
    }
  }

  void merge(const ChunkWork& work) {
    try {
      if (work.failure) std::rethrow_exception(work.failure);
      if (!failure_) add_results(*work.source, *work.encoder);
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
      stopped_ = true;
    }
  }

  void add_results(const Source& source, RecordEncoder& encoder) {
    result_.stats.records += std::ssize(encoder.ends());
    result_.bad_records += encoder.bad_records();
    for (const Diagnostic& report : encoder.reports()) {
      if (result_.bad_record_reports.size() < max_named_bad_records)
        result_.bad_record_reports.push_back(report);
    }
    if (result_.bad_records > input_.options.max_bad_records) refuse_bad_records();
    encoder.move_stats_to(result_.stats);
    if (layout_.profiles_all_columns)
      check_column_count(result_.stats.index_by_name.size(), source);
    if (store_ != nullptr) store_->append(encoder.bytes(), encoder.ends());
  }

  [[noreturn]] void refuse_bad_records() {
    std::vector<Diagnostic>& reports = result_.bad_record_reports;
    const int64_t allowed = input_.options.max_bad_records;
    reports.resize(std::min({reports.size(), max_listed_bad_records, size_t{1} + allowed}));
    if (allowed == 0) {
      reports[0].hint += reports[0].hint.empty() ? "" : "; ";
      reports[0].hint += "`data.max_bad_records` lets bad records be skipped";
    } else {
      reports.push_back(
          {.code = "invalid_data",
           .message = fmt::format("there are more than the {} that `data.max_bad_records` allows",
                                  counted(allowed, "bad record")),
           .hint = "correct the data, or allow more",
           .key = "data.max_bad_records"});
    }
    throw UserError(std::move(reports));
  }

  void check_has_records() const {
    if (result_.stats.records > result_.bad_records) return;
    if (result_.bad_records > 0) {
      Diagnostic first = result_.bad_record_reports[0];
      first.message = "every record is bad, and this is the first: " + first.message;
      throw UserError(std::move(first));
    }
    const std::vector<Source>& files = input_.sources.files;
    refuse_file({.file = files[0].path},
                files.size() == 1 ? "this file holds no records"
                                  : "neither this file nor the others hold any records",
                "check that the export or download finished");
  }

  const ScanInput& input_;
  const Layout& layout_;
  StoreWriter* store_;
  ReaderOptions reading_;
  std::atomic<bool> stopped_ = false;

  std::mutex reading_mutex_;  // Guards the fields below, and `result_.description`.
  std::shared_ptr<OpenFile> file_;
  size_t next_source_ = 0;  // The next file to open. Exceeds the file count once all are read.
  int64_t finished_bytes_ = 0;
  int64_t file_position_ = 0;
  int64_t totals_rows_ = 0;  // The skipped "Total" rows at the ends of files.
  int64_t chunk_bytes_ = 0;
  int64_t chunks_taken_ = 0;

  std::mutex results_mutex_;  // Guards the fields below.
  std::condition_variable encoder_freed_;
  std::vector<std::unique_ptr<RecordEncoder>> free_encoders_;
  int unmade_encoders_ = 0;
  std::vector<ChunkWork> unmerged_;  // A ring indexed by chunk number, with one entry per encoder.
  int64_t chunks_merged_ = 0;

  // Only the thread that is merging uses these two fields and writes to `store_`.
  ScanResult result_;
  std::exception_ptr failure_;
};

}  // namespace

ScanResult scan_files(const ScanInput& input, const Layout& layout, StoreWriter& store) {
  return Scan(input, layout, &store).run();
}

ScanResult scan_sample(const ScanInput& input, const Layout& layout) {
  return Scan(input, layout, nullptr).run();
}

}  // namespace edl
