// A running `edl serve`.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tests/e2e/harness.h"
#include "tests/support/http_client.h"

namespace edl::test {

class Served {
 public:
  /// Runs `edl serve LINE` on a free port, and returns once it answers.
  Served(Workspace& edl, const std::string& line);

  [[nodiscard]] Running& command() { return command_; }
  [[nodiscard]] int port() const { return started_.at("port"); }
  /// What --json printed.
  [[nodiscard]] const Json& started() const { return started_; }

  /// Each of these takes a connection of its own.
  [[nodiscard]] HttpReply post(const std::string& body, const char* path = "/predict") const;
  /// Posts each pair of a path and a body while the server is stopped, so that all arrive together.
  /// Each body must fit a socket's buffer.
  [[nodiscard]] std::vector<HttpReply> post_together(
      const std::vector<std::pair<std::string, std::string>>& requests);
  [[nodiscard]] double metric(std::string_view name) const;

  /// Sends SIGTERM, and requires a clean end.
  void stop();

 private:
  Running command_;
  Json started_;
};

/// The body of /predict for these JSON objects.
std::string predict_body(std::span<const std::string> records);
/// The exact answer of /predict, from the lines of `edl predict`'s JSON Lines.
std::string predict_answer(int64_t version, std::span<const std::string> lines);

}  // namespace edl::test
