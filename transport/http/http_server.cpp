#include "transport/http/http_server.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <thread>
#include <utility>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "transport/http/connection_loop.h"

namespace edl {

struct HttpServer::State {
  State(HttpService& service, HttpOptions options)
      : shared{.service = service, .options = std::move(options)}, slow_requests(shared.options) {}

  void accept_until_stopped(const Listener& listener);
  void accept_waiting(const Listener& listener);

  HttpShared shared;  // What all the `loops` use.
  /// Requests that the service declines to answer at once, since they would block one of `loops`.
  /// The queue answers them on its own threads.
  SlowQueue slow_requests;
  std::deque<ConnectionLoop> loops;  // Each serves its connections on a thread of its own.
  WakePipe stop;
  std::jthread acceptor;
};

HttpServer::HttpServer(Listener listener, HttpService& service, HttpOptions options)
    : state_(std::make_unique<State>(service, std::move(options))) {
  State& state = *state_;
  for (size_t thread = 0; thread < state.shared.options.threads; ++thread) {
    state.loops.emplace_back(state.shared, state.slow_requests, thread);
  }
  // The thread owns the listening socket, which closes when the thread ends.
  state.acceptor =
      std::jthread([&state, socket = std::move(listener)] { state.accept_until_stopped(socket); });
}

HttpServer::~HttpServer() {
  state_->stop.wake();
  state_->acceptor.join();
  for (ConnectionLoop& loop : state_->loops) loop.drain();
}

void HttpServer::State::accept_until_stopped(const Listener& listener) {
  std::array<pollfd, 2> sources = {
      {{.fd = stop.read_fd(), .events = POLLIN}, {.fd = listener.descriptor(), .events = POLLIN}}};
  while (sources[0].revents == 0) {
    ::poll(sources.data(), sources.size(), -1);
    accept_waiting(listener);
  }
}

void HttpServer::State::accept_waiting(const Listener& listener) {
  const HttpLimits& limits = shared.options.limits;
  for (int accepted = 0; accepted < SOMAXCONN; ++accepted) {
    const int socket =
        ::accept4(listener.descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {
      // When the process is out of file descriptors, the listener stays readable, so without this
      // sleep the `poll` loop would spin.
      if (errno != EAGAIN) std::this_thread::sleep_for(std::chrono::milliseconds(10));
      return;
    }
    size_t open = 0;
    for (const ConnectionLoop& loop : loops) open += loop.connections();
    // Spare connections over the limit let health checks through. A loop refuses all else on them.
    if (open >= limits.connections + limits.spare_connections) {
      ::close(socket);
      continue;
    }
    const int on = 1;
    ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    std::ranges::min_element(loops, {}, &ConnectionLoop::connections)
        ->add(socket, /*is_spare=*/open >= limits.connections);
  }
}

}  // namespace edl
