// Tests the safetensors and manifest formats against literal bytes.
#include <cmath>
#include <limits>

#include <doctest/doctest.h>

#include "core/checkpoint/manifest.h"
#include "core/checkpoint/safetensors.h"
#include "tests/support/memory_file_system.h"
#include "tests/support/mistake.h"

namespace edl {
namespace {

using test::contains;
using test::mistake_in;

std::string with_length(const std::string& header, uint64_t length) {
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header;
}

std::string file_with(const std::string& header, size_t data_bytes) {
  return with_length(header, header.size()) + std::string(data_bytes, '\0');
}

std::string file_with_entry(const std::string& entry, size_t data_bytes) {
  return file_with(R"({"a":{)" + entry + "}}", data_bytes);
}

std::string mistake_in_file(const std::string& bytes) {
  test::MemoryFileSystem files;
  files.replace_text("f", bytes);
  return mistake_in([&] { return SafetensorsReader(files, "f"); });
}

template <typename Element>
std::vector<float> converted(const std::string& dtype, const std::vector<Element>& elements) {
  test::MemoryFileSystem files;
  SafetensorsWriter writer(files, "f", {{"a", dtype, {std::ssize(elements)}}});
  writer.write(elements);
  writer.finish();
  const SafetensorsReader reader(files, "f");
  return reader.read_floats(*reader.find("a"), 0, std::ssize(elements));
}

TEST_CASE("a safetensors file gives back odd names, scalars and empty tensors") {
  test::MemoryFileSystem files;
  const std::string name = "gr\u00f6\u00dfe \"[{\\\n";
  SafetensorsWriter writer(files, "f",
                           {{name, "F32", {2, 2}}, {"z", "F32", {0, 3}}, {"s", "F32", {}}});
  writer.write(std::vector<float>{1, 2, 3, 4, 5});
  CHECK(writer.finish().bytes % 8 == 4);

  const SafetensorsReader reader(files, "f");
  REQUIRE(reader.tensors().size() == 3);
  CHECK(reader.read_floats(*reader.find(name), 1, 2) == std::vector<float>{2, 3});
  CHECK(reader.read_floats(*reader.find("s"), 0, 1) == std::vector<float>{5});
  CHECK(reader.find("z")->shape == Shape{0, 3});
}

TEST_CASE("half and double precision are converted, and integers are refused") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  CHECK(converted<uint16_t>("F16", {0x3C00, 0xC100, 0x0001, 0x7BFF, 0xFC00}) ==
        std::vector<float>{1, -2.5, 0x1p-24F, 65504, -infinity});
  CHECK(std::isnan(converted<uint16_t>("F16", {0x7E00}).front()));
  CHECK(converted<uint16_t>("BF16", {0x3F80, 0xC020}) == std::vector<float>{1, -2.5});
  CHECK(converted<double>("F64", {0.1, -3}) == std::vector<float>{0.1F, -3});
  CHECK(contains(mistake_in([] { converted<int32_t>("I32", {1}); }), "has the dtype I32"));
}

TEST_CASE("each way to break a safetensors file is named") {
  const std::string two_floats = R"("dtype":"F32","shape":[2],"data_offsets":[0,8])";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {file_with_entry(two_floats, 8), "no error"},
      {"", "has no header"},
      {"PK\3\4 a zip file, as torch.save writes", "at most 100 MB"},
      {with_length("{}", 3), "ends inside its header"},
      {file_with("[]", 0), "not a JSON object"},
      {file_with(std::string(100'000, '['), 0), "nests too deeply"},
      {file_with(R"({"a":3})", 0), "lacks a valid dtype"},
      {file_with_entry(two_floats, 7), "describes 8 bytes of data, but it holds 7"},
      {file_with_entry(two_floats, 9), "describes 8 bytes of data, but it holds 9"},
      {file_with(R"({"a":{)" + two_floats + R"(},"b":{)" + two_floats + "}}", 16), "overlaps"},
      {file_with_entry(R"("dtype":"F33","shape":[2],"data_offsets":[0,8])", 8), "dtype `F33`"},
      {file_with_entry(R"("dtype":"F32","shape":[-2],"data_offsets":[0,8])", 8), "lacks a valid"},
      {file_with_entry(R"("dtype":"F32","shape":[3],"data_offsets":[0,8])", 8), "does not fit"},
      {file_with_entry(R"("dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0])", 0),
       "does not fit"}};
  for (const auto& [bytes, expected] : cases) {
    const std::string mistake = mistake_in_file(bytes);
    CAPTURE(mistake);
    CHECK(contains(mistake, expected));
  }
}

Manifest filled_manifest() {
  return {.format_version = 1,
          .state = {.version = 9,
                    .optimizer_updates = 12,
                    .records_trained = (int64_t{1} << 53U) + 1,
                    .epoch_loss_sum = 0.1 + 0.2,
                    .epoch_weight = 5e-324,
                    .epoch_records = 7,
                    .evaluated_version = 8,
                    .metrics = {{"loss", 1.0 / 3}, {"auc", std::nullopt}, {"a", -HUGE_VAL}},
                    .best_version = 4,
                    .best_score = HUGE_VAL,
                    .evaluations_since_best = 2,
                    .stopped_early = true},
          .provenance = {"name = \"a\"\n", "[[layer]]", "{\"x\": [1]}", "print", 100},
          .weights_digest = "digest",
          .parameters = 5,
          .dense_optimizer = {"adam", {"exp_avg", "exp_avg_sq"}},
          .table_optimizer = {"sgd", {}},
          .tables = {{"users", 4, 10}},
          .shards = 2,
          .files = {{"model.safetensors", 80, "abc"}, {"tables-1-0.safetensors", 90, "def", 1}}};
}

TEST_CASE("a manifest is read back exactly") {
  const Manifest written = filled_manifest();
  const Manifest read = manifest_from_text(manifest_to_text(written), "m");
  CHECK(manifest_to_text(read) == manifest_to_text(written));
  CHECK(read.state.records_trained == written.state.records_trained);
  CHECK(read.state.epoch_loss_sum == written.state.epoch_loss_sum);
  CHECK(read.state.epoch_weight == written.state.epoch_weight);
  CHECK(read.state.metrics == written.state.metrics);
  CHECK(read.state.best_score == HUGE_VAL);
  CHECK(read.provenance.features == written.provenance.features);
}

TEST_CASE("a manifest notices a flipped bit in any byte, and a cut anywhere") {
  const std::string text = manifest_to_text(filled_manifest());
  for (size_t i = 0; i < text.size(); ++i) {
    std::string flipped = text;
    flipped[i] = static_cast<char>(static_cast<unsigned char>(text[i]) ^ (1U << (i % 8)));
    for (const std::string& damaged : {flipped, text.substr(0, i)}) {
      REQUIRE(contains(mistake_in([&] { manifest_from_text(damaged, "m"); }), "its checksum"));
    }
  }
}

TEST_CASE("a manifest of a newer format, or one that points out of its folder, is refused") {
  CHECK(contains(
      mistake_in([] { manifest_from_text(sealed_manifest(R"({"format_version": 3,)"), "m"); }),
      "has format version 3, and this edl reads up to 2"));
  Manifest manifest = filled_manifest();
  manifest.files.front().name = "../other.safetensors";
  CHECK(contains(mistake_in([&] { manifest_from_text(manifest_to_text(manifest), "m"); }),
                 "`files` is missing or invalid"));
}

}  // namespace
}  // namespace edl
