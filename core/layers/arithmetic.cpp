// The layers `add`, `subtract` and `multiply`: elementwise, on inputs whose shapes broadcast.
#include <algorithm>

#include "core/layers/common.h"

namespace edl {
namespace {

Var combine_inputs(const LayerScope& scope, Binary operation) {
  const int rank = std::ranges::max(scope.inputs(), {}, &Var::rank).rank();
  Var result;
  for (const Var input : scope.inputs()) {
    const Var term = with_leading_axes(input, rank);
    try {
      result = result ? ops::apply(operation, result, term) : term;
    } catch (const OperandError&) {
      scope.fail("needs inputs of one shape",
                 "shapes broadcast where, counting from the last axis, sizes are equal or 1");
    }
  }
  return result;
}

LayerKind arithmetic_layer(std::string name, Binary operation) {
  const auto build = [=](const LayerScope& scope) { return combine_inputs(scope, operation); };
  return {std::move(name), /*settings=*/{}, build, /*least_inputs=*/2, /*most_inputs=*/2};
}

}  // namespace

LayerKind add_layer() {
  LayerKind kind = arithmetic_layer("add", Binary::add);
  kind.most_inputs = any_input_count;
  // An input is absent if the data has no columns to compute it from. The others are then summed.
  kind.skips_absent_inputs = true;
  return kind;
}

LayerKind subtract_layer() { return arithmetic_layer("subtract", Binary::subtract); }
LayerKind multiply_layer() { return arithmetic_layer("multiply", Binary::multiply); }

}  // namespace edl
