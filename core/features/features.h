// core/features: infers each column's role (number, category, id...), fits its statistics, and
// turns records into a model's inputs. It reads imported records from the cache, never data files.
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
  struct Spec {
    /// Sorted by name, so that the order of a file's columns cannot matter. For an imported (ONNX)
    /// model, in the order in which its inputs take them.
    std::vector<Feature> inputs;
    /// Feature crosses: ids made by combining other features, with no column of their own. In the
    /// schema, their id inputs come after those of `inputs`.
    std::vector<Feature> crosses;
    std::vector<LabelFeature> labels;  // Ordered as in a cached record. None for retrieval.
    ImageInput image;                  // How images are resized and normalised.
    std::string weight_column;         // The column of record weights, or empty.
    /// Holds the one column that was inferred to identify records, or is empty.
    std::vector<std::string> record_id_columns;
    std::vector<std::string> ignored;  // The unused columns, which `summary` lists.
    std::vector<std::string> header;   // The training file's column names, for headerless files.
    /// The training file's decimal mark, "." or ",", or empty if it is not known. It applies to the
    /// records that `edl serve` gets, which come from no file.
    std::string decimal_mark;
  };

  Features() = default;
  explicit Features(Spec spec);

  [[nodiscard]] const Spec& spec() const { return spec_; }
  [[nodiscard]] const Schema& schema() const { return schema_; }
  /// A target is one thing that the model predicts. The caller fills in its job settings, such as
  /// its loss, which `to_json` omits.
  [[nodiscard]] std::span<Target> targets() { return schema_.targets; }
  /// Replaces the targets, for a model that is cut off after one of its layers.
  void set_only_target(const Target& target) { schema_.targets = {target}; }

  /// Readable text with a line each for the task, the label and the columns of each role.
  [[nodiscard]] std::string summary() const;

  /// The form kept in checkpoints. `from_json` throws a UserError if the text is damaged.
  [[nodiscard]] std::string to_json() const;
  static Features from_json(std::string_view text);

 private:
  Spec spec_;
  Schema schema_;
};

std::string_view task_name(Task task);

}  // namespace edl
