// Layers for an ensemble whose members share most of their weights. Activations lie in memory
// member by member, so that each member's own matrix product reads contiguous rows.
#include "core/layers/common.h"

namespace edl {
namespace {

/// [features, ...] -> [members, features · ...]. Each member has its own factor for each feature.
Var build_members(const LayerScope& scope) {
  const Shape shape = scope.shape();  // Of one record's input.
  const int64_t members = scope.settings().integer("count");
  const int64_t elements = element_count(shape);
  scope.check_size({members, elements}, "output");
  const Var weight = scope.weight("weight", {members, shape[0]}, {Initializer::Kind::normal, 1});
  const Var factors =
      ops::broadcast(ops::unsqueeze(weight, -1), {members, shape[0], elements / shape[0]});
  const Var x = ops::reshape(scope.input(), {batch_size, elements});
  return ops::move_axis(ops::reshape(factors, {members, 1, elements}) * x, 0, 1);
}

/// [members, inputs] -> [members, units]
Var build_member_dense(const LayerScope& scope) {
  const Shape shape = scope.shape_of_rank(2, "[members, inputs]", "feed it a `members` layer");
  const int64_t units = scope.settings().integer("units");
  TensorSpec spec =
      affine_weight(scope, "weight", {units, shape[1]}, scope.settings().text("init"));
  // `spec` is so far the weight of one dense layer. With a members axis, checkpoints store it as
  // [members, units, inputs] (`stored_axes`), and memory swaps the last two axes.
  spec.stored_axes = spec.shape = {shape[0], units, shape[1]};
  spec.memory_order = {0, 2, 1};
  scope.check_size(spec.shape, "weight");
  Var y =
      ops::matmul(ops::move_axis(scope.input(), 1, 0), ops::move_axis(scope.weight(spec), 1, 2));
  if (scope.settings().flag("bias")) {
    y = y + ops::unsqueeze(scope.weight("bias", {shape[0], units}, /*initializer=*/{}), 1);
  }
  return ops::move_axis(y, 0, 1);
}

}  // namespace

LayerKind members_layer() {
  return {"members", {size_setting("count", "The members of the ensemble.")}, build_members};
}

LayerKind member_dense_layer() {
  return {"member_dense",
          with_affine_settings({size_setting("units", "The width of each member's output.")}),
          build_member_dense};
}

}  // namespace edl
