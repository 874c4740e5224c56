// Warns about data columns that train without an error but give a poor or misleading model.
// `seen` is always one column's statistics, in which `distinct` maps each category's hash (its
// `value_id`) to its text. A `title` is a column's name as the file spells it. A label's `name` is
// that of its task, or empty. `records.selection` is the records that training uses.
#include "core/features/column_warnings.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/column_match.h"
#include "core/features/column_values.h"
#include "core/features/label.h"

namespace edl {
namespace {

constexpr int64_t least_records_to_warn = 20;
constexpr size_t max_column_warnings = 12;

/// Normalises a category's text, so that letter case and a closing `.` or `!` make no difference.
std::string bare_spelling(const std::string& text) {
  std::string bare = normalized_column_name(text);
  while (bare.size() > 1 && (bare.ends_with('.') || bare.ends_with('!'))) bare.pop_back();
  return bare;
}

class ColumnChecker {
 public:
  ColumnChecker(const FittedColumns& columns, FittedFeatures& fitted)
      : columns_(columns),
        features_(columns.inferred.spec),
        stats_(columns.records.stats),
        fitted_(fitted) {}

  void warn_about_columns() {
    for (size_t i = 0; i < features_.labels.size(); ++i) {
      const ColumnStats& seen = label_stats(columns_.input, stats_, i);
      if (!features_.labels[i].is_multilabel()) check_label_varies(features_.labels[i], seen);
      check_classes(features_.labels[i], seen, columns_.feature_stats[features_.inputs.size() + i]);
    }
    check_validation_group();
    check_image_options();
    for (size_t i = 0; i < features_.inputs.size(); ++i) {
      const Feature& feature = features_.inputs[i];
      if (feature.column.is_id_sequence) check_sequence(stats_.columns[i]);
      // A column whose type the job states needs no further checks.
      if (!columns_.inferred.requests[i].is_type_inferred()) continue;
      if (feature.type == Feature::Type::numeric) check_numeric(feature, stats_.columns[i]);
      if (feature.column.is_timestamp) check_datetime(stats_.columns[i]);
      if (feature.column.kind == Column::Kind::category && !feature.column.splits_into_words)
        check_categorical(stats_.columns[i]);
    }
    if (!features_.image.shape.empty()) return;  // Data with images is not searched for leaks.
    for (size_t i = 0; i < features_.labels.size(); ++i) check_leaks(i);
  }

 private:
  void check_leaks(size_t index) {
    const LabelFeature& label = features_.labels[index];
    const std::string of_task = label.name.empty() ? "" : " of task " + backticked(label.name);
    const LabelLeaks leaks = find_label_leaks(features_, index, columns_.records);
    for (const size_t i : leaks.by_presence) {
      warn({.message = fmt::format("whether the column {} has a value gives the label{} away",
                                   backticked(features_.inputs[i].title), of_task),
            .hint = "if it is filled in only once the label is known, list it in `data.ignore`"});
    }
    for (const size_t i : leaks.copies) {
      mark_label_copy(features_.inputs[i].title, "looks like a copy of the label" + of_task,
                      "if it is not known when you predict, list it in `data.ignore`");
    }
  }

  void check_numeric(const Feature& feature, const ColumnStats& seen) {
    if (stray_values(feature.column, seen) > 0) {  // Values that did not parse as numbers.
      warn({.message =
                fmt::format("the column {} holds numbers and {}, such as {}: it stays numeric, "
                            "and words count as missing",
                            backticked(seen.title), counted(seen.non_numbers, "stray word"),
                            backticked(seen.first_non_number)),
            .hint = "add the word to `data.missing_values`, or list the column in "
                    "`data.categorical`; in `data.numeric`, a word makes a bad record",
            .place = seen.first_non_number_place});
    }
  }

  void check_sequence(const ColumnStats& seen) {
    if (seen.multi_value_cells > 0 || columns_.records.selection.size() < least_records_to_warn)
      return;
    warn({.message = fmt::format("the sequence {} has at most one item in every record",
                                 backticked(seen.title)),
          .hint = fmt::format("if its fields hold several, say what stands between them in {}",
                              backticked("features." + seen.name + ".separator"))});
  }

  void check_datetime(const ColumnStats& seen) {
    if (seen.non_times == 0) return;
    warn({.message = fmt::format(
              "the column {} holds dates or times, and {} that count as missing, such as {}",
              backticked(seen.title), counted(seen.non_times, "other value"),
              backticked(seen.first_non_time)),
          .hint = fmt::format("add them to `data.missing_values`, or give their pattern in {}",
                              backticked("features." + seen.name + ".format"))});
  }

