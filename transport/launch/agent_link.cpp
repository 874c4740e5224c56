// The connection to an agent: the process that starts and kills a job's processes on a remote host.
#include "transport/launch/agent_link.h"

namespace edl {

std::vector<wire::AgentReport> AgentLink::exchange() {
  std::vector<wire::AgentReport> reports;
  for (const std::string& bytes : channel_.exchange()) {
    wire::AgentReport report;
    if (!report.ParseFromString(bytes)) continue;
    has_spoken_ = true;
    has_prepared_ |= report.has_prepared();  // It has checked its host and readied its data.
    was_terminated_ |= report.terminated();  // It has received SIGTERM.
    reports.push_back(std::move(report));
  }
  return reports;
}

}  // namespace edl
