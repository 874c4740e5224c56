// The TOML files in tests/reference, which hold what other libraries computed.
#pragma once

#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "core/config/node.h"

namespace edl::test {

inline config::Node read_reference_table(const std::string& name) {
  const std::string path = "tests/reference/" + name;
  const std::ifstream file(path);
  if (!file) throw_errno("cannot open", path);
  std::ostringstream text;
  text << file.rdbuf();
  return config::parse_toml(text.str(), path);
}

inline std::vector<float> floats_of(const config::Node& array) {
  std::vector<float> values;
  values.reserve(array.children.size());
  for (const config::Node& item : array.children) values.push_back(static_cast<float>(item.real));
  return values;
}

inline std::vector<int64_t> integers_of(const config::Node& array) {
  std::vector<int64_t> values;
  values.reserve(array.children.size());
  for (const config::Node& item : array.children) values.push_back(item.integer);
  return values;
}

}  // namespace edl::test
