// Reads a side column: one column of the data files, imported apart from the features so that the
// records can be grouped by it: for a validation split (`data.validation_time`), or to score each
// group apart (`--by`).
// A `title` is a column's name as the file spells it, and is empty if no file has the column.
#include "core/import/side_column.h"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/column_match.h"
#include "core/features/column_roles.h"
#include "core/features/date_order.h"
#include "core/formats/column_names.h"
#include "core/import/label_columns.h"
#include "core/import/scan.h"

namespace edl {
namespace {

/// A side column is stored as text and, if its values must be ordered, also as a number and as a
/// time. These are the indexes of the three forms in `side_layout`.
enum SideForm : uint8_t { text_form, number_form, time_form };

/// Describes the column as a time feature, with the date format that the job gives it, or else that
/// of the model's time feature for the same column.
Feature as_time_feature(const std::string& name, const std::vector<std::string>& header,
                        const Features::Spec& features, const DataOptions& options) {
  Feature times{.name = name,
                .column = {.name = name,
                           .kind = Column::Kind::number,
                           .reads_money_and_lists = true,  // So `$1,200` is a number.
                           .stores_doubles = true,
                           .is_timestamp = true}};
  for (const Feature& input : features.inputs) {
    if (input.column.name == name && input.column.is_timestamp) times = input;
  }
  times.column.refuses_unfit_values = false;  // An unreadable value then counts as missing.
  for (const FeatureOptions& table : options.features) {
    if (!table.format.empty() && covers_column(table.column_patterns(), name, header)) {
      set_date_format(table.format, times.column);
    }
  }
  return times;
}

Layout side_layout(const Column& times, bool wants_order) {
  Layout layout;
  const auto add = [&](Column column) {
    layout.columns.push_back({.column = std::move(column), .optional = true});
  };
  add({.name = times.name, .kind = Column::Kind::text});
  if (!wants_order) return layout;
  add({.name = times.name,
       .kind = Column::Kind::number,
       .refuses_unfit_values = false,
       .reads_money_and_lists = true,
       .stores_doubles = true});
  add(times);
  return layout;
}

/// Decides whether the column is ordered as numbers, as times or not at all. Bare numbers are
/// ordered as numbers, since a count of steps or days is not a Unix time.
void find_order(const DataStats& stats, const Column& times, SideColumn& column) {
  constexpr int64_t times_per_stray = 19;  // At most 5% of the values may be strays: not times.
  const ColumnStats& as_numbers = stats.columns[number_form];
  const ColumnStats& as_times = stats.columns[time_form];
  // `non_numbers` counts values that are neither numbers nor missing, such as 2021-04-03.
  const int64_t values = as_times.numbers + as_times.non_numbers;
  const bool has_only_times = as_times.non_numbers > 0 && as_times.non_times == 0;
  if (times.date_format.empty() && !has_only_times && is_mostly_numbers(as_numbers)) {
    column.order = SideColumn::Order::numbers;
    column.first_unparsed_value = as_numbers.first_non_number;
    return;
  }
  column.first_unparsed_value = as_times.first_non_time;
  if (values > 0 && as_times.non_times * times_per_stray <= values - as_times.non_times) {
    column.order = SideColumn::Order::times;
  }
}

[[noreturn]] void refuse_absent_column(const SideColumnRequest& request, const SourceList& sources,
                                       const std::vector<std::string>& header) {
  // `header` comes from the training files, so it may have a column that `sources` lack.
  std::string hint = header.empty() ? "check its spelling" : suggestion(request.name, header);
  if (has_column(header, request.name)) hint = "the training files have it; add it to this one";
  // `request.key` is the job key that names the column, or is empty for a command-line option.
  throw UserError({.code = request.key.empty() ? "invalid_command" : "invalid_job",
                   .message = fmt::format("{} has no column {}", backticked(sources.files[0].path),
                                          backticked(request.name)),
                   .hint = std::move(hint),
                   .key = request.key});
}

}  // namespace

SideColumn::Cell SideColumn::cell(int64_t number) const {
  RecordCursor record = store->record(number);
  if (record.take_is_bad()) return {};  // The import could not parse this record.
  Cell cell{.text = trimmed(record.take_text())};
  if (order == Order::times) record.take<double>();  // Skips the number form.
  if (order != Order::none) cell.sort_value = record.take<double>();
  return cell;
}

SideColumn read_side_column(const SideColumnRequest& request, const SourceList& sources,
                            const Features::Spec& features, const DataOptions& options,
                            const PrepareContext& context) {
  const std::vector<std::string>& header =
      options.columns.empty() ? features.header : options.columns;
  Feature times = as_time_feature(resolve_column(request.name, header), header, features, options);
  ScanInput files{.sources = sources, .options = options, .context = context};
  files.reading.training_header = features.header;
  set_label_columns(label_columns(features, options), files.reading);
  files.reading.reads_image_paths = false;
  // The reader guesses no use, such as image paths, for a column with a stated role.
  files.reading.columns_with_stated_role.push_back(times.column.name);

  std::optional<StoreWriter> writer;
  const auto scan = [&] {
    const Layout layout = side_layout(times.column, request.wants_order);
    return scan_files(files, layout, writer.emplace(context.cache_folder)).stats;
  };
  DataStats stats = scan();
  SideColumn column{.title = stats.columns[text_form].title};
  if (column.title.empty()) refuse_absent_column(request, sources, header);
  if (request.wants_order) find_order(stats, times.column, column);
  if (column.order == SideColumn::Order::times) {
    // Scans again if the dates turn out to have day and month in another order.
    const Column::DateOrder found = date_order_of(times.column, stats.columns[time_form]);
    if (std::exchange(times.column.date_order, found) != found) stats = scan();
    times.title = column.title;
    check_date_order(times, stats.columns[time_form]);
  }
  column.store = Store::open(context.cache_folder, writer->publish());
  if (!column.store) refuse_damaged_store();
  return column;
}

}  // namespace edl
