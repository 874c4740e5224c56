// What stays the same from one version of a served model to the next.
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

  std::string name;  // As the training data spells it. An image is always `image`.
  std::string key;   // The normalised name, by which the features know the column.
  Kind kind = Kind::text;
  int64_t width = 1;  // Values per record, or 0 for a list of any length.
  /// False if the training records themselves could leave it out, as in JSON Lines.
  bool is_required = true;
  bool has_unseen = false;  // Whether it has a vocabulary or a table.
  std::optional<ValueShares> training_shares;
};

/// A job's plan, with the columns that a request must give. Any thread may use it.
class ServedPlan {
 public:
  explicit ServedPlan(Plan plan);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Schema& schema() const { return plan_.features.schema(); }
  /// In the order of the features. A column that several of them read comes once.
  [[nodiscard]] const std::vector<InputColumn>& columns() const { return columns_; }

  /// Runs the job's `data.transform`, if it has one. A plug-in need not be safe for threads, so
  /// the threads take turns.
  void transform(Minibatch& minibatch) const;

  /// Where the values of one of the features' inputs are looked up, to tell which are unseen.
  struct KnownValues {
    std::optional<size_t> column;  // Unset if it is not read, or another input counts its column.
    std::vector<uint64_t> vocabulary;    // The sorted ids of its categories.
    std::optional<size_t> table;         // Only for an input with no vocabulary.
    std::optional<uint64_t> padding_id;  // An id that counts as known without a row in `table`.
  };
  [[nodiscard]] const std::vector<KnownValues>& known_values() const { return known_values_; }

 private:
  Plan plan_;
  std::vector<InputColumn> columns_;
  std::vector<KnownValues> known_values_;
  mutable std::mutex transform_mutex_;
};

}  // namespace edl
