// The segments.jsonl of a run that trains on files as they arrive (`data.follow`). A segment is a
// set of files that are trained on together, and its line is written before its first step.
// A checkpoint lists only the segments up to its own step. The log supplies the later ones, so that
// training repeats the same steps after a crash.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/file_system.h"
#include "core/dataset/segment.h"

namespace edl {

/// A line of JSON for each segment.
std::string segment_lines(std::span<const Segment> segments);

/// Reads up to the first line that is cut off or damaged. Of two lines for one segment, the later
/// counts.
std::vector<Segment> segments_from_lines(std::string_view lines);

/// Empty if the run has no log.
std::vector<Segment> read_segment_log(FileSystem& files, const std::string& run_folder);
void write_segment_log(FileSystem& files, const std::string& run_folder,
                       std::span<const Segment> segments);
/// `number` is the segment's index in the run. Returns once the line would survive a power cut.
void append_to_segment_log(FileSystem& files, const std::string& run_folder, size_t number,
                           const Segment& segment);

}  // namespace edl
