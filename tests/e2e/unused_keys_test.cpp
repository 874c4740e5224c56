// A key is applied, or refused by name.
#include "tests/e2e/clicks.h"

namespace edl::test {
namespace {

TEST_CASE("with init_from, a key that the checkpoint's features do not follow is refused by name") {
  ClicksWorkspace w;
  w.train("old");

  for (const std::string setting :
       {"data.categorical=price", "data.key=price", "data.weight=price", "data.label=price",
        "data.task=multiclass", "data.positive_label=no", "features.price.transform=log",
        "features.price.boundaries=[50]", "features.price.fill=0", "features.user.embedding_dim=16",
        "features.user.hash_buckets=9", "features.user.table=t", "features.user.separator=|"}) {
    const std::string key = setting.substr(0, setting.find('='));
    const std::string error = w.mistake("train job.toml --init-from old --set '" + setting + "'");
    CHECK_MESSAGE(contains(error, "`" + key + "` cannot be applied"), error);
  }
  CHECK(contains(w.mistake("train job.toml --init-from old --set data.image.size=4"),
                 "`data.image` cannot be applied"));
  CHECK_FALSE(w.exists("runs"));
}

TEST_CASE("with init_from, a job may state what the checkpoint does anyway") {
  ClicksWorkspace w;
  w.train("old", "--set features.price.transform=log --set features.price.fill=3");

  const Json stated = w.train(
      "stated",
      "--init-from old --set data.numeric=price --set data.task=binary --set data.ignore=absent "
      "--set data.positive_label=yes --set features.price.transform=log --set "
      "features.price.fill=3");

  CHECK(stated["weights_digest"] == w.train("silent", "--init-from old")["weights_digest"]);
}

TEST_CASE("with init_from, images are read as the checkpoint's were, and the run says so") {
  Workspace w;
  w.write("job.toml", "[model]\ndef = 'mnist'\n[data]\ntrain = 'synthetic:8'\n");
  w.result("train job.toml --run-dir old --set data.image.resize=pad --set data.image.mean=0.5");

  for (const std::string setting : {"data.image.resize=crop", "data.image.mean=0.25",
                                    "data.image.std=2", "data.image.size=32"}) {
    CHECK(contains(w.mistake("train job.toml --init-from old --set " + setting),
                   "`" + setting.substr(0, setting.find('=')) + "` cannot be applied"));
  }
  w.result("train job.toml --run-dir new --init-from old --set data.image.mean=0.5");
  CHECK(contains(w.read("new/job.toml"), "resize = \"pad\""));
}

TEST_CASE("a table's keys about vectors leave a column in the role that its list gives it") {
  ClicksWorkspace w;

  const Finished checked = w.run("check job.toml --set features.user.embedding_dim=4");

  CHECK(contains(checked.out, "ids: item, user"));
}

TEST_CASE("a table that contradicts a column's list is refused") {
  ClicksWorkspace w;

  CHECK(contains(
      w.mistake("check job.toml --set data.numeric=price --set features.price.min_count=2"),
      "`min_count` does not apply to `price`, which is in `data.numeric`"));
  CHECK(contains(w.mistake("check job.toml --set data.numeric=price --set features.price.table=t"),
                 "`table` does not apply to `price`, which is in `data.numeric`"));
  CHECK(contains(w.mistake("check job.toml --set data.ignore=price --set features.price.fill=0"),
                 "in both `data.ignore` and [features.price]"));
}

TEST_CASE("keys for a kind of data that the job does not have are refused") {
  ClicksWorkspace w;
  w.write("rows.jsonl", "{\"x\": 1.5, \"label\": 0}\n{\"x\": 2.5, \"label\": 1}\n");
  w.write("rows.toml", "[model]\ndef = 'mlp'\n[data]\ntrain = 'rows.jsonl'\n");

  CHECK(contains(w.mistake("check rows.toml --set data.decimal=,"), "is for text tables"));
  CHECK(contains(w.mistake("check job.toml --set data.image.augment=flip"), "holds no images"));
}

TEST_CASE("a job on synthetic records is told which of its keys have no effect") {
  ClicksWorkspace w;

  const Finished checked = w.run(
      "check job.toml --set data.train=synthetic:9 --set data.validation= --set data.ignore=price");

  CHECK(checked.status == 0);
  CHECK(contains(checked.err, "do without `data.ids`, `data.ignore`"));
}

}  // namespace
}  // namespace edl::test
