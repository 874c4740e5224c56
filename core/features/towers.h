// For retrieval: which columns feed the query's tower and which the item's, and what tells two
// items apart.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/features/requests.h"
#include "core/schema/minibatch.h"
#include "core/store/record.h"

namespace edl {

/// The tower whose list covers the column with the normalised name `column`. Throws a UserError if
/// both do.
Tower tower_of_column(const ModelNeeds& needs, const std::string& column,
                      const std::vector<std::string>& header);

/// A tower may list a [features] table by its `name`, in place of the column that the table reads.
Tower tower_of_feature(const ModelNeeds& needs, const std::string& name, const std::string& column,
                       const std::vector<std::string>& header);

/// Asks for the towers' columns, and ignores all others. Does nothing for a model without towers.
void request_towers(const InferenceInput& input, const DataStats& stats, ColumnRequests& requests);

/// Gives each feature its tower. Does nothing for a model without towers.
void assign_towers(const ModelNeeds& needs, Features::Parts& parts);

/// Throws a UserError unless a checkpoint's features have the towers that the model lists.
void expect_same_towers(const ModelNeeds& needs, const Features::Parts& parts);

/// The inputs whose values together identify an item: those of its tower, less single numbers and
/// dates, which may change as a price does. If there is nothing else, those count too.
std::vector<size_t> item_identity(const Features::Parts& parts);

/// Sets `Minibatch::items`. It hashes the stored values, so items that no vocabulary holds differ
/// too. Each cursor must point at its record's first input.
void identify_items(const Features::Parts& parts, std::span<const size_t> identity,
                    std::span<const RecordCursor> records, Minibatch& minibatch);

/// The first input in the tower's list that holds one id or category per record, or null.
const Feature* id_of_tower(const ModelNeeds& needs, const Features::Parts& parts, Tower tower);

}  // namespace edl
