// Completes a checkpoint on the master. Each parameter server has already written its embedding
// tables into a staging folder, and sent a receipt that lists its files. The master adds the dense
// tensors and the manifest, renames the folder into place, and removes old checkpoints.
#include <algorithm>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/checkpoint/catalog.h"
#include "core/checkpoint/format.h"
#include "core/checkpoint/receipt.h"
#include "core/checkpoint/safetensors.h"
#include "core/checkpoint/save.h"
#include "core/checkpoint/state_text.h"

namespace edl {
namespace {

/// Gathers one tensor from the shards' pieces of the flat dense weights, and permutes its axes from
/// their order in memory to the order that checkpoints store.
std::vector<float> gather_stored(const std::vector<Blob>& pieces, const TensorSpec& tensor) {
  std::vector<float> in_memory_order;
  in_memory_order.reserve(tensor.size());
  int64_t piece_start = 0;
  for (const Blob& piece : pieces) {
    const std::span<const float> values = piece.as<const float>();
    const int64_t first = std::max<int64_t>(tensor.offset - piece_start, 0);
    const int64_t end = std::min(tensor.offset + tensor.size() - piece_start, std::ssize(values));
    if (first < end)
      in_memory_order.insert(in_memory_order.end(), values.begin() + first, values.begin() + end);
    piece_start += std::ssize(values);
  }
  std::vector<float> stored(tensor.size());
  to_stored_layout(tensor, in_memory_order, stored);
  return stored;
}

StoredFile write_model_file(FileSystem& files, const CommitRequest& request,
                            WeightsDigest& digest) {
  const auto entries = mapped(request.layout->tensors, [](const TensorSpec& tensor) {
    return TensorEntry{tensor.name, "F32", tensor.shape};
  });
  SafetensorsWriter writer(files, path_in(request.staging, model_file), entries);
  for (const TensorSpec& tensor : request.layout->tensors) {
    const std::vector<float> values = gather_stored(request.dense.weights, tensor);
    digest.add_tensor(tensor.name, tensor.shape, values);
    writer.write(values);
  }
  return writer.finish();
}

StoredFile write_optimizer_file(FileSystem& files, const CommitRequest& request,
                                const std::vector<std::string>& state_variables) {
  EDL_ASSERT(request.dense.state_variables.size() == state_variables.size());
  std::vector<TensorSpec> tensors = request.layout->tensors;
  // A tensor with a `momentum` is a running statistic, which has no optimizer state.
  std::erase_if(tensors, [](const TensorSpec& tensor) { return tensor.momentum.has_value(); });
  std::vector<TensorEntry> entries;
  for (const TensorSpec& tensor : tensors) {
    for (const std::string& variable : state_variables) {
      entries.push_back({member_name(tensor.name, variable), "F32", tensor.shape});
    }
  }
  SafetensorsWriter writer(files, path_in(request.staging, optimizer_file), entries);
  for (const TensorSpec& tensor : tensors) {
    for (const auto& pieces : request.dense.state_variables)
      writer.write(gather_stored(pieces, tensor));
  }
  return writer.finish();
}

void check_table_file_arrived(FileSystem& files, const std::string& staging,
                              const StoredFile& file) {
  try {
    check_stored_file(files, staging, file, VerifyDepth::sizes);
  } catch (const UserError& error) {
    throw IoError(fmt::format("the master does not see what server {} wrote: {}",
                              file.shard.value_or(0), error.diagnostics().front().message));
  }
}

void add_saved_tables(FileSystem& files, const CommitRequest& request, Manifest& manifest,
                      WeightsDigest& digest) {
  const std::vector<TableSpec>& tables = request.layout->tables;
  if (tables.empty()) return;
  EDL_ASSERT(!request.table_receipts.empty());
  manifest.shards = std::ssize(request.table_receipts);
  for (const TableSpec& spec : tables) {
    manifest.tables.push_back(
        {.name = spec.name,
         .dim = spec.dim,
         .expire_after_steps = spec.frozen ? 0 : spec.life_cycle.expire_after_steps,
         .frozen = spec.frozen});
  }
  std::vector<RowChecksum> sums(tables.size());
  for (const std::string& text : request.table_receipts) {
    const TableReceipt receipt = receipt_from_text(text);
    if (receipt.tables.size() != tables.size()) throw IoError("a server saved other tables");
    for (size_t table = 0; table < tables.size(); ++table) {
      sums[table].add(receipt.tables[table].checksum);
      // `waiting` counts the ids that have not yet occurred often enough to get a row.
      manifest.tables[table].waiting += receipt.tables[table].waiting;
      manifest.tables[table].expired += receipt.tables[table].expired;
    }
    for (const StoredFile& file : receipt.files) {
      check_table_file_arrived(files, request.staging, file);
      manifest.files.push_back(file);
    }
  }
  for (size_t table = 0; table < tables.size(); ++table) {
    digest.add_table(tables[table].name, tables[table].dim, sums[table]);
    manifest.tables[table].rows = sums[table].rows;
  }
}

/// A part is a file of embedding rows. A server links an older checkpoint's parts into the new
/// checkpoint where it can, and reports a part that fails its checksum.
void warn_of_damaged_parts(const CommitRequest& request, std::vector<std::string>& warnings) {
  for (const std::string& text : request.table_receipts) {
    const std::string part = receipt_from_text(text).damaged_part;
    if (part.empty()) continue;
    warnings.push_back(fmt::format(
        "{} of an older checkpoint is damaged, so its rows were written anew for version {}; "
        "`edl checkpoint verify` lists the checkpoints that have it",
        backticked_path(part), request.state.version));
  }
}

/// Adds the dense files and the manifest to the staging folder. `previous_digest` is the hash of
/// the weights in the checkpoint that training last saved or resumed from.
Manifest write_staged(FileSystem& files, const CommitRequest& request) {
  Manifest manifest{.format_version = checkpoint_format_version,
                    .state = request.state,
                    .provenance = *request.provenance,
                    .previous_digest = request.previous_digest,
                    .parameters = request.layout->trainable_parameters(),
                    .dense_optimizer = stored_optimizer(request.optimization->dense),
                    .table_optimizer = stored_optimizer(request.optimization->tables)};
  files.make_folders(request.staging);
  WeightsDigest digest;
  manifest.files.push_back(write_model_file(files, request, digest));
  if (const auto& state_variables = manifest.dense_optimizer.state_variables;
      !state_variables.empty()) {
    manifest.files.push_back(write_optimizer_file(files, request, state_variables));
  }
  add_saved_tables(files, request, manifest, digest);
  manifest.weights_digest = digest.hex();

  const std::unique_ptr<OutputFile> file = files.create(path_in(request.staging, manifest_file));
  file->write_text(manifest_to_text(manifest));
  file->sync();
  return manifest;
}

/// The checkpoint of the request's version, if it is whole and has the request's state.
std::optional<Checkpoint> found_in_place(FileSystem& files, const CommitRequest& request) {
  const std::string folder = checkpoint_folder(files, request.checkpoints, request.state.version);
  if (!files.exists(folder) || !checkpoint_faults(files, folder, VerifyDepth::sizes).empty()) {
    return std::nullopt;
  }
  Checkpoint found = open_checkpoint(files, folder);
  if (state_to_text(found.manifest.state) != state_to_text(request.state)) return std::nullopt;
  return found;
}

Checkpoint put_in_place(FileSystem& files, const CommitRequest& request) {
  // An earlier master may have completed this checkpoint before it was lost.
  if (request.may_already_be_committed) {
    if (std::optional<Checkpoint> found = found_in_place(files, request)) {
      files.remove(request.staging);
      return std::move(*found);
    }
  }
  Manifest manifest = write_staged(files, request);
  return {move_into_place(files, request.checkpoints, request.staging, request.state.version),
          std::move(manifest)};
}

/// Keeps the newest `keep` checkpoints and the best one, and removes the others. A checkpoint with
/// a missing or short file does not count towards `keep`. A checkpoint that some process is using
/// is left for a later save to remove.
void rotate_checkpoints(FileSystem& files, const CommitRequest& request) {
  std::vector<int64_t> versions = checkpoint_versions(files, request.checkpoints);
  std::ranges::reverse(versions);
  int64_t kept = 1;
  for (const int64_t version : versions) {
    if (version >= request.state.version) continue;
    const std::string folder = checkpoint_folder(files, request.checkpoints, version);
    if (kept < request.keep) {
      if (checkpoint_faults(files, folder, VerifyDepth::sizes).empty()) ++kept;
    } else if (version != request.state.best_version) {
      remove_unless_pinned(files, folder);
    }
  }
}

}  // namespace

Committed commit(FileSystem& files, const CommitRequest& request) {
  // Remove what failed saves have left, sparing this save's staging folder. This comes first, since
  // the disk may need the room. The clean-up after the save reports failures.
  remove_leftovers(files, request.checkpoints, request.staging);
  Committed committed;
  try {
    const auto [folder, manifest] = put_in_place(files, request);
    committed.folder = folder;
    committed.weights_digest = manifest.weights_digest;
    committed.bytes = manifest.bytes();
    committed.written_bytes = manifest.written_bytes();
  } catch (const IoError&) {
    remove_leftovers(files, request.checkpoints);
    throw;
  }

  committed.warnings = remove_leftovers(files, request.checkpoints, request.staging);
  warn_of_damaged_parts(request, committed.warnings);
  try {
    if (request.keep > 0) rotate_checkpoints(files, request);
  } catch (const IoError& error) {
    committed.warnings.emplace_back(error.what());
  }
  return committed;
}

}  // namespace edl
