// Writes predictions as HTTP responses, for /predict and for the Open Inference Protocol. `rows_`
// formats a record's predictions as JSON. A key is an input column that identifies a record, and is
// copied to the output. `plan_->plan().job` holds the settings of the job that trained the served
// model. A target is one thing that the model predicts.
#include "cli/serve/answer_writer.h"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/serve/answers.h"
#include "cli/serve/request_body.h"
#include "core/base/mapped.h"
#include "core/base/text.h"

namespace edl {
namespace {

template <typename Number>
void append_bytes_of(Number number, std::string& binary) {
  binary.append(reinterpret_cast<const char*>(&number), sizeof number);
}

/// In a shape, -1 stands for any size. A `width` of 0 gives a tensor of one axis.
Json tensor_description(const std::string& name, std::string_view datatype, int64_t width) {
  return {{"name", name},
          {"datatype", datatype},
          {"shape", width == 0 ? Json::array({-1}) : Json::array({-1, width})}};
}

}  // namespace

AnswerWriter::AnswerWriter(std::shared_ptr<const ServedPlan> plan)
    : plan_(std::move(plan)),
      output_width_(plan_->schema().output_width()),
      rows_(plan_->schema(), prediction_columns(plan_->schema(), plan_->plan().job.data.key, {})) {
  for (size_t i = 0; i < rows_.columns().size(); ++i) {
    const PredictionColumn& column = rows_.columns()[i];
    if (column.source == PredictionColumn::Source::key) continue;
    const Target& target = plan_->schema().targets[column.target];
    if (target.layer_width > 0) {  // The target is a layer's raw values, which form one tensor.
      if (column.index == 0) tensors_.push_back({target.name, "FP32", i, target.layer_width});
    } else if (column.source != PredictionColumn::Source::prediction) {  // Such as a probability.
      tensors_.push_back({column.name, "FP32", i});
    } else if (rows_.values().is_double(column)) {  // Only a regression's prediction is a double.
      tensors_.push_back({column.name, "FP64", i});
    } else {
      tensors_.push_back({column.name, has_integer_classes(target) ? "INT64" : "BYTES", i});
    }
  }
}

int64_t AnswerWriter::max_records() const {
  return std::clamp<int64_t>(max_answer_values / output_width_, 1, max_request_records);
}

std::span<const float> AnswerWriter::outputs_of(const Predictions& predictions,
                                                int64_t record) const {
  return std::span(predictions.outputs).subspan(record * output_width_, output_width_);
}

HttpResponse AnswerWriter::predict_answer(int64_t version, const Predictions& predictions) const {
  const size_t key_count = plan_->plan().job.data.key.size();
  std::string body = fmt::format(R"({{"model_version":{},"predictions":[)", version);
  for (int64_t record = 0; record < predictions.records; ++record) {
    if (record > 0) body += ',';
    rows_.append(std::span(predictions.keys).subspan(record * key_count, key_count),
                 outputs_of(predictions, record), body);
  }
  body += "]}\n";
  return {.body = std::move(body)};
}

Json AnswerWriter::tensor_metadata() const {
  Json inputs = Json::array();
  for (const InputColumn& column : plan_->input_columns()) {
    int64_t width = 0;  // `column.width` is 1 for a scalar, and 0 for a list of any length.
    if (column.width != 1) width = column.width == 0 ? -1 : column.width;
    const bool is_number = column.kind == InputColumn::Kind::number;
    inputs.push_back(tensor_description(column.name, is_number ? "FP64" : "BYTES", width));
  }
  Json outputs = Json::array();
  for (const OutputTensor& tensor : tensors_) {
    outputs.push_back(tensor_description(tensor.name, tensor.datatype, tensor.layer_width));
  }
  return {{"inputs", std::move(inputs)}, {"outputs", std::move(outputs)}};
}

const AnswerWriter::OutputTensor& AnswerWriter::output_named(std::string_view name) const {
  const auto found = std::ranges::find(tensors_, name, &OutputTensor::name);
  if (found != tensors_.end()) return *found;
  refuse_request("the model has no output " + backticked(name),
                 suggestion(name, mapped(tensors_, &OutputTensor::name)));
}

HttpResponse AnswerWriter::infer_answer(const InferRequest& request, const std::string& model,
                                        int64_t version, const Predictions& predictions) const {
  std::string json =
      fmt::format(R"({{"model_name":{},"model_version":"{}",)", compact_json(model), version);
  if (request.id()) json += fmt::format(R"("id":{},)", compact_json(*request.id()));
  json += R"("outputs":[)";
  std::string binary;
  bool has_binary = false;
  std::set<const OutputTensor*> appended;
  const auto append_output = [&](const OutputTensor& tensor, bool is_binary) {
    if (!appended.insert(&tensor).second)
      refuse_request(fmt::format("the output {} comes twice", backticked(tensor.name)), "");
    if (appended.size() > 1) json += ',';
    append_tensor(tensor, is_binary, predictions, json, binary);
    has_binary |= is_binary;
  };
  for (const RequestedOutput& output : request.outputs())
    append_output(output_named(output.name), output.is_binary.value_or(request.wants_binary()));
  if (request.outputs().empty()) {
    for (const OutputTensor& tensor : tensors_) append_output(tensor, request.wants_binary());
  }
  json += "]}\n";
  if (!has_binary) return {.body = std::move(json)};
  return {.content_type = "application/octet-stream",
          .body = json + binary,
          .headers = {{json_length_header, std::to_string(json.size())}}};
}

void AnswerWriter::append_tensor(const OutputTensor& tensor, bool is_binary,
                                 const Predictions& predictions, std::string& json,
                                 std::string& binary) const {
  json += fmt::format(R"({{"name":{},"datatype":"{}","shape":[{}{}],)", compact_json(tensor.name),
                      tensor.datatype, predictions.records,
                      tensor.layer_width > 0 ? fmt::format(",{}", tensor.layer_width) : "");
  const auto columns = std::span(rows_.columns())
                           .subspan(tensor.first_column, std::max<int64_t>(1, tensor.layer_width));
  const size_t binary_start = binary.size();
  std::string data;
  for (int64_t record = 0; record < predictions.records; ++record) {
    for (const PredictionColumn& column : columns) {
      if (is_binary) {
        append_binary(tensor, column, outputs_of(predictions, record), binary);
      } else {
        if (!data.empty()) data += ',';
        rows_.append_value(column, outputs_of(predictions, record), data);
      }
    }
  }
  json += is_binary ? fmt::format(R"("parameters":{{"binary_data_size":{}}}}})",
                                  binary.size() - binary_start)
                    : fmt::format(R"("data":[{}]}})", data);
}

void AnswerWriter::append_binary(const OutputTensor& tensor, const PredictionColumn& column,
                                 std::span<const float> outputs, std::string& binary) const {
  const PredictedValue value = rows_.values().of(column, outputs);
  if (tensor.datatype == "FP32") {
    append_bytes_of(static_cast<float>(value.number), binary);
  } else if (tensor.datatype == "FP64") {
    append_bytes_of(value.number, binary);
  } else if (!value.class_index) {  // The binary encoding cannot express a missing class.
    refuse_request("the model gives no class for a record, since its output is not a number",
                   "look for values far outside those of training");
  } else if (const std::string& name =
                 plan_->schema().targets[column.target].classes[*value.class_index];
             tensor.datatype == "INT64") {
    append_bytes_of<int64_t>(std::stoi(name), binary);
  } else {
    append_bytes_of<uint32_t>(name.size(), binary);
    binary += name;
  }
}

}  // namespace edl
