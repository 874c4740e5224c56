// Loads a plug-in, a shared library in the job's zoo (its file or folder of model definitions), and
// adds the models, layers, losses and hooks that it registers to `Extensions`.
#include "core/plugins/plugin_loader.h"

#include <algorithm>
#include <stdexcept>

#include <dlfcn.h>
#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/plugins/plugin_primitives.h"
#include "include/edl/plugin.h"

namespace edl {
namespace {

/// A plug-in's metric is computed from sums over the records, of which it may keep this many.
constexpr int64_t max_metric_sums = 1 << 16;

[[noreturn]] void refuse_plugin(const std::string& file, const std::string& problem,
                                std::string hint) {
  throw UserError({.code = "invalid_plugin",
                   .message = fmt::format("the plug-in `{}` {}", printable(file), problem),
                   .hint = std::move(hint),
                   .key = "model.zoo"});
}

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
  std::span<float> labels() override {
    // A record has one label for each task.
    if (std::ssize(minibatch_.labels) > minibatch_.records) {
      refuse_key("data.transform",
                 "the transform asks for the labels, and the job has several tasks",
                 "with several tasks, a transform can change only the inputs");
    }
    return minibatch_.labels;
  }

 private:
  template <typename Input>
  static Input& named(std::vector<Input>& inputs, std::string_view name) {
    for (Input& input : inputs) {
      if (input.name == name) return input;
    }
    throw std::invalid_argument(fmt::format("the data has no such input as {}; {}",
                                            backticked(name),
                                            suggestion(name, mapped(inputs, &Input::name))));
  }

  Minibatch& minibatch_;
};

/// A PluginGuard turns whatever a plug-in's code throws into a UserError that names the plug-in.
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

class PluginRegistry final : public Registry {
 public:
  PluginRegistry(std::string file, Extensions& extensions)
      : file_(std::move(file)), extensions_(extensions) {}

  void add_model(ModelType model) override {
    const PluginGuard guard = claim("model", model.name, has(extensions_.models, model.name));
    model.build = guard.wrap(model.build);
    // The optional function `data` says what the model needs of its data.
    if (model.data) model.data = guard.wrap(model.data);
    extensions_.models.push_back(std::move(model));
  }

  void add_layer(LayerType layer) override {
    const PluginGuard guard = claim("layer", layer.name, has(extensions_.layers, layer.name));
    extensions_.layers.push_back(adapt_layer(layer, guard));
  }

  void add_loss(const std::string& name, Loss loss) override {
    const PluginGuard guard = claim("loss", name, has(extensions_.losses, name));
    extensions_.losses.push_back(adapt_loss(name, guard.wrap(loss)));
  }

  void add_metric(const std::string& name, SummedMetric metric) override {
    const PluginGuard guard = claim("metric", name, extensions_.hooks.metrics.contains(name));
    if (metric.sum_count < 1 || metric.sum_count > max_metric_sums) {
      guard.fail("`sum_count` must be from 1 to " + with_commas(max_metric_sums));
    }
    metric.add = guard.wrap(metric.add);
    metric.finish = guard.wrap(metric.finish);
    extensions_.hooks.metrics[name] = std::move(metric);
  }

  void add_transform(const std::string& name,
                     std::function<void(MinibatchEditor&)> transform) override {
    const PluginGuard guard = claim("transform", name, extensions_.hooks.transforms.contains(name));
    extensions_.hooks.transforms[name] = [inner = guard.wrap(transform)](Minibatch& minibatch) {
      EditedMinibatch editor(minibatch);
      inner(editor);
    };
  }

  // A processor consumes a job's predictions.
  void add_processor(const std::string& name,
                     std::function<std::unique_ptr<PredictionSink>()> make) override {
    const PluginGuard guard = claim("processor", name, extensions_.hooks.processors.contains(name));
    extensions_.hooks.processors[name] = [guard, inner = guard.wrap(make)] {
      std::unique_ptr<PredictionSink> sink = inner();
      if (!sink) guard.fail("its factory returned null");
      return std::make_unique<GuardedSink>(std::move(sink), guard);
    };
  }

  void add_callback(std::function<bool(const TrainingMoment&)> callback) override {
    extensions_.hooks.callbacks.push_back(PluginGuard(file_, "callback").wrap(callback));
  }

 private:
  template <typename Item>
  static bool has(const std::vector<Item>& items, const std::string& name) {
    return std::ranges::find(items, name, &Item::name) != items.end();
  }

  /// Refuses an empty or taken name. Returns the guard for calls to the item that is being added.
  [[nodiscard]] PluginGuard claim(const char* kind, const std::string& name, bool taken) const {
    if (name.empty()) refuse_plugin(file_, fmt::format("adds a {} without a name", kind), "");
    const std::string part = fmt::format("{} {}", kind, backticked(name));
    if (taken) {
      refuse_plugin(file_, fmt::format("adds the {}, but that name is taken", part),
                    "rename it, or remove the other plug-in from the zoo");
    }
    return {file_, part};
  }

  std::string file_;
  Extensions& extensions_;
};

}  // namespace

// `part_` names the guarded piece of the plug-in, such as "layer `gate`".
void PluginGuard::fail(const std::string& cause) const {
  refuse_plugin(file_, fmt::format("failed in its {}: {}", part_, printable(cause)), "");
}

void load_plugin(const std::string& path, Extensions& extensions) {
  const char* const rebuild_hint = "build it again against this edl, with `find_package(edl)`";
  // A name without a slash would be searched for among the system's libraries.
  const std::string located = path.find('/') == std::string::npos ? "./" + path : path;
  void* library = dlopen(located.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the text per thread.
    refuse_plugin(path, "cannot be loaded: " + printable(dlerror()), rebuild_hint);
  }
  auto* const build_id = reinterpret_cast<const char* (*)()>(dlsym(library, "edl_plugin_build"));
  auto* const entry_point =
      reinterpret_cast<void (*)(Registry&)>(dlsym(library, "edl_plugin_register"));
  if (build_id == nullptr || entry_point == nullptr) {
    refuse_plugin(path, "has no entry point", "define one with `EDL_PLUGIN(registry) { ... }`");
  }
  if (std::string_view(build_id()) != EDL_PLUGIN_BUILD) {
    refuse_plugin(path,
                  fmt::format("was built for another edl: {}, and this is {}",
                              backticked(build_id()), backticked(EDL_PLUGIN_BUILD)),
                  rebuild_hint);
  }
  PluginRegistry registry(path, extensions);
  PluginGuard(path, "entry point")([&] { entry_point(registry); });
}

}  // namespace edl
