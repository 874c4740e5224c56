// The interface through which a primitive tensor operation exports itself as ONNX operators. The
// methods take and return the names of values in the ONNX graph. Booleans are written as the floats
// 0 and 1.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/ops/program.h"

namespace edl {

struct Bag;  // A lookup of each record's ids in an embedding table, as in PyTorch's EmbeddingBag.

/// The values match `TensorProto::DataType`, which ONNX's `Cast` operator takes.
enum class OnnxType : uint8_t {
  float32 = 1,
  int64 = 7,
  text = 8,
  boolean = 9,
  float64 = 11,
  uint64 = 13
};

using OnnxAttribute =
    std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<std::string>>;
using OnnxAttributes = std::vector<std::pair<std::string, OnnxAttribute>>;
using OnnxNames = std::vector<std::string>;

/// One use of a primitive that is being exported.
struct OnnxCall {
  OnnxNames inputs;
  Var result;
};

class OnnxEmitter {
 public:
  virtual ~OnnxEmitter() = default;

  /// Adds a node of the ONNX operator `op`.
  virtual std::string apply(const std::string& op, const OnnxNames& inputs,
                            const OnnxAttributes& attributes) = 0;
  std::string apply(const std::string& op, const OnnxNames& inputs) {
    return apply(op, inputs, {});
  }
  /// Like `apply`, for an elementwise operator, so that transposes can be moved across it.
  virtual std::string elementwise(const std::string& op, const OnnxNames& inputs) = 0;
  virtual std::string transpose(const std::string& x, const std::vector<int64_t>& order) = 0;

  std::string cast(const std::string& x, OnnxType type) {
    return apply("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
  }

  virtual std::string float_constant(double value) = 0;
  /// A list of integers, computed at run time if any depends on the number of records.
  virtual std::string sizes(const Dims& dims) = 0;
  virtual std::string size(Size size) = 0;  // Like `sizes`, but a scalar.

  /// [records, n, dim]: the embedding rows of each record's ids, padded to n, times `bag_factors`.
  virtual std::string bag_vectors(const Bag& bag) = 0;
  /// [records, n]: each id's weight, scaled for the combiner (such as mean), and 0 for padding.
  virtual std::string bag_factors(const Bag& bag) = 0;
  /// [ids..., dim]: the rows of an embedding table at `ids`.
  virtual std::string table_rows(int table, const std::string& ids) = 0;
};

}  // namespace edl
