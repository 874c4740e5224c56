// For a two-tower retrieval model: assigns each input feature to the query tower or the item tower,
// as the model's `query` and `item` lists say, and hashes the values that identify an item.
// A column's `title` is its name as the file spells it, and is empty if no file has the column. Its
// `name` is the normalised form.
// `ModelNeeds` is what the model asks of the data, and `Features::Spec` the features' definitions.
#include "core/features/towers.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/random.h"
#include "core/base/text.h"
#include "core/features/column_match.h"
#include "core/schema/tower_name.h"

namespace edl {
namespace {

const std::vector<std::string>& columns_of(const ModelNeeds& needs, Tower tower) {
  return tower == Tower::query ? needs.query_columns : needs.item_columns;
}

void expect_columns_exist(const SchemaInferenceInput& input, const DataStats& stats, Tower tower) {
  std::vector<std::string> titles = mapped(input.options.features, &FeatureOptions::name);
  for (const ColumnStats& column : stats.columns) {
    if (!column.title.empty() && std::ranges::count(titles, column.title) == 0)
      titles.push_back(column.title);
  }
  for (const std::string& pattern : columns_of(input.needs, tower)) {
    const auto is_covered = [&](const std::string& title) {
      return covers_column({pattern}, normalized_column_name(title), input.file_info.columns);
    };
    if (std::ranges::any_of(titles, is_covered)) continue;
    refuse_key("model.params",
               fmt::format("the model's `{}` lists {}, but {} has no such column",
                           tower_name(tower), backticked(pattern), backticked(input.file)),
               fmt::format("set `{}` in `model.params`; {}", tower_name(tower),
                           suggestion(pattern, titles)));
  }
}

/// Throws if a job key requests a feature of `column` that is in neither tower, since the key would
/// have no effect. The request is dropped instead if the column splits off the validation data
/// (`data.validation_time` or `data.validation_group`).
void drop_requests_without_tower(const SchemaInferenceInput& input, const ColumnStats& column,
                                 std::vector<FeatureRequest>& requests) {
  const std::vector<std::string>& header = input.file_info.columns;
  const std::string& split = input.options.split_column();
  std::erase_if(requests, [&](const FeatureRequest& request) {
    // A [features.NAME] table that covers only this column gives the feature the name NAME.
    const std::string& name = request.names_one_column ? request.options.name : column.name;
    if (tower_of_feature(input.needs, name, column.name, header) != Tower::none) return false;
    if (!split.empty() && resolve_column(split, header) == column.name) return true;
    refuse_key(request.key,
               fmt::format("`{}` names {}, which is in neither tower", request.key,
                           backticked(column.title)),
               "add it to `query` or `item` in `model.params`, or remove it here");
  });
}

[[noreturn]] void refuse_unread_label(const SchemaInferenceInput& input) {
  refuse_key("data.train",
             fmt::format("{} has a column `label`, but a retrieval model takes every record as a "
                         "pair that belongs together",
                         backticked(input.file)),
             "to learn nothing from the records whose label is 0, set `data.weight = \"label\"`; "
             "if all are such pairs, list it in `data.ignore`");
}

Tower tower_of_cross(const Feature& cross, const std::vector<Feature>& inputs) {
  const std::vector<Tower> towers = mapped(cross.crossed_inputs, [&](const std::string& name) {
    return std::ranges::find(inputs, name, &Feature::name)->tower;
  });
  if (std::ranges::count(towers, towers.front()) == std::ssize(towers)) return towers.front();
  refuse_key(fmt::format("features.{}.cross", cross.title),
             fmt::format("the cross {} reads columns of both towers", backticked(cross.title)),
             "a tower sees only its own columns, so cross those of one");
}

bool is_listed_as(const std::string& pattern, const Feature& feature, const Features::Spec& spec) {
  return covers_column({pattern}, feature.name, spec.header) ||
         covers_column({pattern}, feature.column.name, spec.header);
}

bool holds_numbers(const Feature& feature) { return feature.column.kind == Column::Kind::number; }

/// Hashes a column's value, and moves the cursor past it. The order of a list's ids does not change
/// the hash.
uint64_t take_hash(const Column& column, RecordCursor& record) {
  uint64_t hash = 0;
  if (column.kind != Column::Kind::number) {
    record.take_ids(column.is_list, [&](uint64_t id) { hash += RandomKey().bits(id); });
    return hash;
  }
  for (int64_t i = 0; i < column.width; ++i) {
    const double number = record.take_number(column);
    hash = RandomKey(hash).bits(std::isnan(number) ? 1 : std::bit_cast<uint64_t>(number));
  }
  return hash;
}

}  // namespace

Tower tower_of_column(const ModelNeeds& needs, const std::string& column,
                      const std::vector<std::string>& header) {
  const bool in_query = covers_column(needs.query_columns, column, header);
  if (!covers_column(needs.item_columns, column, header))
    return in_query ? Tower::query : Tower::none;
  if (!in_query) return Tower::item;
  refuse_key("model.params",
             fmt::format("the model's `query` and `item` both list {}", backticked(column)),
             "keep it in one, or the query would give its item away");
}

Tower tower_of_feature(const ModelNeeds& needs, const std::string& name, const std::string& column,
                       const std::vector<std::string>& header) {
  const Tower by_name = tower_of_column(needs, normalized_column_name(name), header);
  return by_name != Tower::none ? by_name : tower_of_column(needs, column, header);
}

// Requests a feature for each column of a tower. Any other column gets no request, so is ignored.
void request_towers(const SchemaInferenceInput& input, const DataStats& stats,
                    ColumnRequests& requests) {
  const ModelNeeds& needs = input.needs;
  if (needs.takes_label) return;  // Only a two-tower model takes no label.
  const std::vector<std::string>& header = input.file_info.columns;
  for (const Tower tower : {Tower::query, Tower::item}) expect_columns_exist(input, stats, tower);
  for (const ColumnStats& column : stats.columns) {
    if (column.title.empty() || column.name == requests.weight) continue;
    const auto [entry, is_new] = requests.by_column.try_emplace(column.name);
    drop_requests_without_tower(input, column, entry->second);
    const Tower tower = tower_of_column(needs, column.name, header);
    if (tower == Tower::none) {
      if (is_new && column.name == "label") refuse_unread_label(input);
      continue;
    }
    if (is_new) entry->second.push_back({.key = "model.params"});
    // A tower's first column usually identifies the user or item, so whole numbers are categories.
    const bool is_first = resolve_column(columns_of(needs, tower).front(), header) == column.name;
    for (FeatureRequest& request : entry->second) request.prefers_categories |= is_first;
  }
}

void assign_towers(const ModelNeeds& needs, Features::Spec& spec) {
  if (needs.takes_label) return;
  for (Feature& feature : spec.inputs) {
    feature.tower = tower_of_feature(needs, feature.name, feature.column.name, spec.header);
    if (spec.image.shape.empty() && feature.type != Feature::Type::indices) continue;
    refuse_key("model.params", "a tower cannot read an image or `index:value` pairs",
               "list columns of numbers, dates, categories, ids or text");
  }
  for (Feature& cross : spec.crosses) cross.tower = tower_of_cross(cross, spec.inputs);
  for (const Tower tower : {Tower::query, Tower::item}) {
    for (const std::string& pattern : columns_of(needs, tower)) {
      const auto is_listed = [&](const Feature& feature) {
        return is_listed_as(pattern, feature, spec);
      };
      if (std::ranges::any_of(spec.inputs, is_listed) ||
          std::ranges::any_of(spec.crosses, is_listed)) {
        continue;
      }
      refuse_key("model.params",
                 fmt::format("the model's `{}` lists {}, which is no feature", tower_name(tower),
                             backticked(pattern)),
                 "it must not be ignored, be the weight, or be unknown to `model.init_from`");
    }
  }
}

// Throws unless a checkpoint's features (`spec`) are in the towers that the model's lists say.
void expect_same_towers(const ModelNeeds& needs, const Features::Spec& spec) {
  if (needs.takes_label) return;
  Features::Spec listed = spec;
  assign_towers(needs, listed);
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    const Tower tower = listed.inputs[i].tower;
    if (tower != Tower::none && tower == spec.inputs[i].tower) continue;
    refuse_key("model.params",
               fmt::format("the checkpoint's model reads {} in another way than `query` and `item` "
                           "say",
                           backticked(spec.inputs[i].title)),
               "list the columns of its towers, or train without `model.init_from`");
  }
}

