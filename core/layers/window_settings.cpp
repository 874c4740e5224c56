// The sliding-window settings that convolution and pooling layers share.
#include "core/layers/window_settings.h"

#include <charconv>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {
namespace {

template <typename Item>
const Item& item_for_axis(const LayerScope& scope, const std::string& name,
                          const std::vector<Item>& items, size_t axis) {
  if (items.empty() || items.size() > 2) {
    scope.fail(fmt::format("needs one value or [height, width] as its {}", backticked(name)), "");
  }
  return items[axis % items.size()];
}

int64_t padding_of(const LayerScope& scope, const std::string& text, int64_t dilated_size) {
  if (text == "valid") return 0;
  if (text == "same") {
    if (dilated_size % 2 == 0)
      scope.fail(R"(needs an odd `size` for `padding = "same"`)", "give a number");
    return dilated_size / 2;
  }
  int64_t padding = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, padding).ptr != end || padding < 0 ||
      padding >= dilated_size) {
    scope.fail("cannot take the padding " + backticked(text),
               fmt::format(R"(use "same", "valid" or a number from 0 to {})", dilated_size - 1));
  }
  return padding;
}

WindowAxis window_axis(const LayerScope& scope, size_t axis) {
  const Settings& settings = scope.settings();
  const auto number = [&](const char* name) {
    return item_for_axis(scope, name, settings.integers(name), axis);
  };
  WindowAxis window{image_shape(scope)[axis], number("size"), number("stride"), number("dilation")};
  if (window.stride == 0) window.stride = window.size;
  window.padding_before = window.padding_after =
      padding_of(scope, item_for_axis(scope, "padding", settings.texts("padding"), axis),
                 window.dilated_size());
  return window;
}

}  // namespace

std::vector<Param> window_settings(int64_t size, int64_t stride) {
  // Each entry is a name, a default, a help text, and the least and greatest values allowed.
  // A stride of 0 stands for the window's size, and is allowed only where it is the default.
  return {{"size", Shape{size}, "The window's side.", 1, 4096},
          {"stride", Shape{stride}, "Pixels from one window to the next.",
           static_cast<double>(stride), max_layer_size},
          {"dilation", Shape{1}, "Pixels from one tap of the window to the next.", 1, 4096},
          {"padding", std::vector<std::string>{"valid"},
           R"("same", "valid", or the pixels added on each side.)"}};
}

Shape image_shape(const LayerScope& scope) {
  return scope.shape_of_rank(3, "an image of [height, width, channels]",
                             "feed it `image`, or the output of a `conv` or `reshape` layer");
}

ops::WindowOptions window_of(const LayerScope& scope) {
  const ops::WindowOptions window{window_axis(scope, 0), window_axis(scope, 1)};
  if (!window.down.fits() || !window.across.fits()) {
    scope.fail(fmt::format("has a window of {}×{}, which is larger than its image",
                           window.down.dilated_size(), window.across.dilated_size()),
               "use larger images (`data.image.size`), or a model with fewer stages");
  }
  return window;
}

}  // namespace edl
