#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "transport/kubernetes/pod_state.h"
#include "transport/kubernetes/pods.h"
#include "transport/kubernetes/supervisor_job.h"
#include "transport/kubernetes/yaml.h"

namespace edl::kubernetes {
namespace {

Json template_with_roles() {
  return Json::parse(R"({"spec": {
    "containers": [
      {"name": "main", "image": "a", "volumeMounts": [{"name": "data", "mountPath": "/data"}]},
      {"name": "supervisor", "image": "b", "volumeMounts": [
        {"name": "runs", "mountPath": "/runs"}, {"name": "scratch", "mountPath": "/runs/scratch"}]},
      {"name": "proxy", "image": "c"}],
    "volumes": [{"name": "data", "nfs": {}}, {"name": "runs", "nfs": {}}, {"name": "scratch"}]}})");
}

TEST_CASE("any job's name gives a DNS label, and different names give different ones") {
  CHECK(name_for_job("census-2") == "edl-census-2");
  CHECK(name_for_job("Census_2").starts_with("edl-census-2-"));
  CHECK(name_for_job("Census_2") != name_for_job("census.2"));
  for (const std::string& name : {std::string("é"), std::string("-"), std::string(200, 'x')}) {
    const std::string label = name_for_job(name);
    CHECK(label.size() <= 31);
    CHECK(label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos);
    CHECK_FALSE(label.ends_with('-'));
  }
}

TEST_CASE("a role gets its own container or the first, the sidecars, and only their volumes") {
  const Json worker = pod_for_role(template_with_roles(), "worker", {}, {"$(HOME)"})["spec"];
  REQUIRE(worker["containers"].size() == 2);
  CHECK(worker["containers"][0]["image"] == "a");
  CHECK(worker["containers"][0]["args"][0] == "$$(HOME)");
  CHECK(worker["containers"][1]["name"] == "proxy");
  CHECK(worker["volumes"].size() == 1);

  const Json supervisor = pod_for_role(template_with_roles(), "supervisor", {}, {})["spec"];
  CHECK(supervisor["containers"][0]["image"] == "b");
  CHECK(supervisor["volumes"].size() == 2);
}

TEST_CASE("a template with a wrong type, or a job without an image, is refused") {
  ClusterOptions cluster;
  CHECK_THROWS_AS(check_template(Json::object(), cluster), UserError);
  cluster.kubernetes.image = "edl";
  CHECK_NOTHROW(check_template(Json::object(), cluster));
  for (const char* text : {R"({"spec": []})", R"({"spec": {"containers": [3]}})",
                           R"({"spec": {"containers": [{"env": {}}]}})"}) {
    CHECK_THROWS_AS(check_template(Json::parse(text), cluster), UserError);
  }
}

TEST_CASE("a run's folder must outlive the supervisor's pod, unless a mirror does") {
  Job job;
  const Json pod_template = template_with_roles();
  const auto objects = [&](const std::string& folder) {
    return supervisor_objects({.job = job, .pod_template = pod_template, .run_folder = folder});
  };
  CHECK_NOTHROW(objects("/runs/first"));
  for (const char* folder : {"/runs2", "/runs/../tmp", "/runs/scratch/first", "/data/first"}) {
    CHECK_THROWS_AS(objects(folder), UserError);
  }
  job.checkpoint.mirror = "s3://bucket/first";
  CHECK_NOTHROW(objects("/tmp/first"));
  job.checkpoint.mirror = "/tmp/mirror";
  CHECK_THROWS_AS(objects(""), UserError);
}

TEST_CASE("YAML quotes the text that it would read as something else") {
  const Json object = Json::parse(
      R"({"a": ["no", "1e3", "", "x: y", "\ud83d\ude00\u2028", "\\ud83d", "p\n  q\n", " p\n"]})");
  CHECK(to_yaml(object) == R"(---
a:
  - "no"
  - "1e3"
  - ""
  - "x: y"
  - "\U0001f600\u2028"
  - "\\ud83d"
  - |
    p
      q
  - " p\n"
)");
}

TEST_CASE("a full quota or a silent API server delays a pod, and a policy refuses it") {
  const std::string start = R"(Error from server (Forbidden): error when creating "STDIN": pods )";
  const std::string errors = start + "\"a\" is forbidden: exceeded quota: small\n" + start +
                             "\"b\" is forbidden: violates PodSecurity\n";
  CHECK(state_of_unmade_pod("a", errors).stage == PodState::Stage::pending);
  CHECK(state_of_unmade_pod("a", errors).cause == "cannot be made yet (exceeded quota: small)");
  CHECK(state_of_unmade_pod("b", errors).stage == PodState::Stage::refused);
  CHECK(state_of_unmade_pod("a", "Unable to connect to the server: EOF\n").stage ==
        PodState::Stage::pending);
}

}  // namespace
}  // namespace edl::kubernetes
