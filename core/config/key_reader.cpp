// Reads a TOML value into the variable that a configuration key is bound to, with one overload for
// each type of variable.
#include <cmath>
#include <cstdlib>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/config/keys.h"
#include "core/s3/s3.h"

namespace edl::config {
namespace {

constexpr double max_exact_in_double = 0x1p53;

std::string absolute_path(std::string_view path, const std::string& folder) {
  if (path == "-") return "/dev/stdin";
  const char* home = path.starts_with("~/") ? secure_getenv("HOME") : nullptr;
  if (home != nullptr) return home + std::string(path.substr(1));
  if (path.empty() || folder.empty() || path.starts_with('/') || path.starts_with("synthetic:") ||
      is_s3(path)) {
    return std::string(path);
  }
  while (path.starts_with("./")) path.remove_prefix(2);
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", path);
}

}  // namespace

/// Each `read` returns whether the value is valid, and adds an error to `problems` if it is not.
/// `dotted` is the key's full name, such as `data.train`.
class Key::Reader {
 public:
  Reader(const Key& key, const std::string& dotted, Problems& problems)
      : key_(key), dotted_(dotted), problems_(problems) {}

  bool read(const Node& node, bool& value) {
    if (node.kind != Node::Kind::boolean) return wrong_type(node, "true or false");
    value = node.boolean;
    return true;
  }

  bool read(const Node& node, int64_t& value) {
    const bool whole_real = node.kind == Node::Kind::real && std::trunc(node.real) == node.real &&
                            std::abs(node.real) <= max_exact_in_double;
    if (node.kind != Node::Kind::integer && !whole_real) return wrong_type(node, "a whole number");
    value = whole_real ? static_cast<int64_t>(node.real) : node.integer;
    return in_range(node, static_cast<double>(value));
  }

  bool read(const Node& node, double& value) {
    if (node.kind != Node::Kind::integer && node.kind != Node::Kind::real) {
      return wrong_type(node, "a number");
    }
    value = node.kind == Node::Kind::real ? node.real : static_cast<double>(node.integer);
    return std::isfinite(value) ? in_range(node, value) : wrong_type(node, "a finite number");
  }

  bool read(const Node& node, std::string& value) {
    const bool scalar = node.kind != Node::Kind::table && node.kind != Node::Kind::array;
    if (node.kind != Node::Kind::string &&
        !(scalar && (node.from_command_line || key_.takes_scalars_as_text_))) {
      return wrong_type(node, "text in quotes");
    }
    value = node.kind == Node::Kind::string || !node.text.empty() ? node.text : to_toml(node);
    if (value.find('\0') != std::string::npos) return refuse(node, "cannot hold a NUL character");
    if (value.empty() && key_.required_) return refuse(node, "cannot be empty");
    if (key_.is_path_ || (!key_.path_ending_.empty() && value.ends_with(key_.path_ending_))) {
      // `folder` is the job file's folder, or the working directory for a value from `--set`.
      value = absolute_path(value, node.folder);
    }
    return key_.choices_.empty() || match_choice(node, value);
  }

  static bool read(const Node& node, Node& value) {
    value = node;
    return true;
  }

  template <typename T>
  bool read(const Node& node, std::optional<T>& value) {
    return read(node, value.emplace());
  }

  template <typename T>
  bool read(const Node& node, std::vector<T>& items) {
    // An empty path is an empty list, so `--set data.validation=` clears the job file's value.
    if (key_.is_path_ && node.kind == Node::Kind::string && node.text.empty()) return true;
    if (node.kind != Node::Kind::array) return read(node, items.emplace_back());
    for (const Node& item : node.children) {
      if (!read(item, items.emplace_back())) return false;
    }
    return true;
  }

  bool read(const Node& node, std::map<std::string, std::string>& entries) {
    if (node.kind != Node::Kind::table) return wrong_type(node, "a table, like {a = \"b\"}");
    for (const Node& entry : node.children) {
      if (!read(entry, entries[entry.name])) return false;
    }
    return true;
  }

 private:
  bool in_range(const Node& node, double value) {
    const std::optional<Bound>& lower = key_.lower_;
    const std::optional<Bound>& upper = key_.upper_;
    const bool too_low = lower && (lower->inclusive ? value < lower->value : value <= lower->value);
    const bool too_high =
        upper && (upper->inclusive ? value > upper->value : value >= upper->value);
    if (!too_low && !too_high) return true;
    return refuse(node, fmt::format("must be {}, but is {}", key_.range_text(), to_toml(node)));
  }

  /// Replaces `value` by the allowed choice that it equals, ignoring case.
  bool match_choice(const Node& node, std::string& value) {
    for (const std::string& choice : key_.choices_) {
      if (lowercase(choice) == lowercase(value)) {
        value = choice;
        return true;
      }
    }
    return refuse(node, "cannot be " + backticked(value), suggestion(value, key_.choices_));
  }

  bool wrong_type(const Node& node, std::string_view wanted) {
    const bool quoted_value = node.kind == Node::Kind::string && !node.from_command_line &&
                              parse_value(node.text).kind != Node::Kind::string;
    return refuse(node, fmt::format("must be {}, but is {}", wanted, describe(node)),
                  quoted_value ? "write it without quotes" : "");
  }

  bool refuse(const Node& node, const std::string& complaint, std::string hint = "") {
    problems_.errors.push_back({.code = "invalid_job",
                                .message = backticked(dotted_) + " " + complaint,
                                .hint = hint.empty() ? key_.help_hint() : std::move(hint),
                                .place = node.place,
                                .key = dotted_});
    return false;
  }

  const Key& key_;
  const std::string& dotted_;
  Problems& problems_;
};

void Key::read(const Node& value, const std::string& dotted, Problems& problems) const {
  std::visit(
      [&]<typename T>(T* field) {
        T result{};
        if (Reader(*this, dotted, problems).read(value, result)) *field = std::move(result);
      },
      field_);
}

}  // namespace edl::config
