// Writes predictions as HTTP responses, for /predict and for the Open Inference Protocol.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cli/serve/infer_request.h"
#include "core/base/json.h"
#include "core/predictions/json_rows.h"
#include "core/predictor/predictor.h"
#include "transport/http/http_service.h"

namespace edl {

/// One writer serves all the model versions that share a ServedPlan: the resolved job, which fixes
/// the model's inputs and outputs.
class AnswerWriter {
 public:
  explicit AnswerWriter(std::shared_ptr<const ServedPlan> plan);

  [[nodiscard]] const std::shared_ptr<const ServedPlan>& plan() const { return plan_; }
  /// The most records that one answer may have. It is lower for a model with many outputs.
  [[nodiscard]] int64_t max_records() const;

  /// The response to /predict, from the model with this `version`.
  [[nodiscard]] HttpResponse predict_answer(int64_t version, const Predictions& predictions) const;

  /// The `inputs` and `outputs` of the model's metadata in the Open Inference Protocol.
  [[nodiscard]] Json tensor_metadata() const;
  /// The response in that protocol. Throws a UserError if the request names an unknown output.
  [[nodiscard]] HttpResponse infer_answer(const InferRequest& request, const std::string& model,
                                          int64_t version, const Predictions& predictions) const;

 private:
  /// An output in the Open Inference Protocol: one column of the predictions, or all the columns
  /// that hold the activations of the layer at which `--layer` cuts the model off.
  struct OutputTensor {
    std::string name;
    std::string_view datatype;
    size_t first_column = 0;
    int64_t layer_width = 0;  // Values per record of a layer, or 0 for a single column.
  };

  [[nodiscard]] const OutputTensor& output_named(std::string_view name) const;
  [[nodiscard]] std::span<const float> outputs_of(const Predictions& predictions,
                                                  int64_t record) const;
  void append_tensor(const OutputTensor& tensor, bool is_binary, const Predictions& predictions,
                     std::string& json, std::string& binary) const;
  void append_binary(const OutputTensor& tensor, const PredictionColumn& column,
                     std::span<const float> outputs, std::string& binary) const;

  std::shared_ptr<const ServedPlan> plan_;
  int64_t output_width_;  // The floats that the model outputs per record.
  JsonRows rows_;         // Formats a record's predictions as JSON.
  std::vector<OutputTensor> tensors_;
};

}  // namespace edl
