// Parses an inference request of the Open Inference Protocol, with Triton's extension for binary
// tensors. Each input tensor is one column of the data, and its first axis runs over the records.
#include "cli/serve/infer_request.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <map>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "cli/serve/request_body.h"
#include "core/base/text.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// The hint that accompanies the error for a malformed request.
constexpr const char* infer_hint =
    R"(send {"inputs": [{"name": "column", "shape": [1], "datatype": "FP64", "data": [1.5]}]})";

int64_t parse_size(std::string_view text, std::string_view subject) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error == std::errc() && end == text.data() + text.size() && size >= 0) return size;
  refuse_request(
      fmt::format("{} holds {}, which is not a size", backticked(subject), backticked(text)),
      "give a whole number from 0");
}

/// Reads one input tensor as a column of the data, a record at a time.
class TensorColumn {
 public:
  /// `column` describes the model's column for this tensor. It is null unless that column is an
  /// image or a list of any length (`column->width == 0`).
  TensorColumn(const InputTensor& tensor, const InputColumn* column)
      : tensor_(tensor),
        is_padded_(column != nullptr && column->width == 0),
        is_base64_(column != nullptr && column->kind == InputColumn::Kind::image &&
                   !tensor.is_binary()),
        texts_(tensor.width()),
        scratch_(tensor.holds_strings() && !is_base64_ ? 1 : tensor.width()) {}

  void fill(int64_t record, RecordSink& sink) {
    for (size_t i = 0; i < texts_.size(); ++i) {
      std::string& scratch = scratch_[std::min(i, scratch_.size() - 1)];
      texts_[i] = tensor_.text_of((record * tensor_.width()) + static_cast<int64_t>(i), scratch);
      if (is_base64_) texts_[i] = scratch = image_from_base64(texts_[i], record + 1);
    }
    std::span<const std::string_view> texts = texts_;
    while (is_padded_ && !texts.empty() && texts.front().empty()) texts = texts.subspan(1);
    while (is_padded_ && !texts.empty() && texts.back().empty())
      texts = texts.first(texts.size() - 1);
    Cell& cell = sink.cell(tensor_.name());
    cell.set_texts(texts);
    cell.texts_are_json_numbers = !tensor_.holds_strings();
  }

 private:
  const InputTensor& tensor_;
  bool is_padded_;  // Whether rows are lists of varying length, padded with empty values.
  bool is_base64_;
  std::vector<std::string_view> texts_;
  std::vector<std::string> scratch_;
};

}  // namespace

/// A RapidJSON handler that takes each value by its path in the JSON, and ignores unknown paths.
class InferRequest::Handler final
    : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, InferRequest::Handler> {
 public:
  explicit Handler(InferRequest& request) : request_(request) {}

  [[nodiscard]] std::vector<InputTensor::Stated>& inputs() { return inputs_; }

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON calls these names.
  bool Null() { return is_in_data() ? take("") : true; }
  bool Bool(bool value) { return take(value ? "true" : "false"); }
  /// The parser gives numbers to `String` too, as their text.
  bool String(const char* text, size_t size, bool /*copy*/) { return take({text, size}); }

  bool StartObject() {
    if (is_in_data()) refuse_request("an input's `data` holds an object", infer_hint);
    if (is_at({"inputs", in_list})) inputs_.emplace_back();
    if (is_at({"outputs", in_list})) request_.outputs_.emplace_back();
    expect_at_most(std::ssize(inputs_) + std::ssize(request_.outputs_), max_columns, "tensor");
    return descend("");
  }
  bool Key(const char* name, size_t size, bool /*copy*/) {
    path_.back() = {name, size};
    if (path_.back() == in_list) path_.back() = "";
    return true;
  }
  bool EndObject(size_t /*members*/) { return ascend(); }
  bool StartArray() {
    if (is_at({"inputs", in_list}) || is_at({"outputs", in_list})) refuse_tensor();
    return descend(in_list);
  }
  bool EndArray(size_t /*elements*/) { return ascend(); }
  // NOLINTEND(readability-identifier-naming)

 private:
  static constexpr std::string_view in_list = "[]";

  [[noreturn]] void refuse_tensor() const {
    refuse_request(backticked(path_[0]) + " holds something that is not an object", infer_hint);
  }

  bool descend(std::string_view step) {
    path_.push_back(step);
    if (std::ssize(path_) <= max_json_depth) return true;
    refuse_request(fmt::format("the JSON is nested deeper than the limit of {}", max_json_depth),
                   infer_hint);
  }
  bool ascend() {
    path_.pop_back();
    return true;
  }

  [[nodiscard]] bool is_at(std::initializer_list<std::string_view> path) const {
    return std::ranges::equal(path_, path);
  }
  [[nodiscard]] bool is_in_data() const {
    return path_.size() >= 3 && path_[2] == "data" && path_[1] == in_list && path_[0] == "inputs";
  }

  bool take(std::string_view text) {
    expect_at_most(++values_, max_request_values, "value");
    if (is_in_data()) {
      inputs_.back().data.push_back(text);
    } else if (is_at({"inputs", in_list, "name"})) {
      inputs_.back().name = text;
    } else if (is_at({"inputs", in_list, "datatype"})) {
      inputs_.back().datatype = text;
    } else if (is_at({"inputs", in_list, "shape", in_list})) {
      inputs_.back().shape.push_back(parse_size(text, "shape"));
    } else if (is_at({"inputs", in_list, "parameters", "binary_data_size"})) {
      inputs_.back().binary_bytes = parse_size(text, "binary_data_size");
    } else {
      take_option(text);
    }
    return true;
  }

  void take_option(std::string_view text) {
    if (is_at({"id"})) request_.id_ = text;
    if (is_at({"parameters", "binary_data_output"})) request_.wants_binary_ = text == "true";
    if (is_at({"outputs", in_list, "name"})) request_.outputs_.back().name = text;
    if (is_at({"outputs", in_list, "parameters", "binary_data"}))
      request_.outputs_.back().is_binary = text == "true";
    if (is_at({"inputs", in_list}) || is_at({"outputs", in_list})) refuse_tensor();
    // The two parameters below change where a tensor is or what it means, so they are refused
    // instead of ignored.
    const bool is_tensor_parameter = path_.size() == 4 && path_[2] == "parameters";
    if (is_tensor_parameter &&
        (path_[3] == "classification" || path_[3] == "shared_memory_region")) {
      refuse_request(fmt::format("the parameter {} is not supported", backticked(path_[3])),
                     "leave it out");
    }
  }

  InferRequest& request_;
  std::vector<InputTensor::Stated> inputs_;  // As the JSON describes them, not yet checked.
  std::vector<std::string_view> path_;  // The key of each open object, or `in_list` for an array.
  int64_t values_ = 0;
};

