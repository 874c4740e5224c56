// Lets the workers of one host share one transfer when they pull a parameter server's dense
// weights. The server sends the weights to one worker per host, the publisher, which puts them in
// shared memory and reports their `place` there. Answers to the host's other workers are held until
// those workers can copy from that place. If the publisher is late, they get the weights directly.
// `serial_` rises whenever the weights change, and a `note` is a message of this protocol.
#include "transport/shared_pull_server.h"

#include <algorithm>
#include <utility>

namespace edl {
namespace {

// A publisher is late after a minimum time plus a multiple of its host's recent transfer time.
constexpr Seconds min_publish_timeout{0.2};
constexpr double transfer_time_multiple = 3;
constexpr double first_guess_bytes_per_second = 100e6;

}  // namespace

SharedPullServer::SharedPullServer(uint64_t run, NodeId self, SocketSend send)
    : run_(run), self_(self), send_(std::move(send)) {}

SharedPullServer::Host* SharedPullServer::host_of(NodeId worker) {
  const auto name = host_names_.find(worker);
  return name == host_names_.end() ? nullptr : &hosts_.at(name->second);
}

// Unwraps the pull that `note` carries. If the worker can copy the weights from another worker
// (the kind ASK), `shared_request` keeps the pull's request number, by which `send` recognises an
// answer that may be shared.
Message SharedPullServer::unwrap_pull(NodeId worker, const wire::SharedPull& note) {
  const std::string& host = host_names_.try_emplace(worker, note.host()).first->second;
  std::optional<uint64_t>& request = hosts_[host].workers[worker].shared_request;
  request.reset();
  if (note.kind() == wire::SharedPull::ASK) request = note.carried().request();
  return {.header = note.carried()};
}

// Sends or holds the answer to a pull, whose one frame (data blob) is the weights. Returns false if
// it cannot be shared, and the caller must send it.
bool SharedPullServer::send(NodeId worker, const Message& answer, Instant now) {
  if (!answer.header.has_pulled() || answer.frames.size() != 1) return false;
  const Blob& weights = answer.frames[0];
  Host* host = host_of(worker);
  if (host == nullptr || host->workers.size() < 2 || weights.size() < least_shared_bytes ||
      host->workers.at(worker).shared_request != answer.header.request()) {
    return false;
  }
  if (weights.data() != weights_.data() || weights.size() != weights_.size()) {
    weights_ = weights;
    ++serial_;
  }

  const NodeId publisher = publisher_on(*host, now).value_or(worker);
  Publication& publication = host->workers.at(publisher).publication;
  if (publication.serial == serial_ && publication.place) {
    send_place(worker, answer, publication);
  } else if (publisher == worker) {
    send_to_publish(*host, worker, answer, now);
  } else {
    publication.held_answers[worker] = answer;
  }
  return true;
}

std::optional<NodeId> SharedPullServer::publisher_on(const Host& host, Instant now) const {
  for (const auto& [node, worker] : host.workers) {
    const Publication& publication = worker.publication;
    if (publication.serial == serial_ && (publication.place || now < publication.due)) return node;
  }
  return std::nullopt;
}

void SharedPullServer::send_to_publish(Host& host, NodeId worker, const Message& answer,
                                       Instant now) {
  Publication& publication = host.workers.at(worker).publication;
  if (publication.serial != serial_) {
    release(publication);
    const Seconds guess(static_cast<double>(weights_.size()) / first_guess_bytes_per_second);
    const Seconds timeout =
        min_publish_timeout + (transfer_time_multiple * host.transfer_time.value_or(guess));
    publication = {.serial = serial_, .sent_at = now, .due = now + timeout};
  }
  wire::SharedPull note;
  note.set_kind(wire::SharedPull::PUBLISH);
  note.set_serial(serial_);
  *note.mutable_carried() = answer.header;
  Message message = to_message(note, run_, self_);
  message.frames.push_back(weights_);
  send_(worker, std::move(message));
}

void SharedPullServer::send_place(NodeId worker, const Message& answer,
                                  const Publication& publication) {
  wire::SharedPull note;
  note.set_kind(wire::SharedPull::COPY);
  note.set_serial(publication.serial);
  *note.mutable_carried() = answer.header;
  *note.mutable_place() = publication.place.value();
  send_(worker, to_message(note, run_, self_));
}

void SharedPullServer::take_published(NodeId worker, const wire::SharedPull& note, Instant now) {
  Host* host = host_of(worker);
  if (host == nullptr) return;
  Publication& publication = host->workers.at(worker).publication;
  if (note.serial() != publication.serial || publication.place) return;
  if (note.has_place()) {
    publication.place = note.place();
    // The time is capped at the deadline, so that a frozen worker is not mistaken for a slow link.
    const Seconds taken = std::min(now, publication.due) - publication.sent_at;
    host->transfer_time = std::max(taken, host->transfer_time.value_or(taken) / 2);
  } else {  // The publisher could not share the weights.
    publication.due = std::min(now, publication.due);
  }
  release(publication);
}

// Sends the held answers: with the weights' place if there is one, and else with the weights.
void SharedPullServer::release(Publication& publication) {
  for (auto& [worker, answer] : std::exchange(publication.held_answers, {})) {
    if (publication.place) {
      send_place(worker, answer, publication);
    } else {
      send_(worker, std::move(answer));
    }
  }
}

void SharedPullServer::tick(Instant now) {
  for (auto& [name, host] : hosts_) {
    for (auto& [node, worker] : host.workers) {
      if (now >= worker.publication.due) release(worker.publication);
    }
  }
}

void SharedPullServer::forget(NodeId worker) {
  Host* host = host_of(worker);
  if (host == nullptr) return;
  release(host->workers.at(worker).publication);
  host->workers.erase(worker);
  for (auto& [node, other] : host->workers) other.publication.held_answers.erase(worker);
  if (host->workers.empty()) hosts_.erase(host_names_.at(worker));
  host_names_.erase(worker);
}

}  // namespace edl
