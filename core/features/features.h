// core/features: infers each column's role, fits its statistics, and turns stored records into a
// model's inputs. It reads stores, and opens no data file.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/features/feature.h"
#include "core/schema/schema.h"

namespace edl {

/// All that was fitted on the training data: how raw records become a model's inputs.
class Features {
 public:
  struct Parts {
    /// Sorted by name, so that the order of a file's columns cannot matter. For an imported model,
    /// in the order in which its inputs take them.
    std::vector<Feature> inputs;
    /// Features of the type `ids` that have no column. Their id fields follow those of `inputs`.
    std::vector<Feature> crosses;
    std::vector<LabelFeature> labels;  // Stored in this order. None for retrieval.
    ImageInput image;
    std::string weight;                // The column of record weights, or empty.
    std::vector<std::string> key;      // The inferred row id's column, as the file spells it.
    std::vector<std::string> ignored;  // The columns that are left out, for the summary.
    std::vector<std::string> header;   // The training file's columns, for files that name none.
    /// The training file's decimal mark, if it showed one. It applies to the records that `edl
    /// serve` gets, which come from no file.
    std::string decimal;
  };

  Features() = default;
  explicit Features(Parts parts);

  [[nodiscard]] const Parts& parts() const { return parts_; }
  [[nodiscard]] const Schema& schema() const { return schema_; }
  /// For a target's settings that come from the job and that the JSON leaves out, such as its loss.
  [[nodiscard]] std::span<Target> targets() { return schema_.targets; }
  /// Replaces the targets, for a model that is cut off after one of its layers.
  void set_only_target(const Target& target) { schema_.targets = {target}; }

  /// For people: the task, the label and each column's role, a line for each.
  [[nodiscard]] std::string summary() const;

  /// The form kept in checkpoints. Reading throws a UserError when it is damaged.
  [[nodiscard]] std::string to_json() const;
  static Features from_json(std::string_view text);

 private:
  Parts parts_;
  Schema schema_;
};

std::string_view task_name(Task task);

}  // namespace edl
