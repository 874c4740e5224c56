// Feature crosses: features whose id stands for a combination of other features' ids. A `table`
// here is a [features.NAME] table of the job file. A feature with `Combiner::none` is a sequence,
// whose ids are not pooled. A cross's `title` is its NAME as the job spells it.
#include "core/features/crosses.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/formats/column_names.h"

namespace edl {
namespace {

constexpr size_t max_crossed_ids = 100'000;

/// The input feature called `name`, or else a feature that reads the column `name`. `key` is the
/// job key to name in an error.
const Feature& crossed_input(const std::string& name, const std::string& key,
                             const Features::Spec& spec) {
  const std::string column = resolve_column(name, spec.header);
  std::vector<const Feature*> matches;
  for (const Feature& feature : spec.inputs) {
    if (feature.name == normalized_column_name(name)) {
      matches.insert(matches.begin(), &feature);
    } else if (feature.column.name == column) {
      matches.push_back(&feature);
    }
  }
  for (const Feature* feature : matches) {
    if (can_be_crossed(*feature)) return *feature;
  }
  if (matches.empty()) {
    refuse_key(key, fmt::format("`{}` names {}, which is no feature", key, backticked(name)),
               "a cross cannot read the label, the key or an ignored column; " +
                   suggestion(name, mapped(spec.inputs, &Feature::name)));
  }
  if (matches[0]->combiner == Combiner::none) {
    refuse_key(key, fmt::format("`{}` names the sequence {}", key, backticked(name)),
               "let a second [features] table read its column as a list, and cross that");
  }
  refuse_key(key,
             fmt::format("`{}` names {}, which has no categories to cross", key, backticked(name)),
             "give it `boundaries` in a [features] table, or list it in `data.categorical`");
}

}  // namespace

bool can_be_crossed(const Feature& feature) {
  using enum Feature::Type;
  return (feature.type == categorical || feature.type == ids || feature.type == buckets) &&
         feature.combiner != Combiner::none;
}

/// Asks type inference to prefer categories for the columns that a cross reads.
void request_crossed_columns(const SchemaInferenceInput& input, const DataStats& stats,
                             ColumnRequests& requests) {
  for (const FeatureOptions& table : input.options.features) {
    for (const std::string& name : table.cross) {
      const std::string column = resolve_column(name, input.file_info.columns);
      if (stats.find(column) == nullptr) continue;
      const auto [entry, is_new] = requests.by_column.try_emplace(column);
      // An entry lists the features to make from its column. Left empty, it would drop the column.
      if (is_new) entry->second.push_back({.key = fmt::format("features.{}.cross", table.name)});
      for (FeatureRequest& request : entry->second) request.prefers_categories = true;
    }
  }
}

std::vector<std::string> crossed_inputs(const FeatureOptions& table, const Features::Spec& spec) {
  const std::string key = fmt::format("features.{}.cross", table.name);
  if (std::ranges::count(spec.inputs, normalized_column_name(table.name), &Feature::name) > 0) {
    refuse_key(key, fmt::format("the cross {} has a column's name", backticked(table.name)),
               "give its [features] table another name");
  }
  return mapped(table.cross,
                [&](const std::string& name) { return crossed_input(name, key, spec).name; });
}

// Appends each record's ids of `cross` to `out_field`: one for each way to take an id from every
// source. In an IdInput, record r's ids are the `values` from `offsets[r]` to `offsets[r + 1]`.
void load_cross(const Feature& cross, std::span<const IdInput* const> sources, IdInput& out_field) {
  std::vector<uint64_t>& ids = out_field.values;
  for (size_t record = 0; record + 1 < sources[0]->offsets.size(); ++record) {
    const size_t first = ids.size();
    ids.push_back(0);
    for (const IdInput* source : sources) {
      const uint64_t* source_ids = source->values.data() + source->offsets[record];
      const size_t count = source->offsets[record + 1] - source->offsets[record];
      const size_t total = (ids.size() - first) * count;
      if (total > max_crossed_ids) {
        refuse_key(fmt::format("features.{}.cross", cross.title),
                   fmt::format("the lists of a record make more than {} ids in the cross {}",
                               with_commas(max_crossed_ids), backticked(cross.title)),
                   "cross shorter lists");
      }
      ids.resize(first + total);
      // The loop runs backwards, so that each id is read before it is overwritten.
      for (size_t i = total; i-- > 0;)
        ids[first + i] = (ids[first + (i / count)] * cross_multiplier) + source_ids[i % count];
    }
    for (size_t i = first; i < ids.size() && cross.hash_buckets > 0; ++i)
      ids[i] %= cross.hash_buckets;
    out_field.offsets.push_back(ids.size());
  }
}

}  // namespace edl
