// Each class's weight in the loss. `stated` is the job's `class_weight`: "balanced" or a TOML table
// of weights. `totals` holds the summed weight of each class's training records.
// A label's `name` is the NAME of its [task.NAME] table, if any. Its `title` is its column's name.
#include "core/features/class_weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/features/column_values.h"

namespace edl {
namespace {

// Within these bounds, no weight overflows a float or rounds to 0 when divided by the mean weight.
constexpr double least_class_weight = 1e-9;
constexpr double max_class_weight = 1e9;

/// Returns NaN if `entry` is not a number.
double stated_weight(const config::Node& entry) {
  if (entry.kind == config::Node::Kind::integer) return static_cast<double>(entry.integer);
  return entry.kind == config::Node::Kind::real ? entry.real : NAN;
}

std::vector<double> weights_of_table(const config::Node& table, const LabelFeature& label) {
  // The setting's full job key, such as `task.NAME.class_weight`.
  const std::string key = task_key(label.name, "class_weight");
  const std::vector<std::string> classes =
      label.is_multilabel() ? std::vector<std::string>{"0", "1"} : label.classes;
  std::vector<double> weights(classes.size(), NAN);
  // Classes are matched by a hash of their normalised spelling, in which `1.0` is `1`.
  const auto id_of = [&](const std::string& name) { return value_id(label.column, name); };
  for (const config::Node& entry : table.children) {
    const auto found = std::ranges::find(classes, id_of(entry.name), id_of);
    if (found == classes.end()) {
      refuse_key(key,
                 fmt::format("`{}` names {}, which is not a class of {}", key,
                             backticked(entry.name), backticked(label.title)),
                 suggestion(entry.name, classes));
    }
    if (!std::isnan(std::exchange(weights[found - classes.begin()], stated_weight(entry)))) {
      refuse_key(key, fmt::format("`{}` names the class {} twice", key, backticked(*found)),
                 "keep one of its spellings");
    }
  }
  std::ranges::replace_if(weights, [](double weight) { return std::isnan(weight); }, 1);
  return weights;
}

}  // namespace

void check_class_weight(const config::Node& stated, const std::string& key, Problems& problems) {
  if (stated.kind != config::Node::Kind::table) {
    if (stated.kind == config::Node::Kind::string && lowercase(stated.text) == "balanced") return;
    problems.add_key_error(key, fmt::format("`{}` cannot be {}", key, config::describe(stated)),
                           R"(write "balanced", or a table of classes such as {yes = 5, no = 1})");
    return;
  }
  for (const config::Node& entry : stated.children) {
    const double weight = stated_weight(entry);
    if (weight >= least_class_weight && weight <= max_class_weight) continue;
    problems.add_key_error(key,
                           fmt::format("in `{}`, the weight of {} cannot be {}", key,
                                       backticked(entry.name), config::describe(entry)),
                           "give a number from 1e-9 to 1e9, and put a class with a dot in quotes");
  }
}

std::vector<float> class_weights(const config::Node& stated, const LabelFeature& label,
                                 std::span<const double> totals) {
  if (label.task == Task::regression) {
    const std::string key = task_key(label.name, "class_weight");
    refuse_key(
        key,
        fmt::format("`{}` needs classes, and {} is read as a number", key, backticked(label.title)),
        fmt::format("remove it, set `{}`, or weigh the records with `data.weight`",
                    task_key(label.name, "type")));
  }
  const double total = std::accumulate(totals.begin(), totals.end(), 0.0);
  std::vector<double> weights;
  if (stated.kind == config::Node::Kind::table) {
    weights = weights_of_table(stated, label);
  } else {
    // "balanced" gives each class the same total weight. A class with no training records gets the
    // average weight, 1, for use in the validation loss.
    const auto present_classes =
        static_cast<double>(std::ssize(totals) - std::ranges::count(totals, 0.0));
    for (const double class_total : totals)
      weights.push_back(class_total > 0 ? total / (present_classes * class_total) : 1);
  }
  const double mean =
      total > 0 ? std::inner_product(totals.begin(), totals.end(), weights.begin(), 0.0) / total
                : 1;
  return mapped(weights, [&](double weight) { return static_cast<float>(weight / mean); });
}

}  // namespace edl
