#include "core/table/table.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>

#include "core/base/blob.h"
#include "core/base/width.h"

namespace edl {
namespace {

/// How far prefetches run ahead of the work, in rows.
constexpr size_t rows_ahead_of_read = 24;
constexpr size_t rows_per_update = 16;

// GCC drops calls to a function that only prefetches, unless it inlines them first.
[[gnu::always_inline]] inline void prefetch_floats(const float* values, int64_t count) {
  constexpr int64_t line_floats = blob_alignment / sizeof(float);
  for (int64_t offset = 0; offset < count; offset += line_floats) {
    __builtin_prefetch(values + offset);
  }
  __builtin_prefetch(values + count - 1);
}

[[gnu::always_inline]] inline void prefetch_row(const SlabList& slabs, int64_t row) {
  prefetch_floats(slabs.values(row), slabs.shape().floats());
  __builtin_prefetch(&slabs.version(row));
}

}  // namespace

Table::Table(TableSpec spec, const Optimizer& optimizer, uint64_t seed)
    : spec_(std::move(spec)),
      optimizer_(&optimizer),
      key_(RandomKey(seed).with("rows").with(spec_.name)),
      slabs_({.dim = spec_.dim, .state_variables = std::ssize(optimizer.state_variables())}) {}

int64_t Table::bytes() const {
  const size_t step_bytes =
      (step_rows_.capacity() * sizeof(int64_t)) + (weights_before_step_.capacity() * sizeof(float));
  return slabs_.bytes() + index_.bytes() + static_cast<int64_t>(step_bytes);
}

void Table::read(const FoundRows& found, RowRead how, std::span<float> weights) const {
  with_width(spec_.dim, [&](auto dim) {
    const auto& [ids, rows] = found;
    for (size_t next = 0; next < ids.size() + rows_ahead_of_read; ++next) {
      if (next < ids.size() && rows[next] != RowIndex::absent) {
        prefetch_floats(slabs_.values(rows[next]), dim);
      }
      if (next < rows_ahead_of_read) continue;
      const size_t due = next - rows_ahead_of_read;
      if (rows[due] == RowIndex::absent) {
        fill_unseen(ids[due], how.unseen_zeros, &weights[due * dim]);
      } else {
        std::memcpy(&weights[due * dim], slabs_.values(rows[due]), dim * sizeof(float));
      }
    }
  });
  if (how.previous) undo_last_step(found.ids, how.unseen_zeros, weights.data());
}

// Only retried or racing work reads the previous version, so the map is built here, not per step.
void Table::undo_last_step(std::span<const uint64_t> ids, bool unseen_zeros, float* weights) const {
  std::unordered_map<uint64_t, size_t> touched(step_rows_.size());
  for (size_t i = 0; i < step_rows_.size(); ++i) touched.emplace(slabs_.id(step_rows_[i]), i);
  for (size_t i = 0; i < ids.size(); ++i, weights += spec_.dim) {
    const auto entry = touched.find(ids[i]);
    if (entry == touched.end()) continue;
    if (step_rows_[entry->second] >= rows_before_step_) {
      fill_unseen(ids[i], unseen_zeros, weights);
    } else {
      std::copy_n(&weights_before_step_[entry->second * spec_.dim], spec_.dim, weights);
    }
  }
}

void Table::fill_unseen(uint64_t id, bool zeros, float* weights) const {
  const Initializer initializer = zeros ? Initializer{} : spec_.initializer;
  const RandomKey key = key_.with(id);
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

void Table::add_row(uint64_t id) {
  slabs_.add_row(id);
  numbering_ = RandomKey(numbering_).bits(id);
}

std::span<const int64_t> Table::begin_step(const FoundRows& found) {
  const std::span<const uint64_t> ids = found.ids;
  rows_before_step_ = slabs_.rows();
  step_rows_.assign(found.rows.begin(), found.rows.end());
  index_.insert(ids, step_rows_);
  for (size_t i = 0; i < ids.size(); ++i) {
    const int64_t row = step_rows_[i];
    if (row != slabs_.rows()) continue;
    add_row(ids[i]);
    fill_unseen(ids[i], false, slabs_.values(row));
    fill_initial_state(slabs_.values(row));
  }
  return step_rows_;
}

void Table::finish_step(std::span<const float> gradients, const UpdateStep& step, int64_t version) {
  const size_t count = step_rows_.size();
  const auto dim = static_cast<size_t>(spec_.dim);
  if (weights_before_step_.size() < count * dim) weights_before_step_.resize(count * dim);
  for (size_t i = 0; i < std::min(rows_per_update, count); ++i) prefetch_row(slabs_, step_rows_[i]);

  std::array<float*, rows_per_update> rows{};
  for (size_t first = 0; first < count; first += rows_per_update) {
    const size_t size = std::min(rows_per_update, count - first);
    with_width(spec_.dim, [&](auto width) {
      for (size_t i = first; i < first + size; ++i) {
        if (i + rows_per_update < count) prefetch_row(slabs_, step_rows_[i + rows_per_update]);
        rows[i - first] = slabs_.values(step_rows_[i]);
        std::memcpy(&weights_before_step_[i * width], rows[i - first], width * sizeof(float));
        slabs_.version(step_rows_[i]) = version;
      }
    });
    optimizer_->update_rows(step, spec_.dim, gradients.subspan(first * dim, size * dim),
                            std::span(rows).first(size));
  }
}

std::optional<uint64_t> Table::insert(const RowBatch& rows) {
  const int64_t dim = spec_.dim;
  EDL_ASSERT(rows.weights.size() == rows.ids.size() * dim);
  EDL_ASSERT(rows.state_variables.empty() ||
             rows.state_variables.size() == optimizer_->state_variables().size());
  std::vector<int64_t> numbers(rows.ids.size(), RowIndex::absent);
  index_.insert(rows.ids, numbers);
  std::optional<uint64_t> repeated;
  for (size_t i = 0; i < rows.ids.size(); ++i) {
    const int64_t row = numbers[i];
    if (row != slabs_.rows()) {
      repeated = rows.ids[i];
      continue;
    }
    add_row(rows.ids[i]);
    slabs_.version(row) = rows.versions.empty() ? 0 : rows.versions[i];
    float* values = slabs_.values(row);
    if (rows.state_variables.empty()) fill_initial_state(values);
    values = std::copy_n(&rows.weights[i * dim], dim, values);
    for (const auto& variable : rows.state_variables)
      values = std::copy_n(&variable[i * dim], dim, values);
  }
  return repeated;
}

}  // namespace edl
