// Imports the ONNX operators that slice, split or pad tensors, and those on sequences of tensors.
// A `Size` is count * (batch size)^records_power, and is fixed if that power is 0.
// `call[i]` is the node's input i, and `call.sizes(i)` is its values, as Sizes.
// `call.reserve_constant(n)` counts n elements, of a constant or a sequence, against a limit for
// the whole model, so that a small file cannot fill the memory. It throws past that limit.
#include <algorithm>
#include <climits>

#include "core/base/text.h"
#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

/// Slices an axis that grows with the batch size. The bounds must be valid for every batch size.
ops::Slice slice_of_batch_axis(Size length, Size start, Size end) {
  const auto resolve = [&](Size index) -> Size {
    if (index.is_fixed() && index.count >= INT_MAX) return length;
    if (index.is_fixed() && index.count <= -INT_MAX) return 0;
    if (index.count < 0) return index + length;
    return index.records_power == length.records_power && index.count > length.count ? length
                                                                                     : index;
  };
  return {.start = resolve(start), .count = resolve(end) - resolve(start)};
}

ops::Slice slice_of(Size length, Size start, Size end, int64_t step) {
  require(step != 0, "has a step of 0");
  if (!length.is_fixed() && step == 1) return slice_of_batch_axis(length, start, end);
  const int64_t size = length.fixed();
  if (size == 0) return {};
  step = std::clamp(step, -size, size);
  const auto resolve = [&](Size index, int64_t lowest) {
    return std::clamp(index.fixed() < 0 ? index.count + size : index.count, lowest,
                      step > 0 ? size : size - 1);
  };
  const int64_t first = resolve(start, 0);
  const int64_t span = step > 0 ? resolve(end, 0) - first : first - resolve(end, -1);
  return {
      .start = first, .count = ceil_div(std::max<int64_t>(span, 0), std::abs(step)), .step = step};
}

Var slice_axes(const Call& call) {
  Var x = call[0];
  const Dims starts = call.sizes(1);
  const Dims ends = call.sizes(2);
  const ops::Axes axes = checked_axes(
      call.has(3) ? call.integers(3) : axes_between(0, static_cast<int>(starts.size())), x.rank());
  const Shape steps = call.has(4) ? call.integers(4) : Shape(starts.size(), 1);
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "needs as many starts, ends, axes and steps");
  for (size_t i = 0; i < axes.size(); ++i) {
    ops::Slice part = slice_of(x.dim(axes[i]), starts[i], ends[i], steps[i]);
    part.axis = axes[i];
    x = ops::slice(x, part);
  }
  return x;
}

Vars cut_into(Var x, int64_t axis, const Dims& lengths) {
  Vars parts;
  Size start = 0;
  for (const Size length : lengths) {
    parts.push_back(ops::slice(x, {axis, start, length}));
    start = start + length;
  }
  require(start == x.dim(axis), "has parts that do not add up to its input");
  return parts;
}

Vars split(const Call& call) {
  const int64_t axis = call.node.integer("axis", 0);
  Dims lengths = call.has(1) ? call.sizes(1) : dims_of(call.node.integers("split"));
  if (lengths.empty()) {
    const Size total = call[0].dim(axis);
    const int64_t parts = std::ssize(call.node.outputs);
    const Size each = exact_quotient(total, parts) ? *exact_quotient(total, parts)
                                                   : Size(ceil_div(total.fixed(), parts));
    lengths.assign(parts, each);
    lengths.back() = total - (each * (parts - 1));
  }
  return cut_into(call[0], axis, lengths);
}

/// Returns an empty placeholder tensor, under whose id the sequence's items are kept.
Var sequence_of(const Call& call, Vars items) {
  call.reserve_constant(std::ssize(items));
  const Var handle = ops::floats(call.program(), {0}, {});
  call.context.sequences[handle.id] = std::move(items);
  return handle;
}

const Vars& items_in(const Call& call) {
  require(call.context.sequences.contains(call[0].id), "needs a sequence");
  return call.context.sequences[call[0].id];
}

