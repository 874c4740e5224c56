// A small job with embedding tables, for the tests of tables, checkpoints and fine-tuning.
#pragma once

#include <string>

#include "tests/e2e/harness.h"

namespace edl::test {

/// CSV with `users` users from `first_user` on, who take turns. Even users mostly click.
std::string clicks_csv(int records, int first_user, int users);

/// Holds job.toml, which trains `deepfm` for one epoch of 10 steps on the 40 users of train.csv.
/// Half of the users of test.csv are not in train.csv.
struct ClicksWorkspace : Workspace {
  ClicksWorkspace();

  /// Trains job.toml into the folder `run`, and requires success.
  Json train(const std::string& run, const std::string& options = "");
  Json inspect(const std::string& path);
  /// The rows of the largest table, which is the users'.
  int64_t user_rows(const std::string& path);
  /// The path of the first part that a server wrote for the checkpoint in `folder`.
  [[nodiscard]] std::string part_of(const std::string& folder, int shard = 0) const;
  void flip_last_bit(const std::string& name);
};

}  // namespace edl::test
