// Infers from a label column's statistics whether the task is regression or classification, and
// what its classes are. `ModelNeeds` is what the model requires of its data, and `seen` holds the
// column's statistics. A column's `title` is its name as the file spells it. A label's or task's
// `name` is the NAME of its [task.NAME] table in the job, and is empty without such tables.
#include "core/features/label.h"

#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/features/column_values.h"

namespace edl {
namespace {

/// A label of whole numbers with more distinct values than this is taken for a regression target.
constexpr size_t max_inferred_number_classes = 20;

/// The number of classes that the model fixes. It applies only to a job without [task] tables.
std::optional<int64_t> fixed_class_count(const TaskOptions& options, const ModelNeeds& needs) {
  return options.name.empty() ? needs.fixed_class_count : std::nullopt;
}

bool is_classification(const TaskOptions& options, const ModelNeeds& needs, const ColumnStats& seen,
                       bool has_images) {
  if (!options.type.empty()) return options.type != "regression";
  if (fixed_class_count(options, needs) || !options.positive_label.empty() ||
      !is_mostly_numbers(seen))
    return true;
  if (seen.too_many_distinct || seen.has_fractions) return false;
  if (seen.money_or_percent_values > 0 && seen.distinct.size() > 2) return false;
  if (has_images) return true;
  const size_t distinct = seen.distinct.size();
  if (distinct == 1) return std::abs(seen.range.most) <= 1;
  // Classes repeat, so a handful of records whose labels mostly differ suggest regression.
  return distinct == 2 || (distinct <= max_inferred_number_classes &&
                           seen.numbers + seen.non_numbers >= 2 * static_cast<int64_t>(distinct));
}

/// Sorts numbers and booleans by value, and puts them before words.
std::vector<std::string> sorted_classes(const Column& column, const ColumnStats& seen) {
  auto classes = mapped(seen.distinct, [](const auto& entry) { return entry.second; });
  std::ranges::sort(classes, {}, [&](const std::string& name) {
    std::string scratch;
    const std::optional<double> number = parse_double(normalized_value(column, name, scratch));
    return std::tuple(!number, number.value_or(0), std::string_view(name));
  });
  return classes;
}

/// Returns K if the labels of images are 0 to K - 1, apart from one or two values far above, which
/// are taken for mistakes.
std::optional<int64_t> classes_below_outliers(const ColumnStats& seen) {
  constexpr int64_t least_classes = 3;
  // A small sample of a ten-class data set may skip classes, so a label below 10 is no outlier.
  constexpr int64_t ten_classes = 10;
  int64_t count = 0;
  while (seen.distinct.contains(category_id(std::to_string(count)))) ++count;
  const int64_t outliers = std::ssize(seen.distinct) - count;
  if (count < least_classes || outliers == 0 || outliers > 2) return std::nullopt;
  const int64_t least_outlier =
      count <= 2 * ten_classes ? std::max(ten_classes, count + 1) : 2 * count;
  for (int64_t label = count; label < least_outlier; ++label) {
    if (seen.distinct.contains(category_id(std::to_string(label)))) return std::nullopt;
  }
  return seen.range.least < 0 ? std::nullopt : std::optional(count);
}

/// The classes "0" to "K - 1", for whole-number labels when the model or `classes_below_outliers`
/// gives K. Empty if the data's distinct labels are to be the classes instead: for example, if
/// there are exactly K and they are consecutive, such as 1 to K.
std::vector<std::string> numbered_classes(const TaskOptions& options, const ModelNeeds& needs,
                                          const ColumnStats& seen, bool has_images) {
  if (seen.non_numbers > 0 || seen.has_fractions) return {};
  std::optional<int64_t> count = fixed_class_count(options, needs);
  if (!count && has_images && options.type.empty()) count = classes_below_outliers(seen);
  if (!count) return {};
  const bool consecutive = seen.range.most - seen.range.least == static_cast<double>(*count - 1);
  if (std::ssize(seen.distinct) == count && (consecutive || count == 2)) return {};
  std::vector<std::string> classes(*count);
  for (int64_t i = 0; i < *count; ++i) classes[i] = std::to_string(i);
  return classes;
}

/// Adds the other class when the data holds only one label of a binary task.
void add_absent_binary_class(std::vector<std::string>& classes, const std::string& positive) {
  const std::optional<float> only = parse_number(classes[0]);
  if (!positive.empty() && category_id(positive) != category_id(classes[0])) {
    classes.push_back(positive);
  } else if (only == 1) {
    classes.insert(classes.begin(), "0");
  } else if (only == 0 || only == -1) {
    classes.emplace_back("1");
  }
}

void put_positive_last(const std::string& positive, LabelFeature& label) {
  const auto id_of = [&](const std::string& name) { return value_id(label.column, name); };
  const auto found = std::ranges::find(label.classes, id_of(positive), id_of);
  if (label.task != Task::binary || found == label.classes.end()) {
    refuse_key(task_key(label.name, "positive_label"),
               fmt::format("{} is not one of two classes: the labels are {}", backticked(positive),
                           listed(label.classes)),
               fmt::format("name one of two labels; `{}` can merge more into two",
                           task_key(label.name, "label_map")));
  }
  std::iter_swap(found, label.classes.end() - 1);
}

void check_class_count(const TaskOptions& options, const ModelNeeds& needs,
                       const LabelFeature& label) {
  const int64_t count = std::ssize(label.classes);
  const std::string found = fmt::format("the label {} has {}: {}", backticked(label.title),
                                        counted(count, "class"), listed(label.classes));
  if (count < 2) {
    refuse_key(task_key(label.name, "label"), found,
               "a model needs records of at least two classes to learn from");
  }
  if (options.type == "binary" && count > 2) {
    refuse_key(task_key(label.name, "type"), "the task is binary, and " + found,
               fmt::format("merge them into two with `{}`, or set `{}` to \"multiclass\"",
                           task_key(label.name, "label_map"), task_key(label.name, "type")));
  }
  if (fixed_class_count(options, needs) && count != *fixed_class_count(options, needs)) {
    refuse_key(
        "model.def",
        fmt::format("the model has {}, and {}",
                    counted(*fixed_class_count(options, needs), "class"), found),
        needs.onnx_inputs.empty()
            ? "set the number of classes in `model.params`"
            : "export the module with an output for each class; a regression needs one output");
  }
}

}  // namespace

// The statistics of task `index`'s label. Tasks that share a column each have their own entry.
const ColumnStats& label_stats(const SchemaInferenceInput& input, const DataStats& stats,
                               size_t index) {
  const std::string& name = input.labels[index].label;
  auto seen = std::ranges::find(stats.columns, name, &ColumnStats::name);
  for (const TaskOptions& earlier : std::span(input.labels).first(index)) {
    if (earlier.label == name)
      seen = std::ranges::find(seen + 1, stats.columns.end(), name, &ColumnStats::name);
  }
  return *seen;
}

// With `reads_money_and_lists`, a column reads `$1,200` as a number and `['a', 'b']` as a list.
LabelFeature infer_label(const TaskOptions& options, const ModelNeeds& needs,
                         const ColumnStats& seen, bool has_images) {
  if (options.type == "multilabel") {
    return {.name = options.name,
            .title = seen.title,
            .column = {.name = seen.name,
                       .kind = Column::Kind::category,
                       .is_list = true,
                       .separator = options.separator,
                       .reads_money_and_lists = true},
            .task = Task::binary};
  }
  LabelFeature label{
      .name = options.name,
      .title = seen.title,
      .column = {.name = seen.name, .kind = Column::Kind::number, .reads_money_and_lists = true}};
  label.column.stores_doubles = !is_classification(options, needs, seen, has_images);
  if (label.column.stores_doubles) return label;  // A regression.
  label.column.reads_boolean_words = holds_boolean_words(seen);
  label.column.kind = Column::Kind::category;
  label.task = Task::multiclass;
  const std::vector<std::string> numbered = numbered_classes(options, needs, seen, has_images);
  // If some label lies outside the classes 0 to K - 1, they are set now, so that reading the data
  // reports that label as invalid. Otherwise `fit_classes` sets them later.
  if (seen.range.least < 0 || seen.range.most >= static_cast<double>(numbered.size())) {
    label.classes = numbered;
  }
  return label;
}

void fit_classes(const TaskOptions& options, const ModelNeeds& needs, const ColumnStats& seen,
                 LabelFeature& label) {
  if (seen.numbers + seen.non_numbers == 0 && seen.distinct.empty() && !seen.too_many_distinct) {
    const std::string key = task_key(label.name, "label");
    refuse_key(key, fmt::format("no record has a value of the label {}", backticked(label.title)),
               fmt::format("check that `{}` names the right column", key));
  }
  if (label.task == Task::regression) return;
  if (seen.too_many_distinct) {
    refuse_key(task_key(label.name, "label"),
               fmt::format("the classes of the label {} pass the limit of {}",
                           backticked(label.title), seen.exceeded_limit_text()),
               label.is_multilabel()
                   ? "check that it is the right column, and how its labels are separated"
                   : fmt::format("check that it is the right column, or set `{}` to \"regression\"",
                                 task_key(label.name, "type")));
  }
  if (label.is_multilabel()) {
    label.classes = sorted_classes(label.column, seen);
    return;
  }
  if (label.classes.empty())
    label.classes = numbered_classes(options, needs, seen, /*has_images=*/false);
  if (label.classes.empty()) label.classes = sorted_classes(label.column, seen);
  if (label.classes.size() == 1) add_absent_binary_class(label.classes, options.positive_label);
  // A warm start takes its classes from the checkpoint, so its data may have only one. A
  // placeholder second class gets such data past the check below.
  if (label.classes.size() == 1 && needs.has_checkpoint_classes)
    label.classes.push_back("not " + label.classes[0]);
  check_class_count(options, needs, label);
  if (label.classes.size() == 2 && options.type != "multiclass") label.task = Task::binary;
  const auto is_class = [&](size_t position, std::string_view name) {
    return category_id(label.classes[position]) == category_id(name);
  };
  label.column.reads_boolean_words |=
      label.classes.size() == 2 && is_class(0, "0") && is_class(1, "1");
  if (!options.positive_label.empty()) put_positive_last(options.positive_label, label);
}

}  // namespace edl
