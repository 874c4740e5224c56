// Sizes past which data is refused. docs/data.md lists them.
#pragma once

#include <cstdint>

namespace edl {

inline constexpr int64_t max_line_bytes = 16 << 20;
inline constexpr int64_t max_record_bytes = 64 << 20;
inline constexpr int64_t max_recordio_chunk_bytes = 256 << 20;
inline constexpr int64_t max_columns = 100'000;
inline constexpr int64_t max_json_depth = 32;
inline constexpr int64_t max_image_pixels = 64'000'000;
inline constexpr int64_t max_jpeg_scans = 200;

/// A compressed file may expand to this size or to `max_expansion_factor` times its compressed
/// size, whichever is larger.
inline constexpr int64_t expansion_allowance_bytes = 256 << 20;
inline constexpr int64_t max_expansion_factor = 1000;

inline constexpr int64_t max_classes = 100'000;
/// The most prediction tasks of a job. Each label of a multi-label column counts as one task.
inline constexpr int64_t max_tasks = 500;
inline constexpr int64_t max_vocabulary = 1'000'000;
/// A column with more distinct values than this is inferred to hold ids, not categories.
inline constexpr int64_t max_inferred_vocabulary = 10'000;
/// The most numbers that a model gets per record, one-hot columns and sparse indices included.
inline constexpr int64_t max_numeric_width = 1 << 20;
inline constexpr int64_t max_model_image_side = 4096;
inline constexpr int64_t max_embedding_dim = 4096;

}  // namespace edl
