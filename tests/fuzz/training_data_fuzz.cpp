// The whole path from a file to a minibatch: inferring roles, the store, fitting and loading. The
// first byte picks the kind of model.
#include <array>

#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/fuzz/fuzz_target.h"

namespace edl::fuzz {

std::vector<std::string> seeds() {
  using namespace test;
  const std::string image = bytes_feature("image", {png_file({2, 2, 1}, "abcd")});
  return {"0x,c,label\n1,a,0\n2.5,b,1\nNA,,1\n",
          "1x,c,label\n1,a,0.5\n2.5,b,1\n3,b,7\n",
          R"(0{"v": [1, 2.5], "t": ["a"], "label": "a"}
{"t": ["a", "b"], "label": "b"}
)",
          "01 1:1 4:2\n-1 2:1\n",
          "11 1:1 4:2\n-1 2:1\n",
          "21 1:1 4:2\n0 2:1\n",
          "3a,b,c,d,label\n1,2,3,255,0\n4,5,6,7,2\n",
          std::string("3").append(tfrecord_file(
              {image + integer_feature("label", {0}), image + integer_feature("label", {1})}))};
}

void run(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::array<ModelNeeds, 4> models = {
      {{.takes_ids = true},
       {.takes_ids = false},
       {.takes_ids = true, .id_count = 2, .id_limit = 9},
       {.takes_ids = true, .image_shape = {2, 2, 1}, .fixed_class_count = 3}}};
  test::DataFolder folder;
  folder.needs = models.at(static_cast<unsigned char>(bytes[0]) % models.size());
  folder.write("data", bytes.substr(1));
  const TrainingData data = folder.prepare("train = 'data'\nmax_bad_records = 3");
  EDL_ASSERT(folder.load(data).records == data.train.records - data.train.bad_records);
}

}  // namespace edl::fuzz
