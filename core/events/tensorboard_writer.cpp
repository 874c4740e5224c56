// Writes TensorBoard event files, one per generation, with model versions as steps. A generation
// begins whenever training starts, or restarts from a checkpoint. Points that earlier generations
// wrote past that checkpoint's version must then disappear from the charts.
#include "core/events/tensorboard_writer.h"

#include <cstring>
#include <set>

#include <fmt/core.h>

#include "core/base/crc32c.h"
#include "core/base/text.h"
#include "core/events/tensorboard_event.pb.h"

namespace edl {
namespace {

template <typename Number>
std::string little_endian(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// Frames an event as a TFRecord, the record format of event files.
std::string event_record(tensorboard::Event event, Instant now, int64_t step) {
  event.set_wall_time(now.count());
  event.set_step(step);
  const std::string data = event.SerializeAsString();
  const std::string length = little_endian<uint64_t>(data.size());
  return length + little_endian(masked_crc32c(length)) + data + little_endian(masked_crc32c(data));
}

/// Takes the first event off `records`. Returns false if none is left, or the event was cut short.
bool take_event(std::string_view& records, tensorboard::Event& event) {
  uint64_t size = 0;
  constexpr size_t head = sizeof size + sizeof(uint32_t);
  constexpr size_t framing = head + sizeof(uint32_t);
  if (records.size() < framing) return false;
  std::memcpy(&size, records.data(), sizeof size);
  if (size > records.size() - framing) return false;
  const std::string_view data = records.substr(head, size);
  records.remove_prefix(framing + size);
  return event.ParseFromArray(data.data(), static_cast<int>(data.size()));
}

/// The tags that have points past `version` in the folder's event files.
std::set<std::string> tags_past(FileSystem& files, const std::string& folder, int64_t version) {
  std::set<std::string> tags;
  std::vector<std::string> names = files.list(folder);
  // Reads the files from the newest back, and stops after one whose session start already made
  // TensorBoard drop the older files' points past `version`.
  for (bool may_stop = false; !may_stop && !names.empty(); names.pop_back()) {
    if (!names.back().ends_with(".edl")) continue;
    const std::string text = files.read_text(fmt::format("{}/{}", folder, names.back()));
    std::string_view records = text;
    for (tensorboard::Event event; take_event(records, event);) {
      may_stop |= event.has_session_log() && event.step() <= version + 1;
      if (event.step() <= version) continue;
      for (const tensorboard::Scalar& scalar : event.summary().value()) {
        if (scalar.has_simple_value()) tags.insert(scalar.tag());
      }
    }
  }
  return tags;
}

// TensorBoard reads the files in name order, so the name holds the generation: that always rises,
// whereas a clock may go back.
std::string event_file_path(const std::string& run_folder, uint64_t generation) {
  return fmt::format("{}/tensorboard/events.out.tfevents.{:010}.edl", run_folder, generation);
}

}  // namespace

// Continues a generation's existing file.
TensorBoardWriter::TensorBoardWriter(FileSystem& files, const std::string& run_folder,
                                     uint64_t generation)
    : file_(files.append(event_file_path(run_folder, generation))) {}

// Begins a generation whose training starts at `version`.
TensorBoardWriter::TensorBoardWriter(FileSystem& files, const std::string& run_folder,
                                     uint64_t generation, int64_t version, Instant now) {
  const std::string folder = run_folder + "/tensorboard";
  files.make_folders(folder);
  // TensorBoard's default loader drops a tag's points from a step on only when it meets that tag at
  // that step again. `erasure` therefore repeats each outdated tag, with no value.
  tensorboard::Event erasure;
  for (const std::string& tag : tags_past(files, folder, version)) {
    tensorboard::Scalar& scalar = *erasure.mutable_summary()->add_value();
    scalar.set_tag(tag);
    scalar.set_no_value("");
  }
  file_ = files.create(event_file_path(run_folder, generation));
  tensorboard::Event header;
  header.set_file_version("brain.Event:2");
  // TensorBoard's other loaders drop the points at a start event's step and all later steps. Some
  // loaders ignore the first start event that they read, so the first generation writes one too.
  tensorboard::Event start;
  start.mutable_session_log()->set_status(tensorboard::SessionLog::START);
  file_->write_text(event_record(header, now, 0) + event_record(erasure, now, version + 1) +
                    event_record(start, now, version + 1));
}

void TensorBoardWriter::write(Instant now, int64_t version, const MetricValues& scalars) {
  tensorboard::Event event;
  for (const auto& [tag, value] : scalars) {
    if (!value) continue;
    tensorboard::Scalar& scalar = *event.mutable_summary()->add_value();
    scalar.set_tag(printable(tag));  // Readers refuse an event whose tag is not UTF-8.
    scalar.set_simple_value(static_cast<float>(*value));
  }
  if (event.has_summary()) file_->write_text(event_record(event, now, version));
}

}  // namespace edl
