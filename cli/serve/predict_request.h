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

/// Parses each record like a line of a JSON Lines file, and gives it to `sink`. Returns the number
/// of records. Throws a UserError for an invalid request.
int64_t read_predict_request(std::string_view body, const PredictRequestOptions& options,
                             RecordSink& sink);

}  // namespace edl
