// Builds an ONNX model. The strings that methods take and return are the names of graph values.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/file_system.h"
#include "core/base/shape.h"
#include "core/ops/onnx_emitter.h"

namespace edl {

/// A file beside a model for its large tensors, which ONNX calls external data.
struct OnnxDataFile {
  OutputFile* file = nullptr;
  std::string name;  // The file's path from the model's folder, which the model stores.
};

class OnnxWriter {
 public:
  /// In an input's shape, marks an axis that may have any length.
  static constexpr int64_t free_length = -1;

  /// Reserves `output_names`, so that no input can take one of them.
  OnnxWriter(const std::string& model_name, const std::vector<std::string>& output_names,
             std::optional<OnnxDataFile> data);
  ~OnnxWriter();

  /// `shape` leaves out the batch. Returns the name, with a number added if it was taken.
  std::string input(const std::string& name, OnnxType type, const Shape& shape);

  /// Adds a named constant tensor of float32.
  std::string floats(const std::string& name, const Shape& shape, std::span<const float> values);
  using PutBytes = std::function<void(std::span<const std::byte>)>;
  /// Adds a tensor of float32 or int64 that may be large. `write` passes the tensor's bytes to its
  /// argument, in pieces of any size.
  std::string weights(const std::string& name, OnnxType type, const Shape& shape,
                      const std::function<void(const PutBytes&)>& write);
  [[nodiscard]] bool has_data_file() const;
  /// Adds a constant vector of float32 or float64.
  std::string reals(std::span<const double> values, OnnxType type);
  std::string real(double value, OnnxType type = OnnxType::float32);
  std::string integer(int64_t value);
  std::string integers(const std::vector<int64_t>& values);
  std::string constant(const Tensor& tensor);
  /// A tensor of shape [1] that holds the size of the inputs' first axis.
  std::string batch_size();

  /// Prefixes the names of the nodes and constants that are added later.
  void set_name_prefix(std::string scope);

  /// Adds a node of the operator `op`, with one output. `apply_many` gives it `outputs` of them.
  std::string apply(const std::string& op, const std::vector<std::string>& inputs,
                    const OnnxAttributes& attributes = {});
  std::vector<std::string> apply_many(const std::string& op, const std::vector<std::string>& inputs,
                                      const OnnxAttributes& attributes, size_t outputs);

  std::string cast(const std::string& x, OnnxType type);
  /// If `parts` has only one value, returns it and adds no node.
  std::string concatenate(const std::vector<std::string>& parts, int64_t axis);
  /// `shape` leaves out the batch.
  std::string reshape(const std::string& x, Shape shape);
  std::string slice(const std::string& x, int64_t axis, int64_t first, int64_t end);
  std::string sum(const std::string& x, int64_t axis, bool keep_axis = false);
  std::string transpose(const std::string& x, const std::vector<int64_t>& order);
  std::string unsqueeze(const std::string& x, int64_t axis);

  void add_metadata(const std::string& key, const std::string& value);

  /// Makes `x` the next of the outputs. `shape` leaves out the batch.
  void output(const std::string& x, const Shape& shape, OnnxType type = OnnxType::float32);

  /// Writes the model without what its outputs do not need, and returns the total size of `file`
  /// and the external data file. Writes nothing if the model exceeds the format's 2 GiB.
  [[nodiscard]] std::optional<int64_t> finish(OutputFile& file);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace edl
