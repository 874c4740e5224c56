#pragma once

namespace edl {

/// The main function of `edl role agent`.
[[noreturn]] void run_agent();

}  // namespace edl
