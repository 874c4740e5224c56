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

/// Uploads a live run's checkpoints to its mirror (a second copy of them, kept elsewhere) on a
/// background thread, so that training never waits. It forwards the cluster's reports to `display`,
/// which lets it hear of new checkpoints and add its own messages.
class MirrorUploads final : public Observer {
 public:
  MirrorUploads(Uploader uploader, std::string mirror, Observer& display);
  ~MirrorUploads() override;

  void progress(const Progress& progress) override;
  void event(const std::string& json) override;  // A line of the run's metrics.jsonl.
  void warning(const Diagnostic& diagnostic) override { display_.warning(diagnostic); }
  void note(const std::string& text) override { display_.note(text); }

  /// Waits until the mirror has caught up with the run, or with `newest_only` until it has the
  /// run's newest checkpoint. Returns an error if the mirror lacks that checkpoint.
  std::optional<Diagnostic> finish(bool newest_only);

  /// The field `mirror` of the JSON that reports the run's outcome. Call `finish` first.
  [[nodiscard]] Json json() const;

 private:
  /// `finish` enters `ending`, or `ending_with_newest` if given `newest_only`. The destructor
  /// enters `abandoned`, which stops the uploads.
  enum class Stage : uint8_t { training, ending, ending_with_newest, abandoned };

  /// A message from the upload thread that waits to be shown on `display_`.
  struct Notice {
    bool is_warning = false;
    Diagnostic text;
  };

  void work();  // The body of the upload thread.
  /// Uploads the checkpoints that the mirror lacks. Returns false after a failure worth retrying.
  bool try_to_catch_up();
  void enter(Stage stage);
  [[nodiscard]] Stage stage();
  void post(Notice notice);
  void show_notices();
  /// The number of saved checkpoints that were not uploaded.
  [[nodiscard]] int64_t skipped() const;

  std::string mirror_;  // The mirror's path, for messages.
  Observer& display_;
  std::set<int64_t> saved_versions_;

  // The upload thread owns the next three fields until it has ended.
  Uploader uploader_;
  std::optional<Diagnostic> failure_;  // Why the last upload attempt failed.
  bool gave_up_ = false;

  std::mutex mutex_;  // Guards the fields from here to `notices_`.
  std::condition_variable changed_;
  Stage stage_ = Stage::training;
  /// Whether an upload is due. True at first, since a resumed run may have checkpoints that never
  /// reached the mirror.
  bool is_due_ = true;
  bool has_ended_ = false;  // Whether the upload thread has ended.
  std::vector<Notice> notices_;

  std::jthread thread_;
};

}  // namespace edl
