#include "core/schema/schema.h"

#include <fmt/core.h>

namespace edl {

// The job key of a task's setting, such as `task.click.loss`. `table` is the NAME in [task.NAME],
// or empty for a job with no such tables, which keeps these settings in other sections.
std::string task_key(const std::string& table, std::string_view setting) {
  if (!table.empty()) return fmt::format("task.{}.{}", table, setting);
  if (setting == "type") return "data.task";
  if (setting == "threshold") return "predict.threshold";
  const bool is_of_model = setting == "loss" || setting == "metrics" || setting == "min_prediction";
  return fmt::format("{}.{}", is_of_model ? "model" : "data", setting);
}

// Where the outputs for a target (a label to predict) begin among all of the model's outputs.
int64_t Schema::first_output(size_t target) const {
  int64_t first = 0;
  for (size_t i = 0; i < target; ++i) first += targets[i].output_width();
  return first;
}

}  // namespace edl
