// A launch spec tells a new process its role (master, server, worker...) and gives it the plan: the
// resolved job, features and data. It arrives on standard input as two pieces, a `wire::Launch` and
// the plan's text. A piece is a 64-bit length followed by that many bytes.
#include "transport/launch/launch_spec.h"

#include <cerrno>
#include <cstdint>

#include <sys/mman.h>
#include <unistd.h>

namespace edl {
namespace {

constexpr uint64_t max_piece_bytes = uint64_t{1} << 34U;

[[noreturn]] void refuse_launch_spec() {
  throw command_error("`edl role` is started by `edl` itself, and not by hand",
                      "run `edl train JOB`");
}

void read_fully(int descriptor, std::span<char> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::read(descriptor, bytes.data(), bytes.size());
    if (count == 0 || (count < 0 && errno != EINTR)) refuse_launch_spec();
    if (count > 0) bytes = bytes.subspan(count);
  }
}

void write_piece(int descriptor, std::string_view piece) {
  const uint64_t size = piece.size();
  if (!write_all(descriptor, {reinterpret_cast<const char*>(&size), sizeof size}) ||
      !write_all(descriptor, piece)) {
    throw_errno("cannot write", "a launch spec");
  }
}

std::string read_piece(int descriptor) {
  uint64_t size = 0;
  read_fully(descriptor, {reinterpret_cast<char*>(&size), sizeof size});
  if (size > max_piece_bytes) refuse_launch_spec();
  std::string piece(size, '\0');
  read_fully(descriptor, piece);
  return piece;
}

}  // namespace

// The launch spec goes into an anonymous file, so that writing it never waits for the reader.
std::unique_ptr<ChildProcess> start_role(wire::Launch launch, std::string_view serialized_plan,
                                         int output) {
  launch.set_parent_pid(::getpid());
  const Descriptor launch_spec(::memfd_create("edl-launch-spec", MFD_CLOEXEC));
  if (!launch_spec) throw_errno("cannot create", "a launch spec");
  write_piece(launch_spec.get(), launch.SerializeAsString());
  write_piece(launch_spec.get(), serialized_plan);
  ::lseek(launch_spec.get(), 0, SEEK_SET);
  // The last two arguments, the role and its index, are only for people who read `ps`.
  return std::make_unique<ChildProcess>(
      CommandLine{.program = own_executable_path,
                  .argv = {program_invocation_name, "role", kind_name(launch.self().kind()),
                           std::to_string(launch.self().index())}},
      Streams{.input = launch_spec.get(), .output = output, .errors = output});
}

// Watches only a process that holds a shard of the model. `waitpid` reports its death late, because
// the kernel must first free a lot of memory. A hosted shard is a server in a worker's process.
std::optional<ExitWatch> exit_watch_for(const wire::Launch& launch, const ChildProcess& process) {
  const wire::Kind kind = launch.self().kind();
  if (kind != wire::SERVER && kind != wire::REPLICA && !launch.has_hosted_shard()) {
    return std::nullopt;
  }
  return ExitWatch(process.pid());
}

LaunchSpec read_launch_spec(int descriptor) {
  LaunchSpec launch_spec;
  if (::isatty(descriptor) != 0) refuse_launch_spec();
  if (!launch_spec.launch.ParseFromString(read_piece(descriptor))) refuse_launch_spec();
  if (launch_spec.launch.shards() < 1) refuse_launch_spec();
  launch_spec.serialized_plan = read_piece(descriptor);
  return launch_spec;
}

}  // namespace edl
