// Fills one embedding table under Adagrad, saves it during training, and checks memory and stalls
// against their targets. Exits with 1 when one is missed.
//
//   build/bench_tables FOLDER [ROWS]
//
// The table's files go to a new folder inside FOLDER, 144 bytes a row, and are removed afterwards.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <future>
#include <string>

#include <fmt/core.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/checkpoint/save.h"
#include "scripts/bench/figures.h"

namespace edl {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int64_t dim = 16;
constexpr int64_t ids_per_step = int64_t{26} * 512;
constexpr int64_t speed_rows = 1'000'000;

enum class Work : uint8_t { update, pull_and_update };

/// Trains one table in steps of distinct ids. Row n has the id `mix_bits(n)`.
class Trainer {
 public:
  Trainer()
      : tables({{"table", dim, {Initializer::Kind::uniform, 0.05F}}}, adagrad().tables.optimizer,
               0) {}

  /// Returns the longest step.
  Seconds grow_to(int64_t target_rows) {
    Seconds longest{};
    while (rows_ < target_rows) {
      ids_.resize(std::min(ids_per_step, target_rows - rows_));
      for (uint64_t& id : ids_) id = mix_bits(rows_++);
      longest = std::max(longest, step(Work::pull_and_update));
    }
    return longest;
  }

  /// One row from each of `ids_per_step` equal stretches of the table, in a scattered order: the
  /// worst case for caches and for a snapshot.
  Seconds step_on_random_rows(Work work) {
    const RandomKey key(version_);
    const int64_t stretch = rows_ / ids_per_step;
    ids_.resize(ids_per_step);
    for (int64_t i = 0; i < ids_per_step; ++i) {
      ids_[i] = mix_bits((i * 7919 % ids_per_step * stretch) + key.below(i, stretch));
    }
    return step(work);
  }

  TableSet tables;

 private:
  Seconds step(Work work) {
    const auto count = static_cast<uint32_t>(ids_.size());
    const RowRequest request{ids_, {&count, 1}};
    values_.resize(ids_.size() * dim);
    const Clock::time_point start = Clock::now();
    if (work == Work::pull_and_update) tables.read(request, {}, values_);
    ++version_;
    tables.apply(request, values_, {version_, 0.01F}, version_);
    return Clock::now() - start;
  }

  int64_t rows_ = 0;
  int64_t version_ = 0;
  std::vector<uint64_t> ids_;
  std::vector<float> values_;
};

double million_ids_per_second(Trainer& trainer, Work work) {
  std::vector<Seconds> steps(301);
  for (Seconds& step : steps) step = trainer.step_on_random_rows(work);
  std::ranges::sort(steps);
  return ids_per_step / steps[steps.size() / 2].count() / 1e6;
}

void print_speed(Trainer& trainer) {
  const double update = million_ids_per_second(trainer, Work::update);
  fmt::print("on {}: lookup and update {:.1f}M ids/s, with a pull before it {:.1f}M ids/s\n",
             counted(trainer.tables.row_counts().front(), "row"), update,
             million_ids_per_second(trainer, Work::pull_and_update));
}

/// Returns the share by which the process grew.
double save_while_training(Trainer& trainer, const std::string& folder) {
  const double before = memory_figure("VmRSS:");
  const std::unique_ptr<FileSystem> files = make_disk_file_system();
  const std::string staging = staging_folder(folder, 0, ::getpid());
  const Clock::time_point start = Clock::now();
  const std::shared_ptr<TableSnapshot> snapshot = trainer.tables.snapshot();
  const Seconds pause = Clock::now() - start;
  auto writer = std::async(std::launch::async, [&] { save_tables(*files, staging, 0, *snapshot); });

  int64_t steps = 0;
  const auto patience = [&] { return Seconds(trainer.tables.snapshot_is_full() ? 0.001 : 0); };
  while (writer.wait_for(patience()) != std::future_status::ready) {
    if (trainer.tables.snapshot_is_full()) continue;
    trainer.step_on_random_rows(Work::pull_and_update);
    ++steps;
  }
  fmt::print("the snapshot took {:.2f} ms, and the save {:.1f} s beside {}\n", pause.count() * 1e3,
             Seconds(Clock::now() - start).count(), counted(steps, "step"));
  files->remove(staging);
  writer.get();
  return (memory_figure("VmHWM:") / before) - 1;
}

bool run_benchmark(const std::string& folder, int64_t rows) {
  fmt::print("{} of {} floats under Adagrad, {} ids a step\n", counted(rows, "row"), dim,
             with_commas(ids_per_step));
  const double empty = memory_figure("VmRSS:");
  Trainer trainer;
  Seconds longest = trainer.grow_to(speed_rows);
  print_speed(trainer);
  longest = std::max(longest, trainer.grow_to(rows));
  const double filled = memory_figure("VmHWM:") - empty;
  print_speed(trainer);
  const double growth = save_while_training(trainer, folder);

  const bool small = at_most("bytes a row (peak RSS)", filled / static_cast<double>(rows), 190);
  const bool smooth = at_most("longest step while growing (ms)", longest.count() * 1e3, 100);
  const bool lean = at_most("memory added by a checkpoint (%)", growth * 100, 25);
  return small && smooth && lean;
}

}  // namespace
}  // namespace edl

int main(int argc, char** argv) try {
  const int64_t rows = argc > 2 ? std::stoll(argv[2]) : 20'000'000;
  if (argc < 2 || argc > 3 || rows < edl::speed_rows) {
    std::fputs("usage: bench_tables FOLDER [ROWS, at least 1000000]\n", stderr);
    return 2;
  }
  return edl::run_benchmark(argv[1], rows) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
