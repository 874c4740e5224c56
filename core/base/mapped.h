#pragma once

#include <functional>
#include <ranges>
#include <vector>

namespace edl {

/// The result of `function` for each item, in order. `function` may be a pointer to a member.
template <std::ranges::sized_range Items, typename Function>
auto mapped(Items&& items, const Function& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::ranges::begin(items)))>> results;
  results.reserve(std::ranges::size(items));
  for (auto&& item : items) results.push_back(std::invoke(function, item));
  return results;
}

}  // namespace edl