InferRequest::InferRequest(std::string_view body, std::optional<std::string_view> json_length) {
  const int64_t json_bytes =
      json_length ? parse_size(*json_length, json_length_header) : std::ssize(body);
  if (json_bytes > std::ssize(body)) {
    refuse_request(backticked(json_length_header) + " is more than the body's length",
                   "give the length of the JSON that starts the body");
  }
  json_ = json_of_body(body.substr(0, json_bytes), infer_hint);
  Handler handler(*this);
  parse_request_json(json_, handler, infer_hint);

  std::string_view binary = body.substr(json_bytes);
  int64_t values_left = max_request_values;
  inputs_.reserve(handler.inputs().size());
  // Each binary tensor takes its bytes off the front of `binary`.
  for (InputTensor::Stated& stated : handler.inputs()) {
    const InputTensor& input = inputs_.emplace_back(std::move(stated), binary, values_left);
    values_left -= input.records() * std::max<int64_t>(1, input.width());
  }
  check_inputs(binary);
}

void InferRequest::check_inputs(std::string_view binary) const {
  if (inputs_.empty()) refuse_request("the body has no `inputs`", infer_hint);
  if (!binary.empty()) {
    refuse_request(
        fmt::format("the body has {} after its last tensor", counted(std::ssize(binary), "byte")),
        "give each binary input its `binary_data_size`");
  }
  std::set<std::string_view> names;
  for (const InputTensor& input : inputs_) {
    if (!names.insert(input.name()).second)
      refuse_request(fmt::format("the input {} comes twice", backticked(input.name())), "");
    if (input.records() == records()) continue;
    refuse_request(fmt::format("the input {} has {}, and {} has {}", backticked(input.name()),
                               counted(input.records(), "record"), backticked(inputs_[0].name()),
                               with_commas(records())),
                   "the first axis of each input counts the records");
  }
}

void InferRequest::read_records(std::span<const InputColumn> columns, RecordSink& sink) const {
  // With no records, the limit on values does not bound the inputs' widths, so the readers below
  // could allocate huge buffers.
  if (records() == 0) return;
  std::map<std::string, const InputColumn*> images_and_lists;
  for (const InputColumn& column : columns) {
    if (column.width == 0 || column.kind == InputColumn::Kind::image)
      images_and_lists[normalized_column_name(column.name)] = &column;
  }
  std::vector<TensorColumn> readers;
  readers.reserve(inputs_.size());
  for (const InputTensor& input : inputs_) {
    const auto found = images_and_lists.empty()
                           ? images_and_lists.end()
                           : images_and_lists.find(normalized_column_name(input.name()));
    readers.emplace_back(input, found == images_and_lists.end() ? nullptr : found->second);
  }
  for (int64_t record = 0; record < records(); ++record) {
    for (TensorColumn& reader : readers) reader.fill(record, sink);
    sink.accept({.record = record + 1});
  }
}

}  // namespace edl
