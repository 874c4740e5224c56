// A life cycle says when an id gets its embedding row (once seen `min_count` times) and when it
// loses the row (`expire_after_steps`). This file applies those job keys to the model.
#include "core/job/life_cycles.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/column_match.h"
#include "core/graph/graph.h"

namespace edl {
namespace {

/// An id's count towards `min_count` is a 32-bit float, which is exact up to here.
constexpr int64_t max_admission_count = int64_t{1} << 24U;

struct AskedLifeCycle {
  LifeCycle life_cycle;
  std::string key;  // The job key to name in a refusal.
};

/// Whether the feature can have embedding rows. A [features.NAME] table's column pattern may also
/// match columns that cannot, because a list such as `data.numeric` gives them another type.
bool may_have_rows(const Feature& feature) {
  using enum Feature::Type;
  return feature.type == ids || feature.type == categorical || feature.type == buckets;
}

/// Whether `feature` was made by `table`, a [features.NAME] table of the job. Such a feature is
/// named NAME, unless the table covers several columns: then each feature is named after its
/// column. `spec.inputs` are the features that are read from columns.
bool is_made_by(const Feature& feature, const FeatureOptions& table, const Features::Spec& spec,
                const DataOptions& options) {
  const auto covers = [&](const FeatureOptions& entry, const Feature& input) {
    // A pattern may pick a column by position, among `data.columns` or else the file's header.
    return covers_column(entry.column_patterns(), input.column.name,
                         options.columns.empty() ? spec.header : options.columns);
  };
  const auto is_named_after = [&](const Feature& input, const FeatureOptions& entry) {
    return input.name == normalized_column_name(entry.name) &&
           (entry.columns.empty() || covers(entry, input));
  };
  if (is_named_after(feature, table)) return true;
  const auto names_it = [&](const FeatureOptions& other) { return is_named_after(feature, other); };
  const auto is_made_instead = [&](const Feature& other) {
    return other.column.name == feature.column.name && is_named_after(other, table);
  };
  // Covering the column is not enough if another table has the feature's name, or if `table` made a
  // separate feature, named NAME, from that column.
  return covers(table, feature) && std::ranges::none_of(options.features, names_it) &&
         std::ranges::none_of(spec.inputs, is_made_instead);
}

AskedLifeCycle asked_life_cycle(const Feature& feature, const FeatureOptions& table) {
  // For a feature with a vocabulary, `min_count` was already applied in choosing the vocabulary.
  const LifeCycle life_cycle{
      .min_count = feature.type == Feature::Type::ids ? table.min_count.value_or(1) : 1,
      .expire_after_steps = table.expire_after_steps.value_or(0)};
  const std::string key =
      fmt::format("features.{}.{}", table.name,
                  life_cycle.admits_by_count() ? "min_count" : "expire_after_steps");
  if (life_cycle.min_count > max_admission_count) {
    refuse_key(key, "`min_count` is at most " + with_commas(max_admission_count) + " for ids",
               "lower it");
  }
  return {life_cycle, key};
}

/// The life cycles that the job asks for, by feature name. The model's id input for a feature has
/// the same name.
std::map<std::string, AskedLifeCycle> asked_life_cycles(const Features::Spec& spec,
                                                        const DataOptions& options) {
  std::map<std::string, AskedLifeCycle> all;
  for (const FeatureOptions& table : options.features) {
    if (!table.min_count && !table.expire_after_steps) continue;
    // A table with the key `cross` makes a feature cross, which `spec` lists separately.
    for (const Feature& feature : table.cross.empty() ? spec.inputs : spec.crosses) {
      if (!may_have_rows(feature) || !is_made_by(feature, table, spec, options)) continue;
      AskedLifeCycle asked = asked_life_cycle(feature, table);
      if (asked.life_cycle != LifeCycle{}) all[feature.name] = std::move(asked);
    }
  }
  return all;
}

/// Throws unless the feature `name` has an embedding table, and all the features that share that
/// table have the same life cycle.
void check_embedding_tables(const Graph& graph, const std::string& name,
                            const AskedLifeCycle& asked) {
  const std::vector<IdField>& fields = graph.schema.ids;
  const auto field = std::ranges::find(fields, name, &IdField::name) - fields.begin();
  bool is_read = false;
  for (size_t table = 0; table < graph.table_uses.size() && field < std::ssize(fields); ++table) {
    // The indexes in `fields` of the id inputs that are looked up in this embedding table.
    const std::vector<int>& readers = graph.table_uses[table].fields;
    if (std::ranges::count(readers, field) == 0) continue;
    is_read = true;
    for (const int other : readers) {
      if (fields.at(other).life_cycle == asked.life_cycle) continue;
      refuse_key(asked.key,
                 fmt::format("{} and {} share the table {}, but differ in when an id gets or loses "
                             "its row",
                             backticked(name), backticked(fields[other].name),
                             backticked(graph.layout.tables[table].name)),
                 "give both the same `type`, `min_count` and `expire_after_steps`");
    }
  }
  if (is_read) return;
  refuse_key(asked.key,
             fmt::format("{} needs an embedding table, and the model has none for {}",
                         backticked(asked.key), backticked(name)),
             "remove the key, or choose a model that embeds the column, such as `deepfm`");
}

}  // namespace

Model build_with_life_cycles(const ModelDefinition& definition, const Features& features,
                             const DataOptions& options) {
  const auto all = asked_life_cycles(features.spec(), options);
  Schema schema = features.schema();
  for (IdField& field : schema.ids) {
    const auto asked = all.find(field.name);
    if (asked != all.end()) field.life_cycle = asked->second.life_cycle;
  }
  Model model = definition.build(schema);
  for (const auto& [name, asked] : all) check_embedding_tables(model.graph(), name, asked);
  return model;
}

}  // namespace edl
