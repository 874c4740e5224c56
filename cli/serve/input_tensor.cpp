// Checks one input tensor of an HTTP inference request, and reads its elements as text, like the
// cells of a CSV file. The elements come either in the JSON or as binary data after it.
// `stated_` is the tensor as the JSON describes it, and `binary` the binary data not yet taken.
#include "cli/serve/input_tensor.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>
#include <type_traits>
#include <utility>

#include <fmt/core.h>

#include "cli/serve/request_body.h"
#include "core/base/text.h"
#include "core/formats/values.h"

namespace edl {
namespace {

template <typename Number>
Number number_at(std::string_view bytes) {
  Number number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

template <typename Number>
std::string spell_number(std::string_view bytes) {
  const auto number = number_at<Number>(bytes);
  if constexpr (std::is_floating_point_v<Number>) {
    return std::isnan(number) ? "" : number_text(number);
  } else {
    return std::to_string(number);
  }
}

std::string spell_boolean(std::string_view bytes) { return bytes[0] != 0 ? "true" : "false"; }

}  // namespace

struct InputTensor::Datatype {
  std::string_view name;
  int64_t bytes = 0;  // The size of one element, or 0 for strings.
  std::string (*spell)(std::string_view bytes) = nullptr;
};

InputTensor::InputTensor(Stated stated, std::string_view& binary, int64_t max_values)
    : stated_(std::move(stated)) {
  static constexpr std::array<Datatype, 12> datatypes = {{{"BYTES"},
                                                          {"BOOL", 1, spell_boolean},
                                                          {"INT8", 1, spell_number<int8_t>},
                                                          {"INT16", 2, spell_number<int16_t>},
                                                          {"INT32", 4, spell_number<int32_t>},
                                                          {"INT64", 8, spell_number<int64_t>},
                                                          {"UINT8", 1, spell_number<uint8_t>},
                                                          {"UINT16", 2, spell_number<uint16_t>},
                                                          {"UINT32", 4, spell_number<uint32_t>},
                                                          {"UINT64", 8, spell_number<uint64_t>},
                                                          {"FP32", 4, spell_number<float>},
                                                          {"FP64", 8, spell_number<double>}}};
  if (stated_.name.empty()) refuse_request("an input has no `name`", "name its column");
  const auto* found = std::ranges::find(datatypes, stated_.datatype, &Datatype::name);
  if (found == datatypes.end()) {
    refuse("has the datatype " + backticked(stated_.datatype),
           "send BYTES, BOOL, FP32, FP64, or integers such as INT64");
  }
  datatype_ = found;
  measure_shape(max_values);

  const int64_t elements = records() * width_;  // `width_` is the elements per record.
  if (stated_.binary_bytes) {
    if (!stated_.data.empty()) refuse("has both `data` and `binary_data_size`");
    if (*stated_.binary_bytes > std::ssize(binary)) refuse("has binary data past the body's end");
    bytes_ = binary.substr(0, *stated_.binary_bytes);
    binary.remove_prefix(bytes_.size());
    if (holds_strings()) {
      split_strings();
    } else if (std::ssize(bytes_) != elements * datatype_->bytes) {
      refuse(fmt::format("has {}, and its shape needs {}", counted(std::ssize(bytes_), "byte"),
                         with_commas(elements * datatype_->bytes)));
    }
  } else if (std::ssize(stated_.data) != elements) {
    refuse(fmt::format("has {}, and its shape needs {}", counted(std::ssize(stated_.data), "value"),
                       with_commas(elements)));
  }
}

void InputTensor::measure_shape(int64_t max_values) {
  if (stated_.shape.empty()) refuse("has no `shape`", "give [records] or [records, values]");
  expect_at_most(records(), max_request_records, "record");
  for (const int64_t size : std::span(stated_.shape).subspan(1)) {
    // Both factors are capped, so the product cannot overflow.
    width_ = std::min(width_ * std::min(size, max_request_values + 1), max_request_values + 1);
  }
  // A record with no elements counts as one value, since it takes as long to read.
  const int64_t values = records() * std::max<int64_t>(1, width_);
  // `max_values` is what the request's earlier inputs have left of `max_request_values`.
  expect_at_most(values + max_request_values - max_values, max_request_values, "value");
}

void InputTensor::split_strings() {
  std::string_view rest = bytes_;
  for (int64_t i = 0; i < records() * width_; ++i) {
    constexpr size_t length_bytes = sizeof(uint32_t);
    if (rest.size() < length_bytes || number_at<uint32_t>(rest) > rest.size() - length_bytes)
      refuse("has fewer strings than its shape needs");
    stated_.data.push_back(rest.substr(length_bytes, number_at<uint32_t>(rest)));
    rest.remove_prefix(length_bytes + stated_.data.back().size());
  }
  if (!rest.empty()) refuse("has more strings than its shape needs");
}

std::string_view InputTensor::text_of(int64_t element, std::string& scratch) const {
  if (holds_strings()) return stated_.data[element];
  if (is_binary()) return scratch = datatype_->spell(bytes_.substr(element * datatype_->bytes));

  // A client widens a float to a double before it writes JSON, so 0.1 arrives as
  // 0.10000000149011612. Parsing it as a float and printing it again gives 0.1 back.
  const std::string_view text = stated_.data[element];
  if (text == "NaN") return {};
  float number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_float =
      stated_.datatype == "FP32" && error == std::errc() && end == text.data() + text.size();
  return is_float ? std::string_view(scratch = number_text(number)) : text;
}

void InputTensor::refuse(const std::string& problem, std::string hint) const {
  refuse_request(fmt::format("the input {} {}", backticked(stated_.name), problem),
                 std::move(hint));
}

}  // namespace edl
