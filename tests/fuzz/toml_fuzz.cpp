// A job file, a `--set` and a string of params.
#include "core/config/node.h"
#include "core/config/settings.h"
#include "tests/fuzz/fuzz_target.h"

namespace edl::fuzz {

std::vector<std::string> seeds() {
  return {"seed = 1 # é\n[model]\ndef = \"mlp\\u00e9\"\nparams = {hidden = [2, 0x3], p = 1e-3}\n",
          "[[layer]]\n'a.b'.c = '''x\ny'''\n[[layer]]\nday = 2024-01-31T10:00:00.5+01:00\n",
          "a = [true, -inf, 1_000, 07:32:00, \"\"\"\\\n  x\"\"\"]\r\n", "train.epochs=[1,2]",
          "hidden=[256,128];dtype=\"float32\",act=relu"};
}

void run(std::string_view bytes) {
  try {
    const std::string text = config::to_toml(config::parse_toml(bytes, "job.toml"));
    EDL_ASSERT(config::to_toml(config::parse_toml(text, "job.toml")) == text);
  } catch (const UserError&) {
    config::Node table;
    config::apply_setting(table, bytes, "--set", "");
    config::parse_pairs(config::Node::of_string(std::string(bytes)));
  }
}

}  // namespace edl::fuzz
