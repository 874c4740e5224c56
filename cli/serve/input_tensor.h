// One input tensor of an inference request to `/v2/models/NAME/infer`. Its elements are read as
// text, like the cells of a CSV file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace edl {

class InputTensor {
 public:
  /// The tensor as the request's JSON describes it, not yet checked.
  struct Stated {
    std::string_view name;
    std::string_view datatype;
    std::vector<int64_t> shape;
    std::vector<std::string_view> data;  // Flattened. A JSON null is an empty text.
    /// Set if the elements are not in `data`, but in this many bytes after the request's JSON.
    std::optional<int64_t> binary_bytes;
  };

  /// Takes the tensor's binary data, if any, off the start of `binary`. Throws a UserError unless
  /// the data fits the shape and the type, and has at most `max_values` values.
  InputTensor(Stated stated, std::string_view& binary, int64_t max_values);

  [[nodiscard]] std::string_view name() const { return stated_.name; }
  [[nodiscard]] int64_t records() const { return stated_.shape[0]; }
  /// Elements per record.
  [[nodiscard]] int64_t width() const { return width_; }
  [[nodiscard]] bool is_binary() const { return stated_.binary_bytes.has_value(); }
  [[nodiscard]] bool holds_strings() const { return stated_.datatype == "BYTES"; }

  /// An element as text, which is empty for NaN. The result may point into `scratch`.
  [[nodiscard]] std::string_view text_of(int64_t element, std::string& scratch) const;

 private:
  struct Datatype;

  [[noreturn]] void refuse(const std::string& problem, std::string hint = "") const;
  void measure_shape(int64_t max_values);
  void split_strings();  // Cuts the binary data of a BYTES tensor into its elements.

  Stated stated_;
  const Datatype* datatype_ = nullptr;
  int64_t width_ = 1;
  std::string_view bytes_;  // The tensor's binary data, if any.
};

}  // namespace edl
