// Binds the inputs of a computation graph to a minibatch and the weights. A Feed says what one
// input holds. A field is one of the minibatch's features, either dense numbers or lists of ids.
// `padded_` has a buffer for each input whose values must be converted first.
#include "core/graph/data_feeds.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/schema/label_weight.h"

namespace edl {
namespace {

/// Fills `padded`, of shape [records, fields, length], with `convert(id)` for each id, then zeros.
template <typename Element, typename Convert>
const Element* pad_ids(const Minibatch& minibatch, const Feed& feed, std::vector<Element>& padded,
                       const Convert& convert) {
  const int64_t fields = std::ssize(feed.fields);
  padded.assign(minibatch.records * fields * feed.length, 0);
  for (int64_t field = 0; field < fields; ++field) {
    const IdInput& ids = minibatch.ids[feed.fields[field]];
    for (int64_t record = 0; record < minibatch.records; ++record) {
      const uint32_t first = ids.offsets[record];
      const int64_t count = std::min<int64_t>(ids.offsets[record + 1] - first, feed.length);
      Element* row = padded.data() + (((record * fields) + field) * feed.length);
      for (int64_t i = 0; i < count; ++i) row[i] = convert(ids.values[first + i]);
    }
  }
  return padded.data();
}

/// The data's labels have been checked, but a plug-in's transform may have changed them since.
void check_class_indexes(const Target& target, std::span<const float> labels) {
  if (target.task != Task::multiclass) return;
  for (const float label : labels) {
    if (label >= 0 && label < static_cast<float>(target.output_width())) continue;
    throw UserError(
        {.code = "invalid_data",
         .message = fmt::format("the label {} is not the index of one of the {} classes", label,
                                target.output_width()),
         .key = "data.transform"});
  }
}

}  // namespace

void DataFeeds::bind_data(const Minibatch& minibatch, Executable& executable) {
  EDL_ASSERT(minibatch.ids.size() == graph_.schema.ids.size());
  for (int input = 0; input < std::ssize(graph_.feeds); ++input) {
    const Feed& feed = graph_.feeds[input];
    if (feed.kind == Feed::Kind::dense) {
      const DenseInput& dense = minibatch.dense.at(feed.index);
      EDL_ASSERT(std::ssize(dense.values) ==
                 minibatch.records * element_count(graph_.schema.dense[feed.index].shape));
      executable.bind_input(input, dense.values.data());
    } else if (feed.kind == Feed::Kind::padded_ids) {
      const auto as_signed = [](uint64_t id) { return static_cast<int64_t>(id); };
      executable.bind_input(input, pad_ids(minibatch, feed, padded_[input].numbers, as_signed));
    } else if (feed.kind == Feed::Kind::id_mask) {
      const auto as_true = [](uint64_t /*id*/) { return 1.0F; };
      executable.bind_input(input, pad_ids(minibatch, feed, padded_[input].floats, as_true));
    } else if (feed.kind == Feed::Kind::items) {  // For retrieval: a hash of each record's item.
      executable.bind_input(input, minibatch.items.data());
    } else if (feed.kind == Feed::Kind::item_log_frequencies) {
      // The log of the fraction of the training records that have each record's item.
      executable.bind_input(input, minibatch.item_log_shares.data());
    } else if (feed.kind == Feed::Kind::labels || feed.kind == Feed::Kind::label_weights) {
      executable.bind_input(input, label_feed(minibatch, input));
    }
  }
}

// `dense` holds all the weights outside embedding tables, as one flat array.
void DataFeeds::bind_weights(std::span<const float> dense, Executable& executable) const {
  EDL_ASSERT(std::ssize(dense) == graph_.layout.size);
  for (int input = 0; input < std::ssize(graph_.feeds); ++input) {
    const Feed& feed = graph_.feeds[input];
    if (feed.kind != Feed::Kind::weight_tensor) continue;
    executable.bind_input(input, dense.data() + graph_.layout.tensors[feed.index].offset);
  }
}

const float* DataFeeds::label_feed(const Minibatch& minibatch, int input) {
  if (minibatch.labels.empty()) return nullptr;
  const Feed& feed = graph_.feeds[input];
  const Target& target = graph_.schema.targets[feed.index];
  std::span<const float> values = minibatch.labels_of(feed.index);
  // Only a multi-task or multi-label job has named targets, and only there may a label be missing
  // (NaN). Such a label is fed as 0, with a weight of 0.
  if (graph_.schema.has_named_targets()) {
    std::vector<float>& floats = padded_[input].floats;
    floats.resize(values.size());
    std::ranges::transform(values, floats.begin(), [&](float label) {
      if (feed.kind == Feed::Kind::label_weights) return label_weight(target, label);
      return std::isnan(label) ? 0 : label;
    });
    values = floats;
  }
  if (feed.kind == Feed::Kind::labels) check_class_indexes(target, values);
  return values.data();
}

// Collects the embedding ids that the model itself has computed in a run of `executable`. They
// count as further id fields, numbered after the minibatch's fields.
std::span<const IdInput> DataFeeds::take_computed_ids(const Executable& executable) {
  computed_.resize(graph_.computed_ids.size());
  for (size_t field = 0; field < computed_.size(); ++field) {
    const std::span<const int64_t> ids = executable.result(field).elements<const int64_t>();
    computed_[field].values.assign(ids.begin(), ids.end());
    computed_[field].offsets.resize(ids.size() + 1);
    std::iota(computed_[field].offsets.begin(), computed_[field].offsets.end(), 0);
  }
  const int64_t data_fields = std::ssize(graph_.schema.ids);
  for (size_t index = 0; index < graph_.table_uses.size(); ++index) {
    const TableSpec& table = graph_.layout.tables[index];
    const auto limit = static_cast<uint64_t>(table.id_limit.value_or(INT64_MAX));
    for (const int field : graph_.table_uses[index].fields) {
      if (field < data_fields) continue;
      const std::vector<uint64_t>& ids = computed_[field - data_fields].values;
      const auto bad = std::ranges::find_if(ids, [&](uint64_t id) { return id >= limit; });
      if (bad == ids.end()) continue;
      throw UserError({.code = "invalid_data",
                       .message = fmt::format("the model looks up the id {} in {}, which has {}",
                                              static_cast<int64_t>(*bad), backticked(table.name),
                                              counted(static_cast<int64_t>(limit), "row")),
                       .hint = "an embedding needs a row for every id in the data"});
    }
  }
  return computed_;
}

}  // namespace edl
