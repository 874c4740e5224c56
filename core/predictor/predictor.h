// core/predictor: predicts in one process, with no cluster. It holds a checkpoint's weights in
// memory, and runs raw records through the same code that training uses. It reads checkpoints
// through a FileSystem. Nothing that handles a record opens a file.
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
  int64_t unseen = 0;   // Values that the vocabulary lacks, or with no embedding row.
};

struct Predictions {
  int64_t records = 0;
  std::vector<float> outputs;  // The model's outputs: [records, Schema::output_width].
  /// The identifying columns that the job's `data.key` copies into predictions: [records, columns].
  /// An entry is unset where a record lacks the column.
  std::vector<std::optional<std::string>> keys;
  std::vector<ColumnCounts> columns;  // One for each input column in `ServedPlan::input_columns`.
};

/// Predicts on one thread. It keeps buffers but no weights between calls, and builds its network
/// again only when `model.plan` (the job and the model's structure) changes. A record's outputs
/// depend on no other record.
class Predictor {
 public:
  Predictor();
  ~Predictor();
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  /// `read` writes records into the sink. For each record, it must ask the sink anew for each
  /// column's cell (the place for its value), or the column counts as absent. The result is valid
  /// until the next call. The sink throws a UserError that names the first bad record, counted from
  /// 1, and its column.
  const Predictions& predict(const ServedModel& model,
                             const std::function<void(RecordSink&)>& read);

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace edl
