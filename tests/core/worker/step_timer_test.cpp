#include "core/worker/step_timer.h"

#include <doctest/doctest.h>

namespace edl {

TEST_CASE("the parts of a worker's profile add up to its time, not counting evaluations") {
  Outbox outbox(1, 1, NodeId{2});
  StepTimer timer({}, outbox);
  const std::vector<LayerTime> layers = {
      {.name = "a", .forward_seconds = 1, .backward_seconds = 2}};
  wire::ServerTime server;
  server.set_waited_seconds(5);
  server.set_apply_seconds(3);

  timer.loaded({100, 102});
  timer.trained({103, 107}, layers);
  timer.loaded({107, 109});  // Hides 2 of the 5 seconds that the server waits.
  timer.take_server_time(server);
  timer.trained({116, 120}, layers);
  timer.note_idle(121);
  timer.loaded({131, 133});  // After 10 seconds without a lease.
  timer.trained({133, 137}, layers);
  timer.note_idle(137);
  timer.pause();
  timer.loaded({500, 502});
  timer.report();

  std::map<std::string, double> parts;
  for (const auto& part : outbox.effects.sends.back().second.header.profile().parts()) {
    parts[part.name()] = part.seconds();
  }
  const std::map<std::string, double> expected = {
      {"input", 8},    {"forward a", 3}, {"backward a", 6}, {"checks", 3},
      {"waiting", 13}, {"apply", 3},     {"transfer", 3}};
  CHECK(parts == expected);
}

}  // namespace edl
