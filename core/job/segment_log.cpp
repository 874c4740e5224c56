// Reads and writes a run's segments.jsonl. A segment is a set of data files that are trained on
// together: first the files that the run began with, then each set of files added later.
#include "core/job/segment_log.h"

#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>

#include "core/base/json_text.h"

namespace edl {
namespace {

std::string segment_log_path(const std::string& run_folder) {
  return run_folder + "/segments.jsonl";
}

// A file's `stamp` is its modification time. `fingerprint` and `groups` name the files that cache
// the segment's parsed records, and each record's group (its user or query, say, for ranking
// metrics). `first_version` counts the training steps before the segment.
std::string segment_line(size_t number, const Segment& segment) {
  Json files = Json::array();
  for (const SegmentFile& file : segment.files) {
    files.push_back({{"name", file.name},
                     {"bytes", file.bytes},
                     {"stamp", file.stamp},
                     {"checksum", file.checksum}});
  }
  const Json line = {{"segment", number},
                     {"first_version", segment.first_version},
                     {"first_epoch", segment.first_epoch},
                     {"records", segment.records},
                     {"fingerprint", segment.fingerprint},
                     {"groups", segment.groups},
                     {"files", files}};
  return line.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) +
         '\n';
}

Segment segment_of_line(const Json& line) {
  Segment segment{.first_version = line.at("first_version"),
                  .first_epoch = line.at("first_epoch"),
                  .records = line.at("records"),
                  .fingerprint = line.at("fingerprint"),
                  .groups = line.at("groups")};
  for (const Json& file : line.at("files")) {
    segment.files.push_back({.name = file.at("name"),
                             .bytes = file.at("bytes"),
                             .stamp = file.at("stamp"),
                             .checksum = file.at("checksum")});
  }
  return segment;
}

}  // namespace

std::string segment_lines(std::span<const Segment> segments) {
  std::string lines;
  for (size_t number = 0; number < segments.size(); ++number) {
    lines += segment_line(number, segments[number]);
  }
  return lines;
}

std::vector<Segment> segments_from_lines(std::string_view lines) {
  std::vector<Segment> segments;
  for (const std::string& text :
       std::vector<std::string>(absl::StrSplit(std::string(lines), '\n', absl::SkipEmpty()))) {
    try {
      const Json line = parse_object(text);
      const size_t number = line.at("segment");
      Segment segment = segment_of_line(line);
      if (number > segments.size() || segment.records < 1) break;
      segments.resize(std::max(segments.size(), number + 1));
      segments[number] = std::move(segment);
    } catch (const Json::exception&) {
      break;
    }
  }
  return segments;
}

std::vector<Segment> read_segment_log(FileSystem& files, const std::string& run_folder) {
  const std::string path = segment_log_path(run_folder);
  return segments_from_lines(files.exists(path) ? files.read_text(path) : "");
}

void write_segment_log(FileSystem& files, const std::string& run_folder,
                       std::span<const Segment> segments) {
  files.replace_text(segment_log_path(run_folder), segment_lines(segments));
}

void append_to_segment_log(FileSystem& files, const std::string& run_folder, size_t number,
                           const Segment& segment) {
  const std::unique_ptr<OutputFile> file = files.append(segment_log_path(run_folder));
  file->write_text(segment_line(number, segment));
  file->sync();
}

}  // namespace edl
