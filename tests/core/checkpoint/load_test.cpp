// Loading into any number of shards: from checkpoints, exports and other programs' files.
#include <cmath>
#include <numeric>

#include <doctest/doctest.h>

#include "core/checkpoint/diff.h"
#include "core/checkpoint/export.h"
#include "core/checkpoint/receipt.h"
#include "tests/core/checkpoint/toy_cluster.h"
#include "tests/support/memory_file_system.h"
#include "tests/support/mistake.h"

namespace edl {
namespace {

using test::contains;
using test::MemoryFileSystem;
using test::mistake_in;
using test::ToyCluster;

Committed save_after_steps(FileSystem& files, int shards, int steps) {
  ToyCluster cluster(files, shards);
  for (int step = 0; step < steps; ++step) cluster.step();
  return cluster.save();
}

/// Writes the file `foreign`. Float tensors count up from 1, and integer tensors are zero.
void write_foreign_file(FileSystem& files, const std::vector<TensorEntry>& tensors) {
  SafetensorsWriter writer(files, "foreign", tensors);
  for (const TensorEntry& tensor : tensors) {
    std::vector<float> values(element_count(tensor.shape) * dtype_bytes(tensor.dtype) / 4);
    if (tensor.dtype == "F32") std::iota(values.begin(), values.end(), 1.0F);
    writer.write(values);
  }
  writer.finish();
}

std::vector<TensorEntry> pytorch_state() {
  return {{"norm.num_batches_tracked", "I64", {}},
          {"fc.weight", "F32", {2, 3}},
          {"fc.bias", "F32", {2}},
          {"norm.running_var", "F32", {20}},
          {"items.weight", "F32", {3, 1}}};
}

std::string mismatch_of(FileSystem& files, const StateSource& source,
                        const StateLayout& layout = test::toy_layout(),
                        const std::string& optimizer = "adam") {
  Problems problems;
  check_weights_source(files, source, layout, test::optimization_named(optimizer), problems);
  return mistake_in([&] { problems.throw_if_errors(); });
}

TEST_CASE("resuming reaches the same digest, however many shards save and load") {
  MemoryFileSystem reference;
  const std::string digest = save_after_steps(reference, 1, 4).weights_digest;
  for (const int saving : {1, 2, 3}) {
    for (const int loading : {1, 2, 3}) {
      MemoryFileSystem files;
      const Committed halfway = save_after_steps(files, saving, 2);
      CHECK(halfway.weights_digest != digest);
      ToyCluster resumed(files, loading, {.path = halfway.folder, .with_optimizer = true});
      resumed.step();
      resumed.step();
      CHECK(resumed.save().weights_digest == digest);
    }
  }
}

TEST_CASE("the digest covers rows, their ids and statistics, but not row order or the optimizer") {
  const auto digest_after = [](const std::vector<uint64_t>& users, const auto& change) {
    MemoryFileSystem files;
    ToyCluster cluster(files, 1);
    cluster.step(users);
    change(cluster);
    return cluster.save().weights_digest;
  };
  const auto with_item = [](uint64_t id, float weight) {
    return
        [=](ToyCluster& toy) { (void)toy.tables[0].insert(1, {.ids = {id}, .weights = {weight}}); };
  };
  const std::string digest = digest_after({1, 2}, [](ToyCluster&) {});
  CHECK(digest_after({2, 1}, [](ToyCluster& toy) { toy.state_variables[0][0] += 1; }) == digest);
  CHECK(digest_after({1, 2}, [](ToyCluster& toy) { toy.weights[40] += 1; }) != digest);
  CHECK(digest_after({}, with_item(0, 1)) != digest_after({}, with_item(1, 1)));
  CHECK(digest_after({}, with_item(0, 1)) != digest_after({}, with_item(0, 2)));
}

TEST_CASE("a large table is saved in several files, and loads whole") {
  MemoryFileSystem files;
  ToyCluster cluster(files, 1);
  std::vector<uint64_t> users(150'000);
  std::iota(users.begin(), users.end(), 0);
  cluster.step(users);
  const Committed saved = cluster.save();
  CHECK(files.exists(test::file_starting(files, saved.folder, "tables-0-2")));
  CHECK(ToyCluster(files, 2, {.path = saved.folder}).save().weights_digest == saved.weights_digest);
}

TEST_CASE("rows keep their last version on a resume, and their age in a new run") {
  MemoryFileSystem files;
  ToyCluster cluster(files, 2);
  cluster.step({9});
  cluster.step({});
  const std::string folder = cluster.save().folder;
  for (const bool new_run : {false, true}) {
    ToyCluster loaded(files, 1, {.path = folder, .with_optimizer = true, .new_run = new_run});
    CHECK(loaded.state.optimizer_updates == 2);
    CHECK(loaded.tables[0].snapshot()->take(0, 1).versions ==
          std::vector<int64_t>{new_run ? -1 : 1});
  }
}

TEST_CASE("without the optimizer its state starts afresh, and skipped parts come from the seed") {
  MemoryFileSystem files;
  const ToyCluster fresh(files, 1);
  const std::string folder = save_after_steps(files, 2, 2).folder;
  const ToyCluster whole(files, 1, {.path = folder});
  CHECK(whole.state_variables == fresh.state_variables);
  CHECK(whole.state.optimizer_updates == 0);

  const ToyCluster partly(files, 3, {.path = folder, .skip = {"*.bias", "users.*"}});
  CHECK(partly.weights[0] == whole.weights[0]);
  CHECK(partly.weights[16] == fresh.weights[16]);
  CHECK(partly.user_row(1) == fresh.user_row(1));
  CHECK(whole.user_row(1) != fresh.user_row(1));
}

TEST_CASE("loading refuses a file with a flipped bit") {
  MemoryFileSystem files;
  const std::string folder = save_after_steps(files, 1, 1).folder;
  const std::string part = test::file_starting(files, folder, "tables-0-0");
  files.flip_bit(part, ~uint64_t{0});
  CHECK(contains(mistake_in([&] { return ToyCluster(files, 1, {.path = folder}); }),
                 part + "` is damaged"));
}

TEST_CASE("a receipt reports a row that has overflowed, and loading names such a table") {
  MemoryFileSystem files;
  ToyCluster cluster(files, 1);
  cluster.step();
  const auto finite = [&] {
    return receipt_from_text(save_tables(files, "aside", 0, *cluster.tables[0].snapshot())).finite;
  };
  CHECK(finite());
  (void)cluster.tables[0].insert(1, {.ids = {0}, .weights = {HUGE_VALF}});
  CHECK_FALSE(finite());
  CHECK(contains(mistake_in([&] { return ToyCluster(files, 1, {.path = cluster.save().folder}); }),
                 "`items` in `run/checkpoints/version-1` holds a NaN or an infinity"));
}

TEST_CASE("an export has the same bytes for any sharding, and holds the checkpoint's weights") {
  MemoryFileSystem one;
  export_safetensors(one, open_checkpoint(one, save_after_steps(one, 1, 2).folder), "out");
  MemoryFileSystem three;
  const Committed saved = save_after_steps(three, 3, 2);
  export_safetensors(three, open_checkpoint(three, saved.folder), "out", {}, 48);
  CHECK(one.read_text("out") == three.read_text("out"));
  CHECK(StoredModel(three, "out").compute_digest() == saved.weights_digest);
  CHECK(ToyCluster(three, 2, {.path = "out"}).save().weights_digest == saved.weights_digest);
}

TEST_CASE("PyTorch's state loads into the memory layout, with an embedding's rows as ids") {
  MemoryFileSystem files;
  write_foreign_file(files, pytorch_state());
  ToyCluster cluster(files, 1, {.path = "foreign", .skip = {"users"}});
  CHECK(std::vector(cluster.weights.begin(), cluster.weights.begin() + 7) ==
        std::vector<float>{1, 4, 2, 5, 3, 6, 0});
  const RowBatch items = cluster.tables[0].snapshot()->take(1, 1);
  CHECK(items.ids == std::vector<uint64_t>{0, 1, 2});
  CHECK(items.weights == std::vector<float>{1, 2, 3});
}

TEST_CASE("a skipped tensor takes its initial values as they are, although the columns changed") {
  MemoryFileSystem files;
  std::vector<TensorEntry> tensors = pytorch_state();
  tensors.insert(tensors.end(), {{"users.ids", "I64", {1}}, {"users.weight", "F32", {1, 4}}});
  write_foreign_file(files, tensors);
  const TensorIndexMap reversed{.stored_shape = {2, 3}, .indices = {{0, 1}, {2, 1, 0}}};
  StateSource source{.path = "foreign",
                     .initial_values_file = "foreign",
                     .column_change = ColumnChange{.stored_layout = test::toy_layout(),
                                                   .moves = {{"fc.weight", reversed}}}};
  const auto first_weights = [&] {
    const ToyCluster cluster(files, 1, source);
    return std::vector(cluster.weights.begin(), cluster.weights.begin() + 6);
  };
  CHECK(first_weights() == std::vector<float>{3, 6, 2, 5, 1, 4});
  source.skip = {"fc.weight"};
  CHECK(first_weights() == std::vector<float>{1, 4, 2, 5, 3, 6});
}

TEST_CASE("each way in which a file does not fit the model is named, with a next step") {
  std::vector<TensorEntry> tensors = pytorch_state();
  StateSource source{.path = "foreign", .skip = {"users"}};
  std::string expected;
  SUBCASE("a shape") {
    tensors[1].shape = {3, 2};
    expected =
        "`fc.weight` has the shape [3, 2] in `foreign`, but [2, 3] in the model\nhint: change the "
        "model to fit, or start it from the seed with `model.init_skip = [\"fc.*\"]`";
  }
  SUBCASE("a type") {
    tensors[2].dtype = "I32";
    expected = "`fc.bias` has the dtype I32";
  }
  SUBCASE("a missing table") {
    source.skip = {};
    expected = "`foreign` lacks `users`";
  }
  SUBCASE("a surplus tensor") {
    tensors.push_back({"head.bias", "F32", {1}});
    expected = "holds `head.bias`, which the model does not have";
  }
  SUBCASE("a surplus tensor that is skipped") {
    tensors.push_back({"head.bias", "F32", {1}});
    source.skip.emplace_back("head.*");
    expected = "no error";
  }
  SUBCASE("a wrapper's prefix") {
    for (TensorEntry& tensor : tensors) tensor.name.insert(0, "module.");
    expected = "its names start with `module.`";
  }
  SUBCASE("a glob that matches nothing") {
    source.skip.emplace_back("fc.bais");
    expected = "matches no tensor and no table\nhint: did you mean `fc.bias`?";
  }
  SUBCASE("no optimizer state") {
    source.with_optimizer = true;
    expected = "holds weights only";
  }
  SUBCASE("ids without rows") {
    tensors.push_back({"users.ids", "I64", {2}});
    expected = "`users.ids` needs a tensor `users.weight`";
  }
  SUBCASE("no such file") {
    source.path = "nowhere";
    expected = "cannot open `nowhere`";
  }
  MemoryFileSystem files;
  write_foreign_file(files, tensors);
  const std::string mistake = mismatch_of(files, source);
  CAPTURE(mistake);
  CHECK(contains(mistake, expected));
}

TEST_CASE("a checkpoint's mismatched row length and optimizer are reported") {
  MemoryFileSystem files;
  const std::string folder = save_after_steps(files, 1, 1).folder;
  StateLayout wider = test::toy_layout();
  wider.tables[0].dim = 8;
  CHECK(contains(mismatch_of(files, {.path = folder}, wider), "`users` has rows of 4 numbers"));
  CHECK(mismatch_of(files, {.path = folder}, test::toy_layout(), "sgd") == "no error");
  CHECK(contains(
      mismatch_of(files, {.path = folder, .with_optimizer = true}, test::toy_layout(), "sgd"),
      "but `sgd` with no state in the job"));
  CHECK(contains(mismatch_of(files, {.path = folder + "/model.safetensors"}), "name its folder"));
}

TEST_CASE("a table with two rows for one id is refused") {
  MemoryFileSystem files;
  std::vector<TensorEntry> tensors = pytorch_state();
  tensors.insert(tensors.end(), {{"users.ids", "I64", {2}}, {"users.weight", "F32", {2, 4}}});
  write_foreign_file(files, tensors);
  CHECK(contains(mistake_in([&] { return ToyCluster(files, 1, {.path = "foreign"}); }),
                 "table `users` has two rows for id 0"));
}

TEST_CASE("a diff counts changed numbers, changed rows and new rows") {
  MemoryFileSystem files;
  ToyCluster cluster(files, 2);
  cluster.step({1, 2, 3});
  StoredModel first(files, cluster.save().folder);
  const std::vector<float> weights = cluster.weights;
  cluster.step({3, 4});
  cluster.weights = weights;
  cluster.weights[17] += 2;
  StoredModel second(files, cluster.save().folder);

  CHECK(diff_models(first, first).empty());
  const std::vector<Difference> differences = diff_models(first, second);
  REQUIRE(differences.size() == 2);
  CHECK(differences[0].name == "fc.bias");
  CHECK(differences[0].changed_count == 1);
  CHECK(differences[0].largest_change == doctest::Approx(2));
  CHECK(differences[1].second_shape == Shape{4, 4});
  CHECK(differences[1].common_count == 3);
  CHECK(differences[1].changed_count == 1);
}

}  // namespace
}  // namespace edl
