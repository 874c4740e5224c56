// `edl export`: writes a checkpoint's model as an ONNX or safetensors file. A training run's
// "result" is the checkpoint that commands use by default: its best or its last.
#include "core/checkpoint/export.h"

#include <filesystem>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/formatting.h"
#include "cli/workspace/checkpoint_choice.h"
#include "cli/workspace/job_file.h"
#include "cli/workspace/scoring_job.h"
#include "cli/workspace/staged_output.h"
#include "cli/workspace/temporary_folder.h"
#include "core/checkpoint/format.h"
#include "core/job/imported_weights.h"
#include "core/job/layer_output.h"
#include "core/job/normalization.h"
#include "core/job/planning.h"
#include "core/mirror/checkpoint_files.h"
#include "core/model/imported_model.h"
#include "core/onnx/onnx_export.h"

namespace edl {
namespace {

bool is_onnx_file_name(const std::string& output) {
  const std::string name = lowercase(output);
  if (name.ends_with(".onnx")) return true;
  if (name.ends_with(".safetensors")) return false;
  throw command_error("cannot tell a format from the name " + backticked_path(output),
                      "name an output that ends in `.onnx` or `.safetensors`");
}

class ExportCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    std::vector<Argument> arguments = {
        {"PATH", &path_, "A checkpoint or a run.", /*required=*/true},
        {"--output FILE", &output_, "The file to write, ending in .onnx or .safetensors.",
         /*required=*/true},
        {"--layer NAME", &layer_,
         "For ONNX: only the part that gives this layer, such as a tower."},
        {"--external-data", &external_data_,
         "For ONNX: put the weights in FILE.data, as happens anyway past 2 GiB."},
        {"--zoo PATH", &zoo_, "For ONNX: the model's plug-in, if it has moved since training."}};
    checkpoint_choice_.add_to(arguments);
    return arguments;
  }

  int run(Console& console) override {
    const std::unique_ptr<FileSystem> files = make_checkpoint_file_system();
    const bool onnx = is_onnx_file_name(output_);
    if (!onnx && !layer_.empty()) {
      throw command_error("`--layer` exports a part of the model as ONNX",
                          "name an output that ends in `.onnx`");
    }
    if (!onnx && external_data_) {
      throw command_error("`--external-data` is for ONNX", "name an output that ends in `.onnx`");
    }
    const Checkpoint checkpoint = checkpoint_choice_.locate(*files, path_, console);
    if (!checkpoint_choice_.any_given()) expect_final_result(*files, checkpoint);

    OutputGuard guard;  // Refuses an output that would overwrite an input.
    guard.protect_source_checkpoint(checkpoint);
    guard.protect_zoo(zoo_);
    const TemporaryFolder spool_folder;  // Holds output for a pipe or S3 until it is complete.
    const StagedOutput output(output_, guard, spool_folder.path());
    const int64_t bytes = onnx ? write_onnx(*files, checkpoint, output, guard, console)
                               : write_safetensors(*files, checkpoint, output.path(), console);
    output.deliver(console);

    const int64_t version = checkpoint.manifest.state.version;
    console.say(
        fmt::format("exported version {} to {} ({})", with_commas(version),
                    printable(data_output_.empty() ? output_ : output_ + " and " + data_output_),
                    byte_size(bytes)));
    if (console.json()) {
      console.print_json({{"output", output_},
                          {"data", data_output_.empty() ? Json() : Json(data_output_)},
                          {"bytes", bytes},
                          {"checkpoint", checkpoint.folder},
                          {"model_version", version},
                          {"weights_digest", checkpoint.manifest.weights_digest}});
    }
    return exit_done;
  }

