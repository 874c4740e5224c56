#include "core/checkpoint/export.h"

#include "core/checkpoint/format.h"
#include "core/checkpoint/safetensors.h"

namespace edl {
namespace {

std::vector<TensorEntry> exported_entries(const StoredModel& stored) {
  std::vector<TensorEntry> entries;
  for (const StoredTable& table : stored.tables()) {
    entries.push_back({member_name(table.name, ids_column), "U64", {table.rows}});
  }
  for (const StoredTable& table : stored.tables()) {
    entries.push_back({member_name(table.name, weight_column), "F32", {table.rows, table.dim}});
  }
  for (const TensorEntry& tensor : stored.tensors()) {
    entries.push_back({tensor.name, "F32", tensor.shape});
  }
  return entries;
}

}  // namespace

int64_t export_safetensors(FileSystem& files, const Checkpoint& checkpoint, const std::string& path,
                           FileMetadata metadata, int64_t max_chunk_bytes) {
  StoredModel stored(files, checkpoint.folder);
  metadata["model_version"] = std::to_string(checkpoint.manifest.state.version);
  metadata["weights_digest"] = checkpoint.manifest.weights_digest;
  SafetensorsWriter writer(files, path, exported_entries(stored), metadata);
  std::vector<std::vector<uint64_t>> ids;
  for (const StoredTable& table : stored.tables()) {
    writer.write(ids.emplace_back(sorted_ids(stored, table)));
  }
  for (size_t number = 0; number < ids.size(); ++number) {
    const StoredTable& table = stored.tables()[number];
    for (const auto pass : passes_over(ids[number], table.dim, max_chunk_bytes)) {
      writer.write(weights_of_ids(stored, table, pass));
    }
  }
  for (const TensorEntry& tensor : stored.tensors()) writer.write(stored.read_tensor(tensor));
  return writer.finish().bytes;
}

}  // namespace edl
