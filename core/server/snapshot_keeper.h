#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "core/server/shard.h"

namespace edl {

/// Holds the snapshot of a shard (one parameter server's part of the model) for the checkpoint in
/// progress, and writes its embedding tables. The snapshot is kept until the master releases it, so
/// that a new master, or a promoted replica, can complete the checkpoint. A snapshot's `serial` is
/// the number of the master's attempt to save.
class SnapshotKeeper {
 public:
  /// `launch` holds the settings that this process was started with. `on_save_ended` is called from
  /// the event loop when the tables are written, or could not be.
  SnapshotKeeper(const RuntimeContext& runtime, const wire::Launch& launch, Outbox& outbox,
                 std::function<void()> on_save_ended)
      : runtime_(runtime),
        launch_(launch),
        outbox_(outbox),
        on_save_ended_(std::move(on_save_ended)) {}

  /// An `order` is the master's request for a snapshot. It is new if it is later than the last one
  /// taken, asks for the step that the shard is at, and arrives while no save is running.
  [[nodiscard]] bool is_new(const wire::TakeSnapshot& order, const Shard& shard) const {
    return order.serial() > order_.serial() && order.version() == shard.version() && !is_saving_;
  }

  /// Takes the snapshot, unless the order is not new. A replica holds it without writing it.
  void take(const wire::TakeSnapshot& order, Shard& shard, bool is_replica);
  /// Answers a master's order for the snapshot that is held, and begins to write its tables.
  void serve(const Message& order);

  /// The serial of the snapshot that is held, or 0.
  [[nodiscard]] uint64_t held_serial() const { return dense_ ? order_.serial() : 0; }
  /// Frees the snapshot if its serial is at most `serial`. True if one was freed.
  bool release(uint64_t serial);

  /// Adds the outcome of the last save to `status`.
  void fill_in(wire::ShardStatus& status) const { status.MergeFrom(last_save_status_); }

 private:
  void save_in_background();

  RuntimeContext runtime_;  // The process's job, file system and log.
  const wire::Launch& launch_;
  Outbox& outbox_;
  std::function<void()> on_save_ended_;

  wire::TakeSnapshot order_;
  std::optional<Message> dense_;           // The dense weights and their optimizer state.
  std::shared_ptr<TableSnapshot> tables_;  // Null once the save has begun.
  bool was_taken_as_replica_ = false;
  bool is_saving_ = false;
  wire::ShardStatus last_save_status_;  // Only the fields that describe the last save.
};

}  // namespace edl
