// How commands such as `edl stop` reach a live training run's supervisor, the process that starts
// and watches the others. The run's folder holds a control file with the supervisor's endpoint and
// the run's random id, which every message of the run carries. The endpoint is empty while the run
// is still preparing and has no supervisor.
#include "transport/launch/control.h"

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>

#include <fcntl.h>
#include <fmt/core.h>

#include "core/base/descriptor.h"
#include "core/base/text.h"
#include "transport/machine.h"
#include "transport/random_number.h"
#include "transport/sockets.h"

namespace edl {
namespace {

constexpr Seconds control_timeout{5};
constexpr Seconds control_resend_interval{0.25};

std::string control_path(const std::string& run_folder) { return run_folder + "/control"; }

/// The file holds a Launch message with only its run id and supervisor set.
std::optional<wire::Launch> read_control_file(const std::string& run_folder) {
  const Descriptor file(::open(control_path(run_folder).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) return std::nullopt;
  if (!file && errno == EACCES) {
    throw IoError(fmt::format("only the user who started {} can reach it", backticked(run_folder)));
  }
  std::array<char, 4096> bytes{};
  const ssize_t count = ::read(file.get(), bytes.data(), bytes.size());
  if (count < 0) throw_errno("cannot read", control_path(run_folder));
  wire::Launch address;
  if (!address.ParseFromArray(bytes.data(), static_cast<int>(count))) return std::nullopt;
  const std::string& endpoint = address.supervisor().endpoint();
  if (!endpoint.empty() && !endpoint.starts_with("ipc://@edl-")) return std::nullopt;
  return address;
}

bool awaits_supervisor(const std::optional<wire::Launch>& address) {
  return address && address->has_supervisor() && address->supervisor().endpoint().empty();
}

}  // namespace

ControlFile::ControlFile(const std::string& run_folder, uint64_t run, const std::string& endpoint)
    : path_(control_path(run_folder)) {
  wire::Launch address;
  address.set_run(run);
  address.mutable_supervisor()->set_endpoint(endpoint);
  address.mutable_supervisor()->set_host(host_name());
  const std::string bytes = address.SerializeAsString();

  const std::string partial = path_ + ".partial";
  ::unlink(partial.c_str());
  const Descriptor file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), bytes) || std::rename(partial.c_str(), path_.c_str()) != 0) {
    throw_errno("cannot write", path_);
  }
}

ControlFile::~ControlFile() { ::unlink(path_.c_str()); }

bool control_file_has_run_id(const std::string& run_folder, uint64_t run) {
  try {
    const std::optional<wire::Launch> address = read_control_file(run_folder);
    return address && address->run() == run;
  } catch (const IoError&) {
    return false;
  }
}

bool is_preparing(const std::string& run_folder) {
  return awaits_supervisor(read_control_file(run_folder));
}

std::optional<wire::RunStatus> ask_supervisor(const std::string& run_folder,
                                              const wire::Control& control,
                                              const std::function<bool()>& is_live) {
  // The top bit keeps this id apart from those of the run's processes, which are small numbers.
  const NodeId self{random_number() | (uint64_t{1} << 63U)};
  HeapAllocator heap;
  Sockets sockets(self, heap);
  std::string connected_to;
  auto deadline = std::chrono::steady_clock::now() + control_timeout;
  // The control file is read anew each time: it may be a killed supervisor's, about to be replaced.
  while (std::chrono::steady_clock::now() < deadline) {
    if (!is_live()) return std::nullopt;
    const std::optional<wire::Launch> address = read_control_file(run_folder);
    if (awaits_supervisor(address)) {
      deadline = std::chrono::steady_clock::now() + control_timeout;
    } else if (address && address->has_supervisor()) {
      const wire::Peer& supervisor = address->supervisor();
      if (supervisor.host() != host_name()) {
        throw IoError(fmt::format("{} runs on {}, and can be reached only from there",
                                  backticked(run_folder), backticked(supervisor.host())));
      }
      if (std::exchange(connected_to, supervisor.endpoint()) != supervisor.endpoint()) {
        sockets.connect(supervisor_node, connected_to);
      }
      Message request;
      request.header.set_run(address->run());
      request.header.set_sender(static_cast<uint64_t>(self));
      *request.header.mutable_control() = control;
      sockets.send(supervisor_node, std::move(request));
    }
    sockets.wait({}, connected_to.empty() ? tick_interval : control_resend_interval);
    for (const Message& answer : sockets.receive()) {
      if (answer.header.has_run_status()) return answer.header.run_status();
    }
  }
  throw IoError(
      fmt::format("the supervisor of {} gave no answer in {} s; it may be suspended, or "
                  "belong to another user",
                  backticked(run_folder), control_timeout.count()));
}

}  // namespace edl
