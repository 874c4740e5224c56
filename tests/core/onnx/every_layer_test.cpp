#include <doctest/doctest.h>

#include "core/base/file_system.h"
#include "core/layers/layers.h"

namespace edl {

TEST_CASE("ONNX Runtime is made to run every built-in layer") {
  const std::string graph = make_disk_file_system()->read_text("tests/ecosystem/every_layer.toml");
  for (const LayerKind& kind : built_in_layers()) {
    CAPTURE(kind.name);
    const bool is_run = graph.find("type = \"" + kind.name + '"') != std::string::npos ||
                        graph.find("activation = \"" + kind.name + '"') != std::string::npos;
    CHECK(is_run);
  }
}

}  // namespace edl
