// Reads, updates and snapshots all the embedding tables of one parameter server's shard.
// A step sums one gradient per minibatch, each weighted by its `share`. A gradient's `occurrences`
// count each id in the minibatch, for tables that give rows only to frequent ids.
#include "core/table/table_set.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/denormals.h"
#include "core/base/error.h"
#include "core/base/huge_pages.h"
#include "core/base/mapped.h"

namespace edl {
namespace {

/// Snapshots are copy-on-write, and training pauses when the copied rows reach a cap.
/// By default the cap is a tenth of the tables' size, but at least this, to avoid needless pauses.
constexpr int64_t min_snapshot_cap_bytes = int64_t{16} << 20U;
/// Handling fewer ids than this takes less time than waking a thread.
constexpr size_t ids_worth_threads = 2000;

}  // namespace

/// Splits a request's ids, and the floats of their rows, by table.
class TableSet::SplitRequest {
 public:
  SplitRequest(const RowRequest& request, std::span<const Table> tables, size_t floats)
      : ids_(request.ids) {
    EDL_ASSERT(request.counts.empty() || request.counts.size() == tables.size());
    starts_.reserve(tables.size() + 1);
    starts_.emplace_back();
    for (size_t table = 0; table < tables.size(); ++table) {
      const size_t count = request.counts.empty() ? 0 : request.counts[table];
      const Start last = starts_.back();
      starts_.push_back({last.id + count, last.value + (count * tables[table].spec().dim)});
    }
    EDL_ASSERT(starts_.back().id == ids_.size() && starts_.back().value <= floats);
  }

  [[nodiscard]] size_t id_count() const { return ids_.size(); }

  [[nodiscard]] std::span<const uint64_t> ids(size_t table) const { return per_id(ids_, table); }

  /// A table's part of `values`, which has one entry for each id.
  template <typename Value>
  [[nodiscard]] std::span<Value> per_id(std::span<Value> values, size_t table) const {
    EDL_ASSERT(values.size() == ids_.size());
    return values.subspan(starts_[table].id, starts_[table + 1].id - starts_[table].id);
  }

  /// A table's part of `rows`, which has a whole row of floats for each id.
  template <typename Value>
  [[nodiscard]] std::span<Value> per_row(std::span<Value> rows, size_t table) const {
    return rows.subspan(starts_[table].value, starts_[table + 1].value - starts_[table].value);
  }

 private:
  struct Start {
    size_t id = 0;
    size_t value = 0;
  };

