// Warns when a random validation split would flatter a model, because the records are ordered by
// time or their labels drift with time.
#include "core/import/time_warning.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/stored_labels.h"
#include "core/formats/times.h"
#include "core/formats/values.h"

namespace edl {
namespace {

constexpr int64_t time_sample_records = 4000;
constexpr size_t least_timed_records = 50;

/// The times and labels of evenly spaced training records, in the order of the files.
struct TimeSample {
  std::map<size_t, std::vector<double>> times;  // By input index. NaN for a missing time.
  /// Each record's first label: a number, or the low 32 bits of a class's hash. NaN if missing.
  std::vector<double> labels;
};

TimeSample sample_times(const Features::Spec& features, const TrainingRecords& records) {
  TimeSample sample;
  const int64_t total = records.selection.size();  // The records that are not held out.
  const int64_t count = std::min(total, time_sample_records);
  for (int64_t i = 0; i < count; ++i) {
    RecordCursor record = records.store.record(records.selection(i * total / count));
    // Each `take` reads the record's next field. The first marks a record that failed to parse.
    if (record.take_is_bad()) continue;
    for (size_t input = 0; input < features.inputs.size(); ++input) {
      const Column& column = features.inputs[input].column;
      if (column.is_timestamp) {
        sample.times[input].push_back(record.take<double>());
      } else {
        record.skip(column);
      }
    }
    if (features.labels.empty()) continue;
    skip_to_label(features, 0, record);
    const LabelFeature& label = features.labels.front();
    if (label.task == Task::regression) {
      sample.labels.push_back(record.take_number(label.column));
    } else {
      const uint64_t id = take_first_class(label, record);
      sample.labels.push_back(id == no_id ? NAN : static_cast<double>(static_cast<uint32_t>(id)));
    }
  }
  return sample;
}

/// Whether the times nearly always rise, or nearly always fall. False for times without a date.
bool runs_one_way(std::vector<double> times) {
  constexpr double day_seconds = 24 * 3600;
  std::erase_if(times, [](double time) { return std::isnan(time); });
  if (times.size() < least_timed_records) return false;
  const auto [least, most] = std::ranges::minmax(times);
  if (least >= 0 && most <= day_seconds) return false;
  int64_t rises = 0;
  int64_t falls = 0;
  for (size_t i = 1; i < times.size(); ++i) {
    rises += times[i] > times[i - 1] ? 1 : 0;
    falls += times[i] < times[i - 1] ? 1 : 0;
  }
  return 9 * std::min(rises, falls) < std::max(rises, falls);
}

/// Whether neighbours in time agree on the label clearly more often than two random records do.
/// Regression labels agree when they lie on the same side of their median.
bool label_follows_time(const std::vector<double>& times, std::vector<double> labels, Task task) {
  if (task == Task::regression) {
    std::vector<double> sorted = labels;
    std::erase_if(sorted, [](double label) { return std::isnan(label); });
    std::ranges::sort(sorted);
    for (double& label : labels) {
      if (!std::isnan(label)) label = label > sorted[sorted.size() / 2] ? 1 : 0;
    }
  }
  // Equal times get a random order, since the files may be sorted by label.
  std::vector<std::tuple<double, uint64_t, double>> records;
  std::map<double, double> counts;
  for (size_t i = 0; i < times.size(); ++i) {
    if (std::isnan(times[i]) || std::isnan(labels[i])) continue;
    records.emplace_back(times[i], RandomKey().bits(i), labels[i]);
    ++counts[labels[i]];
  }
  if (records.size() < least_timed_records || counts.size() < 2) return false;
  std::ranges::sort(records);
  const auto total = static_cast<double>(records.size());
  double by_chance = 0;
  for (const auto& [label, count] : counts) by_chance += (count / total) * (count / total);
  double agreeing = 0;
  for (size_t i = 1; i < records.size(); ++i) {
    agreeing += std::get<2>(records[i]) == std::get<2>(records[i - 1]) ? 1 / total : 0;
  }
  constexpr double least_standard_errors = 4;
  return (agreeing - by_chance) / (1 - by_chance) > least_standard_errors / std::sqrt(total);
}

/// The times in an ignored column. Such a column is not imported, so only the first few values,
/// which its statistics keep, are available. Empty if the column does not hold times.
std::vector<double> first_times(const ColumnStats& stats) {
  std::vector<double> times;
  if (infer_role(stats).type != "datetime") return times;
  for (const std::string_view text : stats.first_values()) {
    const std::optional<Timestamp> time = parse_time(text, /*day_first=*/false);
    times.push_back(time ? time->seconds : parse_double(text).value_or(NAN));
  }
  return times;
}

Diagnostic time_warning(const std::string& title, std::string_view finding) {
  return {.code = "random_split",
          .message = fmt::format("{} {}, so a random split may flatter the model: it is scored on "
                                 "the same period that it is trained on",
                                 finding, backticked(title)),
          .hint = fmt::format("if it is to predict later records, set `data.validation_time` to {}",
                              backticked(title))};
}

}  // namespace

std::optional<Diagnostic> random_split_warning(const Features::Spec& features,
                                               const TrainingRecords& records) {
  // `split_list` lists the split's records when a column, and not chance, decides the split.
  if (records.selection.held_out == 0 || records.selection.split_list) return std::nullopt;
  constexpr std::string_view in_order = "the records come in the order of";
  if (std::ranges::any_of(features.inputs, &Column::is_timestamp, &Feature::column)) {
    const TimeSample sample = sample_times(features, records);
    for (const auto& [input, times] : sample.times) {
      if (runs_one_way(times)) return time_warning(features.inputs[input].title, in_order);
    }
    for (const auto& [input, times] : sample.times) {
      if (features.labels.empty() ||
          !label_follows_time(times, sample.labels, features.labels.front().task))
        continue;
      return time_warning(features.inputs[input].title, "the label moves with");
    }
  }
  for (const std::string& title : features.ignored) {
    const ColumnStats* stats = records.stats.find(normalized_column_name(title));
    if (stats != nullptr && runs_one_way(first_times(*stats))) return time_warning(title, in_order);
  }
  return std::nullopt;
}

}  // namespace edl
