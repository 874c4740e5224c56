#include "cli/terminal/requirement.h"

#include <doctest/doctest.h>

#include "tests/support/mistake.h"

namespace edl {
namespace {

bool meets_bound(const std::string& text) {
  const std::vector<std::string> names = {"loss", "auc"};
  return Requirement(text, names).is_met_by({{"loss", 0.5}, {"auc", std::nullopt}});
}

}  // namespace

TEST_CASE("each comparison is exact at its bound") {
  for (const char* met : {"loss>=0.5", "loss<=.5", "loss==0.5", "LOSS > 4e-1", "loss<0.6"}) {
    CHECK_MESSAGE(meets_bound(met), met);
  }
  for (const char* unmet : {"loss>0.5", "loss<0.5", "loss==0.4", "loss>=0.6", "loss<=-1"}) {
    CHECK_FALSE_MESSAGE(meets_bound(unmet), unmet);
  }
}

TEST_CASE("an undefined metric meets no requirement") {
  CHECK_FALSE(meets_bound("auc>=0"));
  CHECK_FALSE(meets_bound("auc<=1"));
}

TEST_CASE("a requirement that cannot be read is refused") {
  for (const char* text : {"auc", "auc>=", "auc=>0.9", "auc>=90%", "auc>=nan", "auc>=0,9"}) {
    CHECK(test::contains(test::mistake_in([&] { meets_bound(text); }), "cannot read"));
  }
  CHECK(test::contains(test::mistake_in([] { meets_bound("auk>0"); }), "did you mean `auc`?"));
}

}  // namespace edl
