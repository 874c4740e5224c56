#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/formatting.h"
#include "cli/workspace/checkpoint_choice.h"
#include "core/base/text.h"
#include "core/checkpoint/stored_model.h"
#include "core/mirror/checkpoint_files.h"
#include "core/table/slab.h"

namespace edl {
namespace {

using TextRows = std::vector<std::vector<std::string>>;

/// The size of an embedding table. In a safetensors file, which has no manifest, a row is an 8-byte
/// id and its 4-byte weights. A checkpoint adds the row's optimizer state and version.
int64_t stored_table_bytes(const StoredModel& stored, const StoredTable& table) {
  const std::optional<Manifest>& manifest = stored.manifest();
  if (!manifest) return table.rows * (8 + (4 * table.dim));
  return table.rows *
         RowShape{table.dim, std::ssize(manifest->table_optimizer.state_variables)}.bytes();
}

/// A model version is a count of training steps. `written_bytes` leaves out the files that are
/// linked from older checkpoints.
Json inspection_json(StoredModel& stored) {
  Json result = {{"path", stored.path()}};
  if (const std::optional<Manifest>& manifest = stored.manifest()) {
    const TrainingState& state = manifest->state;
    result.update({{"format_version", manifest->format_version},
                   {"model_version", state.version},
                   {"parameters", manifest->parameters},
                   {"weights_digest", manifest->weights_digest},
                   {"records_trained", state.records_trained},
                   {"optimizer", manifest->dense_optimizer.name},
                   {"bytes", manifest->bytes()},
                   {"written_bytes", manifest->written_bytes()},
                   {"evaluated_version", or_null(state.evaluated_version)},
                   {"metrics", metrics_json(state.metrics)},
                   {"best_version", or_null(state.best_version)},
                   {"job", manifest->provenance.job}});
  } else {
    result["weights_digest"] = or_null(stored.compute_digest());
  }
  result["tensors"] = Json::array();
  for (const TensorEntry& tensor : stored.tensors()) {
    result["tensors"].push_back(
        {{"name", tensor.name}, {"shape", tensor.shape}, {"dtype", tensor.dtype}});
  }
  result["tables"] = Json::array();
  // "waiting" counts the ids seen too seldom to have a row yet, and "expired" the rows that were
  // dropped after going unused for too many steps.
  for (const StoredTable& table : stored.tables()) {
    result["tables"].push_back({{"name", table.name},
                                {"rows", table.rows},
                                {"waiting", table.waiting},
                                {"expired", table.expired},
                                {"dim", table.dim},
                                {"bytes", stored_table_bytes(stored, table)}});
  }
  return result;
}

TextRows manifest_rows(const Manifest& manifest) {
  const TrainingState& state = manifest.state;
  TextRows rows = {{"model version", with_commas(state.version)},
                   {"records trained", with_commas(state.records_trained)},
                   {"parameters", with_commas(manifest.parameters)},
                   {"optimizer", printable(manifest.dense_optimizer.name)},
                   {"weights digest", printable(manifest.weights_digest)},
                   {"size", byte_size(manifest.bytes())},
                   {"newly written", byte_size(manifest.written_bytes())},
                   {"format version", with_commas(manifest.format_version)}};
  if (state.best_version) rows.push_back({"best version", with_commas(*state.best_version)});
  if (state.evaluated_version) {
    rows.push_back({"evaluated at", "version " + with_commas(*state.evaluated_version)});
  }
  for (const auto& [name, value] : state.metrics) {
    rows.push_back({printable(name), metric_text(value)});
  }
  return rows;
}

std::string inspection_text(StoredModel& stored) {
  TextRows facts;
  if (const std::optional<Manifest>& manifest = stored.manifest()) {
    facts = manifest_rows(*manifest);
  } else if (const auto digest = stored.compute_digest()) {
    facts = {{"weights digest", *digest}};
  }
  facts.insert(facts.begin(), {"path", printable(short_path(stored.path()))});

  TextRows tensors = {{"tensor", "shape", "dtype"}};
  for (const TensorEntry& tensor : stored.tensors()) {
    tensors.push_back({printable(tensor.name), shape_text(tensor.shape), tensor.dtype});
  }
  TextRows tables = {{"table", "rows", "dim", "size", "waiting", "expired"}};
  for (const StoredTable& table : stored.tables()) {
    tables.push_back({printable(table.name), with_commas(table.rows), with_commas(table.dim),
                      byte_size(stored_table_bytes(stored, table)), with_commas(table.waiting),
                      with_commas(table.expired)});
  }

  std::string text = aligned(facts);
  if (tensors.size() > 1) text += "\n" + aligned(tensors);
  if (tables.size() > 1) text += "\n" + aligned(tables);
  return text;
}

class InspectCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    std::vector<Argument> arguments = {
        {"PATH", &paths_, "Checkpoints, runs or safetensors files.", /*required=*/true}};
    choice_.add_to(arguments);
    return arguments;
  }

  int run(Console& console) override {
    Json results = Json::array();
    std::string text;
    for (const std::string& path : paths_) {
      // Each path gets a new FileSystem, since a FileSystem keeps a descriptor open for every
      // checkpoint that it locates.
      const std::unique_ptr<FileSystem> files = make_checkpoint_file_system();
      // `locate_weights` also accepts a lone safetensors file, which has no versions to choose.
      StoredModel stored(*files, choice_.any_given()
                                     ? choice_.locate(*files, path, console).folder
                                     : choice_.locate_weights(*files, path, console));
      if (console.json()) {
        results.push_back(inspection_json(stored));
      } else {
        text += (text.empty() ? "" : "\n") + inspection_text(stored);
      }
    }
    if (console.json()) {
      console.print_json(results.size() == 1 ? results.front() : Json{{"checkpoints", results}});
    } else {
      console.print(text);
    }
    return exit_done;
  }

 private:
  std::vector<std::string> paths_;
  CheckpointArguments choice_;  // `--best`, `--last` and `--model-version`.
};

}  // namespace

std::unique_ptr<Command> make_checkpoint_inspect_command() {
  return std::make_unique<InspectCommand>();
}

}  // namespace edl
