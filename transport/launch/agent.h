#pragma once

namespace edl {

/// The main function of `edl role agent`, which starts and kills processes on its host for the
/// supervisor, the process that launches the job.
[[noreturn]] void run_agent();

/// The main function of `edl role pod`: an agent in a Kubernetes pod, which connects to the
/// supervisor.
[[noreturn]] void run_pod_agent();

}  // namespace edl
