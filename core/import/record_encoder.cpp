// Turns a chunk of parsed records into the binary form in which imported data is cached. The layout
// lists the columns to store, and a binding pairs one of them with its encoder and its cell, where
// the reader puts the current record's value. A reader may instead offer a whole column of the
// chunk at once, and the column is then "taken". A position is an index into the layout, and
// `ends_` holds the offset at which each record ends. A profiler is an encoder that only gathers
// statistics, for a column that the layout lacks.
#include "core/import/record_encoder.h"

#include <algorithm>
#include <functional>
#include <typeinfo>
#include <utility>

#include <fmt/core.h>

#include "core/arrow/columnar.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/formats/encoding.h"
#include "core/import/columns_to_rows.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

constexpr size_t max_reported_source_bytes = 256;
/// A record is stored sparsely if that saves more bytes than this. Changing this value changes
/// the stored bytes, and so the checksums that identify imported data.
constexpr size_t max_stored_absent_bytes = 1024;

Diagnostic report_of(const Source& source, const RecordLocation& location,
                     RecordError record_error) {
  const bool in_label_file = record_error.is_about_label && !source.label_path.empty();
  if (location.record > 0) {
    const std::string offset =
        in_label_file || location.offset < 0 ? "" : ", at byte " + with_commas(location.offset);
    record_error.cause =
        fmt::format("record {}{}: {}", with_commas(location.record), offset, record_error.cause);
  }
  return {.code = "invalid_data",
          .message = std::move(record_error.cause),
          .hint = std::move(record_error.hint),
          .place = Place{
              .file = in_label_file ? source.label_path : source.path,
              .line = location.line,
              .source = std::string(location.line_text.substr(0, max_reported_source_bytes))}};
}