 private:
  /// Refuses a training run that is unfinished or whose last checkpoint is damaged. Other commands
  /// only warn, but an exported file outlives the warning.
  void expect_final_result(FileSystem& files, const Checkpoint& checkpoint) const {
    if (names_one_checkpoint(path_, checkpoint)) return;
    const std::string choose = "choose a checkpoint with `--last`, `--best` or `--model-version V`";
    if (const std::optional<std::string> run = unfinished_run(path_, checkpoint)) {
      throw UserError({.code = "run_not_finished",
                       .message = backticked_path(short_path(*run)) + " did not finish",
                       .hint = "finish it with `--resume`, or " + choose});
    }
    const std::optional<Manifest> result =
        result_manifest(files, std::filesystem::path(checkpoint.folder).parent_path());
    if (result && result->state.version == checkpoint.manifest.state.version) return;
    throw UserError({.code = "invalid_checkpoint",
                     .message = "the last checkpoint of " + backticked_path(path_) + " is damaged",
                     .hint = "train it again with `--resume`, or " + choose});
  }

  /// Rebuilds the job and its model from what the checkpoint records of them.
  [[nodiscard]] Plan plan_of(const Checkpoint& checkpoint) const {
    const Provenance& provenance = checkpoint.manifest.provenance;
    return plan_of_checkpoint(
        config::parse_toml(provenance.job, "the job in " + short_path(checkpoint.folder)),
        provenance, zoo_);
  }

  int64_t write_safetensors(FileSystem& files, const Checkpoint& checkpoint,
                            const std::string& path, Console& console) const {
    const Manifest& manifest = checkpoint.manifest;
    const Features features = Features::from_json(manifest.provenance.features);
    FileMetadata metadata = normalization_metadata(features.spec().image);
    // Only a model imported from ONNX has `onnx_input_parts`, which map columns to its inputs.
    if (features.schema().onnx_input_parts.empty())
      return export_safetensors(files, checkpoint, path, metadata);
    const Plan plan = plan_of(checkpoint);
    if (plan.definition.onnx_model() == nullptr)
      return export_safetensors(files, checkpoint, path, metadata);

    if (const auto absent = plan.definition.onnx_model()->onnx().omitted_state_dict_names();
        !absent.empty()) {
      console.warn(Diagnostic{
          .code = "export_incomplete",
          .message = fmt::format("the ONNX file left out the module's {} as tied or unused, and so "
                                 "does the export",
                                 listed(absent)),
          .hint = "load it with `load_state_dict(..., strict=False)`"});
    }
    metadata.merge(encoding_metadata(features));  // Class names, vocabularies and scalings.
    return export_safetensors(files, checkpoint, path, metadata, default_chunk_bytes,
                              state_dict_of(plan, manifest.state.version));
  }

  /// Writes the model to the staged `output`, which the caller moves to its destination. If the
  /// weights go to a separate FILE.data, this function moves that file into place itself.
  int64_t write_onnx(FileSystem& files, const Checkpoint& checkpoint, const StagedOutput& output,
                     const OutputGuard& guard, Console& console) {
    Plan plan = plan_of(checkpoint);
    if (!layer_.empty()) cut_plan_after_layer(layer_, plan);
    StoredModel stored(files, checkpoint.folder);
    const std::unique_ptr<OutputFile> file = files.create(output.path());
    // `export_onnx` writes and returns nothing if the model would exceed ONNX's limit of 2 GiB.
    if (const auto bytes = external_data_ ? std::nullopt : export_onnx(plan, stored, *file)) {
      file->sync();
      return *bytes;
    }
    data_output_ = output_ + ".data";
    const TemporaryFolder spool_folder;
    const StagedOutput staged_data(data_output_, guard, spool_folder.path());
    const std::unique_ptr<OutputFile> data = files.create(staged_data.path());
    const int64_t bytes = export_onnx_with_data(
        plan, stored, *file,
        {.file = data.get(), .name = std::filesystem::path(data_output_).filename()});
    file->sync();
    data->sync();
    // An earlier ONNX file at `output` would read the new data file as its own, and give wrong
    // answers.
    output.remove_destination();
    staged_data.deliver(console);
    return bytes;
  }

  std::string path_;
  std::string output_;
  std::string layer_;
  std::string zoo_;  // A file or a folder with model definitions or plug-ins.
  bool external_data_ = false;
  std::string data_output_;  // Set if an ONNX model's weights went to a file of their own.
  CheckpointArguments checkpoint_choice_;
};

}  // namespace

std::unique_ptr<Command> make_export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace edl
