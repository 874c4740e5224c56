#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/graph/graph_editor.h"

namespace edl {

/// What the function that builds a layer works with: the layer's settings, inputs and weights. A
/// Var, a tensor in the graph, is [records, shape...], and a Shape is that of one record.
class LayerScope {
 public:
  /// The scope of the last layer in the graph that `editor` is building. `owner` is the layer that
  /// the weights are named after: this layer, or the one whose weights it shares. `place` is the
  /// file and line that define the layer. If the model has a fixed vocabulary, every embedding id
  /// is below `id_limit`.
  LayerScope(GraphEditor& editor, std::string owner, std::optional<Place> place,
             std::optional<int64_t> id_limit);

  [[nodiscard]] GraphEditor& editor() const { return editor_; }
  [[nodiscard]] const Graph& graph() const { return editor_.graph(); }
  [[nodiscard]] const Settings& settings() const { return layer().settings; }
  [[nodiscard]] std::optional<int64_t> id_limit() const { return id_limit_; }
  [[nodiscard]] const std::optional<Place>& place() const { return place_; }
  /// A number that makes this layer's random draws differ from those of other layers.
  [[nodiscard]] uint64_t random_stream() const;

  [[nodiscard]] const Vars& inputs() const { return inputs_; }
  [[nodiscard]] Var input() const { return inputs_.front(); }
  [[nodiscard]] Shape shape(size_t input = 0) const { return record_shape(inputs_[input].dims()); }
  /// The layer that gives the first input.
  [[nodiscard]] const GraphLayer& input_layer() const { return graph().layers[layer().inputs[0]]; }

  /// Booleans of [records, positions] that are false in an input's padding. An empty Var unless the
  /// input is a sequence.
  [[nodiscard]] Var mask(size_t input) const;
  /// The first input that is a sequence, if any.
  [[nodiscard]] std::optional<size_t> first_sequence() const;
  /// Makes the output a sequence with this mask. One of the inputs must be a sequence.
  void set_mask(Var mask) const;
  /// If any inputs are sequences, makes `output` a sequence whose mask is the union of their masks.
  void pass_masks_on(Var output) const;
  /// Reports that the layer needs a vector in place of an input that is a sequence.
  [[noreturn]] void refuse_sequence(size_t input) const;

  /// The first input's shape, which must have `rank` axes. `wanted` describes such a shape for the
  /// error message, as in "a vector".
  [[nodiscard]] Shape shape_of_rank(size_t rank, const std::string& wanted,
                                    const std::string& hint = "") const;
  void require_equal_inputs() const;
  /// The axis of the first input that a setting names. Settings leave out the records' axis.
  [[nodiscard]] int64_t axis_setting(const std::string& name) const;
  /// Fails for a shape that is empty or too large.
  void check_size(const Shape& shape, const std::string& what) const;

  /// Declares a tensor, and prefixes its name with the owner's.
  [[nodiscard]] Var weight(TensorSpec tensor) const;
  [[nodiscard]] Var weight(const std::string& name, Shape shape, Initializer initializer) const;
  /// The full name of one of this layer's tensors or embedding tables. `name` may be empty.
  [[nodiscard]] std::string full_name(const std::string& name) const;

  /// Reports a user's mistake, along with the layer's name, its line and its inputs' shapes.
  [[noreturn]] void fail(const std::string& problem, const std::string& hint) const;

 private:
  [[nodiscard]] const GraphLayer& layer() const { return graph().layers.back(); }

  GraphEditor& editor_;
  std::string owner_;
  std::optional<Place> place_;
  std::optional<int64_t> id_limit_;
  Vars inputs_;
};

/// Reports that `reader`, such as a layer, needs a vector but gets a sequence of `field`'s ids.
[[noreturn]] void throw_needs_vector(const std::string& reader, const IdField& field,
                                     const std::optional<Place>& place);

}  // namespace edl
