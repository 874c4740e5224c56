#include <doctest/doctest.h>

#include "core/graph/compiled_graph.h"
#include "core/model/needs.h"
#include "tests/allocations/counted_allocations.h"
#include "tests/support/gradient_check.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

ModelHarness harness_of(const std::string& def, int64_t records, int threads = 1,
                        std::vector<std::string> freeze = {}) {
  const ModelDefinition definition =
      ModelDefinition::find({.def = def, .freeze = std::move(freeze)});
  Schema schema = example_schema(definition.needs());
  if (def == "resnet50") schema.dense[0].shape = {33, 33, 3};
  return {definition.build(schema), random_minibatch(schema, records), threads};
}

bool all_zeros(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return value == 0; });
}

TEST_CASE("a steady step allocates nothing") {
  for (const std::string def : {"mlp", "cifar10", "deepfm", "dcn"}) {
    ModelHarness harness = harness_of(def, 8);
    harness.train();
    const Minibatch other = random_minibatch(harness.model.graph().schema, 8);

    const int64_t before = allocations_so_far();
    harness.network->collect_ids(other);
    harness.train(1);
    harness.network->infer(other, {harness.weights, harness.rows});
    const int64_t after = allocations_so_far();

    CHECK_MESSAGE(after == before, def);
  }
}

TEST_CASE("a gradient's bits depend neither on earlier minibatches nor on the network's size") {
  for (const std::string def : {"mnist", "cifar10", "deepfm"}) {
    for (const int threads : {1, 3}) {
      ModelHarness fresh = harness_of(def, 5, threads);
      ModelHarness used = harness_of(def, 9, threads);
      used.train(7);
      used.infer();
      used.minibatch = fresh.minibatch;
      used.fetch_rows();
      // Rows need not be aligned.
      std::vector<float> rows = {0};
      rows.insert(rows.end(), used.rows.begin(), used.rows.end());
      const WeightsView weights{used.weights, std::span(rows).subspan(1)};

      CHECK(used.network->train(used.minibatch, RandomKey(0), weights,
                                {used.gradients, used.row_gradients}) == fresh.train(0));
      CHECK_MESSAGE(used.all_gradients() == fresh.all_gradients(), def);
    }
  }
}

TEST_CASE("several threads give the same bits as one") {
  for (const std::string def : {"mnist", "deepfm", "dcn"}) {
    const int64_t records = def == "mnist" ? 12 : 256;
    ModelHarness one = harness_of(def, records, 1);
    ModelHarness two = harness_of(def, records, 2);

    CHECK(two.train() == one.train());
    CHECK_MESSAGE(two.all_gradients() == one.all_gradients(), def);
  }
}

TEST_CASE("a network without a backward pass predicts the same, in less memory") {
  ModelHarness harness = harness_of("resnet50", 2);
  const std::vector<float> expected = harness.infer();
  harness.network = harness.model.make_network({.max_records = 2, .training = false});

  CHECK(harness.infer() == expected);
  CHECK(arena_bytes(harness.model.graph(), {.max_records = 2, .training = false}) * 5 <
        arena_bytes(harness.model.graph(), {.max_records = 2}));
}

TEST_CASE("a gradient's tail is announced once it is final, which a shared layer delays") {
  const Schema schema = schema_of({{"numeric", {3}}});
  const std::string graph =
      R"(layer = [{type = "dense", units = 3}, {name = "twice", type = "batch_norm"},
    {type = "dense", units = 3}, {share = "twice"}, {type = "dense", units = 3}])";
  ModelHarness harness(model_of_graph(graph, schema, {"dense_1.*"}), random_minibatch(schema, 4));
  std::vector<std::vector<float>> tails;
  const std::function<void(int64_t)> ready = [&](int64_t first) {
    tails.emplace_back(harness.gradients.begin() + first, harness.gradients.end());
  };

  harness.network->train(harness.minibatch, RandomKey(), {harness.weights, {}},
                         {harness.gradients, {}, &ready});

  REQUIRE(tails.size() == 3);  // The frozen first layer is final along with the shared one.
  CHECK(tails.back().size() == harness.gradients.size());
  for (const std::vector<float>& tail : tails)
    CHECK(std::ranges::equal(tail, harness.gradients.last(tail.size())));
}

TEST_CASE("with a clock, each layer's time is summed until it is taken") {
  static int ticks = 0;
  ModelHarness harness = harness_of("linear", 2);
  harness.network =
      harness.model.make_network({.clock = [] { return static_cast<double>(++ticks); }});
  harness.train();
  harness.train();

  const std::vector<LayerTime> times = harness.network->take_layer_times();

  REQUIRE(times.size() == 2);
  CHECK(times[0].name == "dense_1");
  CHECK(times[0].forward_seconds == 2);
  CHECK(times[0].backward_seconds == 2);
  CHECK(times[1].name == "loss");
  CHECK(harness.network->take_layer_times()[0].forward_seconds == 0);
}

