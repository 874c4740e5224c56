// An inference request of the Open Inference Protocol, with Triton's extension for binary tensors.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/serve/input_tensor.h"
#include "core/formats/reader.h"
#include "core/predictor/served_plan.h"

namespace edl {

/// The HTTP header that says where a body's JSON ends and its binary tensors begin.
inline constexpr const char* json_length_header = "Inference-Header-Content-Length";

struct RequestedOutput {
  std::string_view name;
  std::optional<bool> is_binary;
};

/// Each input tensor is one column of the data, and its first axis runs over the records.
class InferRequest {
 public:
  /// `body` must outlive the request. `json_length` is the value of `json_length_header`, if the
  /// client sent it. Throws a UserError for a malformed request.
  InferRequest(std::string_view body, std::optional<std::string_view> json_length);
  InferRequest(const InferRequest&) = delete;
  InferRequest& operator=(const InferRequest&) = delete;

  [[nodiscard]] int64_t records() const { return inputs_.front().records(); }
  /// `columns` are those that the model reads.
  void read_records(std::span<const InputColumn> columns, RecordSink& sink) const;

  [[nodiscard]] std::optional<std::string_view> id() const { return id_; }
  /// The outputs that the request names. Empty if it wants all of them.
  [[nodiscard]] const std::vector<RequestedOutput>& outputs() const { return outputs_; }
  /// The default for outputs whose `is_binary` is unset.
  [[nodiscard]] bool wants_binary() const { return wants_binary_; }

 private:
  class Handler;  // Receives the JSON parser's events, and fills in the members.

  void check_inputs(std::string_view binary) const;

  std::string json_;  // Parsed in place: the other members' views point into it.
  std::optional<std::string_view> id_;
  std::vector<InputTensor> inputs_;
  std::vector<RequestedOutput> outputs_;
  bool wants_binary_ = false;
};

}  // namespace edl
