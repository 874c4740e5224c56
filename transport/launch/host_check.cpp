// Checks that this host can run a job, and imports the job's data into its cache. The launching
// host asks for this with a `Prepare` message. That message holds the plan: the resolved job, its
// fitted features and where its data is.
#include "transport/launch/host_check.h"

#include <sstream>

#include <fmt/core.h>
#include <unistd.h>

#include "core/base/file_system.h"
#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/dataset/prepare.h"
#include "core/job/following.h"
#include "core/job/plan.h"
#include "core/runtime/failure.h"
#include "core/tensor/instruction_set.h"
#include "transport/launch/addresses.h"
#include "transport/launch/child_process.h"
#include "transport/launch/control.h"
#include "transport/machine.h"

namespace edl {
namespace {

void check_instruction_set(const wire::Prepare& /*request*/, HostReadiness& /*readiness*/) {
  instruction_set();  // Throws if `EDL_ISA` is invalid, or names a set that this CPU lacks.
}

void check_route(const wire::Prepare& request, HostReadiness& readiness) {
  const std::string& address = request.supervisor_address();
  readiness.bind_address = own_address_towards(address).value_or("");
  if (const std::optional<std::string> cause =
          why_unreachable(address, request.supervisor_port())) {
    throw JobFailure(
        {.message = fmt::format("it cannot reach the launching host at {}, port {}: {}", address,
                                request.supervisor_port(), *cause),
         .hint = "set `cluster.bind_address` to an address that it can reach, and "
                 "`cluster.port_range` to ports that the firewall lets through"});
  }
}

/// Imports the data into this host's cache, as the launching host did, and points `plan` at it.
void prepare_data(Plan& plan) {
  const PrepareContext context{
      .seed = static_cast<uint64_t>(plan.job.seed),
      .threads = static_cast<int>(usable_cores()),
      .cache_folder = cache_folder(),
      .warn = [](const Diagnostic&) {},  // The launching host has shown the warnings.
      .progress = [](std::string_view, int64_t, int64_t) {}};
  using Use = ReadOptions::Use;
  plan.cache_folder = context.cache_folder;
  if (plan.purpose == Purpose::train && plan.job.data.follow) {
    // Files arrive during training, and a worker imports them when it is given work on them.
    expect_followable(plan.job.data);  // Throws unless the data is a folder or a glob.
  } else if (plan.train.records > 0) {
    // Evaluation may need the training data too: a retrieval model ranks that data's items.
    plan.train = prepare_again(plan.train, Use::train, plan.job.data, plan.features, context);
  }
  if (plan.scoring_data) {
    const Use use = plan.purpose == Purpose::predict ? Use::predict : Use::evaluate;
    plan.scoring_data =
        prepare_again(*plan.scoring_data, use, plan.job.data, plan.features, context);
  }
}

void check_plan(const wire::Prepare& request, HostReadiness& readiness) {
  Plan plan = parse_plan(request.plan());
  check_open_file_limit(plan.job.cluster);
  const std::string& zoo = plan.job.model.zoo;  // A file or folder of model definitions.
  if (plugins_digest(zoo) != request.plugins_digest()) {
    *readiness.prepared.add_problems() = to_failure(
        {.message = fmt::format("the plug-ins at {} are missing or differ", backticked(zoo)),
         .hint = "copy the launching host's to the same path"});
  }
  prepare_data(plan);
  readiness.serialized_plan = serialize_plan(plan);
  const std::string& init_from = plan.job.model.init_from;  // The path of the initial weights.
  // The launching host wrote the run's random id to a file in the run's folder (the control file),
  // so finding the id there proves that both hosts see the same folder.
  readiness.sees_run_folder = !plan.run_folder.empty() &&
                              control_file_has_run_id(plan.run_folder, request.run()) &&
                              (init_from.empty() || make_disk_file_system()->exists(init_from));
}

}  // namespace

std::string build_digest() {
  return fmt::format("{:016x}", hash_text(make_disk_file_system()->read_text(own_executable_path)));
}

std::string plugins_digest(const std::string& zoo) {
  const std::unique_ptr<FileSystem> files = make_disk_file_system();
  std::vector<std::string> paths = {zoo};
  if (!zoo.empty() && files->is_folder(zoo)) {
    paths = files->list(zoo);
    for (std::string& path : paths) path.insert(0, zoo + "/");
  }
  Hasher hasher;
  for (const std::string& path : paths) {
    if (path.ends_with(".so") && files->exists(path)) hasher.add_text(files->read_text(path));
  }
  return hasher.hex();
}

wire::HostInfo host_info() {
  wire::HostInfo info;
  info.set_build(build_digest());
  info.set_cores(usable_cores());
  // The third word of `SSH_CONNECTION` is the address at which ssh reached this host.
  std::string client_address;
  std::string client_port;
  std::istringstream(environment_text("SSH_CONNECTION")) >> client_address >> client_port >>
      *info.mutable_reached_at();
  return info;
}

void check_open_file_limit(const ClusterOptions& cluster) {
  // A link between two processes takes two descriptors at the connecting end and one at the
  // accepting end, or twice as many with shared memory. Under all-reduce, a process has one end of
  // each kind for every worker.
  const int64_t files_per_worker = cluster.is_local() && cluster.shared_memory ? 6 : 3;
  const int64_t link_files = cluster.is_allreduce() ? files_per_worker * cluster.workers
                                                    : 2 * (cluster.workers + cluster.servers);
  constexpr int64_t other_files = 32;
  const int64_t limit = ::sysconf(_SC_OPEN_MAX);
  if (limit < 0 || limit >= link_files + other_files) return;
  refuse_key("cluster.workers",
             fmt::format("with {} a process needs {} open files, and the limit is {}",
                         counted(cluster.workers, "worker"), with_commas(link_files + other_files),
                         with_commas(limit)),
             "use fewer workers, or have the hard limit (`ulimit -Hn`) raised");
}

HostReadiness prepare_host(const wire::Prepare& request) {
  HostReadiness readiness;
  for (const auto check : {check_instruction_set, check_route, check_plan}) {
    try {
      check(request, readiness);
    } catch (const UserError& error) {
      for (const Diagnostic& mistake : error.diagnostics()) {
        *readiness.prepared.add_problems() = to_failure(mistake);
      }
    } catch (...) {
      *readiness.prepared.add_problems() = failure_from(std::current_exception());
    }
  }
  return readiness;
}

}  // namespace edl
