// Finds the rows of an embedding table that expire because no step has updated them for `steps_`
// steps. `slabs` holds the rows, and the version (step number) at which each last changed.
// `candidates_[i]` lists the rows that may expire at version `first_version_ + i`.
#include "core/table/expiry_queue.h"

#include <algorithm>
#include <utility>

namespace edl {
namespace {

/// A pass over a table takes about a nanosecond a row: negligible when spread over this many steps.
constexpr int64_t most_steps_per_pass = 1024;

}  // namespace

std::vector<int64_t> ExpiryQueue::take_expired(const SlabList& slabs, int64_t version) {
  if (version - first_version_ >= std::ssize(candidates_)) list_candidates(slabs, version);
  std::vector<int64_t> expired;
  for (const uint32_t row : std::exchange(candidates_[version - first_version_], {})) {
    if (slabs.version(row) <= version - steps_) expired.push_back(row);
  }
  return expired;
}

// Lists, in one pass over all rows, those due to expire at each of the coming versions. A pass
// looks at most `steps_` ahead, so a row updated after one pass cannot expire before the next pass.
void ExpiryQueue::list_candidates(const SlabList& slabs, int64_t version) {
  first_version_ = version;
  candidates_.resize(std::min(steps_, most_steps_per_pass));
  const int64_t expiring_now = version - steps_;
  for (int64_t row = 0; row < slabs.rows(); ++row) {
    const int64_t last_changed = std::max(slabs.version(row), expiring_now);
    if (last_changed < expiring_now + std::ssize(candidates_)) {
      candidates_[last_changed - expiring_now].push_back(static_cast<uint32_t>(row));
    }
  }
}

}  // namespace edl