std::vector<double> missing_numbers_of(const DataOptions& options) {
  std::vector<double> numbers;
  for (const std::string& text : options.missing_values.value_or(std::vector<std::string>())) {
    if (const std::optional<double> number = parse_double(text)) numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

void check_column_count(size_t count, const Source& source) {
  if (count <= max_columns + 1) return;  // The label does not count towards the limit.
  refuse_file({.file = source.path},
              fmt::format("the records have more than {} columns between them, which is the limit",
                          with_commas(max_columns)),
              R"(keys that are data belong in a list, as in {"tags": ["a", "b"]})");
}

RecordEncoder::RecordEncoder(const Layout& layout, const DataOptions& options)
    : layout_(layout),
      options_(options),
      state_{.missing = MissingValues(options.missing_values),
             .encoding = options.text.encoding,
             .missing_numbers = missing_numbers_of(options),
             .layout = &layout} {
  for (const LayoutColumn& column : layout.columns) {
    const bool may_be_absent = column.role == LayoutColumn::Role::input && !column.has_fill_value;
    const size_t absent_bytes = may_be_absent ? missing_value_bytes(column.column) : 0;
    NamedCell& named = by_key_[column.column.name];
    named.positions.push_back(bindings_.size());
    named.absent_bytes += absent_bytes;
    if (absent_bytes == 0) required_.push_back(bindings_.size());
    absent_offsets_.push_back(absent_offsets_.back() + absent_bytes);
    bindings_.push_back({&named.cell, make_column_encoder(column, options_, state_)});
  }
  // Consecutive columns whose encoders have the same class form a run, which one call encodes.
  for (const Binding& binding : bindings_) {
    ColumnEncoder& encoder = *binding.encoder;
    const ColumnEncoder* const before = runs_.empty() ? nullptr : runs_.back()[0].encoder;
    if (before == nullptr || typeid(*before) != typeid(encoder)) runs_.emplace_back();
    runs_.back().push_back({binding.cell, &encoder});
  }
}

void RecordEncoder::encode(const Source& source, const Reader& reader, Chunk& chunk) {
  const FileInfo& info = reader.info();
  source_ = &source;
  has_fixed_columns_ = !info.columns.empty();
  state_.file = &source.path;
  state_.numbers = info.number_style;
  state_.bytes.cut_to(0);
  ends_.clear();
  is_transposed_ = false;
  bad_records_ = 0;
  reports_.clear();
  forget_record_cells();
  for (NamedCell* named : std::exchange(taken_cells_, {})) {
    named->is_taken = named->is_in_record = false;
    for (const size_t position : named->positions) bindings_[position].is_taken = false;
  }
  state_.location = &chunk.start;
  // A title is a column's name as the file spells it. An auxiliary column becomes a feature only if
  // the job names it.
  for (const std::string& name : info.unused_by_default)
    set_title(find(name), name, /*auxiliary=*/true);
  reader.parse(chunk, *this);
}

void RecordEncoder::move_stats_to(DataStats& stats) {
  std::vector<StatsUpdate> updates;
  updates.reserve(chunk_cells_.size());
  for (NamedCell* named : chunk_cells_) {
    named->is_in_chunk = false;
    if (named->profiler) updates.push_back({.column = named->profiler->take_stats()});
    for (const size_t position : named->positions) {
      updates.push_back({position, bindings_[position].encoder->take_stats()});
    }
  }
  stats.merge(std::move(updates));
  for (const NamedCell* named : std::exchange(chunk_cells_, {})) {
    for (const size_t position : named->positions) {
      if (stats.columns[position].too_many_distinct)
        bindings_[position].encoder->stop_keeping_categories();
    }
  }
}

Cell& RecordEncoder::cell(std::string_view column) {
  NamedCell& named = find(column);
  if (!std::exchange(named.is_in_chunk, true)) chunk_cells_.push_back(&named);
  if (!std::exchange(named.is_in_record, true)) {
    record_cells_.push_back(&named);
    if (named.profiler) profiled_cells_.push_back(&named);
    absent_bytes_ -= named.absent_bytes;
  }
  return named.cell;
}

bool RecordEncoder::take_column(std::string_view column, const ColumnValues& values) {
  NamedCell& named = find(column);
  if (!values.is_empty() || !named.positions.empty()) {
    // A taken column enters the statistics before any record is checked, so columns are taken only
    // if the job tolerates no bad records.
    if (options_.max_bad_records > 0 || absent_bytes_ > max_stored_absent_bytes ||
        named.positions.size() != 1 || values.is_empty()) {
      return false;
    }
    Binding& binding = bindings_[named.positions[0]];
    binding.is_taken = binding.encoder->encode_column(values, binding.stored);
    if (!binding.is_taken) return false;
  }
  named.is_taken = true;
  taken_cells_.push_back(&named);
  return true;
}

bool RecordEncoder::accept_taken_columns() {
  if (bindings_.empty() || !std::ranges::all_of(record_cells_, &NamedCell::is_taken) ||
      !std::ranges::all_of(bindings_, &Binding::is_taken)) {
    return false;
  }
  const std::vector<const uint64_t*> columns =
      mapped(bindings_, [](const Binding& binding) { return binding.stored.data(); });
  const size_t record_bytes = sizeof(RecordForm) + (columns.size() * sizeof(uint64_t));
  ends_.resize(bindings_[0].stored.size());
  for (size_t i = 0; i < ends_.size(); ++i) ends_[i] = (i + 1) * record_bytes;
  transposed_.resize(ends_.size() * record_bytes, static_cast<char>(RecordForm::dense));
  columns_to_rows(columns, ends_.size(), &transposed_[sizeof(RecordForm)], record_bytes);
  is_transposed_ = true;
  return true;
}

void RecordEncoder::accept(const RecordLocation& location) {
  if (ends_.empty()) {
    std::erase_if(record_cells_, std::mem_fn(&NamedCell::is_taken));
    std::erase_if(profiled_cells_, std::mem_fn(&NamedCell::is_taken));
  }
  state_.location = &location;
  if (!(absent_bytes_ > max_stored_absent_bytes ? encode_sparse() : encode_dense())) {
    reject(location, std::move(state_.record_error));
    return;
  }
  for (const NamedCell* named : profiled_cells_) named->profiler->encode(named->cell);
  finish_record();
}

bool RecordEncoder::encode_dense() {
  state_.bytes.put(RecordForm::dense);
  if (taken_cells_.empty()) {
    return std::ranges::all_of(runs_,
                               [](const auto& run) { return run[0].encoder->encode_run(run); });
  }
  const size_t record = ends_.size();
  for (const Binding& binding : bindings_) {
    if (binding.is_taken) {
      state_.bytes.put(binding.stored[record]);
    } else if (!binding.encoder->encode(*binding.cell)) {
      return false;
    }
  }
  return true;
}

bool RecordEncoder::encode_sparse() {
  sparse_order_ = required_;
  for (const NamedCell* named : record_cells_) {
    sparse_order_.insert(sparse_order_.end(), named->positions.begin(), named->positions.end());
  }
  std::ranges::sort(sparse_order_);

  RecordBytes& bytes = state_.bytes;
  bytes.put(RecordForm::sparse);
  for (size_t position = 0, next = 0;;) {
    bytes.put<uint32_t>(0);
    const size_t values_start = bytes.size();
    for (; next < sparse_order_.size() && sparse_order_[next] <= position; ++next) {
      if (sparse_order_[next] < position) continue;  // The position is listed twice.
      const Binding& binding = bindings_[position++];
      if (!binding.encoder->encode(*binding.cell)) return false;
    }
    bytes.replace<uint32_t>(values_start - sizeof(uint32_t), bytes.size() - values_start);
    if (position == bindings_.size()) return true;
    const size_t end = next < sparse_order_.size() ? sparse_order_[next] : bindings_.size();
    bytes.put(AbsentColumns{
        .count = static_cast<uint32_t>(end - position),
        .bytes = static_cast<uint32_t>(absent_offsets_[end] - absent_offsets_[position])});
    position = end;
  }
}

void RecordEncoder::reject(const RecordLocation& location, RecordError record_error) {
  state_.bytes.cut_to(ends_.empty() ? 0 : ends_.back());
  state_.bytes.put(RecordForm::bad);
  // A bad record keeps only its key columns, which identify it in the predictions.
  for (size_t i = 0; i < bindings_.size() && layout_.columns[i].role == LayoutColumn::Role::key;
       ++i) {
    bindings_[i].encoder->encode(*bindings_[i].cell);
  }
  ++bad_records_;
  if (reports_.size() < max_named_bad_records) {
    reports_.push_back(report_of(*source_, location, std::move(record_error)));
  }
  finish_record();
}

void RecordEncoder::finish_record() {
  ends_.push_back(state_.bytes.size());
  for (NamedCell* named : record_cells_) named->cell.kind = Cell::Kind::missing;
  if (!has_fixed_columns_) forget_record_cells();
}

void RecordEncoder::forget_record_cells() {
  for (NamedCell* named : record_cells_) named->is_in_record = false;
  record_cells_.clear();
  profiled_cells_.clear();
  absent_bytes_ = absent_offsets_.back();
}

RecordEncoder::NamedCell& RecordEncoder::find(std::string_view spelling) {
  if (const auto known = by_spelling_.find(spelling); known != by_spelling_.end()) {
    return *known->second;
  }
  const std::string title = is_utf8(spelling)
                                ? std::string(spelling)
                                : decode_value(spelling, state_.encoding, source_->path);
  const std::string key = normalized_column_name(title);
  if (layout_.profiles_all_columns && !by_key_.contains(key)) {
    check_column_count(by_key_.size() + 1, *source_);
    by_key_[key].profiler = make_column_encoder(
        {.column = {.name = key, .reads_money_and_lists = true}}, options_, state_);
  }
  const auto found = by_key_.find(key);
  NamedCell& named = found == by_key_.end() ? unwanted_ : found->second;
  set_title(named, title, /*auxiliary=*/false);
  // This cache is capped, since nothing else bounds how many ways a column's name is spelt, or how
  // many columns there are that no feature reads.
  if (by_spelling_.size() <= 2 * max_columns) by_spelling_.emplace(spelling, &named);
  return named;
}

void RecordEncoder::set_title(const NamedCell& named, std::string_view title, bool auxiliary) {
  if (named.profiler) named.profiler->set_title(title, auxiliary);
  for (const size_t position : named.positions) {
    bindings_[position].encoder->set_title(title, auxiliary);
  }
}

}  // namespace edl
