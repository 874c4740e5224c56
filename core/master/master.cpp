#include "core/master/master.h"

#include <fmt/core.h>

namespace edl {
namespace {

constexpr Seconds first_minibatch_patience{60};

Seconds timeout_of(const Plan& plan) { return Seconds(plan.job.cluster.worker_timeout_seconds); }

}  // namespace

Master::Master(wire::Launch launch, const Surroundings& around)
    : Member(std::move(launch), around),
      roster_(outbox(), timeout_of(plan())),
      shards_(outbox(), timeout_of(plan()), plan().model.layout().tables.size()),
      scoring_(plan(), roster_, outbox()),
      journal_(around, this->launch(), outbox()) {}

void Master::begin() {
  const MissionContext context{.around = around(),
                               .launch = launch(),
                               .map = shard_map(),
                               .outbox = outbox(),
                               .roster = roster_,
                               .shards = shards_,
                               .scoring = scoring_,
                               .journal = journal_,
                               .report_now = [this] { send_report(); }};
  mission_ = plan().purpose == Purpose::train ? make_training_mission(context)
                                              : make_scoring_mission(context);
}

void Master::meet(const std::vector<NodeId>& /*departed*/) {
  if (shards_.servers().empty()) {
    connect_to(wire::SERVER);
    shards_.meet(nodes(wire::SERVER));
  }
  roster_.meet(nodes(wire::WORKER));
  advance();
}

void Master::each_tick() {
  roster_.tick();
  shards_.tick();
  mission_->tick();
  advance();
  watch_first_minibatch();
  send_report();
}

// Only the user can tell a slow model from one that hangs.
void Master::watch_first_minibatch() {
  if (warned_of_first_minibatch_ || roster_.unjudged_time() < first_minibatch_patience) return;
  warned_of_first_minibatch_ = true;
  journal_.warn(fmt::format(
      "a worker has spent {} s on its first minibatch; unless the model is that slow, look for a "
      "plug-in or a disk that hangs",
      first_minibatch_patience.count()));
}

void Master::read(Message message) {
  wire::Envelope& header = message.header;
  if (header.has_worker_status()) {
    const uint64_t crew = roster_.crew_revision();
    if (!roster_.hear(message.sender(), header.worker_status())) return;
    mission_->hear(message.sender(), header.worker_status());
    if (crew != roster_.crew_revision()) advance();
  } else if (header.has_shard_status()) {
    if (shards_.hear(message.sender(), header.shard_status())) roster_.note_progress();
    mission_->advance();
  } else if (header.has_scores()) {
    scoring_.take(message.sender(), std::move(*header.mutable_scores()));
  } else if (header.has_snapshot()) {
    mission_->take_snapshot(message);
  } else if (header.has_orders()) {
    journal_.take(header.orders());
    if (launch().rollback() && header.orders().faults_size() > 0) mission_->expect_faults();
    if (header.orders().stop()) mission_->stop();
  }
}

void Master::advance() {
  mission_->advance();
  scoring_.advance();
}

void Master::send_report() {
  Message message;
  wire::Report& report = *message.header.mutable_report();
  report.set_serial(++report_serial_);
  mission_->describe(report);
  scoring_.describe(report);
  const bool is_last =
      report.phase() == wire::Report::FINISHED || report.phase() == wire::Report::STOPPED;
  // The supervisor ends the job on a last report, so that waits until it can carry every notice.
  if (!journal_.describe(report) && is_last) report.set_phase(wire::Report::SAVING);

  const std::vector<TableSpec>& tables = plan().model.layout().tables;
  const std::vector<int64_t> rows = shards_.table_rows();
  for (size_t table = 0; table < tables.size(); ++table) {
    wire::TableSize& size = *report.add_tables();
    size.set_name(tables[table].name);
    size.set_rows(rows[table]);
  }
  for (const NodeId node : shards_.lost()) report.add_lost(static_cast<uint64_t>(node));
  for (const NodeId node : roster_.lost()) report.add_lost(static_cast<uint64_t>(node));
  outbox().send(supervisor_node, std::move(message));
}

}  // namespace edl
