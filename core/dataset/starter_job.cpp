#include "core/dataset/starter_job.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {
namespace {

constexpr size_t max_written_columns = 60;
constexpr int64_t least_records_to_hold_out = 10;
constexpr int64_t wanted_starter_steps = 1500;
constexpr int64_t max_starter_epochs = 30;

std::string toml_list(const std::vector<std::string>& names) {
  std::vector<config::Node> items;
  items.reserve(names.size());
  for (const std::string& name : names) items.push_back(config::Node::of_string(name));
  return config::to_inline_toml(config::Node::of_array(std::move(items)));
}

std::string model_section(const Features::Parts& features) {
  const Shape& image = features.image.shape;
  std::string_view model = image.empty() ? "mlp" : "cifar10";
  if (!image.empty() && image[2] == 1 && std::max(image[0], image[1]) <= 32) model = "mnist";
  return fmt::format("[model]\ndef = \"{}\"  # `edl models` lists the others.\n", model);
}

/// The value of `features.NAME.type` that gives the feature, or "" where stating one would change
/// how the column is read.
std::string_view stated_type_of(const Feature& feature) {
  if (!feature.column.strict) return "";
  if (feature.column.words) return "text";
  if (feature.type == Feature::Type::numeric) return "numeric";
  if (feature.type == Feature::Type::datetime) return "datetime";
  if (feature.type == Feature::Type::categorical) return "categorical";
  return feature.type == Feature::Type::ids ? "ids" : "";
}

std::vector<std::string> columns_of_type(const TrainingData& data, std::string_view type,
                                         const std::vector<std::string>& ignored) {
  std::vector<std::string> titles;
  for (const Feature& feature : data.features.parts().inputs) {
    if (stated_type_of(feature) == type && feature.column.separator.empty() &&
        std::ranges::count(ignored, feature.title) == 0) {
      titles.push_back(feature.title);
    }
  }
  return titles.size() > max_written_columns ? std::vector<std::string>() : titles;
}

std::string toml_text(const std::string& text) {
  return config::to_inline_toml(config::Node::of_string(text));
}

/// A table for each column that holds lists with a separator.
std::string feature_sections(const Features::Parts& features) {
  std::string text;
  for (const Feature& feature : features.inputs) {
    if (!feature.column.format.empty()) {
      text += fmt::format("[features.{}]\nformat = {}\n\n", toml_text(feature.title),
                          toml_text(feature.column.format));
    }
    if (feature.column.separator.empty() || stated_type_of(feature).empty()) continue;
    text += fmt::format("[features.{}]\ntype = \"{}\"\nseparator = {}  # Each field is a list.\n\n",
                        toml_text(feature.title), stated_type_of(feature),
                        toml_text(feature.column.separator));
  }
  return text;
}

class DataSection {
 public:
  DataSection(const config::Node& stated, const TrainingData& data)
      : stated_(stated), data_(data) {}

  std::string text() {
    const Features::Parts& features = data_.features.parts();
    text_ = "[data]\n" + config::to_toml(without_tables(stated_));
    add("task", fmt::format("\"{}\"", task_name(features.label.task)),
        "`binary`, `multiclass` or `regression`.");
    if (stated_.find("validation") == nullptr && data_.train.records >= least_records_to_hold_out) {
      add("validation_fraction", data_.train.records > 100'000 ? "0.05" : "0.2",
          "The share of the records that is held out to score the model. Or name a file in "
          "`validation`.");
    }
    if (features.image.shape.empty()) add_roles();
    for (const config::Node& entry : stated_.children) {
      if (entry.kind != config::Node::Kind::table) continue;
      text_ += fmt::format("{} = {}\n", entry.name, config::to_inline_toml(entry));
    }
    return text_;
  }

 private:
  static config::Node without_tables(config::Node table) {
    std::erase_if(table.children, [](const config::Node& entry) {
      return entry.kind == config::Node::Kind::table;
    });
    return table;
  }

  void add_roles() {
    std::vector<std::string> ignored;
    if (data_.suspects.size() < data_.features.parts().inputs.size()) ignored = data_.suspects;
    add_list("numeric", columns_of_type(data_, "numeric", ignored),
             "Standardised. Booleans are 1 and 0. A missing number gets the mean, and is marked.");
    add_list("categorical", columns_of_type(data_, "categorical", ignored),
             "Each value seen in training gets a learnt vector.");
    add_list("ids", columns_of_type(data_, "ids", ignored),
             "Too many values for a vocabulary: each is hashed, and gets a learnt vector.");
    add_list("datetime", columns_of_type(data_, "datetime", ignored),
             "Each gives a trend, and the hour, weekday, month and day.");
    add_list("text", columns_of_type(data_, "text", ignored), "Each is a bag of words.");
    const Features::Parts& features = data_.features.parts();
    if (!features.key.empty()) {
      add("key", toml_text(features.key[0]),
          "It names each record: it is copied into the predictions, and is no feature.");
    }
    if (features.ignored.size() <= max_written_columns)
      std::ranges::copy(features.ignored, std::back_inserter(ignored));
    add_list("ignore", ignored,
             "These hold no values, or look like a row id or a copy of the label.");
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

/// Few records get small minibatches and many passes, so that the model takes enough steps.
std::string train_section(int64_t records) {
  int64_t minibatch_size = records < 2000 ? 16 : 64;
  if (records > 500'000) minibatch_size = 256;
  const int64_t steps_per_epoch = ceil_div(records, 2 * minibatch_size);
  const int64_t epochs =
      std::min(ceil_div(wanted_starter_steps, steps_per_epoch), max_starter_epochs);
  return fmt::format(
      "[train]\nminibatch_size = {}  # A step takes two of them.\nepochs = {}  # Passes over the "
      "records.\n",
      minibatch_size, epochs);
}

}  // namespace

std::string starter_job(const config::Node& stated, const TrainingData& data) {
  std::string job = as_comment(fmt::format(
      "A job for `edl train`. `edl check` shows every key, and what it would train.\ndata: {}\n{}",
      data.train.summary, data.features.summary()));
  job += fmt::format("\n{}\n{}\n{}{}", model_section(data.features.parts()),
                     DataSection(stated, data).text(), feature_sections(data.features.parts()),
                     train_section(data.train.records));
  if (data.train.records >= least_records_to_hold_out) {
    job += "\n[evaluation]\npatience = 5  # Stop after this many epochs with no better loss.\n";
  }
  return job;
}

}  // namespace edl
