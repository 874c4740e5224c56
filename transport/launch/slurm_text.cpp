// Parses the text formats of Slurm's environment variables and commands.
#include "transport/launch/slurm_text.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/job/cluster_options.h"

namespace edl {

// `8(x2),4` gives 8, 8 and 4. Malformed text gives an empty list.
std::vector<int64_t> parse_cpus_per_node(const std::string& text) {
  std::vector<int64_t> cpus;
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) {
    std::istringstream fields(item);
    int64_t count = 0;
    int64_t nodes = 1;
    fields >> count;
    if (fields.get() == '(' && fields.get() == 'x') fields >> nodes;
    if (count < 1 || nodes < 1 || nodes > max_hosts) return {};
    cpus.insert(cpus.end(), nodes, count);
  }
  return cpus;
}

// The format is `[[DAYS-]HOURS:]MINUTES:SECONDS`.
std::optional<Seconds> parse_time_left(const std::string& text) {
  std::istringstream fields(text);
  double total = 0;
  if (!(fields >> total)) return std::nullopt;
  for (int mark = fields.get(); mark == '-' || mark == ':'; mark = fields.get()) {
    double part = 0;
    if (!(fields >> part)) return std::nullopt;
    total = (total * (mark == '-' ? 24 : 60)) + part;
  }
  return Seconds(total);
}

std::optional<Seconds> least_time_left(const std::string& lines) {
  std::optional<Seconds> least;
  std::istringstream rows(lines);
  for (std::string row; rows >> row;) {
    const std::optional<Seconds> left =
        row == "UNLIMITED" ? Seconds(HUGE_VAL) : parse_time_left(row);
    if (left) least = std::min(*left, least.value_or(*left));
  }
  return least;
}

}  // namespace edl
