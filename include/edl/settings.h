// Settings: the named values that configure a model (its hyperparameters) or a layer.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace edl {

/// Sizes from the outermost axis to the innermost. An image is [height, width, channels].
using Shape = std::vector<int64_t>;

using Setting = std::variant<bool, int64_t, double, std::string, std::vector<int64_t>,
                             std::vector<std::string>>;

/// Declares a setting. What users write is checked against it before a model or layer sees it.
struct Param {
  std::string name;
  Setting value;  // The default, which also gives the type.
  std::string help;
  std::optional<double> at_least;  // This and the next two bounds apply to each item of a list.
  std::optional<double> at_most;
  std::optional<double> below;       // An exclusive upper bound.
  std::vector<std::string> choices;  // If not empty, the only texts allowed.
  bool required = false;
};

class Settings {
 public:
  using Entry = std::pair<std::string, Setting>;

  Settings() = default;
  Settings(std::initializer_list<Entry> entries) : entries_(entries) {}

  void add(std::string name, Setting value) {
    entries_.emplace_back(std::move(name), std::move(value));
  }

  /// Each getter throws unless a setting of that name and type was declared.
  [[nodiscard]] bool flag(std::string_view name) const { return get<bool>(name); }
  [[nodiscard]] int64_t integer(std::string_view name) const { return get<int64_t>(name); }
  [[nodiscard]] double real(std::string_view name) const { return get<double>(name); }
  [[nodiscard]] const std::string& text(std::string_view name) const {
    return get<std::string>(name);
  }
  [[nodiscard]] const std::vector<int64_t>& integers(std::string_view name) const {
    return get<std::vector<int64_t>>(name);
  }
  [[nodiscard]] const std::vector<std::string>& texts(std::string_view name) const {
    return get<std::vector<std::string>>(name);
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  template <typename T>
  [[nodiscard]] const T& get(std::string_view name) const {
    for (const Entry& entry : entries_) {
      const T* value = std::get_if<T>(&entry.second);
      if (value != nullptr && entry.first == name) return *value;
    }
    throw std::invalid_argument("no setting `" + std::string(name) + "` of that type is declared");
  }

  std::vector<Entry> entries_;
};

}  // namespace edl
