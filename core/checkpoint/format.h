// The names inside a checkpoint, and the error for bytes that break the format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/table/row_batch.h"

namespace edl {

/// Incremented by any change to the format that an older `edl` could not read correctly.
inline constexpr int64_t checkpoint_format_version = 2;

inline constexpr std::string_view manifest_file = "manifest.json";
inline constexpr std::string_view model_file = "model.safetensors";
inline constexpr std::string_view optimizer_file = "optimizer.safetensors";

/// The columns of a stored embedding table. Each optimizer state variable adds another column.
inline constexpr std::string_view ids_column = "ids";
inline constexpr std::string_view weight_column = "weight";

/// The column names for an embedding table's rows, or for its waiting ids: ids that have not yet
/// occurred often enough to get a row. A waiting id's count is stored in place of weights.
struct RowColumns {
  std::string_view ids;
  std::string_view versions;  // The step that last changed each row.
  std::string_view weights;
};

constexpr RowColumns column_names_of(RowKind kind) {
  return kind == RowKind::row ? RowColumns{ids_column, "version", weight_column}
                              : RowColumns{"waiting_ids", "waiting_version", "waiting_count"};
}

inline std::string path_in(const std::string& folder, std::string_view name) {
  return folder + "/" + std::string(name);
}

/// The stored name of a table's column, or of a dense tensor's state variable.
inline std::string member_name(const std::string& owner, std::string_view member) {
  return owner + "." + std::string(member);
}

/// Quotes a path for a message. Unlike `backticked`, it keeps the end of a long path.
inline std::string backticked_path(const std::string& path) { return "`" + printable(path) + "`"; }

[[noreturn]] inline void throw_damaged(const std::string& path, const std::string& cause) {
  throw UserError(Diagnostic{.code = "invalid_checkpoint",
                             .message = backticked_path(path) + " is damaged: " + cause,
                             .hint = "use another checkpoint, or copy this one again"});
}

[[noreturn]] inline void throw_repeated_id(const std::string& path, const std::string& table,
                                           uint64_t id) {
  throw_damaged(path, "table " + backticked(table) + " has two rows for id " + std::to_string(id));
}

}  // namespace edl
