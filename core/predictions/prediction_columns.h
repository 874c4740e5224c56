// Which columns a file of predictions has.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/schema/schema.h"

namespace edl {

struct PredictionColumn {
  enum class Source : uint8_t { key, prediction, probability, output };

  std::string name;
  Source source = Source::prediction;
  size_t index = 0;  // A probability's class, a raw output's place, or a key's in `data.key`.
  size_t target = 0;
};

/// `requested` holds `NAME` or `NAME=SOURCE`, or nothing for the usual columns. `keys` is
/// `data.key`. Throws a UserError for an unknown source or a name that occurs twice.
std::vector<PredictionColumn> prediction_columns(const Schema& schema,
                                                 const std::vector<std::string>& keys,
                                                 const std::vector<std::string>& requested);

}  // namespace edl
