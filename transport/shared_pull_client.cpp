// Lets the workers of one host fetch (pull) a server's dense weights over the network only once.
// The server sends the weights to one worker, which publishes them in shared memory. The server
// then tells the other workers to copy them from there. A "whole" pull asks for the weights over
// the network regardless, and is the fallback after a copy has failed. A note is a message of this
// protocol, and `carried` is the header of the pull or answer that the note wraps.
#include "transport/shared_pull_client.h"

#include <utility>

namespace edl {

SharedPullClient::SharedPullClient(uint64_t run, NodeId self, std::string host, Arena& arena,
                                   SocketSend send)
    : run_(run), self_(self), host_(std::move(host)), arena_(arena), send_(std::move(send)) {}

// Returns false if the message is not a pull that can be shared, and so is left to the caller.
bool SharedPullClient::send(NodeId server, const Message& message) {
  if (!message.header.has_pull() || !message.frames.empty()) return false;
  const auto found = servers_.find(server);
  if (found == servers_.end()) return false;
  ServerState& state = found->second;
  const bool is_repeat = message.header.request() == state.pull.request();
  if (!is_repeat && state.whole_pulls_left > 0) --state.whole_pulls_left;
  state.pull = message.header;
  ask(server, state);
  return true;
}

void SharedPullClient::ask(NodeId server, const ServerState& state) {
  wire::SharedPull note;
  note.set_kind(state.whole_pulls_left > 0 ? wire::SharedPull::ASK_WHOLE : wire::SharedPull::ASK);
  note.set_host(host_);
  *note.mutable_carried() = state.pull;
  send_(server, to_message(note, run_, self_));
}

// Handles a server's note, and returns the answer to the pull if the weights have now arrived.
// `serial` numbers the successive versions of the weights. `place` locates them in shared memory.
std::optional<Message> SharedPullClient::take(const wire::SharedPull& note,
                                              const Message& message) {
  const auto found = servers_.find(message.sender());
  if (found == servers_.end()) return std::nullopt;
  auto& [server, state] = *found;
  if (note.serial() > state.published_serial) state.published.reset();

  // Frame 0 is the serialised note, and frame 1 is the weights.
  if (note.kind() == wire::SharedPull::PUBLISH && message.frames.size() == 2) {
    publish(server, state, note.serial(), message.frames[1]);
    return Message{.header = note.carried(), .frames = {message.frames[1]}};
  }
  if (note.kind() != wire::SharedPull::COPY || note.carried().request() != state.pull.request())
    return std::nullopt;
  if (std::optional<Blob> weights = copy_published(note.place(), arena_))
    return Message{.header = note.carried(), .frames = {std::move(*weights)}};
  state.whole_pulls_left = 1 + whole_pulls_after_failure;
  ask(server, state);
  return std::nullopt;
}

// A repeated PUBLISH leaves the first copy in place, since other workers may be reading that copy.
void SharedPullClient::publish(NodeId server, ServerState& state, uint64_t serial,
                               const Blob& weights) {
  if (!state.published) {
    state.published.emplace(arena_, weights);
    state.published_serial = serial;
  }
  wire::SharedPull note;
  note.set_kind(wire::SharedPull::PUBLISHED);
  note.set_serial(state.published_serial);
  if (const std::optional<wire::BlobPlace>& place = state.published->place())
    *note.mutable_place() = *place;
  send_(server, to_message(note, run_, self_));
}

}  // namespace edl
