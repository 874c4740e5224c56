#pragma once

namespace edl {

/// The main function of `edl role agent`.
[[noreturn]] void run_agent();

/// The main function of `edl role pod`: an agent that dials in.
[[noreturn]] void run_pod_agent();

}  // namespace edl
