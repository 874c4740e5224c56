// Multi-head attention, with the tensors of PyTorch's nn.MultiheadAttention. The inputs are the
// queries [n, width] or one query [width]; then the keys and values [m, width], which default to
// the queries; and last, optionally, a mask [m] that is 0 for the keys to leave out. The padding of
// a sequence is left out in any case.
#include <cmath>

#include <fmt/core.h>

#include "core/layers/common.h"

namespace edl {
namespace {

/// [records, n, width] -> [records, heads, n, width / heads]
Var split_heads(Var x, int64_t heads) {
  const Dims dims = {x.dim(0), x.dim(1), heads, x.dim(2).fixed() / heads};
  return ops::transpose(ops::reshape(x, dims), {0, 2, 1, 3});
}

/// The projected queries, keys and values. `scope` has the layer's inputs, settings and weights.
Vars project(const LayerScope& scope, Var queries, Var keys) {
  const int64_t width = queries.dim(2).fixed();
  // `affine_weight` describes a matrix of PyTorch's shape [outputs, inputs], stored transposed.
  const Var weight = ops::transpose(
      scope.weight(affine_weight(scope, "in_proj_weight", {3 * width, width}, "glorot_uniform")),
      {1, 0});
  const Var bias =
      scope.settings().flag("bias") ? scope.weight("in_proj_bias", {3 * width}, {}) : Var();
  Vars parts;
  for (const Var x : {queries, keys, keys}) {
    const ops::Slice part{.axis = -1, .start = std::ssize(parts) * width, .count = width};
    const Var product = ops::matmul(x, ops::slice(weight, part));
    parts.push_back(bias ? product + ops::slice(bias, part) : product);
  }
  return parts;
}

/// Booleans that are true for the keys to attend to, and broadcast to the scores
/// [records, heads, n, m]. Returns an empty Var if no key is masked.
Var keys_to_keep(const LayerScope& scope, const Vars& masks, Var scores) {
  Var keep;
  for (const Var mask : masks) {
    if (!mask) continue;
    // [records, m] -> [records, 1, 1, m]
    const Var kept = with_leading_axes(ops::cast(mask, ElementType::boolean), /*rank=*/4);
    keep = keep ? ops::apply(Binary::minimum, keep, kept) : kept;
  }
  if (!scope.settings().flag("causal")) return keep;
  Program& program = scope.editor().program();
  const Var is_past = ops::apply(Binary::less_or_equal, ops::iota(program, scores.dim(3)),
                                 ops::unsqueeze(ops::iota(program, scores.dim(2)), 1));
  return keep ? ops::apply(Binary::minimum, keep, is_past) : is_past;
}

Var build_attention(const LayerScope& scope) {
  Vars inputs = scope.inputs();
  const Var mask = inputs.size() > 1 && inputs.back().rank() == 2 ? inputs.back() : Var();
  if (mask) inputs.pop_back();
  // A single query goes from [records, width] to [records, 1, width].
  const Var queries = with_leading_axes(inputs.front(), /*rank=*/3);
  const Var keys = inputs.back();
  if (inputs.size() > 2 || queries.rank() != 3 || keys.rank() != 3 ||
      keys.dim(2) != queries.dim(2) || (mask && mask.dim(1) != keys.dim(1))) {
    scope.fail("needs queries of [n, width], then perhaps keys of [m, width] and a mask of [m]",
               "");
  }
  if (scope.settings().flag("causal") && queries.dim(1) != keys.dim(1)) {
    scope.fail("needs a query for each key to be `causal`", "remove `causal`");
  }
  const int64_t width = queries.dim(2).fixed();
  const int64_t heads = scope.settings().integer("heads");
  if (width % heads != 0) {
    scope.fail(fmt::format("cannot split vectors of {} among {} heads", width, heads),
               "choose `heads` that divides the width");
  }

  const Vars qkv = project(scope, queries, keys);
  const int64_t head_width = width / heads;
  const Var scaled = qkv[0] * (1 / std::sqrt(static_cast<double>(head_width)));
  const Var scores =
      ops::matmul(split_heads(scaled, heads), ops::move_axis(split_heads(qkv[1], heads), 2, 3));
  // `scope.mask(i)` is false in the padding of input i.
  const Var keep = keys_to_keep(scope, {mask, scope.mask(inputs.size() - 1)}, scores);
  const Var attention_weights =
      ops::dropout(keep ? masked_softmax(scores, keep) : ops::softmax(scores),
                   scope.settings().real("dropout"), scope.random_stream());
  const Var mixed =
      ops::move_axis(ops::matmul(attention_weights, split_heads(qkv[2], heads)), 1, 2);

  const Var weight =
      scope.weight(affine_weight(scope, "out_proj.weight", {width, width}, "glorot_uniform"));
  const Var y =
      ops::matmul(ops::reshape(mixed, scope.input().dims()), ops::transpose(weight, {1, 0}));
  if (const Var query_mask = scope.mask(0)) scope.set_mask(query_mask);
  return add_bias(scope, y, "out_proj.bias");
}

}  // namespace

LayerKind attention_layer() {
  return {"attention",
          // Each setting is {name, default, help, minimum, maximum}.
          {{"heads", 1, "The number of heads.", 1, max_layer_size},
           {"causal", false, "Whether a query sees only the keys up to its own place."},
           {.name = "dropout",
            .value = 0.0,
            .help = "The share of the attention weights that training drops.",
            .at_least = 0,
            .below = 1},
           {"bias", true, "Whether the projections add a bias."}},
          build_attention,
          /*least_inputs=*/1,
          /*most_inputs=*/3};
}

}  // namespace edl
