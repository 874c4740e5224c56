// One shard's rows of one embedding table. A row holds an id's weights and then its optimizer
// state. With `min_count`, an id is "waiting", and only counted, until it has occurred often
// enough to be admitted and get a row. An id with no row is "unseen". A "version" counts training
// steps, and a row's version is the step that last changed it. Rows are stored in slabs, which are
// blocks of memory. `admission_` counts the waiting ids.
#include "core/table/table.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>

#include "core/base/blob.h"
#include "core/base/prefetch.h"
#include "core/base/width.h"

namespace edl {
namespace {

/// How far prefetches run ahead of the work, in rows.
constexpr size_t rows_ahead_of_read = 24;
constexpr size_t rows_per_update = 16;

inline void prefetch_floats(const float* values, int64_t count) {
  constexpr int64_t line_floats = blob_alignment / sizeof(float);
  for (int64_t offset = 0; offset < count; offset += line_floats) {
    prefetch_line(values + offset);
  }
  prefetch_line(values + count - 1);
}

inline void prefetch_row(const SlabList& slabs, int64_t row) {
  prefetch_floats(slabs.values(row), slabs.shape().floats());
  prefetch_line(&slabs.version(row));
}

}  // namespace

// `long_lived` allocates the memory that is freed only when the table is destroyed.
Table::Table(TableSpec spec, const Optimizer& optimizer, uint64_t seed,
             const std::shared_ptr<Allocator>& long_lived)
    : spec_(std::move(spec)),
      optimizer_(&optimizer),
      init_random_key_(RandomKey(seed).with("rows").with(spec_.name)),
      rows_({.dim = spec_.dim, .state_variables = std::ssize(optimizer.state_variables())},
            spec_.life_cycle.expire_after_steps, long_lived),
      admission_(spec_.life_cycle, spec_.dim) {}

int64_t Table::bytes() const {
  const size_t step_bytes =
      (step_rows_.capacity() * sizeof(int64_t)) + (weights_before_step_.capacity() * sizeof(float));
  return rows_.bytes() + admission_.waiting().bytes() + static_cast<int64_t>(step_bytes);
}

// `found` pairs each id with its row number, or `absent`. With `how.unseen_zeros`, unseen ids read
// as zeros, and not as their initial weights. `how.previous` reads as of before the last step.
void Table::read(const FoundRows& found, RowReadOptions how, std::span<float> weights) const {
  const SlabList& slabs = rows_.slabs();
  how.unseen_zeros |= spec_.life_cycle.admits_by_count();
  with_constant_width(spec_.dim, [&](auto dim) {
    const auto& [ids, rows] = found;
    for (size_t next = 0; next < ids.size() + rows_ahead_of_read; ++next) {
      if (next < ids.size() && rows[next] != RowIndex::absent) {
        prefetch_floats(slabs.values(rows[next]), dim);
      }
      if (next < rows_ahead_of_read) continue;
      const size_t current = next - rows_ahead_of_read;
      if (rows[current] == RowIndex::absent) {
        fill_unseen(ids[current], how.unseen_zeros, &weights[current * dim]);
      } else {
        std::memcpy(&weights[current * dim], slabs.values(rows[current]), dim * sizeof(float));
      }
    }
  });
  if (how.previous) undo_last_step(found.ids, how.unseen_zeros, weights.data());
}

// Rewrites `weights` to their values before the last step. Only a retried read, or one that races
// with a step, wants the previous version, so the id lookup is built here and not in every step.
void Table::undo_last_step(std::span<const uint64_t> ids, bool unseen_zeros, float* weights) const {
  const SlabList& slabs = rows_.slabs();
  // Each changed id's weights before the step, or null if the id had no row then.
  std::unordered_map<uint64_t, const float*> before(step_rows_.size());
  for (size_t i = 0; i < step_rows_.size(); ++i) {
    before.emplace(slabs.id(step_rows_[i]),
                   is_new_[i] ? nullptr : &weights_before_step_[i * spec_.dim]);
  }
  for (const int64_t row : expired_rows_) before.emplace(slabs.id(row), slabs.values(row));
  for (size_t i = 0; i < ids.size(); ++i, weights += spec_.dim) {
    const auto entry = before.find(ids[i]);
    if (entry == before.end()) continue;
    if (entry->second == nullptr) {
      fill_unseen(ids[i], unseen_zeros, weights);
    } else {
      std::copy_n(entry->second, spec_.dim, weights);
    }
  }
}

void Table::fill_unseen(uint64_t id, bool zeros, float* weights) const {
  const Initializer initializer = zeros ? Initializer{} : spec_.initializer;
  const RandomKey key = init_random_key_.with(id);
  switch (initializer.kind) {
    case Initializer::Kind::constant:
      std::fill_n(weights, spec_.dim, initializer.scale);
      break;
    case Initializer::Kind::uniform:
      for (int64_t i = 0; i < spec_.dim; ++i) {
        weights[i] = initializer.scale * ((2 * key.uniform(i)) - 1);
      }
      break;
    case Initializer::Kind::normal:
      for (int64_t i = 0; i < spec_.dim; ++i) weights[i] = initializer.scale * key.normal(i);
      break;
  }
}

void Table::fill_initial_state(float* row) const {
  for (const StateVariable& variable : optimizer_->state_variables()) {
    row += spec_.dim;
    std::fill_n(row, spec_.dim, variable.initial);
  }
}

// `preserve` is called before rows change, so that copy-on-write snapshots of the table can keep
// the old values. `step_rows_` gets the row of each id in the gradient, and `is_new_` whether this
// step created that row.
void Table::step(TableGradient gradient, const UpdateStep& update, int64_t version,
                 const Preserve& preserve) {
  const BeforeChange preserve_rows = [&](auto rows) { preserve(RowKind::row, rows); };
  if (spec_.life_cycle.admits_by_count()) {
    gradient =
        admission_.admit(gradient, version, [&](auto rows) { preserve(RowKind::waiting, rows); });
  }
  is_new_.assign(gradient.found.ids.size(), false);
  rows_.find_or_add(gradient.found, step_rows_, preserve_rows, [&](size_t i, float* values) {
    is_new_[i] = true;
    fill_unseen(gradient.found.ids[i], /*zeros=*/false, values);
    fill_initial_state(values);
  });
  update_rows(gradient.values, update, version);
  expired_rows_ = rows_.expire(version, preserve_rows);
  expired_count_ += std::ssize(expired_rows_);
}

void Table::update_rows(std::span<const float> gradients, const UpdateStep& update,
                        int64_t version) {
  const SlabList& slabs = rows_.slabs();
  const size_t count = step_rows_.size();
  const auto dim = static_cast<size_t>(spec_.dim);
  if (weights_before_step_.size() < count * dim) weights_before_step_.resize(count * dim);
  for (size_t i = 0; i < std::min(rows_per_update, count); ++i) prefetch_row(slabs, step_rows_[i]);

  std::array<float*, rows_per_update> rows{};
  for (size_t first = 0; first < count; first += rows_per_update) {
    const size_t size = std::min(rows_per_update, count - first);
    with_constant_width(spec_.dim, [&](auto width) {
      for (size_t i = first; i < first + size; ++i) {
        if (i + rows_per_update < count) prefetch_row(slabs, step_rows_[i + rows_per_update]);
        rows[i - first] = slabs.values(step_rows_[i]);
        std::memcpy(&weights_before_step_[i * width], rows[i - first], width * sizeof(float));
        slabs.version(step_rows_[i]) = version;
      }
    });
    optimizer_->update_rows(update, spec_.dim, gradients.subspan(first * dim, size * dim),
                            std::span(rows).first(size));
  }
}

// Skips any id that is already present, and returns the first such id.
std::optional<uint64_t> Table::insert(const RowBatch& rows, RowKind kind) {
  RowStore& target = kind == RowKind::row ? rows_ : admission_.waiting();
  const int64_t dim = target.slabs().shape().dim;
  EDL_ASSERT(rows.weights.size() == rows.ids.size() * dim);
  EDL_ASSERT(rows.state_variables.empty() ||
             std::ssize(rows.state_variables) == target.slabs().shape().state_variables);
  const std::vector<int64_t> absent(rows.ids.size(), RowIndex::absent);
  std::vector<int64_t> row_numbers;
  std::vector<bool> is_added(rows.ids.size());
  const auto fill = [&](size_t i, float* values) {
    is_added[i] = true;
    if (!rows.versions.empty()) target.slabs().version(row_numbers[i]) = rows.versions[i];
    if (kind == RowKind::row && rows.state_variables.empty()) fill_initial_state(values);
    values = std::copy_n(&rows.weights[i * dim], dim, values);
    for (const auto& variable : rows.state_variables)
      values = std::copy_n(&variable[i * dim], dim, values);
  };
  target.find_or_add({rows.ids, absent}, row_numbers, [](auto /*rows*/) {}, fill);
  const size_t repeated = std::find(is_added.begin(), is_added.end(), false) - is_added.begin();
  return repeated < rows.ids.size() ? std::optional(rows.ids[repeated]) : std::nullopt;
}

}  // namespace edl
