#include <filesystem>

#include <doctest/doctest.h>
#include <onnx/onnx.pb.h>

#include "core/base/file_system.h"
#include "core/onnx_import/onnx_model.h"
#include "tests/support/mistake.h"
#include "tests/support/scratch_folder.h"

namespace edl::test {
namespace {

void fill_node(onnx::NodeProto& node, const std::string& op, const std::vector<std::string>& inputs,
               const std::string& output) {
  node.set_op_type(op);
  node.set_name("to " + output);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
}

/// From `x` to `y`, with a weight `w` of two floats.
struct SmallFile {
  SmallFile() {
    model.add_opset_import()->set_version(20);
    for (onnx::ValueInfoProto* port : {graph.add_input(), graph.add_output()}) {
      port->set_name(port == &graph.input(0) ? "x" : "y");
      port->mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
    }
    weight.set_name("w");
    weight.set_data_type(onnx::TensorProto::FLOAT);
    weight.add_dims(2);
    weight.set_raw_data(std::string(8, '\0'));
    fill_node(*graph.add_node(), "MatMul", {"x", "w"}, "y");
  }

  void keep_weight_in(const std::string& location, const std::string& offset = "0") {
    weight.clear_raw_data();
    weight.clear_external_data();
    weight.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair{"location", location}, {"offset", offset}}) {
      onnx::StringStringEntryProto& entry = *weight.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }

  OnnxModel read() {
    return OnnxModel::read(folder.write("model/net.onnx", model.SerializeAsString()));
  }
  std::string error() {
    return mistake_in([&] { read(); });
  }

  ScratchFolder folder;
  onnx::ModelProto model;
  onnx::GraphProto& graph = *model.mutable_graph();
  onnx::TensorProto& weight = *graph.add_initializer();
};

}  // namespace

TEST_CASE_FIXTURE(SmallFile, "all unsupported operators are listed at once, with their nodes") {
  graph.clear_node();
  fill_node(*graph.add_node(), "Det", {"x"}, "a");
  fill_node(*graph.add_node(), "Det", {"a"}, "b");
  fill_node(*graph.add_node(), "Unique", {"b"}, "unused");
  fill_node(*graph.add_node(), "Relu", {"b"}, "y");
  graph.mutable_node(3)->set_domain("vendor");
  CHECK(contains(error(), "2 unsupported operators"));
  CHECK(contains(error(), "Det, in 2 nodes: `to a`, `to b`"));
  CHECK(contains(error(), "vendor.Relu, in 1 node: `to y`"));
}

TEST_CASE_FIXTURE(SmallFile, "opsets 11 to 22 are taken, and no others") {
  for (const int opset : {10, 11, 22, 23}) {
    model.mutable_opset_import(0)->set_version(opset);
    CHECK(contains(error(), opset == 11 || opset == 22 ? "no error" : "only 11 to 22"));
  }
}

TEST_CASE_FIXTURE(SmallFile, "a cycle of nodes is refused") {
  fill_node(*graph.add_node(), "Relu", {"y"}, "z");
  graph.mutable_node(0)->set_input(0, "z");
  CHECK(contains(error(), "has a cycle"));
}

TEST_CASE_FIXTURE(SmallFile,
                  "functions that call themselves, or that double at each level, are refused") {
  graph.mutable_node(0)->set_op_type("f0");
  for (int level = 0; level < 30; ++level) {
    onnx::FunctionProto& function = *model.add_functions();
    function.set_name("f" + std::to_string(level));
    function.add_input("in");
    function.add_output("out");
    function.set_doc_string(std::string(10'000, ' '));
    fill_node(*function.add_node(), "f" + std::to_string(level + 1), {"in"}, "half");
    fill_node(*function.add_node(), "f" + std::to_string(level + 1), {"half"}, "out");
  }
  CHECK(contains(error(), "too large"));
  model.mutable_functions(1)->mutable_node(0)->set_op_type("f0");
  CHECK(contains(error(), "cycle of functions"));
}

TEST_CASE_FIXTURE(SmallFile, "a weight that a local function reads is a weight of the model") {
  onnx::FunctionProto& function = *model.add_functions();
  function.set_name("Linear");
  function.add_input("a");
  function.add_input("b");
  function.add_output("c");
  fill_node(*function.add_node(), "MatMul", {"a", "b"}, "c");
  graph.mutable_node(0)->set_op_type("Linear");
  CHECK(read().values("w") == std::vector<float>{0, 0});
}

TEST_CASE_FIXTURE(SmallFile,
                  "a tensor whose shape is wrong or huge is refused before it is allocated") {
  weight.set_dims(0, 1 << 30);
  CHECK(contains(error(), "`w` does not hold as many numbers"));
  weight.add_dims(int64_t{1} << 40);
  CHECK(contains(error(), "`w` is too large"));
  weight.set_dims(0, -2);
  CHECK(contains(error(), "`w` has a negative size"));
}

TEST_CASE_FIXTURE(SmallFile, "external data is read from within the model's folder") {
  const std::array<float, 3> values{1, 2, 3};
  folder.write("model/parts/data", {reinterpret_cast<const char*>(values.data()), sizeof(values)});
  keep_weight_in("parts/data", "4");
  CHECK(read().values("w") == std::vector<float>{2, 3});
  keep_weight_in("parts/data", "8");
  CHECK(contains(error(), "past the end of `parts/data`"));
  keep_weight_in("parts");
  CHECK(contains(error(), "is missing or is not a file"));
}

TEST_CASE_FIXTURE(SmallFile, "many tensors on the same external bytes are refused as overlapping") {
  folder.write("model/data", std::string(8, '\0'));
  keep_weight_in("data");
  for (const char* name : {"a", "b", "c", "d"}) {
    onnx::TensorProto& copy = *graph.add_initializer();
    copy = weight;
    copy.set_name(name);
  }
  CHECK(contains(error(), "overlaps too many other tensors in `data`"));
}

TEST_CASE_FIXTURE(SmallFile, "external data outside the model's folder is refused") {
  const std::string outside = folder.write("model2/data", "12345678");
  CHECK(error() == "no error");
  std::filesystem::create_symlink(outside, folder.path("model/link"));
  std::filesystem::create_directory_symlink(folder.path("model2"), folder.path("model/folder"));
  for (const char* location : {"../model2/data", outside.c_str(), "link", "folder/data"}) {
    keep_weight_in(location);
    CHECK(contains(error(), "outside the model's folder"));
  }
}

TEST_CASE_FIXTURE(SmallFile, "a file that is cut short, missing or over 2 GB is refused") {
  const std::string whole =
      make_disk_file_system()->read_text("tests/reference/imported/resnet.onnx");
  const auto error_of = [](const std::string& path) {
    return mistake_in([&] { OnnxModel::read(path); });
  };
  const std::string path = folder.write("net.onnx", whole.substr(0, whole.size() / 2));
  CHECK(contains(error_of(path), "damaged or cut short"));
  std::filesystem::resize_file(path, uintmax_t{1} << 31);
  CHECK(contains(error_of(path), "at most 2 GB"));
  CHECK(contains(error_of(folder.path()), "is not a file"));
}

}  // namespace edl::test
