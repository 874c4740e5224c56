// For a two-tower retrieval model: which columns feed the query tower and which the item tower, and
// what tells two items apart. The model's parameters `query` and `item` list each tower's columns.
// ModelNeeds, what the model requires of the data, holds those two lists.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/features/requests.h"
#include "core/schema/minibatch.h"
#include "core/store/record.h"

namespace edl {

/// The tower whose list matches the column with the normalised name `column`. Throws a UserError if
/// both lists match. `header` is the data file's column names, in order.
Tower tower_of_column(const ModelNeeds& needs, const std::string& column,
                      const std::vector<std::string>& header);

/// The tower of the feature that the job's [features.`name`] makes from `column`. A tower may list
/// the feature's name in place of the column's.
Tower tower_of_feature(const ModelNeeds& needs, const std::string& name, const std::string& column,
                       const std::vector<std::string>& header);

/// `requests` is what the job asks of each column. Marks the towers' columns there as features, and
/// the other columns as ignored. Does nothing for a model without towers.
void request_towers(const SchemaInferenceInput& input, const DataStats& stats,
                    ColumnRequests& requests);

/// Gives each feature its tower. Does nothing for a model without towers.
void assign_towers(const ModelNeeds& needs, Features::Spec& spec);

/// Throws a UserError unless a checkpoint's features have the towers that the model lists.
void expect_same_towers(const ModelNeeds& needs, const Features::Spec& spec);

/// The indices of the inputs that together identify an item: the item tower's inputs, except scalar
/// numbers and dates, which may change as a price does. A tower with nothing else uses those.
std::vector<size_t> item_identifying_inputs(const Features::Spec& spec);

/// Sets `minibatch.items` to each record's hash of the inputs at the indices `identity`, from
/// `item_identifying_inputs`. Values are hashed before any vocabulary lookup, so out-of-vocabulary
/// items differ too. Each cursor in `records` must point at its record's first input.
void identify_items(const Features::Spec& spec, std::span<const size_t> identity,
                    std::span<const RecordCursor> records, Minibatch& minibatch);

/// The first input in the tower's list that holds one id or category per record, or null.
const Feature* id_of_tower(const ModelNeeds& needs, const Features::Spec& spec, Tower tower);

}  // namespace edl
