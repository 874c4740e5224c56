// Learning-rate schedules: their job keys, and the factor that multiplies the rate at each version
// of the model, which is the number of steps taken.
#include "core/optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <fmt/core.h>

#include "core/base/maths.h"
#include "core/base/text.h"
#include "core/config/keys.h"
#include "core/optim/section_reader.h"

namespace edl {
namespace {

std::vector<std::string> schedule_names() { return {"constant", "steps", "cosine"}; }

/// Declares only the job keys that `schedule.name` uses, so that no key is accepted and ignored.
void declare_schedule(config::Keys& keys, RateSchedule& schedule) {
  keys.add("name", schedule.name, "How the rate falls.").one_of(schedule_names());
  keys.add("warmup_steps", schedule.warmup_steps, "Steps over which the rate rises.").at_least(0);
  if (schedule.name == "steps") {
    keys.add("milestones", schedule.milestones, "Versions at which the rate falls.").at_least(1);
    keys.add("step_size", schedule.step_size, "The rate falls every so many steps.").at_least(1);
    keys.add("gamma", schedule.gamma, "What each fall multiplies the rate by.").above(0).at_most(1);
  } else if (schedule.name == "cosine") {
    keys.add("total_steps", schedule.total_steps, "The version at which the fall ends.")
        .at_least(1);
    keys.add("final_factor", schedule.final_factor, "The last rate, as a share of the first.")
        .at_least(0)
        .at_most(1);
  }
}

std::vector<std::string> schedules_with_key(const std::string& key) {
  if (key == "milestones" || key == "step_size" || key == "gamma") return {"steps"};
  if (key == "total_steps" || key == "final_factor") return {"cosine"};
  return {};
}

void check_schedule(const RateSchedule& schedule, const SectionReader& reader) {
  if (schedule.name == "steps" && schedule.milestones.empty() != schedule.step_size.has_value()) {
    reader.refuse("name", "a `steps` schedule takes exactly one of `milestones` and `step_size`",
                  "write `milestones = [1000, 2000]`, or `step_size = 1000`");
  }
  if (schedule.total_steps && *schedule.total_steps <= schedule.warmup_steps) {
    reader.refuse("total_steps", "`total_steps` ends the schedule before its warm-up is over",
                  fmt::format("it counts the warm-up too, so make it more than {}",
                              with_commas(schedule.warmup_steps)));
  }
}

double steps_factor(const RateSchedule& schedule, int64_t version) {
  int64_t falls = schedule.step_size ? version / *schedule.step_size : 0;
  for (const int64_t milestone : schedule.milestones) falls += milestone <= version ? 1 : 0;
  return maths::pow(schedule.gamma, static_cast<double>(falls));
}

double cosine_factor(const RateSchedule& schedule, int64_t version, int64_t last_version) {
  const int64_t length = schedule.total_steps.value_or(last_version) - schedule.warmup_steps;
  if (length <= 0) return 1;
  const int64_t done = std::clamp<int64_t>(version - schedule.warmup_steps, 0, length);
  const double angle = std::numbers::pi * static_cast<double>(done) / static_cast<double>(length);
  return std::lerp(schedule.final_factor, 1.0, (1 + maths::cos(angle)) / 2);
}

}  // namespace

double RateSchedule::factor(int64_t version, int64_t last_version) const {
  const double warmup = version < warmup_steps
                            ? static_cast<double>(version + 1) / static_cast<double>(warmup_steps)
                            : 1;
  if (name == "steps") return warmup * steps_factor(*this, version);
  if (name == "cosine") return warmup * cosine_factor(*this, version, last_version);
  return warmup;
}

// Merges two TOML tables of schedule settings, of which `upper` wins. If `upper` names another
// schedule, `lower` is dropped. A `lower` without a name counts as the default schedule.
config::Node overlay_schedule(const config::Node& lower, const config::Node& upper) {
  config::Node kept = lower;
  if (upper.find("milestones") != nullptr) kept.erase("step_size");
  if (upper.find("step_size") != nullptr) kept.erase("milestones");
  const std::string default_name = RateSchedule().name;
  return overlay(kept, upper, default_name);
}

RateSchedule read_schedule(const config::Node& table, const std::string& where,
                           Problems& problems) {
  const SectionReader reader{.table = &table, .where = where, .problems = &problems};
  RateSchedule schedule;
  const std::string default_name = schedule.name;
  const std::optional<std::string> name =
      reader.name(/*noun=*/"schedule", default_name, schedule_names());
  if (!name) return schedule;
  schedule.name = *name;

  config::Keys keys;
  declare_schedule(keys, schedule);
  if (reader.read(keys, *name, schedules_with_key)) check_schedule(schedule, reader);
  return schedule;
}

config::Node write_schedule(RateSchedule schedule) {
  config::Keys keys;
  declare_schedule(keys, schedule);
  return keys.write();
}

}  // namespace edl
