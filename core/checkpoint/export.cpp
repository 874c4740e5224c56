// Writes a checkpoint's weights as one safetensors file. By default, an embedding table becomes a
// tensor of ids and a tensor of rows. If the file is to load as a PyTorch module's `state_dict`,
// the argument `module` says what that takes: its `matrices` are the tables to write as one matrix
// whose row i belongs to id i, and its `buffers` are further tensors that the checkpoint lacks.
#include "core/checkpoint/export.h"

#include <algorithm>

#include "core/checkpoint/format.h"
#include "core/checkpoint/safetensors.h"

namespace edl {
namespace {

using Buffers = std::span<const StateDict::Buffer>;

/// Lists the file's tensors in order. The `wide` buffers have 8-byte elements and come first. The
/// `narrow` buffers have smaller elements and come last.
std::vector<TensorEntry> exported_entries(const StoredModel& stored, const StateDict& module,
                                          Buffers wide, Buffers narrow) {
  std::vector<TensorEntry> entries;
  for (const StateDict::Buffer& buffer : wide) entries.push_back(buffer.entry);
  for (const StoredTable& table : stored.tables()) {
    if (module.matrices.contains(table.name)) continue;
    entries.push_back({member_name(table.name, ids_column), "U64", {table.rows}});
  }
  for (const StoredTable& table : stored.tables()) {
    const auto matrix = module.matrices.find(table.name);
    entries.push_back(
        matrix != module.matrices.end()
            ? matrix->second
            : TensorEntry{member_name(table.name, weight_column), "F32", {table.rows, table.dim}});
  }
  for (const TensorEntry& tensor : stored.tensors()) {
    entries.push_back({tensor.name, "F32", tensor.shape});
  }
  for (const StateDict::Buffer& buffer : narrow) entries.push_back(buffer.entry);
  return entries;
}

/// Whether `ids`, which are sorted and distinct, are exactly 0 to `rows` - 1.
bool has_every_row(const std::vector<uint64_t>& ids, int64_t rows) {
  return std::ssize(ids) == rows && (ids.empty() || ids.back() + 1 == ids.size());
}

}  // namespace

int64_t export_safetensors(FileSystem& files, const Checkpoint& checkpoint, const std::string& path,
                           FileMetadata metadata, int64_t max_chunk_bytes, StateDict module) {
  StoredModel stored(files, checkpoint.folder);
  metadata["model_version"] = std::to_string(checkpoint.manifest.state.version);
  metadata["weights_digest"] = checkpoint.manifest.weights_digest;
  // Larger elements come first, which aligns every tensor.
  const auto element_bytes = [](const auto& buffer) { return dtype_bytes(buffer.entry.dtype); };
  std::ranges::stable_sort(module.buffers, std::greater(), element_bytes);
  const Buffers wide =
      Buffers(module.buffers).first(std::ranges::count(module.buffers, 8, element_bytes));
  const Buffers narrow = Buffers(module.buffers).subspan(wide.size());

  SafetensorsWriter writer(files, path, exported_entries(stored, module, wide, narrow), metadata);
  const auto write_buffers = [&](Buffers buffers) {
    for (const auto& [entry, bytes] : buffers)
      writer.write(std::vector(bytes.begin(), bytes.end()));
  };
  write_buffers(wide);
  std::vector<std::vector<uint64_t>> ids;
  for (const StoredTable& table : stored.tables()) {
    ids.push_back(sorted_ids(stored, table));
    const auto matrix = module.matrices.find(table.name);
    if (matrix == module.matrices.end()) {
      writer.write(ids.back());
    } else if (!has_every_row(ids.back(), matrix->second.shape.front())) {
      throw_damaged(stored.path(),
                    "table " + backticked(table.name) + " lacks rows of its embedding");
    }
  }
  for (size_t number = 0; number < ids.size(); ++number) {
    const StoredTable& table = stored.tables()[number];
    for (const auto chunk : split_ids_into_chunks(ids[number], table.dim, max_chunk_bytes)) {
      writer.write(weights_of_ids(stored, table, chunk));
    }
  }
  for (const TensorEntry& tensor : stored.tensors()) writer.write(stored.read_tensor(tensor));
  write_buffers(narrow);
  return writer.finish().bytes;
}

}  // namespace edl
