// Connects the ports (inputs and outputs) of an imported ONNX model to a job: the inputs to the
// minibatch, and the output to the loss. An InputPart is the values that one column gives an input.
// A target is one thing that the model predicts.
#include "core/model/imported_ports.h"

#include <algorithm>

#include <fmt/format.h>

#include "core/base/text.h"
#include "core/ops/ops.h"
#include "core/ops/primitive.h"

namespace edl {
namespace {

using InputParts = std::span<const InputPart>;

bool is_channel_count(std::optional<int64_t> size) { return size == 1 || size == 3; }

bool has_channels_last(const OnnxPort& input) {
  return input.dims.size() == 4 && !is_channel_count(input.dims[1]) &&
         is_channel_count(input.dims[3]);
}

std::string port_text(const OnnxPort& port) {
  std::vector<std::string> sizes = {"records"};
  for (const std::optional<int64_t> size : std::span(port.dims).subspan(1))
    sizes.push_back(size ? std::to_string(*size) : "any");
  return fmt::format("{} of [{}]", backticked(port.name), fmt::join(sizes, ", "));
}

/// The input's shape for one record of `width` values, if they fit. One size may be dynamic.
std::optional<Shape> shape_of_width(const OnnxPort& input, int64_t width) {
  Shape shape;
  for (const std::optional<int64_t> size : std::span(input.dims).subspan(1))
    shape.push_back(size.value_or(1));
  const auto dynamic = std::find(input.dims.begin() + 1, input.dims.end(), std::nullopt);
  if (dynamic != input.dims.end() && element_count(shape) > 0)
    shape[dynamic - input.dims.begin() - 1] = width / element_count(shape);
  return element_count(shape) == width ? std::optional(shape) : std::nullopt;
}

Var feed_image(GraphEditor& editor, const OnnxPort& input) {
  const Shape& given = editor.graph().schema.dense.front().shape;
  const std::optional<Shape> wanted = image_shape_of(input);
  const std::optional<Shape> flat = shape_of_width(input, element_count(given));
  // A wanted size of 0 is dynamic.
  const auto fits = [](int64_t size, int64_t other) { return size == 0 || size == other; };
  if (wanted ? !std::ranges::equal(*wanted, given, fits) : !flat) {
    refuse_key(
        "data.image.size",
        fmt::format("the model takes {}, and the images have the height, width and channels {}",
                    port_text(input), shape_text(given)),
        "set `data.image.size` to the [height, width, channels] that the model takes");
  }
  const Var pixels = editor.dense_input(0);
  if (has_channels_last(input)) return pixels;
  const Var channels_first = ops::transpose(pixels, {0, 3, 1, 2});
  return wanted ? channels_first : ops::reshape(channels_first, with_batch_axis(*flat));
}

/// Returns [records, width]: the values of `run`, whose parts lie side by side in a minibatch.
/// For a part of ids, `index` says which of the minibatch's id features it is. For a numeric part
/// it is an offset into the last dense input, which holds all the numeric columns.
Var feed_adjacent_parts(GraphEditor& editor, InputParts run, int64_t width) {
  if (run.front().source == InputPart::Source::ids) {
    std::vector<int> fields;
    for (const InputPart& part : run) fields.push_back(static_cast<int>(part.index));
    return ops::reshape(editor.padded_ids(fields, run.front().width), with_batch_axis({width}));
  }
  const Var numbers = editor.dense_input(static_cast<int>(editor.graph().schema.dense.size()) - 1);
  if (numbers.dim(1) == width) return numbers;
  return ops::slice(numbers, {.axis = 1, .start = run.front().index, .count = width});
}

int64_t total_width(InputParts parts) {
  int64_t width = 0;
  for (const InputPart& part : parts) width += part.width;
  return width;
}

[[noreturn]] void refuse_width(const OnnxPort& input, InputParts parts) {
  std::vector<std::string> columns;
  for (const InputPart& part : parts) columns.push_back(part.column);
  refuse_key("model.inputs",
             fmt::format("the model takes {}, and its columns give {} for each record: {}",
                         port_text(input), counted(total_width(parts), "value"), listed(columns)),
             fmt::format("name its columns in their order, as in `inputs.{} = [\"a\", \"b*\"]` in "
                         "[model], or export the module for these",
                         printable(input.name)));
}

Var feed_columns(GraphEditor& editor, const OnnxPort& input, InputParts parts) {
  const std::optional<Shape> shape = shape_of_width(input, total_width(parts));
  if (!shape) refuse_width(input, parts);
  Vars runs;
  while (!parts.empty()) {
    const auto differs = [&first = parts.front()](const InputPart& part) {
      return part.source != first.source ||
             (part.source == InputPart::Source::ids && part.width != first.width);
    };
    const InputParts run(parts.begin(), std::ranges::find_if(parts, differs));
    runs.push_back(ops::cast(feed_adjacent_parts(editor, run, total_width(run)), input.type));
    parts = parts.subspan(run.size());
  }
  return ops::reshape(runs.size() == 1 ? runs[0] : ops::concatenate(runs, 1),
                      with_batch_axis(*shape));
}

/// Returns the name and operand of the softmax or sigmoid that computes `x`, ignoring later
/// reshapes and transposes. Both are empty if there is no such function.
std::pair<std::string_view, Var> last_function(Var x) {
  while (true) {
    const std::string_view name = x.primitive().traits().name;
    if (name == "softmax" || name == "sigmoid") return {name, x.operand(0)};
    if (name != "reshape" && name != "transpose") return {};
    x = x.operand(0);
    if (x.rank() == 0 || x.dim(0) != batch_size) return {};
  }
}

/// Whether `x` is made of a sigmoid's or softmax's results alone, as by a clamp, a slice or a mean.
bool comes_from_probabilities(Var x, int depth = 0) {
  const std::string_view name = x.primitive().traits().name;
  if (name == "softmax" || name == "sigmoid") return true;
  constexpr int max_search_depth = 12;
  if (depth == max_search_depth) return false;
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  };
  const auto holds_for = [&](size_t index) {
    return comes_from_probabilities(x.operand(index), depth + 1);
  };
  if (is_among({"add", "multiply", "divide", "maximum", "minimum"})) {
    if (x.operand(1).constant_value()) return name != "add" && holds_for(0);
    return (x.operand(0).constant_value() ? name == "multiply" : holds_for(0)) && holds_for(1);
  }
  return is_among({"reshape", "transpose", "slice", "gather", "sum", "max"}) && holds_for(0);
}

std::string wanted_outputs(TaskTargets targets) {
  const Target& target = targets.front();
  if (targets.size() > 1)
    return fmt::format("{} need {}", counted(std::ssize(targets), "task"), output_width(targets));
  if (target.task == Task::regression) return "a regression needs 1";
  if (target.task == Task::binary) return "two classes need 1 or 2";
  return fmt::format("the label has {} classes", target.classes.size());
}

/// Whether `function` of `operand` gives the targets' probabilities.
bool gives_probabilities(std::string_view function, Var operand, Size width, TaskTargets targets) {
  if (function == "softmax") return targets.size() == 1 && width != 1 && operand.dim(-1) == width;
  return width == std::ssize(targets) &&
         std::ranges::count(targets, Task::binary, &Target::task) == std::ssize(targets);
}

}  // namespace

