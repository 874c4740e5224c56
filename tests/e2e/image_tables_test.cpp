// Tables that name images, and ResNet's published weights.
#include <filesystem>

#include <fmt/core.h>

#include "tests/data_files/writers.h"
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

/// `train.csv` names six images of three classes.
void write_named_images(Workspace& edl, const std::string& model) {
  std::string table = "image,label\n";
  for (int i = 0; i < 6; ++i) {
    edl.write(fmt::format("img/{}.png", i),
              png_file({4, 4, 3}, std::string(48, static_cast<char>(20 * i))));
    table += fmt::format("img/{}.png,{}\n", i, "abc"[i % 3]);
  }
  edl.write("train.csv", table);
  edl.write("job.toml", fmt::format("[model]\ndef = '{}'\n[data]\ntrain = 'train.csv'\nkey = "
                                    "'image'\nimage.size = 32\n[train]\nmax_steps = 1\n",
                                    model));
}

}  // namespace

TEST_CASE("predictions for a table of images have each path as their key, and replace no image") {
  Workspace edl;
  write_named_images(edl, "mlp");
  edl.result("train job.toml --run-dir run");
  edl.result("predict --checkpoint run --data train.csv --output out.csv");
  CHECK(lines_of(edl.read("out.csv")).at(0).starts_with("image,"));
  CHECK(lines_of(edl.read("out.csv")).at(3).starts_with("img/2.png,"));
  CHECK(contains(edl.mistake("predict --checkpoint run --data img/0.png --output img/2.png"),
                 "would replace the data"));
  CHECK(contains(edl.mistake("predict --checkpoint run --data train.csv --output img/2.png"),
                 "would replace the data"));
}

TEST_CASE("a run is as private as the images that its table names") {
  namespace fs = std::filesystem;
  Workspace edl;
  write_named_images(edl, "mlp");
  fs::permissions(edl.path(),
                  fs::perms::owner_all | fs::perms::group_exec | fs::perms::others_exec);
  const auto is_open = [&](const char* run) {
    edl.result(fmt::format("train job.toml --run-dir {}", run));
    return (fs::status(edl.path(run)).permissions() & fs::perms::others_read) != fs::perms::none;
  };
  CHECK(is_open("open"));
  fs::permissions(edl.path("img/4.png"), fs::perms::owner_read);
  CHECK_FALSE(is_open("closed"));
}

TEST_CASE("resnet50 normalises images as the file of weights that it starts from expects") {
  Workspace edl;
  write_named_images(edl, "resnet50");
  const auto trained_job = [&](const std::string& run, const std::string& arguments) {
    edl.result(fmt::format("train job.toml --run-dir {} {}", run, arguments));
    return edl.read(run + "/job.toml");
  };
  CHECK_FALSE(contains(trained_job("own", "--set data.image.mean=0.25"), "0.485"));
  edl.result("export own --output own.safetensors");
  CHECK(contains(trained_job("again", "--init-from own.safetensors"), "mean = [0.25, 0.25, 0.25]"));

  std::string published = edl.read("own.safetensors");
  edl.write("published.safetensors",
            published.replace(published.find("weights_digest"), 7, "another"));
  const std::string job = trained_job("tuned", "--init-from published.safetensors");
  CHECK(contains(job, "mean = [0.485, 0.456, 0.406]"));
  CHECK(contains(job, "std = [0.229, 0.224, 0.225]"));
}

}  // namespace edl::test
