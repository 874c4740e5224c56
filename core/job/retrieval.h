// What a retrieval job needs beyond any other: its defaults, and the items that it ranks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/dataset/item_list.h"
#include "core/dataset/seen_items.h"
#include "core/job/plan.h"

namespace edl {

/// Sets the keys that `table` leaves out and whose usual defaults do not suit retrieval, and checks
/// the others.
void resolve_retrieval_job(const config::Node& table, Job& job, Problems& problems);

/// The items of the training data and of the evaluated data. The plan must outlive them.
ItemList ranked_items(const Plan& plan);

/// The items that each query has in the training data, which an evaluation leaves out of its
/// ranking. Nothing if queries repeat their items, or have no id that tells them apart.
std::optional<SeenItems> left_out_items(const Plan& plan);

/// For people: whether an evaluation leaves those items out.
std::string left_out_summary(const Plan& plan);

/// The columns that label the rows of `edl predict`: those of `data.key` that the plan reads or
/// that are no features, or else the id of each tower that it reads.
std::vector<std::string> retrieval_keys(const Plan& plan);

}  // namespace edl