Var split_to_sequence(const Call& call) {
  const int axis = call[0].axis(call.node.integer("axis", 0));
  if (call.has(1) && call[1].rank() > 0)
    return sequence_of(call, cut_into(call[0], axis, call.sizes(1)));
  const int64_t total = call[0].dim(axis).fixed();
  const int64_t each = call.has(1) ? call.value_as_size(1).fixed() : 1;
  require(each > 0, "has parts of no length");
  call.reserve_constant(total / each);
  Dims lengths(total / each, each);
  if (total % each != 0) lengths.emplace_back(total % each);
  Vars items = cut_into(call[0], axis, lengths);
  if (!call.has(1) && call.node.integer("keepdims", 1) == 0) {
    for (Var& item : items) item = squeeze(item, axis);
  }
  return sequence_of(call, std::move(items));
}

Var sequence_at(const Call& call) {
  const Vars& items = items_in(call);
  const int64_t index = call.value_as_size(1).fixed();
  require(index >= -std::ssize(items) && index < std::ssize(items), "reads past its sequence");
  return items[index < 0 ? index + std::ssize(items) : index];
}

Var concat_from_sequence(const Call& call) {
  Vars items = items_in(call);
  const int64_t axis = call.node.integer("axis", 0);
  call.reserve_constant(std::ssize(items));
  if (call.node.integer("new_axis", 0) != 0) {
    for (Var& item : items) item = ops::unsqueeze(item, axis);
  }
  return ops::concatenate(items, axis);
}

/// The index, in an axis of `length` elements, that the padding `mode` copies to `position`.
int64_t source_index(const std::string& mode, int64_t position, int64_t length) {
  if (mode == "edge" || length == 1) return std::clamp<int64_t>(position, 0, length - 1);
  const int64_t period = mode == "wrap" ? length : 2 * (length - 1);
  const int64_t phase = ((position % period) + period) % period;
  return phase < length ? phase : period - phase;
}

Var pad(const Call& call) {
  Var x = call[0];
  const Shape widths = call.integers(1);
  const ops::Axes axes =
      checked_axes(call.has(3) ? call.integers(3) : axes_between(0, x.rank()), x.rank());
  const std::string mode = call.node.text("mode", "constant");
  require(widths.size() == 2 * axes.size(), "needs two widths for each axis");
  require(mode == "constant" || mode == "edge" || mode == "reflect" || mode == "wrap",
          "has the unknown mode " + backticked(mode));
  const Var value = call.has(2) && element_count(call[2].dims()) != 0 ? ops::reshape(call[2], {})
                                                                      : ops::scalar_like(x, 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = static_cast<int>(axes[i]);
    const int64_t before = widths[i];
    const int64_t after = widths[i + axes.size()];
    if (mode == "constant") {
      x = pad_axis(x, axis, before, after, value);
      continue;
    }
    x = pad_axis(x, axis, std::min<int64_t>(before, 0), std::min<int64_t>(after, 0), value);
    if (before <= 0 && after <= 0) continue;
    const int64_t length = x.dim(axis).fixed();
    require(length > 0, "has nothing to repeat");
    const int64_t start = -std::max<int64_t>(before, 0);
    const Size padded = Size(length) - start + std::max<int64_t>(after, 0);
    call.reserve_constant(padded);
    Shape indices;
    for (int64_t at = 0; at < padded.count; ++at)
      indices.push_back(source_index(mode, start + at, length));
    x = ops::gather(x, ops::integers(call.program(), {padded.count}, indices), axis);
  }
  return x;
}

}  // namespace

Operators slicing_operators() {
  return {
      {"ConcatFromSequence", concat_from_sequence},
      {"Pad", pad},
      {"SequenceAt", sequence_at},
      {"SequenceConstruct", [](const Call& call) { return sequence_of(call, call.all_inputs()); }},
      {"Slice", slice_axes},
      {"Split", split},
      {"SplitToSequence", split_to_sequence},
  };
}

}  // namespace edl::onnx_import
