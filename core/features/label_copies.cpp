#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "core/features/column_warnings.h"

namespace edl {
namespace {

constexpr int64_t copy_sample_records = 2000;
constexpr int64_t copy_sample_values = 2'000'000;
constexpr size_t least_records_for_a_copy = 20;
constexpr double least_copy_correlation = 0.9995;

/// A single number's bits or a single id, and else `no_id`.
uint64_t take_single_value(const Column& column, RecordCursor& record) {
  constexpr uint64_t number_mark = uint64_t{1} << 32U;
  if (column.kind == Column::Kind::number && column.width == 1) {
    const auto number = record.take<float>();
    return std::isnan(number) ? no_id : number_mark | std::bit_cast<uint32_t>(number);
  }
  if ((column.kind == Column::Kind::category || column.kind == Column::Kind::id) && !column.list) {
    return record.take<uint64_t>();
  }
  record.skip(column);
  return no_id;
}

/// Whether each value goes with one label, and each label with one value.
bool pair_off(const std::vector<uint64_t>& values, const std::vector<uint64_t>& labels) {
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
  const auto number = [](uint64_t bits) {
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  };
  Moments x;
  Moments y;
  double products = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == no_id) continue;
    const double gap = number(values[i]) - x.mean;
    x.add({.count = 1, .mean = number(values[i])});
    y.add({.count = 1, .mean = number(labels[i])});
    products += gap * (number(labels[i]) - y.mean);
  }
  return x.count >= least_records_for_a_copy &&
         std::abs(products) >
             least_copy_correlation * std::sqrt(x.squared_deviations * y.squared_deviations) &&
         x.squared_deviations * y.squared_deviations > 0;
}

}  // namespace

std::vector<size_t> copies_of_label(const Features::Parts& features,
                                    const TrainingRecords& records) {
  const std::vector<Feature>& inputs = features.inputs;
  const int64_t total = records.selection.size();
  const int64_t count =
      std::min({total, copy_sample_records, copy_sample_values / std::ssize(inputs)});
  std::vector<std::vector<uint64_t>> values(inputs.size());
  std::vector<uint64_t> labels;
  for (int64_t i = 0; i < count; ++i) {
    RecordCursor record = records.store.record(records.selection(i * total / count));
    if (record.take_is_bad()) continue;
    for (size_t k = 0; k < inputs.size(); ++k) {
      values[k].push_back(take_single_value(inputs[k].column, record));
    }
    if (!features.weight.empty()) record.take<float>();
    labels.push_back(take_single_value(features.label.column, record));
  }
  std::vector<size_t> copies;
  // A lone feature that tells the label is what the user came to fit.
  if (labels.size() < least_records_for_a_copy || inputs.size() == 1) return copies;
  for (size_t k = 0; k < inputs.size(); ++k) {
    const bool both_numbers =
        features.label.task == Task::regression && inputs[k].column.kind == Column::Kind::number;
    if (pair_off(values[k], labels) || (both_numbers && lie_on_a_line(values[k], labels))) {
      copies.push_back(k);
    }
  }
  return copies;
}

}  // namespace edl
