#include <doctest/doctest.h>

#include "tests/data_files/reading.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

struct UnevenClasses : DataFolder {
  UnevenClasses() { write("a.csv", "x,w,label\n1.5,1,no\n2.5,1,no\n3.5,2,no\n4.5,4,yes\n"); }

  std::vector<float> weights(const std::string& keys, const Features* fitted = nullptr) {
    return prepare("train = 'a.csv'\n" + keys, fitted)
        .features.schema()
        .targets.front()
        .class_weights;
  }
};

}  // namespace

TEST_CASE("balanced classes have equal total weights, counting those of their records") {
  UnevenClasses folder;
  CHECK(folder.weights("class_weight = 'balanced'") == std::vector{2.0F / 3, 2.0F});
  CHECK(folder.weights("class_weight = 'balanced'\nweight = 'w'") == std::vector{1.0F, 1.0F});
}

TEST_CASE("a table of class weights is scaled to a mean of 1, with 1 for the classes it omits") {
  CHECK(UnevenClasses().weights("class_weight = {yes = 5}") == std::vector{0.5F, 2.5F});
}

TEST_CASE("a job that starts from fitted features has its own class weights, or none") {
  UnevenClasses folder;
  const Features fitted = Features::from_json(
      folder.prepare("train = 'a.csv'\nclass_weight = {yes = 5}").features.to_json());
  CHECK(fitted.schema().targets.front().class_weights == std::vector{0.5F, 2.5F});
  CHECK(folder.weights("class_weight = 'balanced'", &fitted) == std::vector{2.0F / 3, 2.0F});
  CHECK(folder.weights("", &fitted).empty());
}

TEST_CASE("class weights that cannot be applied are refused, with the cause") {
  UnevenClasses folder;
  const auto refusal = [&](const std::string& keys) {
    return mistake_in([&] { folder.weights(keys); });
  };
  CHECK(contains(refusal("class_weight = 'even'"), "\"balanced\""));
  CHECK(contains(refusal("class_weight = {yes = 0}"), "the weight of `yes`"));
  CHECK(contains(refusal("class_weight = {yes = 'high'}"), "the weight of `yes`"));
  CHECK(contains(refusal("class_weight = {yess = 2}"), "did you mean `yes`?"));
  CHECK(contains(refusal("class_weight = 'balanced'\nlabel = 'x'"), "needs classes"));
}

}  // namespace edl::test
