// Finds, in a sample of the training records, the input columns that leak the label: recoded or
// rescaled copies of it, and columns that reveal it by being present or missing.
#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "core/features/column_warnings.h"
#include "core/features/stored_labels.h"

namespace edl {
namespace {

constexpr int64_t max_leak_sample_records = 2000;
constexpr int64_t max_leak_sample_values = 2'000'000;
constexpr size_t least_records_for_a_copy = 20;
constexpr double least_copy_correlation = 0.9995;

/// Encodes a number in 64 bits, so that numbers and ids can be compared by the same code. The bits
/// are flipped, so that only a NaN could give `no_id` (0), the mark of a missing value.
uint64_t encode_number(double number) { return ~std::bit_cast<uint64_t>(number); }
double decode_number(uint64_t value) { return std::bit_cast<double>(~value); }

/// Reads the column's value as 64 bits: an encoded number, an id, or `no_id` if it is missing. All
/// other values, such as lists, give one constant, which shows only that they are present.
uint64_t take_single_value(const Column& column, RecordCursor& record) {
  if (column.kind == Column::Kind::number && column.width == 1) {
    const double number = record.take_number(column);
    return std::isnan(number) ? no_id : encode_number(number);
  }
  if ((column.kind == Column::Kind::category || column.kind == Column::Kind::id) &&
      !column.is_list) {
    return record.take<uint64_t>();
  }
  return record.take_is_missing(column) ? no_id : encode_number(0);
}

/// Whether a value's presence correlates strongly, positively or negatively, with any label value.
bool presence_tells_label(const std::vector<uint64_t>& values,
                          const std::vector<uint64_t>& labels) {
  constexpr double least_records_each_way = 10;
  constexpr double least_presence_correlation = 0.9;
  const auto all = static_cast<double>(values.size());
  const double present = all - static_cast<double>(std::ranges::count(values, no_id));
  if (std::min(present, all - present) < least_records_each_way) return false;
  // Per label: the number of its records, and how many of those have a value.
  std::unordered_map<uint64_t, std::pair<double, double>> by_label;
  for (size_t i = 0; i < values.size(); ++i) {
    ++by_label[labels[i]].first;
    by_label[labels[i]].second += values[i] == no_id ? 0 : 1;
  }
  return std::ranges::any_of(by_label, [&](const auto& entry) {
    const auto [with_label, both] = entry.second;
    return std::abs((all * both) - (with_label * present)) >
           least_presence_correlation *
               std::sqrt(with_label * (all - with_label) * present * (all - present));
  });
}

/// Whether each value goes with one label, and each label with one value.
bool is_one_to_one(const std::vector<uint64_t>& values, const std::vector<uint64_t>& labels) {
  std::unordered_map<uint64_t, uint64_t> label_of;
  std::unordered_map<uint64_t, uint64_t> value_of;
  for (size_t i = 0; i < values.size(); ++i) {
    if (label_of.try_emplace(values[i], labels[i]).first->second != labels[i] ||
        value_of.try_emplace(labels[i], values[i]).first->second != values[i]) {
      return false;
    }
  }
  return label_of.size() > 1 && 2 * label_of.size() <= values.size();
}

bool lie_on_a_line(const std::vector<uint64_t>& values, const std::vector<uint64_t>& labels) {
  Moments x;
  Moments y;
  double deviation_products = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == no_id) continue;
    const double deviation = decode_number(values[i]) - x.mean;
    x.add({.count = 1, .mean = decode_number(values[i])});
    y.add({.count = 1, .mean = decode_number(labels[i])});
    deviation_products += deviation * (decode_number(labels[i]) - y.mean);
  }
  return x.count >= least_records_for_a_copy &&
         std::abs(deviation_products) >
             least_copy_correlation * std::sqrt(x.squared_deviations * y.squared_deviations) &&
         x.squared_deviations * y.squared_deviations > 0;
}

}  // namespace

LabelLeaks find_label_leaks(const Features::Spec& features, size_t label,
                            const TrainingRecords& records) {
  if (features.labels[label].is_multilabel()) return {};
  const std::vector<Feature>& inputs = features.inputs;
  const int64_t total = records.selection.size();
  const int64_t count =
      std::min({total, max_leak_sample_records, max_leak_sample_values / std::ssize(inputs)});
  std::vector<std::vector<uint64_t>> values(inputs.size());
  std::vector<uint64_t> labels;
  for (int64_t i = 0; i < count; ++i) {
    RecordCursor record = records.store.record(records.selection(i * total / count));
    if (record.take_is_bad()) continue;  // Skips a record that did not parse.
    for (size_t k = 0; k < inputs.size(); ++k) {
      values[k].push_back(take_single_value(inputs[k].column, record));
    }
    skip_to_label(features, label, record);
    labels.push_back(take_single_value(features.labels[label].column, record));
    if (labels.back() != no_id) continue;
    labels.pop_back();
    for (std::vector<uint64_t>& column : values) column.pop_back();
  }
  LabelLeaks leaks;
  // A model's only input is meant to predict the label, so it is never reported as a leak.
  if (labels.size() < least_records_for_a_copy || inputs.size() == 1) return leaks;
  for (size_t k = 0; k < inputs.size(); ++k) {
    const bool both_numbers = features.labels[label].task == Task::regression &&
                              inputs[k].column.kind == Column::Kind::number;
    if (is_one_to_one(values[k], labels) || (both_numbers && lie_on_a_line(values[k], labels))) {
      leaks.copies.push_back(k);
    } else if (presence_tells_label(values[k], labels)) {
      leaks.by_presence.push_back(k);
    }
  }
  return leaks;
}

}  // namespace edl
