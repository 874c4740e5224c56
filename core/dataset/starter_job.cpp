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

/// Columns whose role a list would change stay inferred.
std::vector<std::string> columns_of_type(const TrainingData& data, Feature::Type type,
                                         const std::vector<std::string>& ignored) {
  std::vector<std::string> titles;
  for (const Feature& feature : data.features.parts().inputs) {
    if (feature.type == type && feature.column.strict &&
        std::ranges::count(ignored, feature.title) == 0) {
      titles.push_back(feature.title);
    }
  }
  return titles.size() > max_written_columns ? std::vector<std::string>() : titles;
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
    add_list("numeric", columns_of_type(data_, Feature::Type::numeric, ignored),
             "Standardised. A missing number gets the mean.");
    add_list("categorical", columns_of_type(data_, Feature::Type::categorical, ignored),
             "Each value seen in training gets a learnt vector.");
    add_list("ids", columns_of_type(data_, Feature::Type::ids, ignored),
             "Too many values for a vocabulary: each is hashed, and gets a learnt vector.");
    add_list("ignore", ignored,
             "These look like a row id or a copy of the label. `key` copies a column into the "
             "predictions.");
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
  job += fmt::format("\n{}\n{}\n{}", model_section(data.features.parts()),
                     DataSection(stated, data).text(), train_section(data.train.records));
  if (data.train.records >= least_records_to_hold_out) {
    job += "\n[evaluation]\npatience = 5  # Stop after this many epochs with no better loss.\n";
  }
  return job;
}

}  // namespace edl