TEST_CASE("dropout keeps the mean, follows its key, and is off in inference") {
  const Schema schema = schema_of({{"numeric", {4000}}}, 0, 0);
  ModelHarness harness(model_of_graph(R"(layer = [{type = "dropout", rate = 0.25}, )"
                                      R"({type = "dense", units = 1, init = "zeros"}])",
                                      schema),
                       random_minibatch(schema, 1));
  std::ranges::fill(harness.minibatch.dense[0].values, 1.0F);
  harness.minibatch.labels = {-0.5};  // Makes the weights' gradient equal the dense layer's input.
  const auto kept = [&](uint64_t seed) {
    harness.train(seed);
    return harness.stored(harness.gradients, "dense_1.weight");
  };

  const std::vector<float> first = kept(1);
  const auto dropped = std::ranges::count(first, 0.0F);
  CHECK(dropped == doctest::Approx(1000).epsilon(0.08));
  CHECK(std::ranges::count(first, 4 / 3.0F) == 4000 - dropped);
  CHECK(kept(2) != first);
  CHECK(kept(1) == first);
  std::ranges::fill(harness.part(harness.weights, "dense_1.weight"), 1.0F);
  CHECK(harness.infer() == std::vector<float>{4000});
}

TEST_CASE("a record's weight counts as that many copies of it") {
  ModelHarness copies = harness_of("linear", 3);
  copies.minibatch.dense[0].values = {0.5, 0.5, -1};
  copies.minibatch.labels = {2, 2, 1};
  ModelHarness weighted = harness_of("linear", 3);
  weighted.minibatch.dense[0].values = {0.5, 7, -1};
  weighted.minibatch.labels = {2, 7, 1};
  weighted.minibatch.weights = {2, 0, 1};

  CHECK(weighted.train() == doctest::Approx(copies.train()));
  CHECK(relative_error(weighted.all_gradients(), copies.all_gradients()) < 1e-6);
}

TEST_CASE("a regression's output is left standardised, since a float cannot hold large labels") {
  Schema schema = schema_of({{"numeric", {1}}}, 0, 0);
  schema.targets.front().label_mean = 100;
  schema.targets.front().label_scale = 10;
  ModelHarness harness(definition_of("linear").build(schema), random_minibatch(schema, 1));
  harness.minibatch.dense[0].values = {3};
  harness.part(harness.weights, "dense_1.weight")[0] = 0.5;

  CHECK(harness.infer() == std::vector<float>{1.5});
}

TEST_CASE("frozen tensors and tables get zeros, and the others' gradients stay as they were") {
  ModelHarness free = harness_of("wide_deep", 4);
  ModelHarness frozen =
      harness_of("wide_deep", 4, 1, {"dense_2.weight", "embedding.*", "wide.*.weight"});
  free.train();
  frozen.train();

  CHECK(all_zeros(frozen.stored(frozen.gradients, "dense_2.weight")));
  CHECK(all_zeros(frozen.row_gradients));
  CHECK_FALSE(all_zeros(free.row_gradients));
  for (const char* name : {"dense_1.weight", "dense_2.bias", "dense_3.weight"}) {
    CHECK(frozen.stored(frozen.gradients, name) == free.stored(free.gradients, name));
  }
}

TEST_CASE("a frozen BatchNorm trains with its stored statistics") {
  const Schema schema = schema_of({{"numeric", {4}}});
  const std::string graph = R"(layer = [{type = "dense", units = 3}, {type = "batch_norm"}])";
  ModelHarness harness(model_of_graph(graph, schema, {"batch_norm_1.running_*"}),
                       random_minibatch(schema, 6));

  CHECK(harness.train() == harness.network->infer(harness.minibatch, {harness.weights, {}}).loss);
  CHECK(all_zeros(harness.stored(harness.gradients, "batch_norm_1.running_var")));
  check_gradients(harness);
}

TEST_CASE("a glob that freezes nothing is an error") {
  CHECK(contains(mistake_in([] { harness_of("mnist", 1, 1, {"conv_1"}); }),
                 "did you mean `conv_1.*`?"));
  CHECK(contains(mistake_in([] { harness_of("mnist", 1, 1, {"fc.*"}); }), "`dense_1.weight`"));
}

}  // namespace
}  // namespace edl::test
