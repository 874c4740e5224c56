// Turns diagnostics and exceptions into the protobuf message that reports a failure.
#include "core/runtime/failure.h"

#include <new>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {

wire::Failure to_failure(const Diagnostic& diagnostic) {
  wire::Failure failure;
  failure.set_code(diagnostic.code);
  failure.set_message(diagnostic.message);
  failure.set_hint(diagnostic.hint);
  if (const std::optional<Place>& place = diagnostic.place) {
    const std::string line = place->line > 0 ? fmt::format(":{}", place->line) : "";
    failure.mutable_message()->append(fmt::format(" ({}{})", printable(place->file), line));
  }
  return failure;
}

wire::Failure failure_from(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const JobFailure& fault) {
    return to_failure(fault.diagnostic());
  } catch (const UserError& mistake) {
    wire::Failure failure = to_failure(mistake.diagnostics().at(0));
    failure.set_users_mistake(true);
    return failure;
  } catch (const IoError& trouble) {
    return to_failure({.code = "io_error", .message = trouble.what()});
  } catch (const std::bad_alloc&) {
    return to_failure({.code = "out_of_memory",
                       .message = "out of memory",
                       .hint = "lower `train.minibatch_size` or `cluster.workers`"});
  } catch (const std::exception& other) {
    return to_failure({.code = "exception", .message = printable(other.what())});
  } catch (...) {
    return to_failure({.code = "exception", .message = "an exception of unknown type"});
  }
}

}  // namespace edl
