// The bodies of /predict and of /v2's inference, as far as their cells.
#include <map>

#include "cli/serve/infer_request.h"
#include "cli/serve/predict_request.h"
#include "core/base/error.h"
#include "tests/fuzz/fuzz_target.h"

namespace edl::fuzz {
namespace {

/// Copies every cell, so that a view of freed or foreign memory shows under a sanitizer.
class CopyingSink final : public RecordSink {
 public:
  Cell& cell(std::string_view column) override { return cells_[std::string(column)]; }
  void accept(const RecordLocation& location) override {
    EDL_ASSERT(location.record == ++records_);
    for (auto& [name, cell] : cells_) {
      for (const std::string_view text : cell.texts) copy_ = text;
      cell = {};
    }
  }
  void reject(const RecordLocation& /*location*/, RecordError /*record_error*/) override {
    EDL_ASSERT(false);
  }

 private:
  std::map<std::string, Cell> cells_;
  int64_t records_ = 0;
  std::string copy_;
};

}  // namespace

// The first byte says which parser gets the rest. In an inference request a line break ends the
// JSON.
std::vector<std::string> seeds() {
  using namespace std::string_literals;
  return {
      R"(p{"records": [{"a": 1.5, "b": "\u00e9", "c": [1, [null], {"d": true}], "e": {"f": NaN}}, {}]})",
      R"(p{"records": [{"image": "data:image/png;base64,iVBORw0KGgo="}, {"Image": "-_8"}]})",
      R"(i{"id": "7", "inputs": [{"name": "list", "shape": [2, 2], "datatype": "BYTES",)"
      R"("data": [["", "a"], ["b", null]]}, {"name": "image", "shape": [2], "datatype": "BYTES",)"
      R"("data": ["aGk=", ""]}, {"name": "x", "shape": [2], "datatype": "FP32", "data": [0.1, NaN]}],)"
      R"("outputs": [{"name": "prediction", "parameters": {"binary_data": true}}]})",
      R"(i{"parameters": {"binary_data_output": true}, "inputs": [{"name": "a", "shape": [2],)"
      R"("datatype": "BYTES", "parameters": {"binary_data_size": 9}}, {"name": "list",)"
      R"("shape": [2, 1], "datatype": "FP32", "parameters": {"binary_data_size": 8}}]})"
      "\n\1\0\0\0x\0\0\0\0\0\0\xc0\x7f\0\0\x80\x3f"s};
}

void run(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::string_view body = bytes.substr(1);
  CopyingSink sink;
  if (bytes[0] == 'p') {
    read_predict_request(body, {.max_records = 100, .has_image = true}, sink);
    return;
  }
  const std::vector<InputColumn> columns = {{.name = "list", .width = 0},
                                            {.name = "image", .kind = InputColumn::Kind::image}};
  const size_t line_break = body.find('\n');
  const std::string length = std::to_string(line_break + 1);
  const InferRequest request(body, line_break == std::string_view::npos
                                       ? std::nullopt
                                       : std::optional<std::string_view>(length));
  request.read_records(columns, sink);
}

}  // namespace edl::fuzz
