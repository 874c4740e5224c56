// Formats a model's summary: a line per layer, with its output shape and parameter count.
#include "core/graph/graph.h"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {
namespace {

/// Counts each weight tensor and embedding table once, at the first layer that uses it.
class ParameterCounter {
 public:
  explicit ParameterCounter(const StateLayout& layout) : layout_(layout) {}

  std::string describe(const GraphLayer& layer) {
    int64_t parameters = 0;
    int64_t growing_tables = 0;
    bool frozen = false;
    bool shared = false;
    for (const int index : layer.tensors) {
      const TensorSpec& tensor = layout_.tensors[index];
      frozen |= tensor.frozen;
      shared |= !counted_tensors_.insert(index).second;
      const bool is_running_statistic = tensor.momentum.has_value();
      if (!is_running_statistic) parameters += tensor.size();
    }
    if (shared) return "shared";
    // A Bag is an embedding lookup. A table without an `id_limit` grows with the ids that it sees.
    for (const Bag& bag : layer.bags) {
      if (!counted_tables_.insert(bag.table).second) continue;
      const TableSpec& table = layout_.tables[bag.table];
      frozen |= table.frozen;
      parameters += table.id_limit.value_or(0) * table.dim;
      growing_tables += table.id_limit ? 0 : 1;
    }
    const std::string prefix = frozen ? "frozen: " : "";
    if (growing_tables > 0) return prefix + counted(growing_tables, "table");
    return parameters > 0 ? prefix + with_commas(parameters) : "";
  }

 private:
  const StateLayout& layout_;
  std::set<int> counted_tensors_;
  std::set<int> counted_tables_;
};

/// The shape of one record's output, or the whole shape if the first axis is not the batch.
std::string output_text(const Graph& graph, const GraphLayer& layer) {
  if (layer.output_id < 0) return "";
  Dims dims = graph.program.value(layer.output_id).type.dims;
  if (!dims.empty() && dims[0] == batch_size) dims.erase(dims.begin());
  return dims_text(dims);
}

}  // namespace

std::string summary_of(const Graph& graph) {
  using Line = std::array<std::string, 4>;
  std::vector<Line> lines = {{"layer", "type", "output", "parameters"}};
  ParameterCounter counter(graph.layout);
  // The last layer is the loss, which is not shown.
  for (const GraphLayer& layer : std::span(graph.layers).first(graph.layers.size() - 1)) {
    lines.push_back({layer.name, layer.type, output_text(graph, layer), counter.describe(layer)});
  }

  std::array<size_t, 4> widths{};
  for (const Line& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const Line& line : lines) {
    text += fmt::format("{:{}}  {:{}}  {:{}}  {:>{}}", line[0], widths[0], line[1], widths[1],
                        line[2], widths[2], line[3], widths[3]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace edl
