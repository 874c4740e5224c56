// The master process's event handlers. The master tracks the workers and the parameter servers
// (`shards_`), leaves training or scoring to a coordinator, and reports to the supervisor process.
// `scoring_` spreads evaluations and predictions over the workers.
#include "core/master/master.h"

#include <fmt/core.h>

namespace edl {
namespace {

constexpr Seconds first_minibatch_warning_time{60};

Seconds timeout_of(const Plan& plan) { return Seconds(plan.job.cluster.worker_timeout_seconds); }

}  // namespace

// `launch` is the settings that this process was started with. `make_feed` makes the watcher that
// imports new data files during training.
Master::Master(wire::Launch launch, const RuntimeContext& runtime, FeedFactory make_feed)
    : SupervisedRole(std::move(launch), runtime),
      make_feed_(std::move(make_feed)),
      worker_pool_(outbox(), timeout_of(plan())),
      shards_(outbox(), timeout_of(plan()), plan().model.layout().tables.size()),
      scoring_(plan(), worker_pool_, outbox()),
      event_log_(runtime, this->launch(), outbox()) {}

void Master::handle_start() {
  const CoordinatorContext context{.runtime = runtime(),
                                   .launch = launch(),
                                   .shard_map = shard_map(),
                                   .outbox = outbox(),
                                   .worker_pool = worker_pool_,
                                   .shards = shards_,
                                   .scoring = scoring_,
                                   .event_log = event_log_,
                                   .reports = report_serials_,
                                   .make_feed = make_feed_,
                                   .report_now = [this] { send_report(); }};
  coordinator_ = plan().purpose == Purpose::train ? make_training_coordinator(context)
                                                  : make_scoring_coordinator(context);
  send_report();
}

void Master::update_peers(const std::vector<NodeId>& /*departed*/) {
  connect_to(wire::SERVER);
  shards_.update_peers(nodes(wire::SERVER));
  worker_pool_.update_peers(worker_hosts());
  advance();
}

void Master::handle_tick() {
  worker_pool_.tick();
  shards_.tick();
  coordinator_->tick();
  advance();
  watch_first_minibatch();
  send_report();
}

// A long first minibatch only causes a warning: edl cannot tell a slow model from one that hangs.
void Master::watch_first_minibatch() {
  if (warned_of_first_minibatch_ ||
      worker_pool_.first_minibatch_time() < first_minibatch_warning_time)
    return;
  warned_of_first_minibatch_ = true;
  event_log_.warn(fmt::format(
      "a worker has spent {} s on its first minibatch; unless the model is that slow, look for a "
      "plug-in or a disk that hangs",
      first_minibatch_warning_time.count()));
}

void Master::handle_message(Message message) {
  wire::Envelope& header = message.header;
  if (header.has_worker_status()) {
    // The revision rises whenever the set of active workers changes.
    const uint64_t revision_before = worker_pool_.active_revision();
    if (!worker_pool_.take_status(message.sender(), header.worker_status())) return;
    coordinator_->take_status(message.sender(), header.worker_status());
    if (revision_before != worker_pool_.active_revision()) advance();
  } else if (header.has_shard_status()) {
    // `take_status` is true if the shard has reached a new model version.
    if (shards_.take_status(message.sender(), header.shard_status())) worker_pool_.note_progress();
    coordinator_->advance();
  } else if (header.has_scores()) {
    scoring_.take(message.sender(), std::move(*header.mutable_scores()));
  } else if (header.has_snapshot()) {
    coordinator_->receive_snapshot(message);  // A server's dense state, for a checkpoint.
  } else if (header.has_supervisor_update()) {
    event_log_.take(header.supervisor_update());
    report_serials_.confirm(header.supervisor_update().report_received());
    // A fault has rolled the run back to a checkpoint, so the next one is saved early.
    if (launch().rollback() && header.supervisor_update().faults_size() > 0)
      coordinator_->checkpoint_sooner();
    if (header.supervisor_update().stop()) coordinator_->stop();
    coordinator_->advance();
  }
}

// Moves the job on as far as the latest state allows.
void Master::advance() {
  coordinator_->advance();
  scoring_.advance();
}

void Master::send_report() {
  Message message;
  wire::Report& report = *message.header.mutable_report();
  report.set_serial(report_serials_.next());
  // Asks the supervisor to acknowledge this report if the master is waiting for one to arrive.
  report.set_wants_answer(report_serials_.wants_answer());
  coordinator_->fill_in(report);
  scoring_.fill_in(report);
  const bool is_last =
      report.phase() == wire::Report::FINISHED || report.phase() == wire::Report::STOPPED;
  // The supervisor ends the job on a final report, so the final phase is withheld until one report
  // can carry all the warnings and events that the supervisor has not yet confirmed.
  if (!event_log_.fill_in(report) && is_last) report.set_phase(wire::Report::SAVING);

  // The embedding tables' sizes, and the processes that are silent or stuck and need replacing.
  const std::vector<TableSpec>& tables = plan().model.layout().tables;
  const std::vector<wire::TableSize> sizes = shards_.table_sizes();
  for (size_t table = 0; table < tables.size(); ++table) {
    wire::TableSize& size = *report.add_tables() = sizes[table];
    size.set_name(tables[table].name);
  }
  for (const NodeId node : shards_.lost()) report.add_lost(static_cast<uint64_t>(node));
  for (const NodeId node : worker_pool_.lost()) report.add_lost(static_cast<uint64_t>(node));
  outbox().send(supervisor_node, std::move(message));
}

}  // namespace edl
