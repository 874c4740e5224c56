// The output of `edl train --profile`, a table of where a step's time goes, and of `--trace`, a
// file in Chrome's trace event format. A "part" is a timed phase of a step, such as a layer's
// forward pass, and a "span" is one occurrence of a part.
#include "cli/terminal/profile_report.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/terminal/formatting.h"
#include "core/base/text.h"
#include "core/protocol/message.h"

namespace edl {
namespace {

/// The sort key that lists parts in the order in which a step goes through them.
size_t order_in_step(const StepProfile::Part& part) {
  constexpr std::array order = {"input",   "forward", "backward", "checks",
                                "waiting", "apply",   "transfer"};
  return std::ranges::find_if(order,
                              [&](const char* kind) { return part.name.starts_with(kind); }) -
         order.begin();
}

std::string json_string(const std::string& text) {
  return Json(text).dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false,
                         Json::error_handler_t::replace);
}

}  // namespace

std::string StepProfile::text() const {
  if (parts.empty()) return "no step was taken, so there is no profile\n";
  std::vector<std::vector<std::string>> rows = {{"part of a step", "       ms", " share"}};
  const auto add_row = [&](const std::string& name, double seconds) {
    rows.push_back({printable(name), fmt::format("{:9.3f}", 1000 * seconds),
                    fmt::format("{:5.1f}%", 100 * seconds / step_seconds)});
  };
  double unaccounted = step_seconds;
  for (const Part& part : parts) {
    if (part.seconds > 0) add_row(part.name, part.seconds);
    unaccounted -= part.seconds;
  }
  add_row("unaccounted", unaccounted);
  add_row("step", step_seconds);
  return aligned(rows);
}

Json StepProfile::json() const {
  if (parts.empty()) return {};
  Json listed = Json::array();
  for (const Part& part : parts) listed.push_back({{"name", part.name}, {"seconds", part.seconds}});
  return {{"step_seconds", step_seconds}, {"parts", listed}};
}

void ProfileCollector::take(const wire::Profile& profile) {
  Process& process = processes_[profile.self().node()];  // `self` is the sender, `node` its id.
  process.name = peer_name(profile.self());
  process.is_worker = profile.self().kind() == wire::WORKER;
  // A process's list of parts only grows, and its times are running totals, so taking the maximum
  // makes a late message harmless.
  for (size_t i = 0; std::cmp_less(i, profile.parts_size()); ++i) {
    const wire::Profile::Part& part = profile.parts(static_cast<int>(i));
    if (i == process.parts.size()) process.parts.push_back({.name = part.name()});
    process.parts[i].seconds = std::max(process.parts[i].seconds, part.seconds());
  }
  for (const wire::Profile::Span& span : profile.spans()) {
    process.spans.push_back(
        {.part = span.part(), .began = span.began(), .seconds = span.seconds()});
  }
}

StepProfile ProfileCollector::per_step(const Outcome& outcome) const {
  // A model's version counts its steps. Steps are replayed after a rollback to a checkpoint.
  const auto steps =
      static_cast<double>(outcome.model_version - outcome.start_version + outcome.steps_replayed);
  if (steps <= 0 || outcome.train_seconds <= 0) return {};
  StepProfile profile{.step_seconds = outcome.train_seconds / steps};
  std::set<std::string> workers;  // A replacement has the name of the worker that it replaces.
  for (const auto& [node, process] : processes_) {
    if (!process.is_worker) continue;
    workers.insert(process.name);
    for (const StepProfile::Part& part : process.parts) {
      const auto same = std::ranges::find(profile.parts, part.name, &StepProfile::Part::name);
      if (same == profile.parts.end()) {
        profile.parts.push_back(part);
      } else {
        same->seconds += part.seconds;
      }
    }
  }
  for (StepProfile::Part& part : profile.parts) {
    part.seconds /= steps * static_cast<double>(workers.size());
  }
  std::ranges::stable_sort(profile.parts, {}, order_in_step);
  return profile;
}

void ProfileCollector::write_trace(OutputFile& file) const {
  constexpr double micros_per_second = 1e6;
  double origin = std::numeric_limits<double>::infinity();
  for (const auto& [node, process] : processes_) {
    for (const Span& span : process.spans) origin = std::min(origin, span.began);
  }
  file.write_text(R"({"traceEvents":[)");
  const char* separator = "\n";
  for (const auto& [node, process] : processes_) {
    std::string events =
        fmt::format(R"({}{{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})",
                    std::exchange(separator, ",\n"), node, json_string(process.name));
    // Viewers drop overlapping spans, and rounding could make adjacent spans overlap.
    int64_t last_end = 0;
    for (const Span& span : process.spans) {
      const auto at = [&](double t) { return std::llround((t - origin) * micros_per_second); };
      const int64_t begin = std::max<int64_t>(last_end, at(span.began));
      const int64_t end = at(span.began + span.seconds);
      if (end <= begin) continue;
      last_end = end;
      events += fmt::format(R"({0}{{"ph":"X","name":{1},"pid":{2},"tid":{2},"ts":{3},"dur":{4}}})",
                            separator, json_string(process.parts[span.part].name), node, begin,
                            end - begin);
    }
    file.write_text(events);
  }
  file.write_text("\n]}\n");
}

}  // namespace edl
