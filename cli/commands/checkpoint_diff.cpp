// `edl checkpoint diff`: compares two models' weights. Like diff(1), exits with 1 if they differ.
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/formatting.h"
#include "cli/workspace/checkpoint_choice.h"
#include "core/base/text.h"
#include "core/checkpoint/diff.h"
#include "core/mirror/checkpoint_files.h"

namespace edl {
namespace {

Json difference_json(const Difference& difference) {
  Json json = {{"name", difference.name},
               {"kind", difference.is_table ? "table" : "tensor"},
               {"first_shape", or_null(difference.first_shape)},
               {"second_shape", or_null(difference.second_shape)}};
  if (difference.is_comparable) {
    json.update({{"common", difference.common_count},
                 {"changed", difference.changed_count},
                 {"largest_change", difference.largest_change}});
  }
  return json;
}

/// A difference is in a dense tensor, or in an embedding table, whose rows are matched by id.
std::string difference_text(const Difference& difference) {
  if (!difference.first_shape) return "only in the second";
  if (!difference.second_shape) return "only in the first";
  const Shape& first = *difference.first_shape;
  const Shape& second = *difference.second_shape;
  if (!difference.is_comparable) return shape_text(first) + " against " + shape_text(second);

  std::string text =
      fmt::format("{} of {} changed", with_commas(difference.changed_count),
                  counted(difference.common_count, difference.is_table ? "common row" : "number"));
  if (difference.changed_count > 0)
    text += fmt::format(", by up to {:.3g}", difference.largest_change);
  if (!difference.is_table) return text;
  for (const auto& [rows, side] : {std::pair(first.front(), "first"), {second.front(), "second"}}) {
    if (rows == difference.common_count) continue;
    text +=
        fmt::format("; {} only in the {}", counted(rows - difference.common_count, "row"), side);
  }
  return text;
}

class DiffCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    std::vector<Argument> arguments = {
        {"FIRST", &first_, "A checkpoint, a run or a safetensors file.", /*required=*/true},
        {"SECOND", &second_, "Another. The status is 1 when their weights differ.",
         /*required=*/true}};
    choice_.add_to(arguments);
    return arguments;
  }

  int run(Console& console) override {
    const std::unique_ptr<FileSystem> files = make_checkpoint_file_system();
    StoredModel first(*files, choice_.locate_weights(*files, first_, console));
    StoredModel second(*files, choice_.locate_weights(*files, second_, console));
    const std::vector<Difference> differences = diff_models(first, second);

    Json results = Json::array();
    std::vector<std::vector<std::string>> rows;
    for (const Difference& difference : differences) {
      results.push_back(difference_json(difference));
      rows.push_back({printable(difference.name), difference_text(difference)});
    }
    if (console.json()) {
      console.print_json({{"first", first.path()},
                          {"second", second.path()},
                          {"identical", differences.empty()},
                          {"differences", results}});
    } else {
      console.print(differences.empty() ? "the weights are identical\n" : aligned(rows));
    }
    return differences.empty() ? exit_done : exit_failed;
  }

 private:
  std::string first_;
  std::string second_;
  CheckpointArguments choice_;  // The flags that choose one of a run's checkpoints.
};

}  // namespace

std::unique_ptr<Command> make_checkpoint_diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace edl