std::optional<int64_t> record_width(const OnnxPort& port) {
  if (port.dims.empty()) return std::nullopt;
  int64_t width = 1;
  for (const std::optional<int64_t> size : std::span(port.dims).subspan(1)) {
    if (!size || __builtin_mul_overflow(width, *size, &width)) return std::nullopt;
  }
  return width;
}

// [height, width, channels], with 0 for a dynamic size. Nothing if the input is not an image.
std::optional<Shape> image_shape_of(const OnnxPort& input) {
  if (input.type != ElementType::float32 || input.dims.size() != 4) return std::nullopt;
  const auto size = [&](int axis) { return input.dims[axis].value_or(0); };
  if (has_channels_last(input)) return Shape{size(1), size(2), size(3)};
  if (input.dims[1] && !is_channel_count(input.dims[1])) return std::nullopt;
  return Shape{size(2), size(3), size(1)};
}

Var feed_input(GraphEditor& editor, const OnnxPort& input) {
  const std::vector<InputPart>& all = editor.graph().schema.onnx_input_parts;
  const auto first = std::ranges::find(all, input.name, &InputPart::input);
  const InputParts parts(first, std::ranges::count(all, input.name, &InputPart::input));
  if (parts.empty()) {
    refuse_key("model.init_from",
               fmt::format("the checkpoint's features give the model's input {} no column",
                           backticked(input.name)),
               "to fit the features anew, start from an `edl export` of it to .safetensors");
  }
  editor.begin_layer({.name = input.name, .type = "input"});
  const Var value = parts.front().source == InputPart::Source::image
                        ? feed_image(editor, input)
                        : feed_columns(editor, input, parts);
  editor.end_layer(value);
  return value;
}

Var logits_of_output(Var output, const std::string& name, TaskTargets targets) {
  const auto refuse = [&](const std::string& cause, std::string hint) {
    refuse_key("model.def", fmt::format("the model's output {} {}", backticked(name), cause),
               std::move(hint));
  };
  // The output's values per record. `batch_size` is a symbol, so the division is symbolic too.
  const Size width = exact_quotient(element_count(output.dims()), batch_size).value_or(batch_size);
  const bool is_logit_pair =
      targets.size() == 1 && targets.front().task == Task::binary && width == 2;
  const bool has_classes =
      std::ranges::count(targets, Task::regression, &Target::task) < std::ssize(targets);
  if (output.type() != ElementType::float32) {
    refuse("is not made of floats", "export a module that returns logits, without an argmax");
  }
  if (output.rank() == 0 || output.dim(0) != batch_size ||
      (width != output_width(targets) && !is_logit_pair)) {
    refuse(
        fmt::format("is {}, and {}", dims_text(output.dims()), wanted_outputs(targets)),
        fmt::format("export a module that returns one row of logits for each record, or set `{}`",
                    targets.front().job_key("type")));
  }
  // A final softmax or sigmoid is cut off: the loss is more precise when it starts from logits.
  if (const auto [function, operand] = last_function(output); operand && has_classes) {
    if (!gives_probabilities(function, operand, width, targets)) {
      refuse(
          fmt::format("ends in a {} that does not give the probabilities of {}", function,
                      targets.size() > 1 ? "the tasks"
                                         : counted(std::ssize(targets.front().classes), "class")),
          "export the module without it; the loss takes logits");
    }
    output = operand;
  } else if (has_classes && comes_from_probabilities(output)) {
    refuse("is computed from probabilities, and would get a second sigmoid or softmax",
           "export the module without that part; the loss takes logits");
  }
  output = ops::reshape(output, {batch_size, width});
  if (!is_logit_pair) return output;
  // A binary task takes one logit. The sigmoid of the two logits' difference equals their softmax,
  // and has the same gradients.
  return ops::slice(output, {.axis = 1, .start = 1, .count = 1}) -
         ops::slice(output, {.axis = 1, .start = 0, .count = 1});
}

}  // namespace edl
