// Errors that a restart would only repeat, and their conversion to messages for the supervisor,
// the process that starts and restarts the job's other processes.
#pragma once

#include <exception>
#include <stdexcept>

#include "core/base/error.h"
#include "core/protocol/message.h"

namespace edl {

/// Ends the job although the job file and the data are valid: a loss that is not finite, say.
class JobFailure : public std::runtime_error {
 public:
  explicit JobFailure(Diagnostic diagnostic)
      : std::runtime_error(diagnostic.message), diagnostic_(std::move(diagnostic)) {}

  [[nodiscard]] const Diagnostic& diagnostic() const { return diagnostic_; }

 private:
  Diagnostic diagnostic_;
};

wire::Failure to_failure(const Diagnostic& diagnostic);
wire::Failure failure_from(const std::exception_ptr& error);

}  // namespace edl
