#include "transport/launch/login_queue.h"

#include <doctest/doctest.h>

namespace edl {

TEST_CASE("a host whose login has failed waits behind those that have not had their turn") {
  LoginQueue logins(2);
  CHECK(logins.may_log_in("a"));
  CHECK(logins.may_log_in("b"));
  CHECK_FALSE(logins.may_log_in("c"));

  logins.leave("a");

  CHECK_FALSE(logins.may_log_in("a"));
  CHECK(logins.may_log_in("c"));
}

}  // namespace edl
