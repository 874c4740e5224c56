// A model in C++: a function that lays out a graph of layers.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "settings.h"

namespace edl {

class Builder;

/// A layer's output. It is *absent* when the data has nothing to compute it from, as embeddings are
/// for data without categorical columns. The `add` and `concatenate` layers skip absent inputs, and
/// any other layer's output is absent if its input is.
struct Value {
  Builder* builder = nullptr;
  int node = -1;  // The layer's index in the graph.
  Shape shape;    // The shape of one record.

  [[nodiscard]] bool absent() const { return node < 0; }

  /// Feeds this value to a new layer of any type.
  [[nodiscard]] Value then(std::string type, Settings settings = {}, std::string name = "") const;
};

struct LayerCall {
  std::string type;
  std::vector<Value> inputs;
  Settings settings;
  std::string name;   // By default the type and a number: `dense_1`, `dense_2`, ...
  std::string share;  // The name of a layer whose weights this layer shares, if any.
};

class Builder {
 public:
  virtual ~Builder() = default;

  /// A record's image, as [height, width, channels].
  virtual Value image() = 0;
  /// All of a record's numbers as one vector, including its image's pixels.
  virtual Value numeric() = 0;
  virtual Value add(const LayerCall& call) = 0;

  /// How many numbers the model must output per record: a logit per class if multiclass, else one.
  /// With several prediction tasks, their counts add up and their outputs lie side by side.
  [[nodiscard]] virtual int64_t outputs() const = 0;

  /// Reports a user's mistake. The message is "model `NAME` " followed by `problem`.
  [[noreturn]] virtual void fail(const std::string& problem, const std::string& hint) const = 0;
};

struct ModelType {
  std::string name;
  std::vector<std::string> aliases;
  std::string description;
  std::vector<Param> params;  // The hyperparameters that a job may set.

  /// What the model needs of its data, such as `{{"image", Shape{28, 28, 1}}}`. The keys are those
  /// of [data] in a model defined in TOML, not in a job. If unset, any tabular data will do.
  std::function<Settings(const Settings& params)> data;
  std::function<Value(Builder& model, const Settings& params)> build;

  /// The default optimizer, loss and metrics, which a job overrides.
  Settings optimizer;
  std::string loss;
  std::vector<std::string> metrics;
};

inline Value Value::then(std::string type, Settings settings, std::string name) const {
  return builder->add({std::move(type), {*this}, std::move(settings), std::move(name), ""});
}

inline Value dense(const Value& x, int64_t units) { return x.then("dense", {{"units", units}}); }
inline Value dropout(const Value& x, double rate) { return x.then("dropout", {{"rate", rate}}); }
inline Value flatten(const Value& x) { return x.then("flatten"); }
inline Value relu(const Value& x) { return x.then("relu"); }

inline Value concatenate(const Value& a, const Value& b) {
  return a.builder->add({"concatenate", {a, b}, {}, "", ""});
}

inline Value operator+(const Value& a, const Value& b) {
  return a.builder->add({"add", {a, b}, {}, "", ""});
}

}  // namespace edl
