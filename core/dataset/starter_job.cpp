// Writes the commented TOML job file of `edl init`, from the job keys that the user gave or edl
// chose, and the column types that were inferred from the data.
#include "core/dataset/starter_job.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/features/stored_labels.h"

namespace edl {
namespace {

/// A longer list of columns is left out of the job file.
constexpr size_t max_written_columns = 60;

constexpr std::array<std::pair<std::string_view, std::string_view>, 8> key_comments = {
    {{"def", "`edl models` lists the others."},
     {"loss", "For a label with a long tail."},
     {"min_prediction", "The label was never negative."},
     {"task", "`binary`, `multiclass` or `regression`."},
     {"validation_fraction", "Held out to score the model. Or name a file in `validation`."},
     {"minibatch_size", "A step takes two of them."},
     {"epochs", "The most passes over the records."},
     {"patience", "Stop after this many evaluations with no better loss."}}};

std::string toml_list(const std::vector<std::string>& names) {
  return config::to_inline_toml(config::Node::of_array(mapped(names, config::Node::of_string)));
}

std::string commented_keys(const config::Node& section) {
  std::string text;
  for (const config::Node& entry : section.children) {
    text += fmt::format("{} = {}", entry.name, config::to_inline_toml(entry));
    for (const auto& [key, comment] : key_comments) {
      if (key == entry.name) text += fmt::format("  # {}", comment);
    }
    text += '\n';
  }
  return text;
}

/// The value of the job key `features.NAME.type` that reproduces `feature`, or "" if stating a type
/// would change how the column is read.
std::string_view stated_type_of(const Feature& feature) {
  // If the column reads unparsable values as missing, stating its type would make them errors.
  if (!feature.column.refuses_unfit_values) return "";
  if (feature.column.splits_into_words) return "text";
  if (feature.type == Feature::Type::numeric) return "numeric";
  if (feature.type == Feature::Type::datetime) return "datetime";
  if (feature.type == Feature::Type::categorical) return "categorical";
  return feature.type == Feature::Type::ids ? "ids" : "";
}

std::vector<std::string> columns_of_type(const TrainingData& data, std::string_view type) {
  std::vector<std::string> titles;
  for (const Feature& feature : data.features.spec().inputs) {
    if (stated_type_of(feature) == type && feature.column.separator.empty()) {
      titles.push_back(feature.title);  // The column's name, as the file spells it.
    }
  }
  return titles.size() > max_written_columns ? std::vector<std::string>() : titles;
}

std::string toml_text(const std::string& text) {
  return config::to_inline_toml(config::Node::of_string(text));
}

/// A [features.NAME] table for each column with a date format or a list separator.
std::string feature_sections(const Features::Spec& features) {
  std::string text;
  for (const Feature& feature : features.inputs) {
    if (!feature.column.date_format.empty()) {
      text += fmt::format("\n[features.{}]\nformat = {}\n", toml_text(feature.title),
                          toml_text(feature.column.date_format));
    }
    if (feature.column.separator.empty() || stated_type_of(feature).empty()) continue;
    text += fmt::format("\n[features.{}]\ntype = \"{}\"\nseparator = {}  # Each field is a list.\n",
                        toml_text(feature.title), stated_type_of(feature),
                        toml_text(feature.column.separator));
  }
  return text;
}

/// Writes [data]: the job keys in `stated`, and then the inferred ones that `stated` lacks.
class DataSection {
 public:
  DataSection(const config::Node& stated, const TrainingData& data)
      : stated_(stated), data_(data) {}

  std::string text() {
    const Features::Spec& features = data_.features.spec();
    text_ = "[data]\n" + commented_keys(stated_);
    // A label has a name only if it comes from a [task.NAME] table.
    if (features.labels.size() == 1 && features.labels.front().name.empty()) {
      add("task", fmt::format("\"{}\"", task_type(features.labels.front())),
          "`binary`, `multiclass` or `regression`.");
    }
    if (features.image.shape.empty()) add_column_keys();
    return text_;
  }

 private:
  void add_column_keys() {
    add_list("numeric", columns_of_type(data_, "numeric"),
             "Standardised. Booleans are 1 and 0. A missing number gets the mean, and is marked.");
    add_list("categorical", columns_of_type(data_, "categorical"),
             "Each value seen in training gets a learnt vector.");
    add_list("ids", columns_of_type(data_, "ids"),
             "Too many values for a vocabulary: each is hashed, and gets a learnt vector.");
    add_list("datetime", columns_of_type(data_, "datetime"),
             "Each gives a trend, and the hour, weekday, month and day.");
    add_list("text", columns_of_type(data_, "text"), "Each is a bag of words.");
    const Features::Spec& features = data_.features.spec();
    if (!features.record_id_columns.empty()) {
      add("key", toml_text(features.record_id_columns[0]),
          "It names each record: it is copied into the predictions, and is no feature.");
    }
    if (features.ignored.size() <= max_written_columns) {
      add_list("ignore", features.ignored,
               stated_.find("validation_group") == nullptr
                   ? "These hold no values, or look like a row id."
                   : "The column of `validation_group`, and any that are empty or like a row id.");
    }
  }

  void add_list(std::string_view key, const std::vector<std::string>& names,
                std::string_view comment) {
    if (!names.empty()) add(key, toml_list(names), comment);
  }

  void add(std::string_view key, std::string_view value, std::string_view comment) {
    if (stated_.find(key) == nullptr) text_ += fmt::format("# {}\n{} = {}\n", comment, key, value);
  }

  const config::Node& stated_;
  const TrainingData& data_;
  std::string text_;
};

}  // namespace

std::string starter_job(const config::Node& job, const TrainingData& data) {
  std::string text = as_comment(fmt::format(
      "A job for `edl train`. `edl check` shows every key, and what it would train.\ndata: {}\n{}",
      data.train.summary, data.features.summary()));
  const auto add_section = [&](std::string_view name) {
    if (const config::Node* section = job.find(name)) {
      text += fmt::format("\n[{}]\n{}", name, commented_keys(*section));
    }
  };
  add_section("model");
  text +=
      '\n' + DataSection(*job.find("data"), data).text() + feature_sections(data.features.spec());
  if (const config::Node* tasks = job.find("task")) {
    for (const config::Node& task : tasks->children) {
      text += fmt::format("\n[task.{}]\n{}", task.name, commented_keys(task));
    }
  }
  for (const std::string_view name : {"train", "optimizer", "evaluation"}) add_section(name);
  return text;
}

}  // namespace edl
