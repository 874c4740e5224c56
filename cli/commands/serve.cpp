// `edl serve`: answers prediction requests over HTTP, with the model of a checkpoint.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <optional>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <poll.h>

#include "cli/commands/commands.h"
#include "cli/serve/answers.h"
#include "cli/serve/model_service.h"
#include "cli/terminal/formatting.h"
#include "cli/workspace/access_arguments.h"
#include "cli/workspace/served_path.h"
#include "core/base/text.h"
#include "core/s3/s3.h"
#include "transport/http/http_server.h"
#include "transport/launch/signals.h"
#include "transport/machine.h"

namespace edl {
namespace {

constexpr int64_t default_serving_port = 8080;
constexpr int64_t max_serving_threads = 256;
constexpr std::chrono::milliseconds disk_watch_interval{200};
constexpr std::chrono::milliseconds s3_watch_interval{5000};  // Each listing is a paid request.

/// Polls for newer checkpoints on its own thread. No other thread may use the console meanwhile.
class WatchThread {
 public:
  WatchThread(ModelWatcher& watcher, std::chrono::milliseconds interval, ServingMetrics& metrics,
              Console& console)
      : thread_([&, interval] {
          pollfd stop{.fd = stop_.read_fd(), .events = POLLIN};
          while (::poll(&stop, 1, static_cast<int>(interval.count())) <= 0)
            poll_once(watcher, metrics, console);
        }) {}
  ~WatchThread() { stop_.wake(); }

 private:
  static void poll_once(ModelWatcher& watcher, ServingMetrics& metrics, Console& console) {
    const PollResult result = watcher.poll();
    metrics.count_poll(result.swapped, result.warnings.size());
    for (const Diagnostic& warning : result.warnings) console.warn(warning);
    if (!result.swapped) return;
    const std::shared_ptr<const ServedModel> model = watcher.current();
    console.say(fmt::format("serving version {}, from {}", with_commas(model->version),
                            printable(short_path(model->checkpoint))));
  }

  WakePipe stop_;
  std::jthread thread_;
};

/// Returns at the first signal. A second one then ends the process at once.
void await_stop(std::optional<SignalQueue>& signals) {
  pollfd source{.fd = signals->descriptor(), .events = POLLIN};
  while (signals->take().empty()) ::poll(&source, 1, -1);
  signals.reset();
}

class ServeCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    // A mirror is a copy of a run's checkpoints in another folder or in S3.
    std::vector<Argument> arguments = {
        {"PATH", &served_.path, "A run, a job's folder of runs, a checkpoint or a mirror.",
         /*required=*/true},
        {"--host HOST", &host_, "Listen here, instead of 127.0.0.1. Others need a token."},
        {"--port N", &port_, "Listen on this port, instead of 8080. 0 takes any free one."},
        {"--watch", &served_.watches, "Swap in each newer checkpoint, with no request lost."}};
    access_arguments_.add_to(arguments);
    served_.checkpoint_choice.add_to(arguments);
    arguments.insert(
        arguments.end(),
        {{"--layer NAME", &served_.layer, "Answer with this layer's values, such as a tower's."},
         {"--zoo PATH", &served_.zoo, "Where the model's plug-in is, if it has moved."},
         {"--threads N", &threads_, "Answer this many requests at once, instead of one a core."}});
    return arguments;
  }

  int run(Console& console) override {
    if (served_.watches && served_.checkpoint_choice.version) {
      throw command_error("`--watch` and `--model-version` contradict each other", "leave one out");
    }
    const ListenAddress address(host_, port_.value_or(default_serving_port));
    HttpOptions options{.access = access_arguments_.access_to(address), .threads = thread_count()};
    // Listen before the long load, so that a taken port is reported at once. Early clients wait in
    // the socket's backlog.
    Listener listener(address);
    const ListenAddress bound = listener.address();
    const std::unique_ptr<ModelWatcher> watcher = open_served_path(served_, console);
    // `EDL_BUILD` is the version of edl, not of the model.
    ModelService service(*watcher, options.threads, /*release=*/EDL_BUILD);

    allow_many_descriptors();
    // With --json, edl's handlers for these signals would print more JSON after `announce` has.
    std::signal(SIGINT, SIG_DFL);
    std::signal(SIGTERM, SIG_DFL);
    std::optional<SignalQueue> signals(std::in_place, {SIGINT, SIGTERM, SIGHUP});
    std::optional<HttpServer> server(std::in_place, std::move(listener), service,
                                     std::move(options));
    announce(bound, service.model_name(), *watcher->current(), console);
    std::optional<WatchThread> watching;
    if (served_.watches) {
      watching.emplace(*watcher, is_s3(served_.path) ? s3_watch_interval : disk_watch_interval,
                       service.metrics(), console);
    }

    await_stop(signals);
    server.reset();
    return exit_done;
  }

 private:
  [[nodiscard]] size_t thread_count() const {
    if (!threads_) return std::min(usable_cores(), max_serving_threads);
    if (*threads_ >= 1 && *threads_ <= max_serving_threads) return *threads_;
    throw command_error(fmt::format("`--threads` cannot be {}", *threads_),
                        fmt::format("give a number from 1 to {}", max_serving_threads));
  }

  static void announce(const ListenAddress& address, const std::string& name,
                       const ServedModel& model, Console& console) {
    const std::string url = "http://" + address.text();
    if (console.json()) {
      // Print the JSON on one line: the server keeps running, so a reader cannot wait for EOF.
      console.print(compact_json({{"status", "serving"},
                                  {"url", url},
                                  {"port", address.port()},
                                  {"model_name", name},
                                  {"model_version", model.version},
                                  {"checkpoint", model.checkpoint}}) +
                    '\n');
    } else {
      console.print(fmt::format("serving version {} of {} on {}\n", with_commas(model.version),
                                backticked(name), url));
    }
    console.say(fmt::format("post records to {}/predict; Ctrl-C stops the server", url));
  }

  ServedPath served_;  // PATH, and the flags that say what to serve from it.
  std::string host_ = "127.0.0.1";
  std::optional<int64_t> port_;
  std::optional<int64_t> threads_;
  AccessArguments access_arguments_;  // The flags that say who may send requests.
};

}  // namespace

std::unique_ptr<Command> make_serve_command() { return std::make_unique<ServeCommand>(); }

}  // namespace edl
