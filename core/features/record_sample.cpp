// Samples the imported training records, column by column, for choices that depend on how the
// columns relate to a label.
#include "core/features/record_sample.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/features/column_values.h"
#include "core/features/stored_labels.h"

namespace edl {
namespace {

constexpr int64_t max_sampled_records = 200'000;
constexpr int64_t max_sampled_values = 8'000'000;
/// Neighbouring records are sampled together, so that ids recur in the sample even if the file is
/// sorted by id.
constexpr int64_t sampled_run_length = 16;

bool holds_one_value(const Column& column) {
  using enum Column::Kind;
  if (column.kind == number) return column.width == 1;
  return (column.kind == category || column.kind == id) && !column.is_list;
}

double take_sampled_value(const Column& column, RecordCursor& record) {
  if (column.kind == Column::Kind::number) return record.take_number(column);
  const auto id = record.take<uint64_t>();
  // A double holds only 53 of an id's 64 bits.
  return id == no_id ? NAN : static_cast<double>(id >> 11U);
}

void drop_unlabelled(RecordSample& sample) {
  for (std::vector<double>& values : sample.inputs) {
    size_t kept = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      if (!std::isnan(sample.labels[i])) values[kept++] = values[i];
    }
    values.resize(kept);
  }
  std::erase_if(sample.labels, [](double label) { return std::isnan(label); });
}

}  // namespace

// `store` holds the imported records, and `selection` says which of them to sample from.
RecordSample sample_records(const Features::Spec& features, size_t label_index, const Store& store,
                            const Selection& selection) {
  const LabelFeature& label = features.labels[label_index];
  const auto input_count = std::ssize(features.inputs);
  RecordSample sample{.label_index = label_index};
  sample.inputs.resize(input_count);
  sample.labels_are_numbers = std::ranges::all_of(
      label.classes, [](const std::string& name) { return parse_double(name).has_value(); });
  std::unordered_map<uint64_t, double> class_values = {{no_id, NAN}};
  for (size_t i = 0; i < label.classes.size(); ++i) {
    const std::string& name = label.classes[i];
    class_values[value_id(label.column, name)] =
        sample.labels_are_numbers ? *parse_double(name) : static_cast<double>(i);
  }

  const int64_t stride =
      ceil_div(selection.size(),
               std::clamp<int64_t>(max_sampled_values / input_count, 1, max_sampled_records));
  for (int64_t i = 0; i < selection.size(); ++i) {
    RecordCursor record = store.record(selection(i));
    // Each `take` consumes the record's next bytes. A bad record is one that did not parse.
    if (record.take_is_bad()) continue;
    const bool is_sampled = (i / sampled_run_length) % stride == 0;
    for (int64_t input = 0; input < input_count; ++input) {
      // A sparse record stores a run of missing columns as a count, so one call skips the run.
      if (!is_sampled) input += static_cast<int64_t>(record.skip_absent_columns());
      if (input >= input_count) break;
      const Column& column = features.inputs[input].column;
      if (is_sampled && holds_one_value(column)) {
        sample.inputs[input].push_back(take_sampled_value(column, record));
      } else {
        record.skip(column);
      }
    }
    skip_to_label(features, label_index, record);
    const double value = label.task == Task::regression
                             ? record.take_number(label.column)
                             : class_values[take_first_class(label, record)];
    sample.least_label = std::min(sample.least_label, value);
    if (is_sampled) sample.labels.push_back(value);
  }
  drop_unlabelled(sample);
  return sample;
}

}  // namespace edl
