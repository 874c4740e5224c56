// Fills a shard (one parameter server's part of the model) with initial values, or from a
// checkpoint or safetensors file. Tables here are embedding tables. A state variable is a number
// that the optimizer keeps for each weight, such as a momentum.
#include "core/checkpoint/load.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>

#include "core/base/mapped.h"
#include "core/checkpoint/catalog.h"
#include "core/checkpoint/compatibility.h"
#include "core/checkpoint/format.h"

namespace edl {
namespace {

bool overlaps_shard(const TensorSpec& tensor, const ShardTarget& target) {
  return tensor.offset < target.first + std::ssize(target.weights) &&
         target.first < tensor.offset + tensor.size();
}

/// Copies the shard's part of a tensor from `memory` into `vector`, which starts at index `first`
/// of all the model's dense weights.
void place_in_shard(const TensorSpec& tensor, std::span<const float> memory, int64_t first,
                    std::span<float> vector) {
  const int64_t start = std::max(tensor.offset, first);
  const int64_t end = std::min(tensor.offset + tensor.size(), first + std::ssize(vector));
  std::ranges::copy(memory.subspan(start - tensor.offset, end - start), &vector[start - first]);
}

/// The opened files of a `StateSource`, which says where weights and optimizer state come from.
struct Origins {
  std::optional<StoredModel> primary;         // From `StateSource::path`.
  std::optional<StoredModel> initial_values;  // Supplies what `primary` does not.

