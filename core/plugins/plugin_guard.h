#pragma once

#include <exception>
#include <functional>
#include <string>
#include <utility>

#include "core/base/error.h"

namespace edl {

/// Turns what a plug-in's code throws into a UserError that names the plug-in's file and the part
/// of the plug-in that threw, such as a layer or a loss.
class PluginGuard {
 public:
  /// `part` reads like "layer `swish`".
  PluginGuard(std::string file, std::string part)
      : file_(std::move(file)), part_(std::move(part)) {}

  [[noreturn]] void fail(const std::string& cause) const;

  template <typename Action>
  auto operator()(const Action& action) const {
    try {
      return action();
    } catch (const UserError&) {
      throw;
    } catch (const std::exception& error) {
      fail(error.what());
    } catch (...) {
      fail("it threw something that is not a std::exception");
    }
  }

  template <typename Result, typename... Arguments>
  [[nodiscard]] std::function<Result(Arguments...)> wrap(
      std::function<Result(Arguments...)> function) const {
    if (!function) fail("one of its functions is missing");
    return [guard = *this, inner = std::move(function)](Arguments... arguments) {
      return guard([&] { return inner(arguments...); });
    };
  }

 private:
  std::string file_;
  std::string part_;
};

}  // namespace edl
