// Which columns a file of predictions has.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/schema/schema.h"

namespace edl {

struct PredictionColumn {
  enum class Source : uint8_t { key, prediction, probability };

  std::string name;
  Source source = Source::prediction;
  size_t class_index = 0;  // For a probability.
};

/// `requested` holds `NAME` or `NAME=SOURCE`, or nothing for the usual columns. `key` is
/// `data.key`. Throws a UserError for an unknown source or a name that occurs twice.
std::vector<PredictionColumn> prediction_columns(const Schema& schema, const std::string& key,
                                                 const std::vector<std::string>& requested);

}  // namespace edl
