// A snapshot of a shard, one parameter server's part of the model, for a checkpoint. Its dense
// weights (`dense_`) go to the master, and its embedding tables (`tables_`) are written to files.
// An `order` is the master's request, and its `serial` numbers the master's attempts to save.
#include "core/server/snapshot_keeper.h"

#include <utility>

#include "core/checkpoint/save.h"

namespace edl {

void SnapshotKeeper::take(const wire::TakeSnapshot& order, Shard& shard, bool is_replica) {
  if (!is_new(order, shard)) return;
  order_ = order;
  was_taken_as_replica_ = is_replica;
  Message& dense = dense_.emplace();
  dense.header.mutable_snapshot()->set_serial(order.serial());
  // The snapshot of the tables is copy-on-write, by row, and training waits once the copies reach a
  // cap. A replica (a server's standby copy) must keep up with its server, so it has no cap. Each
  // row is copied at most once, and the copies are freed with the snapshot.
  tables_ = shard.snapshot(dense, is_replica ? std::optional(INT64_MAX) : std::nullopt);
}

// Answers an order for the held snapshot with `dense_`, and begins to write `tables_`.
void SnapshotKeeper::serve(const Message& order) {
  if (!dense_ || order.header.take_snapshot().serial() != order_.serial()) return;
  if (tables_) save_in_background();
  outbox_.answer(order, *dense_);
}

bool SnapshotKeeper::release(uint64_t serial) {
  if (!dense_ || serial < order_.serial()) return false;
  dense_.reset();
  tables_.reset();
  return true;
}

void SnapshotKeeper::save_in_background() {
  is_saving_ = true;
  // `context` decides whether unchanged files are linked from an older checkpoint, or written anew.
  // `previous_digest` is the hash of the weights that training last saved or resumed from. A
  // replica that took over gives its id, to keep its unfinished files apart from the old server's.
  SaveContext context{.checkpoints_folder = runtime_.plan.checkpoints_folder(),
                      .version = order_.version(),
                      .previous_digest = order_.previous_digest(),
                      .shards = launch_.shards(),
                      .checkpoints_to_keep = order_.keep(),
                      .takeover_node_id = was_taken_as_replica_ ? launch_.self().node() : 0};
  if (order_.has_best_version()) context.best_version = order_.best_version();
  auto result = std::make_shared<wire::ShardStatus>();
  result->set_snapshot_saved(order_.serial());
  // The first lambda runs on another thread, and the second afterwards on this one. `staging` is
  // the unfinished checkpoint's folder, and the receipt describes the written files to the master.
  outbox_.run(
      LongWork::Lane::background,
      [this, result, context, staging = order_.staging(), tables = std::exchange(tables_, {})] {
        try {
          result->set_receipt(
              save_tables(runtime_.files, staging, launch_.self().index(), *tables, context));
        } catch (const IoError& error) {
          result->set_save_error(error.what());
        }
      },
      [this, result] {
        is_saving_ = false;
        last_save_status_ = *result;
        on_save_ended_();
      });
}

}  // namespace edl