  void check_categorical(const ColumnStats& seen) {
    const auto distinct = std::ssize(seen.distinct);
    const int64_t values = seen.numbers + seen.non_numbers;
    // Most values are numbers, and at most half of the distinct values are words.
    const bool few_words =
        seen.numbers > seen.non_numbers && seen.non_numbers > 0 &&
        std::ranges::count_if(seen.distinct,
                              [](const auto& entry) { return !parse_number(entry.second); }) *
                2 <=
            distinct;
    // `distinct` is 0 if the column had too many distinct values to keep.
    if (few_words ||
        (is_number_with_unit(seen.first_non_number) && (distinct > 10 || distinct == 0))) {
      warn({.message = fmt::format("the column {} looks numeric, and is read as categories because "
                                   "of words such as {}",
                                   backticked(seen.title), backticked(seen.first_non_number)),
            .hint = "set `data.missing_values` or `data.decimal`, or take the units out; listing "
                    "it in `data.categorical` says that it is right",
            .place = seen.first_non_number_place});
    } else if (values >= least_records_to_warn && 10 * distinct > 9 * values) {
      warn({.message =
                fmt::format("the column {} has {} in {}, which a model can only learn by heart",
                            backticked(seen.title), counted(distinct, "distinct value"),
                            counted(values, "record")),
            .hint = "name it in `data.key` or `data.ignore`; listing it in `data.categorical` says "
                    "that it is right"});
    } else {
      check_spellings(seen, "correct the spelling, if they mean the same");
    }
  }

  void check_spellings(const ColumnStats& seen, const std::string& hint) {
    // A larger vocabulary may hold codes that rightly differ only in letter case.
    constexpr size_t max_checked_spellings = 200;
    if (seen.distinct.size() > max_checked_spellings) return;
    std::map<std::string, std::vector<std::string>> spellings;
    for (const auto& [id, text] : seen.distinct) spellings[bare_spelling(text)].push_back(text);
    for (auto& [bare, texts] : spellings) {
      if (texts.size() < 2 || bare.size() < 2) continue;
      std::ranges::sort(texts);
      warn({.message = fmt::format("the column {} has {} as different values",
                                   backticked(seen.title), listed(texts)),
            .hint = hint});
      return;
    }
  }

  void check_label_varies(const LabelFeature& label, const ColumnStats& seen) {
    const bool is_constant = label.task == Task::regression ? seen.range.least == seen.range.most
                                                            : seen.distinct.size() == 1;
    if (!is_constant || columns_.records.selection.size() < least_records_to_warn) return;
    warn({.message = fmt::format("the label {} is the same in every record, so there is nothing "
                                 "to learn",
                                 backticked(label.title)),
          .hint = fmt::format(
              "check that `{}` names the right column{}", task_key(label.name, "label"),
              label.name.empty() ? ""
                                 : "; an empty field is a missing label, and no negative one")});
  }

  void check_validation_group() {
    const std::string& stated = columns_.input.options.validation_group;
    if (stated.empty()) return;
    const std::string group = resolve_column(stated, columns_.input.file_info.columns);
    const auto feature = std::ranges::find_if(
        features_.inputs, [&](const Feature& input) { return input.column.name == group; });
    if (feature == features_.inputs.end()) return;
    warn({.message = fmt::format("the column {} is both `data.validation_group` and a feature, so "
                                 "validation has only values of it that training never saw",
                                 backticked(feature->title)),
          .hint = "unless it means something for a new group, list it in `data.ignore` instead"});
  }

  /// `seen` also covers the held-out records, and `trained` only those that training uses.
  void check_classes(const LabelFeature& label, const ColumnStats& seen,
                     const FeatureStats& trained) {
    if (label.task == Task::regression) return;
    const std::string label_map = backticked(task_key(label.name, "label_map"));
    const size_t before = fitted_.warnings.size();
    check_spellings(seen, "if they mean the same, merge them with " + label_map);
    if (fitted_.warnings.size() > before) return;
    const std::unordered_map<uint64_t, int64_t>& counts = trained.counts;
    std::vector<std::string> rare;
    for (const std::string& name : label.classes) {
      const auto found = counts.find(value_id(label.column, name));
      if (seen.distinct.contains(value_id(label.column, name)) &&
          (found == counts.end() || found->second == 1)) {
        rare.push_back(name);
      }
    }
    if (rare.empty() || columns_.records.selection.size() < least_records_to_warn) return;
    warn({.message = fmt::format("the label {} has at most one training record for {}",
                                 backticked(label.title), listed(rare)),
          .hint = "if that is a slip, correct it or rename it with " + label_map});
  }

  void check_image_options() const {
    if (!is_set(columns_.input.options.image) || !features_.image.shape.empty()) return;
    refuse_key("data.image",
               "[data.image] has no effect, since the data holds no images of that size",
               "remove it, or set `size` so that it covers the numeric columns exactly");
  }

  void mark_label_copy(const std::string& title, std::string_view finding, std::string hint) {
    fitted_.suspected_label_copies.push_back(title);
    warn({.message = fmt::format("the column {} {}", backticked(title), finding),
          .hint = std::move(hint)});
  }

  void warn(Diagnostic warning) {
    warning.code = "suspect_data";
    if (++warning_count_ <= max_column_warnings) fitted_.warnings.push_back(std::move(warning));
    if (warning_count_ != max_column_warnings + 1) return;
    fitted_.warnings.push_back({.code = "suspect_data",
                                .message = "more columns look suspect than are shown",
                                .hint = "settle those above, and run again"});
  }

  const FittedColumns& columns_;
  const Features::Spec& features_;  // The fitted inputs, labels and image input.
  const DataStats& stats_;
  FittedFeatures& fitted_;
  size_t warning_count_ = 0;
};

}  // namespace

void warn_about_columns(const FittedColumns& columns, FittedFeatures& fitted) {
  ColumnChecker(columns, fitted).warn_about_columns();
}

}  // namespace edl
