// The body of POST /predict: `{"records": [{"column": value, ...}, ...]}`.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/formats/reader.h"

namespace edl {

struct PredictRequestOptions {
  int64_t max_records = 0;
  bool has_image = false;  // Whether the field `image` is a file in base64.
};

/// Gives each record to `sink`, as a line of JSON Lines would be, and returns their number.
/// Throws a UserError.
int64_t read_predict_request(std::string_view body, const PredictRequestOptions& options,
                             RecordSink& sink);

}  // namespace edl
