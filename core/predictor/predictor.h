// core/predictor: predictions with no cluster, by the code that trains: a checkpoint's weights in
// this process, and raw cells on their way through the model. It reads checkpoints through a
// FileSystem. Nothing that handles a record opens a file.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/formats/reader.h"
#include "core/predictor/served_model.h"

namespace edl {

struct ColumnCounts {
  int64_t missing = 0;  // Records with no value.
  int64_t values = 0;   // Categories, words or ids. A list has several per record.
  int64_t unseen = 0;   // Values that the vocabulary lacks, or that have no row in their table.
};

struct Predictions {
  int64_t records = 0;
  std::vector<float> outputs;  // [records, Schema::output_width], as `PredictedValues` takes them.
  /// [records, columns of the plan's `data.key`]. Unset where a record lacks the column.
  std::vector<std::optional<std::string>> keys;
  std::vector<ColumnCounts> columns;  // One for each of `ServedPlan::columns`.
};

/// Predicts on one thread. It keeps buffers but no weights between calls, and builds its network
/// again only for a model with another plan. A record's outputs depend on no other record.
class Predictor {
 public:
  Predictor();
  ~Predictor();
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  /// `read` gives records to the sink as a file's reader does, but asks for each cell anew in each
  /// record: a column that it does not ask for is absent. The result is valid until the next call.
  /// The sink throws a UserError that names the first bad record, counted from 1, and its column.
  const Predictions& predict(const ServedModel& model,
                             const std::function<void(RecordSink&)>& read);

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace edl
