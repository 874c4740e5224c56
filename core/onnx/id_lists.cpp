// Writes the ONNX nodes that compute sequence features and feature crosses from columns of ids. Ids
// and their weights are [batch, n], and a position that holds no id has the weight 0.
#include "core/onnx/id_lists.h"

#include <numeric>
#include <span>

#include "core/features/crosses.h"

namespace edl {

// The last `length` items of each list, with zeros in front if it is shorter. Lists are padded to
// one length, so a list ends at its last position where `is_blank` is 0.
OnnxIds last_items(OnnxWriter& onnx, const OnnxIds& lists, const std::string& is_blank,
                   int64_t length) {
  const auto with_leading_zeros = [&](const std::string& x) {
    return onnx.apply("Pad", {x, onnx.integers({0, length, 0, 0})});
  };
  const std::string is_item = onnx.apply("Sub", {onnx.real(1), with_leading_zeros(is_blank)});
  const std::string items_left =
      onnx.apply("CumSum", {is_item, onnx.integer(1)}, {{"reverse", int64_t{1}}});
  const std::string end = onnx.sum(onnx.apply("Sign", {items_left}), 1, /*keep_axis=*/true);
  std::vector<int64_t> before_end(length);
  std::iota(before_end.begin(), before_end.end(), -length);
  const std::string indices =
      onnx.apply("Add", {onnx.cast(end, OnnxType::int64), onnx.integers(before_end)});
  const auto gather_last = [&](const std::string& x) {
    return onnx.apply("GatherElements", {with_leading_zeros(x), indices}, {{"axis", int64_t{1}}});
  };
  return {gather_last(lists.ids), gather_last(lists.weights)};
}

// A crossed id for each way to take one id from every source, weighted by the product of the ids'
// weights.
OnnxIds crossed_ids(OnnxWriter& onnx, const std::vector<OnnxIds>& sources) {
  const auto each_pair = [&](const char* op, const std::string& a, const std::string& b) {
    return onnx.apply("Flatten", {onnx.apply(op, {onnx.unsqueeze(a, 2), onnx.unsqueeze(b, 1)})});
  };
  // The cross of the ids a, b and c is (a * m + b) * m + c, where m is `cross_multiplier`.
  OnnxIds cross = sources.front();
  for (const OnnxIds& source : std::span(sources).subspan(1)) {
    const std::string scaled =
        onnx.apply("Mul", {cross.ids, onnx.integer(static_cast<int64_t>(cross_multiplier))});
    cross = {each_pair("Add", scaled, source.ids), each_pair("Mul", cross.weights, source.weights)};
  }
  return cross;
}

}  // namespace edl
