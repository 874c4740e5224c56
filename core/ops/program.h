// A Program is a computation graph: a list of primitive operations and the values between them.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "core/base/blob.h"
#include "core/ops/layout.h"

namespace edl {

class Primitive;
class Program;

/// The most elements in a tensor. If its size depends on the number of records in the minibatch,
/// this is the limit per record.
inline constexpr int64_t max_tensor_elements = int64_t{1} << 30;

struct TensorType {
  ElementType element = ElementType::float32;
  Dims dims;
};

/// A handle to a value of a program. A default-constructed Var stands for no value.
struct Var {
  Program* program = nullptr;
  int id = -1;

  explicit operator bool() const { return id >= 0; }

  [[nodiscard]] ElementType type() const;
  [[nodiscard]] const Dims& dims() const;
  [[nodiscard]] int rank() const { return static_cast<int>(dims().size()); }
  /// Turns `index`, where -1 is the last axis, into an axis from 0. Throws an OperandError if there
  /// is no such axis.
  [[nodiscard]] int axis(int64_t index) const;
  [[nodiscard]] Size dim(int64_t index) const { return dims()[axis(index)]; }

  /// The value in row-major order, if it is known while the program is built. It must not be
  /// changed, and lives as long as the program.
  [[nodiscard]] std::optional<Tensor> constant_value() const;
  /// The primitive that gives this value if it is a `Kind`, or else null.
  template <typename Kind>
  [[nodiscard]] const Kind* made_by() const {
    return dynamic_cast<const Kind*>(&primitive());
  }
  [[nodiscard]] const Primitive& primitive() const;
  /// An input of the primitive that gives this value.
  [[nodiscard]] Var operand(size_t index) const;
};

using Vars = std::vector<Var>;
using PrimitivePtr = std::shared_ptr<const Primitive>;

struct ProgramNode {
  PrimitivePtr primitive;
  std::vector<int> inputs;  // `inputs` and `outputs` hold ids of values.
  std::vector<int> outputs;
  int layer = 0;  // The layer that the node belongs to, for timings and error messages.
};

struct ProgramValue {
  TensorType type;
  int node = 0;                  // The node that gives it.
  std::optional<int> input;      // Which of the program's inputs it is.
  std::optional<Blob> constant;  // Its elements, in row-major order.
};

/// Invariant: a node comes after the nodes that give its inputs. Nodes that nothing needs are never
/// run. A copy of a Program has the same ids, but existing Vars still refer to the original.
class Program {
 public:
  /// A row-major tensor that the caller supplies at each run. Inputs are numbered from 0.
  Var input(const TensorType& type);
  Var constant(const TensorType& type, Blob elements);

  /// Adds a node. If all inputs are constants, it may run the node at once and give constants.
  /// Throws an OperandError for a result that is too large.
  Vars add(PrimitivePtr primitive, const Vars& inputs, const std::vector<TensorType>& results);

  /// Makes a node compute its results in another way, from values that come before it.
  void replace(int node, PrimitivePtr primitive, std::vector<int> inputs);

  /// Nodes that are added from now on belong to this layer.
  void set_layer(int layer) { layer_ = layer; }

  [[nodiscard]] Var var(int id) { return {this, id}; }
  [[nodiscard]] Vars vars(const std::vector<int>& ids);
  [[nodiscard]] const std::deque<ProgramNode>& nodes() const { return nodes_; }
  [[nodiscard]] const ProgramValue& value(int id) const { return values_[id]; }
  [[nodiscard]] size_t value_count() const { return values_.size(); }
  [[nodiscard]] int input_count() const { return input_count_; }

  /// Counts the reads of each value. `roots` are the values that the caller wants, and each counts
  /// as a read. A node's reads count only if it has a side effect or one of its outputs is read.
  [[nodiscard]] std::vector<int> count_readers(const std::vector<int>& roots) const;
  /// Whether a node must run, given the result of `count_readers`.
  [[nodiscard]] static bool is_needed(const ProgramNode& node, const std::vector<int>& readers);

 private:
  Vars append(PrimitivePtr primitive, const Vars& inputs, const std::vector<TensorType>& results);
  /// Whether constant folding may compute `results`. Charges them to its budget of elements.
  bool spend_on_folding(const std::vector<TensorType>& results);

  std::deque<ProgramNode> nodes_;
  std::deque<ProgramValue> values_;
  int input_count_ = 0;
  int layer_ = 0;
  int64_t folded_numbers_ = 0;  // The elements that constant folding has computed so far.
};

}  // namespace edl
