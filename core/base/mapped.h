#pragma once

#include <functional>
#include <ranges>
#include <vector>

namespace edl {

/// What `function` gives for each item, in order. It may be a pointer to a member.
template <std::ranges::sized_range Items, typename Function>
auto mapped(Items&& items, const Function& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::ranges::begin(items)))>> results;
  results.reserve(std::ranges::size(items));
  for (auto&& item : items) results.push_back(std::invoke(function, item));
  return results;
}

}  // namespace edl
