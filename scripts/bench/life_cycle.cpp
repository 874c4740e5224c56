// Checks that memory and checkpoints level off over a stream of ever-new ids, and that a checkpoint
// writes little when few rows have changed. Exits with 1 when a target is missed.
//
//   build/bench_life_cycle FOLDER [ROWS]
//
// The checkpoints go to a new folder inside FOLDER, 310 bytes a row, and are removed afterwards.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

#include <fmt/core.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/checkpoint/save.h"
#include "scripts/bench/figures.h"

namespace edl {
namespace {

constexpr int64_t dim = 16;
constexpr int64_t kept_checkpoints = 3;
constexpr double megabyte = 1e6;

/// One table under Adagrad on one server, and its run's checkpoints.
class TableRun {
 public:
  TableRun(const std::string& folder, LifeCycle life_cycle)
      : checkpoints_(fmt::format("{}/checkpoints-{}", folder, ::getpid())),
        layout_{.tables = {{.name = "table",
                            .dim = dim,
                            .initializer = {Initializer::Kind::uniform, 0.05F},
                            .life_cycle = life_cycle}}},
        tables_(layout_.tables, optimization_.tables.optimizer, 0) {}

  /// Trains the ids numbered `first`, `first + stride` and so on, each with one occurrence.
  void step(int64_t first, int64_t count, int64_t stride = 1) {
    TableIds ids{.counts = {static_cast<uint32_t>(count)},
                 .occurrences = std::vector<uint32_t>(count, 1)};
    ids.ids.reserve(count);
    for (int64_t i = 0; i < count; ++i) ids.ids.push_back(mix_bits(first + (i * stride)));
    const std::vector<float> values(count * dim, 0.1F);
    const RowGradient gradient{
        .request = {ids.ids, ids.counts}, .rows = values, .occurrences = ids.occurrences};
    ++version_;
    tables_.apply({&gradient, 1}, {version_, 0.01F}, version_);
  }

  Committed save() {
    const Provenance provenance;
    CommitRequest request{.checkpoints = checkpoints_,
                          .staging = staging_folder(checkpoints_, version_, 1),
                          .state = {.version = version_},
                          .previous_digest = digest_,
                          .provenance = &provenance,
                          .layout = &layout_,
                          .optimization = &optimization_,
                          .keep = kept_checkpoints};
    request.dense.state_variables.resize(optimization_.dense.stored_variables().size());
    request.table_receipts = {save_tables(*files_, request.staging, 0, *tables_.snapshot(),
                                          {checkpoints_, version_, digest_, 1, kept_checkpoints})};
    Committed committed = commit(*files_, request);
    digest_ = committed.weights_digest;
    return committed;
  }

  void remove_checkpoints() { files_->remove(checkpoints_); }
  [[nodiscard]] const TableSet& tables() const { return tables_; }

 private:
  std::unique_ptr<FileSystem> files_ = make_disk_file_system();
  std::string checkpoints_;
  Optimization optimization_ = adagrad();
  StateLayout layout_;
  TableSet tables_;
  int64_t version_ = 0;
  std::string digest_;
};

struct Peaks {
  double tables = 0;
  double process = 0;
  double checkpoint = 0;
};

/// Half of each step's new ids come back in the next step and are admitted. The others never do.
bool check_stream(const std::string& folder, int64_t new_ids_per_step) {
  constexpr LifeCycle life_cycle{.min_count = 2, .expire_after_steps = 200};
  constexpr int64_t steps_per_period = 2 * life_cycle.expire_after_steps;
  constexpr int64_t steps_per_checkpoint = 10;
  constexpr int periods = 11;
  fmt::print("{} new ids a step; the peaks in MB of each {} steps\n{:>8}{:>10}{:>10}{:>12}\n",
             with_commas(new_ids_per_step), steps_per_period, "period", "tables", "process",
             "checkpoint");
  TableRun run(folder, life_cycle);
  std::vector<Peaks> peaks(periods);
  int64_t step = 0;
  for (Peaks& peak : peaks) {
    for (const int64_t end = step + steps_per_period; step < end;) {
      run.step(step * new_ids_per_step, new_ids_per_step * 3 / 2);
      if (++step % steps_per_checkpoint != 0) continue;
      peak.checkpoint = std::max(peak.checkpoint, static_cast<double>(run.save().bytes));
      peak.tables = std::max(peak.tables, static_cast<double>(run.tables().bytes()));
    }
    peak.process = memory_figure("VmHWM:");
    fmt::print("{:>8}{:>10.1f}{:>10.1f}{:>12.1f}\n", step / steps_per_period,
               peak.tables / megabyte, peak.process / megabyte, peak.checkpoint / megabyte);
  }
  run.remove_checkpoints();
  const auto growth = [&](double Peaks::* figure) {
    return 100 * ((std::ranges::max(peaks, {}, figure).*figure / peaks.front().*figure) - 1);
  };
  const bool tables = at_most("growth of the tables after period 1 (%)", growth(&Peaks::tables), 5);
  const bool process = at_most("growth of the process (%)", growth(&Peaks::process), 10);
  return at_most("growth of a checkpoint (%)", growth(&Peaks::checkpoint), 5) && tables && process;
}

bool check_increments(const std::string& folder, int64_t rows) {
  constexpr int64_t rows_per_changed_row = 100;
  constexpr int checkpoints = 7;
  const int64_t changed = rows / rows_per_changed_row;
  fmt::print("\n{}, of which another 1% changes before each checkpoint\n", counted(rows, "row"));
  TableRun run(folder, {});
  for (int64_t first = 0; first < rows; first += changed) run.step(first, changed);
  std::vector<double> written(checkpoints);
  for (int i = 0; i < checkpoints; ++i) {
    run.step(i, changed, rows_per_changed_row);
    const auto start = std::chrono::steady_clock::now();
    written[i] = static_cast<double>(run.save().written_bytes);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    fmt::print("checkpoint {} wrote {:.1f} MB in {:.2f} s\n", i + 1, written[i] / megabyte,
               time.count());
  }
  run.remove_checkpoints();
  const double full = written.front();
  std::ranges::sort(written);
  return at_most("the median checkpoint's share of a full one (%)",
                 100 * written[checkpoints / 2] / full, 5);
}

}  // namespace
}  // namespace edl

int main(int argc, char** argv) try {
  constexpr int64_t rows_per_new_id = 10'000;
  const int64_t rows = argc > 2 ? std::stoll(argv[2]) : 20'000'000;
  if (argc < 2 || argc > 3 || rows < 2 * rows_per_new_id) {
    std::fputs("usage: bench_life_cycle FOLDER [ROWS, at least 20000]\n", stderr);
    return 2;
  }
  const bool is_level = edl::check_stream(argv[1], rows / rows_per_new_id);
  return edl::check_increments(argv[1], rows) && is_level ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
