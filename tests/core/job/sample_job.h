#pragma once

#include <string>
#include <vector>

#include "core/config/settings.h"
#include "core/job/planning.h"
#include "tests/support/synthetic_plan.h"

namespace edl::test {

/// A small job with `settings` applied as `--set` would.
inline config::Node sample_job(const std::vector<std::string>& settings = {}) {
  config::Node table =
      config::parse_toml("[model]\ndef = 'linear'\n[data]\ntrain = 'synthetic:256'\n", "job.toml");
  for (const std::string& setting : settings)
    config::apply_setting(table, setting, "--set", "/here");
  return table;
}

inline Plan sample_plan(const std::vector<std::string>& settings = {}) {
  return synthetic_plan(config::to_toml(sample_job(settings)));
}

}  // namespace edl::test
