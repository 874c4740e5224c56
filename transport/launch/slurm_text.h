// Parses the text formats of Slurm's environment variables and commands.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/runtime/time.h"

namespace edl {

/// Parses SLURM_JOB_CPUS_PER_NODE: `8(x2),4` gives 8, 8 and 4. Malformed text gives an empty list.
std::vector<int64_t> parse_cpus_per_node(const std::string& text);

/// Parses `[[DAYS-]HOURS:]MINUTES:SECONDS`. Returns nothing for `UNLIMITED` and the like.
std::optional<Seconds> parse_time_left(const std::string& text);

/// The shortest of several times, one per line, as for the parts of a heterogeneous job.
/// `UNLIMITED` is infinite. Returns nothing if no line can be read.
std::optional<Seconds> least_time_left(const std::string& lines);

}  // namespace edl
