#pragma once

namespace edl {

/// The whole life of `edl role agent`.
[[noreturn]] void run_agent();

}  // namespace edl
