#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "core/base/json.h"
#include "core/mirror/uploader.h"
#include "core/supervisor/outcome.h"

namespace edl {

/// Uploads a live run's checkpoints on a thread of its own, so that training never waits. It stands
/// between the cluster and `display`, to hear of checkpoints and to add its own messages.
class MirrorUploads final : public Observer {
 public:
  MirrorUploads(Uploader uploader, std::string mirror, Observer& display);
  ~MirrorUploads() override;

  void progress(const Progress& progress) override;
  void event(const std::string& json) override;
  void warning(const Diagnostic& diagnostic) override { display_.warning(diagnostic); }
  void note(const std::string& text) override { display_.note(text); }

  /// Waits until the mirror has caught up with the run, or with `newest_only` has its newest
  /// checkpoint. Returns an error if the mirror lacks the newest.
  std::optional<Diagnostic> finish(bool newest_only);

  /// The field `mirror` of the run's result. Call `finish` first.
  [[nodiscard]] Json json() const;

 private:
  enum class Stage : uint8_t { training, ending, ending_with_newest, abandoned };

  struct Notice {
    bool is_warning = false;
    Diagnostic text;
  };

  void work();
  /// Returns false if it should be tried again.
  bool try_to_catch_up();
  void enter(Stage stage);
  [[nodiscard]] Stage stage();
  void post(Notice notice);
  void show_notices();
  [[nodiscard]] int64_t skipped() const;

  std::string mirror_;  // The mirror's path, for messages.
  Observer& display_;
  std::set<int64_t> saved_versions_;

  // The upload thread owns the next three fields until it has ended.
  Uploader uploader_;
  std::optional<Diagnostic> failure_;  // Of the last attempt.
  bool gave_up_ = false;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  Stage stage_ = Stage::training;
  bool is_due_ = true;  // A resumed run may have checkpoints that never reached the mirror.
  bool has_ended_ = false;
  std::vector<Notice> notices_;

  std::jthread thread_;
};

}  // namespace edl
