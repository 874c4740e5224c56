#include "core/plugins/plugin_adapters.h"

#include <stdexcept>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {
namespace {

class EditedMinibatch final : public MinibatchEditor {
 public:
  explicit EditedMinibatch(Minibatch& minibatch) : minibatch_(minibatch) {}

  [[nodiscard]] int64_t records() const override { return minibatch_.records; }
  std::span<float> values(std::string_view input) override {
    return named(minibatch_.dense, input).values;
  }
  std::span<uint64_t> ids(std::string_view column) override {
    return named(minibatch_.ids, column).values;
  }
  std::span<float> labels() override { return minibatch_.labels; }

 private:
  template <typename Input>
  static Input& named(std::vector<Input>& inputs, std::string_view name) {
    for (Input& input : inputs) {
      if (input.name == name) return input;
    }
    std::vector<std::string> names;
    names.reserve(inputs.size());
    for (const Input& input : inputs) names.push_back(input.name);
    throw std::invalid_argument(fmt::format("the data has no such input as {}; {}",
                                            backticked(name), suggestion(name, names)));
  }

  Minibatch& minibatch_;
};

class GuardedSink final : public PredictionSink {
 public:
  GuardedSink(std::unique_ptr<PredictionSink> sink, PluginGuard guard)
      : sink_(std::move(sink)), guard_(std::move(guard)) {}

  void take(int64_t position, const std::string& key, std::span<const float> outputs) override {
    guard_([&] { sink_->take(position, key, outputs); });
  }
  void finish() override {
    guard_([&] { sink_->finish(); });
  }

 private:
  std::unique_ptr<PredictionSink> sink_;
  PluginGuard guard_;
};

}  // namespace

std::function<void(Minibatch&)> adapt_transform(std::function<void(MinibatchEditor&)> transform,
                                                const PluginGuard& guard) {
  return [inner = guard.wrap(std::move(transform))](Minibatch& minibatch) {
    EditedMinibatch editor(minibatch);
    inner(editor);
  };
}

std::unique_ptr<PredictionSink> adapt_processor(std::unique_ptr<PredictionSink> sink,
                                                const PluginGuard& guard) {
  if (!sink) guard.fail("its factory returned null");
  return std::make_unique<GuardedSink>(std::move(sink), guard);
}

}  // namespace edl
