// The connection to an agent: the process that starts and kills a job's processes on a remote host.
#include "transport/launch/agent_link.h"

namespace edl {

std::vector<wire::AgentReport> AgentLink::exchange() {
  std::vector<wire::AgentReport> all;
  for (const std::string& bytes : channel_.exchange()) {
    wire::AgentReport report;
    if (!report.ParseFromString(bytes)) continue;
    has_spoken_ = true;
    has_prepared_ |= report.has_prepared();
    was_terminated_ |= report.terminated();
    all.push_back(std::move(report));
  }
  return all;
}

}  // namespace edl
