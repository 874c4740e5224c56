// What a checkpoint says about itself, in its file manifest.json.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/dataset/segment.h"
#include "core/optim/optimizer.h"
#include "core/schema/hooks.h"

namespace edl {

/// What the master needs to resume training from a checkpoint.
struct TrainingState {
  int64_t version = 0;            // The steps trained, which fix the position in the data.
  int64_t optimizer_updates = 0;  // `version`, plus the updates of a warm-started optimizer.
  int64_t records_trained = 0;
  double epoch_loss_sum = 0;  // The `epoch_` fields cover the part of the epoch that is done.
  double epoch_weight = 0;    // The sum of the records' weights, which divides the loss sum.
  int64_t epoch_records = 0;

  std::optional<int64_t> evaluated_version;  // The version of the last evaluation.
  MetricValues metrics;                      // The results of the last evaluation.
  MetricValues baseline;                     // A constant predictor's `metrics`. May be empty.
  std::optional<int64_t> best_version;
  std::optional<double> best_score;
  int64_t evaluations_since_best = 0;
  bool stopped_early = false;
  std::string validation_fingerprint;  // Identifies the data behind the scores. May be empty.

  /// For detecting divergence: the lowest ratio so far of a step's loss to an all-zero model's.
  std::optional<double> least_relative_loss;
  /// Rises with each step whose relative loss is far too high, and is halved by any other step.
  int64_t high_loss_steps = 0;

  /// The segments (groups of files that are trained on together) that training has begun. Empty if
  /// the data is synthetic, or comes from image files or a stream.
  std::vector<Segment> segments;
};

/// The job, model and data that a checkpoint came from.
struct Provenance {
  std::string job;           // The resolved job, as TOML.
  std::string model_source;  // The graph, as TOML or encoded ONNX. Empty for a C++ model.
  std::string features;      // The fitted features, as JSON.
  std::string data_fingerprint;
  int64_t data_records = 0;
};

struct StoredOptimizer {
  std::string name;
  std::vector<std::string> state_variables;
};

StoredOptimizer stored_optimizer(const OptimizerChoice& choice);

/// An embedding table.
struct StoredTable {
  std::string name;
  int64_t dim = 0;
  int64_t rows = 0;
  int64_t waiting = 0;  // How many ids have occurred too few times to get a row yet.
  int64_t expired = 0;  // How many rows were dropped for their age: the steps since last trained.
  /// The age at which rows, and the counts of `waiting` ids, expire, or 0 for never. Files linked
  /// from older checkpoints may still hold expired entries.
  int64_t expire_after_steps = 0;
  bool frozen = false;  // The table is not trained in this run, so its rows have not aged.
};

struct StoredFile {
  std::string name;
  int64_t bytes = 0;
  std::string checksum;
  std::optional<int64_t> shard;  // Set only for a file of embedding rows.
  /// For a file of embedding rows: the version of the checkpoint that wrote it. Its rows replace
  /// those of older files.
  int64_t version = 0;
};

struct Manifest {
  int64_t format_version = 0;
  TrainingState state;
  Provenance provenance;
  std::string weights_digest;
  /// The `weights_digest` of the previous checkpoint that training saved or resumed from, if any.
  std::string previous_digest;
  int64_t parameters = 0;  // Trainable ones. Embedding tables count only if their size is fixed.

  StoredOptimizer dense_optimizer;
  StoredOptimizer table_optimizer;
  std::vector<StoredTable> tables;
  int64_t shards = 0;  // How many servers wrote table rows.
  std::vector<StoredFile> files;

  /// The total size of all files but the manifest.
  [[nodiscard]] int64_t bytes() const;
  /// The share of `bytes` that was written for this checkpoint, and not linked from an older one.
  [[nodiscard]] int64_t written_bytes() const;
};

/// JSON that ends with a checksum of itself. Every double is read back exactly.
std::string manifest_to_text(const Manifest& manifest);

/// Throws a UserError that names `path`. The error's code is `unsupported_checkpoint` when the text
/// is intact but comes from a newer `edl`.
Manifest manifest_from_text(std::string_view text, const std::string& path);

/// Appends the checksum and closing brace to a JSON object's text, which must end after a comma.
std::string sealed_manifest(std::string_view members);

}  // namespace edl