  std::span<const uint64_t> ids_;
  std::vector<Start> starts_;
};

TableSet::TableSet(std::vector<TableSpec> tables, std::shared_ptr<const Optimizer> optimizer,
                   uint64_t seed, ThreadPool* pool)
    : optimizer_(std::move(optimizer)),
      pool_(pool),
      scratch_(pool == nullptr ? 1 : pool->threads()) {
  tables_.reserve(tables.size());
  const std::shared_ptr<Allocator> pages = std::make_shared<HugePagePacker>();
  for (TableSpec& spec : tables) tables_.emplace_back(std::move(spec), *optimizer_, seed, pages);
}

// Groups the tables into families, each of which needs only one lookup of its ids. The tables of a
// family keep each id at the same row number, and are asked for the same ids. Lookups are most of a
// table's cost, and a column often feeds two tables, such as DeepFM's vectors and its linear term.
std::vector<TableSet::Family> TableSet::families(std::span<const SplitRequest> requests) const {
  std::vector<Family> found;
  // Tables with the same `numbering_hash` keep each id at the same row number.
  std::unordered_map<uint64_t, size_t> by_numbering(tables_.size());
  for (size_t table = 0; table < tables_.size(); ++table) {
    const auto [entry, is_first] =
        by_numbering.try_emplace(tables_[table].store().numbering_hash(), found.size());
    const auto has_same_ids = [&, first_member = is_first ? table : found[entry->second][0]](
                                  const SplitRequest& request) {
      return std::ranges::equal(request.ids(table), request.ids(first_member));
    };
    if (is_first || !std::ranges::all_of(requests, has_same_ids)) {
      found.push_back({table});
    } else {
      found[entry->second].push_back(table);
    }
  }
  return found;
}

void TableSet::for_each_family(
    std::span<const SplitRequest> requests,
    const std::function<void(const Family&, ThreadScratch&)>& visit) const {
  const std::vector<Family> all = families(requests);
  const auto task = [&](size_t family, int thread) { visit(all[family], scratch_[thread]); };
  if (pool_ != nullptr && !requests.empty() && requests[0].id_count() >= ids_worth_threads) {
    pool_->run(all.size(), task);
  } else {
    for (size_t family = 0; family < all.size(); ++family) task(family, 0);
  }
}

void TableSet::read(const RowRequest& request, RowReadOptions how, std::span<float> rows) const {
  const SplitRequest split(request, tables_, rows.size());
  for_each_family({&split, 1}, [&](const Family& family, ThreadScratch& scratch) {
    const std::span<const uint64_t> ids = split.ids(family[0]);
    scratch.rows.resize(ids.size());  // Receives each id's row number.
    tables_[family[0]].store().find(ids, scratch.rows);
    for (const size_t table : family) {
      tables_[table].read({ids, scratch.rows}, how, split.per_row(rows, table));
    }
  });
}

void TableSet::apply(std::span<const RowGradient> gradients, const UpdateStep& step,
                     int64_t version) {
  // Forgets the snapshots that have no rows left to write out.
  std::erase_if(snapshots_, [](const auto& taken) { return taken->is_drained(); });
  const auto split = mapped(gradients, [&](const RowGradient& one) {
    return SplitRequest(one.request, tables_, one.rows.size());
  });
  for_each_family(split, [&](const Family& family, ThreadScratch& scratch) {
    const FlushDenormals flush;
    RowMerge& merge = scratch.merge;
    const bool is_unmerged = gradients.size() == 1 && gradients[0].share == 1;
    const std::span<const uint64_t> ids =
        is_unmerged ? split[0].ids(family[0]) : merged_ids(split, family[0], merge);
    scratch.rows.resize(ids.size());
    tables_[family[0]].store().find(ids, scratch.rows);
    for (const size_t table : family) {
      if (tables_[table].spec().frozen) continue;
      const auto rows_of = [&](size_t i) { return split[i].per_row(gradients[i].rows, table); };
      const auto occurrences_of = [&](size_t i) -> std::span<const uint32_t> {
        if (!tables_[table].spec().life_cycle.admits_by_count()) return {};
        return split[i].per_id(gradients[i].occurrences, table);
      };
      if (is_unmerged) {
        step_table(table, {{ids, scratch.rows}, rows_of(0), occurrences_of(0)}, step, version);
        continue;
      }
      merge.begin_sum(tables_[table].spec().dim);
      for (size_t i = 0; i < split.size(); ++i) {
        merge.add_rows(rows_of(i), gradients[i].share, occurrences_of(i));
      }
      step_table(table, {{ids, scratch.rows}, merge.sum(), merge.occurrences()}, step, version);
    }
  });
}

std::span<const uint64_t> TableSet::merged_ids(std::span<const SplitRequest> requests, size_t table,
                                               RowMerge& merge) {
  size_t total = 0;
  for (const SplitRequest& request : requests) total += request.ids(table).size();
  merge.begin(total);
  for (const SplitRequest& request : requests) merge.add_ids(request.ids(table));
  return merge.ids();
}

void TableSet::step_table(size_t table, const TableGradient& gradient, const UpdateStep& step,
                          int64_t version) {
  tables_[table].step(gradient, step, version, [&](RowKind kind, std::span<const int64_t> rows) {
    for (const auto& taken : snapshots_) taken->preserve(table, kind, rows);
  });
}

std::optional<uint64_t> TableSet::insert(size_t table, const RowBatch& rows, RowKind kind) {
  return tables_.at(table).insert(rows, kind);
}

std::shared_ptr<TableSnapshot> TableSet::snapshot(std::optional<int64_t> max_copy_bytes) {
  // The `waiting` store holds the counts of ids that have not occurred often enough to get a row.
  const auto source_of = [](const Table& table) {
    return TableSnapshot::Source{table.spec().name, table.store(RowKind::row),
                                 table.store(RowKind::waiting), table.expired_row_count()};
  };
  auto taken = std::make_shared<TableSnapshot>(
      mapped(tables_, source_of), mapped(optimizer_->state_variables(), &StateVariable::name),
      max_copy_bytes.value_or(std::max(min_snapshot_cap_bytes, bytes() / 10)));
  snapshots_.push_back(taken);
  // Dropping the caller's last pointer abandons the snapshot, while `snapshots_` still owns it.
  return {taken.get(), [taken](TableSnapshot* /*same*/) { taken->abandon(); }};
}

bool TableSet::snapshot_is_full() const {
  return std::ranges::any_of(snapshots_, &TableSnapshot::is_full);
}

std::vector<int64_t> TableSet::row_counts(RowKind kind) const {
  return mapped(tables_, [kind](const Table& table) { return table.store(kind).size(); });
}

std::vector<int64_t> TableSet::expired_counts() const {
  return mapped(tables_, &Table::expired_row_count);
}

int64_t TableSet::bytes() const {
  int64_t total = 0;
  for (const Table& table : tables_) total += table.bytes();
  return total;
}

}  // namespace edl
