// Adds up a process's time by named part of its work, such as applying gradients, and reports the
// totals to the supervisor process. For a trace, it also reports each timed span.
#include "core/runtime/profiler.h"

#include <algorithm>

namespace edl {

Profiler::Profiler(const wire::Launch& launch, Outbox& outbox)
    : outbox_(outbox), spans_left_(launch.trace() ? max_spans : 0) {
  *profile_.mutable_self() = launch.self();
}

// Returns the time at which the span ended.
double Profiler::add(std::string_view part, double began, double seconds) {
  seconds = std::max(seconds, 0.0);
  auto found = part_numbers_.find(part);
  if (found == part_numbers_.end()) {
    found = part_numbers_.emplace(part, profile_.parts_size()).first;
    profile_.add_parts()->set_name(found->first);
  }
  wire::Profile::Part& total = *profile_.mutable_parts(found->second);
  total.set_seconds(total.seconds() + seconds);
  changed_ = true;
  if (spans_left_ > 0 && seconds > 0) {
    --spans_left_;
    wire::Profile::Span& span = *profile_.add_spans();
    span.set_part(found->second);
    span.set_began(began);
    span.set_seconds(seconds);
  }
  return began + seconds;
}

void Profiler::report() {
  if (!std::exchange(changed_, false)) return;
  Message message;
  *message.header.mutable_profile() = profile_;
  profile_.clear_spans();
  outbox_.send(supervisor_node, std::move(message));
}

}  // namespace edl