// Leaves out single numbers, which may change as a price does, unless the item has no other input.
std::vector<size_t> item_identifying_inputs(const Features::Spec& spec) {
  std::vector<size_t> all;
  std::vector<size_t> unchanging;
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    const Feature& feature = spec.inputs[i];
    if (feature.tower != Tower::item) continue;
    all.push_back(i);
    if (!holds_numbers(feature) || feature.column.width > 1) unchanging.push_back(i);
  }
  return unchanging.empty() ? all : unchanging;
}

// `identity` is the result of `item_identifying_inputs`.
void identify_items(const Features::Spec& spec, std::span<const size_t> identity,
                    std::span<const RecordCursor> records, Minibatch& minibatch) {
  minibatch.items.clear();
  if (identity.empty()) return;
  for (RecordCursor record : records) {
    uint64_t item = 0;
    for (size_t next = 0; const size_t input : identity) {
      for (; next < input; ++next) record.skip(spec.inputs[next].column);
      item = RandomKey(item).bits(take_hash(spec.inputs[next++].column, record));
    }
    minibatch.items.push_back(item);
  }
}

// The first input in the tower's list that holds one id or category per record, or null.
const Feature* id_of_tower(const ModelNeeds& needs, const Features::Spec& spec, Tower tower) {
  for (const std::string& pattern : columns_of(needs, tower)) {
    for (const Feature& feature : spec.inputs) {
      if (is_listed_as(pattern, feature, spec) && !holds_numbers(feature) &&
          !feature.column.is_list)
        return &feature;
    }
  }
  return nullptr;
}

}  // namespace edl
