// What stays the same from one version of a served model to the next: the job's plan (its options,
// fitted features and model graph), and the columns that requests give.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/job/plan.h"

namespace edl {

/// A column of the records that the model reads.
struct InputColumn {
  enum class Kind : uint8_t { number, text, image };

  std::string name;  // As the training data spells it. An image column is named "image".
  std::string key;   // The normalised name, by which features refer to the column.
  Kind kind = Kind::text;
  int64_t width = 1;  // Values per record, or 0 for a list of any length.
  /// False if training records could leave the column out, as those of JSON Lines can.
  bool is_required = true;
  /// Whether a request may hold values that training never saw, as for a column with a vocabulary
  /// or an embedding table.
  bool may_have_unseen = false;
  /// The training data's share of missing values, and its Good-Turing estimate of the share of
  /// unseen values in new records.
  std::optional<MissingAndUnseenShares> training_shares;
};

/// A job's plan, with the columns that a request must give. Any thread may use it.
class ServedPlan {
 public:
  explicit ServedPlan(Plan plan);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Schema& schema() const { return plan_.features.schema(); }
  /// The columns, in the order of the features. A column that several features read comes once.
  [[nodiscard]] const std::vector<InputColumn>& input_columns() const { return columns_; }

  /// Runs the job's `data.transform`, if it has one. The transform comes from a plug-in, which need
  /// not be thread-safe, so the threads take turns.
  void run_plugin_transform(Minibatch& minibatch) const;

  /// Where to look up one input feature's values, to count those that training never saw.
  struct KnownValues {
    /// An index into `input_columns()`. Unset if the model does not read the feature, or if another
    /// feature counts the same column's values.
    std::optional<size_t> column;
    std::vector<uint64_t> vocabulary;    // The sorted ids of the feature's categories.
    std::optional<size_t> table;         // The embedding table, for a feature with no vocabulary.
    std::optional<uint64_t> padding_id;  // An id that counts as known without a row in `table`.
  };
  /// One for each input feature.
  [[nodiscard]] const std::vector<KnownValues>& known_values() const { return known_values_; }

 private:
  Plan plan_;
  std::vector<InputColumn> columns_;
  std::vector<KnownValues> known_values_;
  mutable std::mutex transform_mutex_;
};

}  // namespace edl
