#include <doctest/doctest.h>

#include "core/graph/graph.h"
#include "tests/support/mistake.h"
#include "tests/support/model_harness.h"

namespace edl::test {
namespace {

/// A regression on one field, whose output is the sum of what `layers` give.
ModelHarness summed(const std::string& layers, const IdInput& input) {
  Minibatch minibatch{.records = std::ssize(input.offsets) - 1, .ids = {input}};
  return {model_of_graph("layer = [" + layers + R"(, {type = "flatten"}, {type = "sum"}])",
                         schema_of({}, 1, 0)),
          minibatch};
}

TEST_CASE("a bag is combined by its weights, without its padding, and an empty one gives zeros") {
  const IdInput input{.values = {7, 0, 9, 0}, .offsets = {0, 3, 3, 4}, .weights = {3, 100, 4, 1}};
  for (const auto& [combiner, divisor] :
       {std::pair{"sum", 1.0F}, {"mean", 7.0F}, {"sqrtn", 5.0F}}) {
    ModelHarness harness = summed(R"({type = "embedding", dim = 1, padding_id = 0, combiner = ")" +
                                      std::string(combiner) + "\"}",
                                  input);
    REQUIRE(harness.network->collect_ids(harness.minibatch).ids == std::vector<uint64_t>{7, 9});
    harness.rows = {10, 1};

    CHECK(relative_error(harness.infer(), std::vector{34 / divisor, 0.0F, 0.0F}) < 1e-6);
  }
}

TEST_CASE("the FM term pairs the single ids of one bag") {
  ModelHarness harness = summed(R"({type = "embedding", dim = 1}, {type = "fm"})",
                                {.values = {1, 2, 3}, .offsets = {0, 3}, .weights = {1, 2, 1}});
  harness.rows = {2, 3, 5};

  CHECK(harness.infer() == std::vector<float>{(2 * 6) + (2 * 5) + (6 * 5)});
}

TEST_CASE("each table is asked for each id once, and large ids stay apart") {
  constexpr uint64_t large = (uint64_t{1} << 53U) + 1;
  Schema schema = schema_of({}, 3, 2);
  schema.ids[2].table = "c0";
  const Minibatch minibatch{.records = 2,
                            .ids = {{.values = {large, large}, .offsets = {0, 1, 2}},
                                    {.values = {UINT64_MAX, 0}, .offsets = {0, 1, 2}},
                                    {.values = {large - 1, large}, .offsets = {0, 1, 2}}}};
  ModelHarness harness(definition_of("wide_deep").build(schema), minibatch);
  const TableIds& ids = harness.network->collect_ids(minibatch);

  CHECK(harness.model.layout().tables[0].name == "embedding.c0");
  CHECK(harness.model.layout().tables[3].name == "wide.c1");
  CHECK(ids.counts == std::vector<uint32_t>{2, 2, 2, 2});
  CHECK(ids.ids ==
        std::vector<uint64_t>{large, large - 1, UINT64_MAX, 0, large, large - 1, UINT64_MAX, 0});
}

TEST_CASE("layers share a table that the job names, and linear terms share a second") {
  Schema schema = schema_of({}, 2, 2);
  for (IdField& field : schema.ids) field.table = "t";
  const auto tables = [&](int64_t second_dim) {
    const Model model = model_of_graph(R"(layer = [
        {name = "a", type = "embedding", fields = ["c0"], dim = 1},
        {name = "b", type = "embedding", fields = ["c1"], dim = )" +
                                           std::to_string(second_dim) + R"(},
        {name = "c", type = "embedding", fields = ["c0"], dim = 1, fixed_dim = true},
        {name = "d", type = "embedding", fields = ["c1"], dim = 1, fixed_dim = true},
        {type = "add", input = ["a", "b", "c", "d"]}, {type = "sum"}])",
                                       schema);
    std::string names;
    for (const TableSpec& table : model.layout().tables) names += table.name + ' ';
    return names;
  };
  CHECK(tables(1) == "a.t b.t c.t d.t ");

  for (IdField& field : schema.ids) field.layers_share_table = true;
  CHECK(tables(1) == "a.t c.t ");
  CHECK(contains(mistake_in([&] { tables(2); }), "table `a.t`, which is shared"));
}

TEST_CASE("a feature's own embedding_dim holds for its vectors, but not for its linear term") {
  Schema schema = schema_of({}, 2, 2);
  schema.ids[1].embedding_dim = 3;
  const Model model = definition_of("wide_deep").build(schema);

  CHECK(model.graph().program.value(model.graph().layers[0].output_id).type.dims ==
        with_batch_axis({8 + 3}));
  CHECK(model.layout().tables[3].dim == 1);
  CHECK(contains(mistake_in([&] { (void)definition_of("deepfm").build(schema); }),
                 "the same `embedding_dim`"));
}

}  // namespace
}  // namespace edl::test
