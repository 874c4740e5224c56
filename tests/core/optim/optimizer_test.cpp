#include "core/optim/optimizer.h"

#include <array>

#include <doctest/doctest.h>

#include "core/optim/kinds.h"
#include "tests/core/optim/optimizer_fixture.h"
#include "tests/support/mistake.h"

namespace edl {
namespace {

using test::optimization_of;

constexpr const char* model_optimizer = R"(
name = "sgd"
learning_rate = 0.02
momentum = 0.9
clip_norm = 5
schedule = { name = "steps", step_size = 10 }
embedding = { name = "adagrad", learning_rate = 0.5 }
)";

}  // namespace

TEST_CASE("by default the optimizer is Adam at 0.001") {
  const Optimization read = optimization_of("");
  CHECK(read.dense.name == "adam");
  CHECK(read.dense.learning_rate(500, 1000) == 0.001F);
  CHECK(read.tables.optimizer == read.dense.optimizer);
  CHECK_FALSE(read.clip_norm);
}

TEST_CASE("the job's keys override the model's, in inner tables too") {
  const Optimization read =
      optimization_of("name = 'SGD'\nlearning_rate = 1\nschedule.gamma = 0.5\nembedding.eps = 0.25",
                      model_optimizer);
  CHECK(read.resolved.find("momentum")->real == 0.9);
  CHECK(read.clip_norm == 5);
  CHECK(read.dense.learning_rate(10, 100) == 0.5F);
  CHECK(read.tables.name == "adagrad");
  CHECK(read.tables.learning_rate(10, 100) == 0.25F);
  CHECK(config::find_dotted(read.resolved, "embedding.eps")->real == 0.25);
}

TEST_CASE("the model's keys are dropped when the job names another optimizer or schedule") {
  const Optimization adam = optimization_of("name = 'Adam'", model_optimizer);
  CHECK(adam.dense.learning_rate(50, 100) == 0.001F);
  CHECK(adam.tables.name == "adam");
  CHECK_FALSE(adam.clip_norm);

  const Optimization cosine = optimization_of("schedule.name = 'cosine'", model_optimizer);
  CHECK(cosine.dense.learning_rate(50, 100) == doctest::Approx(0.01));
}

TEST_CASE("the tables' optimizer takes the keys that it omits from the dense optimizer") {
  const Optimization read = optimization_of(
      "name = 'sgd'\nmomentum = 0.5\nschedule.warmup_steps = 4\n"
      "[embedding]\nlearning_rate = 2\nschedule = { warmup_steps = 2 }");
  CHECK(read.tables.optimizer->state_variables().at(0).name == "momentum_buffer");
  CHECK(read.tables.learning_rate(0, 10) == 1);
  CHECK(read.dense.learning_rate(0, 10) == 0.00025F);
}

TEST_CASE("the resolved table reads back as itself, with or without the model's") {
  std::vector<std::string> jobs = {"", "embedding.name = 'sgd'", "schedule.name = 'cosine'",
                                   "embedding.schedule = { name = 'steps', step_size = 2 }"};
  for (const OptimizerKind& kind : optimizer_kinds()) {
    jobs.push_back("name = '" + std::string(kind.name) + "'");
  }
  for (const std::string& job : jobs) {
    const std::string resolved = config::to_toml(optimization_of(job, model_optimizer).resolved);
    CHECK(config::to_toml(optimization_of(resolved, model_optimizer).resolved) == resolved);
    CHECK(config::to_toml(optimization_of(resolved).resolved) == resolved);
  }
}

TEST_CASE("the job's milestones replace the model's step size") {
  const Optimization read = optimization_of("schedule.milestones = [3]", model_optimizer);
  CHECK(read.dense.learning_rate(2, 100) == 0.02F);
  CHECK(read.dense.learning_rate(50, 100) == 0.002F);
}

TEST_CASE("only a cosine without an end of its own depends on the job's length") {
  CHECK_FALSE(optimization_of("", model_optimizer).depends_on_job_length());
  CHECK(optimization_of("schedule.name = 'cosine'").depends_on_job_length());
  CHECK(optimization_of("embedding.schedule.name = 'cosine'").depends_on_job_length());

  const Optimization bounded =
      optimization_of("schedule = { name = 'cosine', total_steps = 10, final_factor = 0.5 }");
  CHECK_FALSE(bounded.depends_on_job_length());
  CHECK(bounded.dense.learning_rate(25, 30) == 0.0005F);
}

TEST_CASE("a cosine job that ends within its warm-up only warms up") {
  const Optimization read =
      optimization_of("learning_rate = 1\nschedule = { name = 'cosine', warmup_steps = 8 }");
  CHECK(read.dense.learning_rate(3, 4) == 0.5F);
  CHECK(read.dense.learning_rate(7, 8) == 1);
}

TEST_CASE("a mistake in [optimizer] is named at its line, with a next step") {
  const std::vector<std::array<std::string, 2>> mistakes = {
      {"name = 'adan'", "did you mean `adam`?"},
      {"name = 3", "must be a string"},
      {"learning_rte = 1", "did you mean `learning_rate`?"},
      {"lr = 1", "did you mean `learning_rate`?"},
      {"learning_rate = -1", "learning_rate"},
      {"learning_rate = 1e60", "learning_rate"},
      {"momentum = 0.9", "set `optimizer.name` to one of `sgd`, `rmsprop`"},
      {"betas = [0.9]", "takes two numbers"},
      {"betas = [0.9, 1.0]", "betas"},
      {"eps = 0", "eps"},
      {"clip_norm = 0", "clip_norm"},
      {"nesterov = true\nname = 'sgd'", "needs momentum"},
      {"dampening = 0.5\nname = 'sgd'", "does nothing without momentum"},
      {"schedule = 'cosine'", "must be a table"},
      {"schedule.name = 'cosin'", "did you mean `cosine`?"},
      {"schedule.name = 'steps'", "exactly one of"},
      {"schedule.gamma = 0.5", "set `optimizer.schedule.name` to `steps`"},
      {"schedule = { name = 'cosine', total_steps = 5, warmup_steps = 5 }", "more than 5"},
      {"embedding = 1", "must be a table"},
      {"embedding.clip_norm = 1", "belongs in [optimizer]"},
      {"embedding.name = 'lion'", "in [optimizer.embedding]"},
  };
  for (const auto& mistake : mistakes) {
    const std::string message = test::mistake_in([&] { optimization_of(mistake[0]); });
    INFO(mistake[0], "\n", message);
    CHECK(test::contains(message, mistake[1]));
    CHECK(test::contains(message, "job.toml:1:"));
  }
}

TEST_CASE("an optimizer that is not a table is reported, and the result is still usable") {
  Problems problems;
  const Optimization read = read_optimization(config::Node::of_string("sgd"), {}, problems);
  CHECK(problems.errors.size() == 1);
  CHECK(read.dense.optimizer != nullptr);
}

}  // namespace edl