  /// Returns where to load a tensor or table from, or null if it is initialised from the seed.
  /// A skipped one is new to the model, or the job excludes it from `primary` (`model.init_skip`).
  StoredModel* of(bool is_skipped) {
    if (primary && !is_skipped) return &*primary;
    return initial_values ? &*initial_values : nullptr;
  }
};

/// Returns how the tensor's indices map to the checkpoint's, if the tensor depends on data columns
/// that have changed since the checkpoint. Otherwise returns null.
const TensorIndexMap* index_map_of(const StateSource& source, const TensorSpec& tensor) {
  if (!source.column_change) return nullptr;
  const auto found = source.column_change->moves.find(tensor.name);
  return found == source.column_change->moves.end() ? nullptr : &found->second;
}

/// Converts a tensor's weights from the layout of a checkpoint to the layout in memory.
void take_weights(const TensorSpec& tensor, std::span<const float> stored,
                  const TensorIndexMap* index_map, uint64_t seed, std::span<float> memory) {
  std::vector<float> remapped;
  if (index_map != nullptr) {
    remapped.resize(tensor.size());
    initialize(tensor, seed, memory);
    to_stored_layout(tensor, memory, remapped);
    // Zeroes the weights through which a new column or category would change the layer's output.
    index_map->zero_new_weights(remapped);
    index_map->copy(stored, remapped);
    stored = remapped;
  }
  from_stored_layout(tensor, stored, memory);
}

/// Like `take_weights`, for a state variable. It is `initial` for weights the checkpoint lacks.
void take_state(const TensorSpec& tensor, std::span<const float> stored,
                const TensorIndexMap* index_map, float initial, std::span<float> memory) {
  std::vector<float> remapped;
  if (index_map != nullptr) {
    remapped.assign(tensor.size(), initial);
    index_map->copy(stored, remapped);
    stored = remapped;
  }
  from_stored_layout(tensor, stored, memory);
}

void load_dense(Origins& origins, const StateSource& source, const StateLayout& layout,
                const OptimizerChoice& optimizer, uint64_t seed, const ShardTarget& target) {
  const std::vector<StateVariable> state_variables = optimizer.stored_variables();
  EDL_ASSERT(target.state_variables.empty() ||
             target.state_variables.size() == state_variables.size());
  std::ranges::fill(target.weights, 0.0F);
  for (size_t variable = 0; variable < target.state_variables.size(); ++variable) {
    std::ranges::fill(target.state_variables[variable], state_variables[variable].initial);
  }
  for (const TensorSpec& tensor : layout.tensors) {
    if (!overlaps_shard(tensor, target)) continue;
    std::vector<float> memory(tensor.size());
    const auto place_weights = [&] {
      place_in_shard(tensor, memory, target.first, target.weights);
      // With weight averaging, `target.weights` is the average, and the last state variable holds
      // the latest weights. The two start equal, unless both are loaded from a checkpoint.
      if (optimizer.averages() && !target.state_variables.empty())
        place_in_shard(tensor, memory, target.first, target.state_variables.back());
    };
    const bool is_skipped = source.skips_tensor(tensor.name);
    StoredModel* stored = origins.of(is_skipped);
    if (stored == nullptr) {
      initialize(tensor, seed, memory);
      place_weights();
      continue;
    }
    const TensorEntry& entry = *stored->find_tensor(tensor.name);
    // A skipped tensor comes from the initial values, which already fit the new columns.
    const TensorIndexMap* index_map = is_skipped ? nullptr : index_map_of(source, tensor);
    take_weights(tensor, stored->read_tensor(entry), index_map, seed, memory);
    require_finite(*stored, tensor.name, memory);
    place_weights();
    const bool is_running_statistic = tensor.momentum.has_value();
    if (!source.with_optimizer || is_skipped || is_running_statistic) continue;
    for (size_t variable = 0; variable < target.state_variables.size(); ++variable) {
      const std::vector<float> values =
          stored->read_state_variable(entry, state_variables[variable].name);
      if (optimizer.averages() && variable + 1 == state_variables.size()) {
        take_weights(tensor, values, index_map, seed, memory);
      } else {
        take_state(tensor, values, index_map, state_variables[variable].initial, memory);
      }
      place_in_shard(tensor, memory, target.first, target.state_variables[variable]);
    }
  }
}

/// Inserts the `rows` that belong to this shard. `number` is the table's index in the layout.
void insert_own_rows(const StoredModel& stored, const TableSpec& table, size_t number, RowKind kind,
                     RowBatch& rows, const ShardTarget& target) {
  require_finite(stored, table.name, rows.weights);
  rows.keep_if(
      [&](size_t row) { return shard_of_id(rows.ids[row], target.shards) == target.shard; });
  if (const auto id = target.tables->insert(number, rows, kind)) {
    throw_repeated_id(stored.path(), table.name, *id);
  }
}

RowScan scan_for_shard(const StoredModel& stored, const StateSource& source,
                       const ShardTarget& target) {
  const std::optional<Manifest>& manifest = stored.manifest();
  if (!manifest) return {};
  // `waiting` also reads the counts of ids that have not yet occurred often enough to get a row.
  // Evaluation and prediction do not need those counts, but a resumed or a new training run does.
  // `versions` reads the model version (the step) at which each row last changed.
  RowScan scan{.versions = true,
               .waiting = source.with_optimizer || source.new_run,
               .verifies_checksums = true,
               .shard = target.shard,
               .shards = target.shards};
  if (source.with_optimizer) scan.state_variables = manifest->table_optimizer.state_variables;
  return scan;
}

/// Loads several tables in one pass over the files. A table's number is its index in the layout.
void load_stored_tables(StoredModel& stored, const std::vector<size_t>& numbers,
                        const StateSource& source, const StateLayout& layout,
                        const ShardTarget& target) {
  const std::vector<StoredTable> tables = mapped(
      numbers, [&](size_t number) { return *stored.find_table(layout.tables[number].name); });
  const auto insert = [&](size_t index, RowKind kind, RowBatch& rows) {
    const TableSpec& table = layout.tables[numbers[index]];
    if (kind == RowKind::waiting && !table.life_cycle.admits_by_count()) return;
    // A new run restarts at version 0. Subtracting the checkpoint's version keeps each row's age.
    if (source.new_run && !tables[index].frozen) {
      for (int64_t& version : rows.versions) version -= stored.manifest()->state.version;
    }
    insert_own_rows(stored, table, numbers[index], kind, rows, target);
  };
  stored.scan_tables(tables, scan_for_shard(stored, source, target), insert);
  if (source.new_run || target.shard != 0) return;
  // The count of expired rows matters only as a sum over the shards, so shard 0 takes all of it.
  for (size_t i = 0; i < tables.size(); ++i)
    target.tables->set_expired(numbers[i], tables[i].expired);
}

void load_tables(Origins& origins, const StateSource& source, const StateLayout& layout,
                 const ShardTarget& target) {
  std::map<StoredModel*, std::vector<size_t>> numbers_by_origin;
  for (size_t number = 0; number < layout.tables.size(); ++number) {
    const TableSpec& table = layout.tables[number];
    StoredModel* origin = origins.of(source.skips_table(table.name));
    if (origin == nullptr) continue;
    // A dense embedding is stored as one tensor without ids, in which row i belongs to id i.
    if (const TensorEntry* dense = find_dense_embedding(*origin, table)) {
      RowBatch rows{.ids = std::vector<uint64_t>(dense->shape.front())};
      std::iota(rows.ids.begin(), rows.ids.end(), uint64_t{0});
      rows.weights = origin->read_tensor(*dense);
      insert_own_rows(*origin, table, number, RowKind::row, rows, target);
    } else {
      numbers_by_origin[origin].push_back(number);
    }
  }
  for (const auto& [origin, numbers] : numbers_by_origin) {
    load_stored_tables(*origin, numbers, source, layout, target);
  }
}

void check_dense_files(FileSystem& files, const Manifest& manifest, const StateSource& source) {
  for (const StoredFile& file : manifest.files) {
    // Only a file of table rows has a `shard`.
    if (file.shard || (file.name == optimizer_file && !source.with_optimizer)) continue;
    check_stored_file(files, source.path, file, VerifyDepth::all_checksums);
  }
}

}  // namespace

bool StateSource::skips_tensor(const std::string& name) const {
  if (column_change && column_change->new_names.contains(name)) return true;
  return std::ranges::any_of(skip, [&](const auto& glob) { return matches_glob(glob, name); });
}

bool StateSource::skips_table(const std::string& name) const {
  // A glob matches a table by `NAME` or by `NAME.weight`.
  return skips_tensor(name) || skips_tensor(member_name(name, weight_column));
}

void check_weights_source(FileSystem& files, const StateSource& source, const StateLayout& layout,
                          const Optimization& optimization, Problems& problems) {
  if (source.path.empty()) return;
  Diagnostic unreadable{.code = "invalid_checkpoint",
                        .hint = "name a .safetensors file, a checkpoint's folder or a run's"};
  try {
    check_compatible(StoredModel(files, source.path), source, layout, optimization, problems);
    return;
  } catch (const UserError& error) {
    unreadable = error.diagnostics().front();
  } catch (const IoError& error) {
    unreadable.message = error.what();
  }
  unreadable.key = "model.init_from";
  problems.errors.push_back(unreadable);
}

// Returns how many updates the optimizer's state has seen, which is 0 unless it was loaded.
int64_t load_shard(FileSystem& files, const StateSource& source, const StateLayout& layout,
                   const Optimization& optimization, uint64_t seed, const ShardTarget& target) {
  Origins origins;
  Problems problems;
  int64_t optimizer_updates = 0;
  if (!source.initial_values_file.empty()) {
    check_compatible(origins.initial_values.emplace(files, source.initial_values_file),
                     /*source=*/{}, layout, optimization, problems);
  }
  if (!source.path.empty()) {
    const StoredModel& stored = origins.primary.emplace(files, source.path);
    if (const std::optional<Manifest>& manifest = stored.manifest()) {
      check_dense_files(files, *manifest, source);
      if (source.with_optimizer) optimizer_updates = manifest->state.optimizer_updates;
    }
    check_compatible(stored, source, layout, optimization, problems);
  }
  problems.throw_if_errors();

  load_dense(origins, source, layout, optimization.dense, seed, target);
  load_tables(origins, source, layout, target);
  return optimizer_updates;
}

}  // namespace edl
