#include "cli/commands/commands.h"

#include <vector>

namespace edl {

std::span<const CommandRow> command_table() {
  static const std::vector<CommandRow> table = {
      {"train", "Train on a job or on data, in a new run or an earlier one.",
       "edl train job.toml --set train.epochs=10 --workers 2", make_train_command},
      {"evaluate", "Score a checkpoint on labelled data.",
       "edl evaluate job.toml --data test.csv --require 'auc>=0.9'", make_evaluate_command},
      {"predict", "Write a checkpoint's predictions, one row per record.",
       "edl predict job.toml --data new.csv --output predictions.csv", make_predict_command},
      {"serve", "Answer requests for predictions over HTTP.",
       "edl serve runs/census/latest --port 8080 --watch", make_serve_command},
      {"init", "Write a commented job for a data set.",
       "edl init penguins.csv --label species --output job.toml", make_init_command},
      {"check", "Check a job and its data, and show what would be trained.",
       "edl check job.toml --set model.def=deepfm", make_check_command},
      {"status", "Show a run's progress, processes and faults.", "edl status runs/census/latest",
       make_status_command},
      {"scale", "Change the number of a live run's workers or servers.",
       "edl scale runs/census/latest --workers 4", make_scale_command},
      {"stop", "Stop a live run after a checkpoint.", "edl stop runs/census/latest",
       make_stop_command},
      {"kubernetes", "Print the manifests that run a job inside a Kubernetes cluster.",
       "edl kubernetes job.toml | kubectl apply -f -", make_kubernetes_command},
      {"checkpoint", "Inspect, list, verify and compare checkpoints.",
       "edl checkpoint list runs/census/latest"},  // A group of commands, so it has no factory.
      {"checkpoint inspect", "Show a checkpoint's version, digest, tensors and tables.",
       "edl checkpoint inspect runs/census/latest", make_checkpoint_inspect_command},
      {"checkpoint list", "List a run's checkpoints.", "edl checkpoint list runs/census/latest",
       make_checkpoint_list_command},
      {"checkpoint verify", "Check every file against its checksum.",
       "edl checkpoint verify runs/census/latest", make_checkpoint_verify_command},
      {"checkpoint diff", "Show where the weights of two checkpoints differ.",
       "edl checkpoint diff runs/census/001 runs/census/002", make_checkpoint_diff_command},
      {"export", "Write a checkpoint as an ONNX model, or its weights as safetensors.",
       "edl export runs/census/latest --output census.onnx", make_export_command},
      {"report", "Write one HTML page on a run, or one that compares several.",
       "edl report runs/census/001 runs/census/002 --output report.html", make_report_command},
      {"models", "List the models, or show one's params and layers.", "edl models deepfm",
       make_models_command},
      {"completion", "Print the script that makes a shell complete edl's commands.",
       "source <(edl completion bash)", make_completion_command},
  };
  return table;
}

}  // namespace edl
