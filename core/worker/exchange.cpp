// An exchange sends one request from a worker to the parameter server of every shard, and repeats
// it until each has answered. A request is a pull of weights or a push of gradients. A shard's
// `ignored_ticks` counts the timer ticks for which it has stayed silent after a repeat.
#include "core/worker/exchange.h"

#include <algorithm>

namespace edl {
namespace {

bool answers_call(const Message& answer, const Exchange::Call& call) {
  if (call.request.header.has_push()) return answer.header.has_pushed();
  if (!answer.header.has_pulled()) return false;
  const wire::Pulled& pulled = answer.header.pulled();
  // A server that is behind the requested model version has been replaced. The pull stays open for
  // the new server to answer.
  if (pulled.shard_version() < call.request.header.pull().version()) return false;
  if (pulled.result() != wire::Pulled::SERVED) return true;
  return answer.frames.size() == 1 && answer.frames[0].size() == call.answer_bytes;
}

}  // namespace

void Exchange::start(std::vector<Call> calls) {
  EDL_ASSERT(calls.size() == links_.servers.size());
  clear();
  request_ = ++links_.last_request;
  missing_ = calls.size();  // The answers still to come.
  answers_.resize(calls.size());
  int64_t bytes = 0;
  for (size_t shard = 0; shard < calls.size(); ++shard) {
    Call& call = calls[shard];
    call.request.header.set_request(request_);
    bytes += call.request.payload_bytes() + static_cast<int64_t>(call.answer_bytes);
    // A push's first try leaves out any parts of the gradient that this worker already sent during
    // the backward pass. A repeat carries the whole gradient.
    Message first = std::exchange(call.shorter_first_request, std::nullopt).value_or(call.request);
    first.header.set_request(request_);
    links_.outbox.send(links_.servers[shard], std::move(first));
    waiting_.emplace_back(Waiting{.call = std::move(call)});
  }
  retry_.start(links_.outbox.now, bytes);
}

void Exchange::clear() {
  waiting_.clear();
  answers_.clear();
  missing_ = 0;
}

// Called when the shard has a new server.
void Exchange::redirect(size_t shard) {
  if (!is_pending()) return;
  std::optional<Waiting>& waiting = waiting_[shard];
  if (!waiting) return;
  waiting->ignored_ticks.reset();
  const Message& request = waiting->call.request;
  links_.outbox.send(links_.servers[shard], request);
}

bool Exchange::take(Message& answer) {
  if (!is_pending() || answer.header.request() != request_) return false;
  const size_t shard = std::ranges::find(links_.servers, answer.sender()) - links_.servers.begin();
  if (shard == waiting_.size()) return false;
  std::optional<Waiting>& waiting = waiting_[shard];
  if (!waiting) return false;
  if (answer.header.has_retry_later()) {
    waiting->ignored_ticks.reset();
    return true;
  }
  if (!answers_call(answer, waiting->call)) return false;
  waiting.reset();
  answers_[shard] = std::move(answer);
  --missing_;
  return true;
}

void Exchange::tick() {
  if (!is_pending()) return;
  const bool is_retry_due = retry_.expired(links_.outbox.now);
  for (size_t shard = 0; shard < waiting_.size(); ++shard) {
    std::optional<Waiting>& waiting = waiting_[shard];
    if (!waiting) continue;
    if (waiting->ignored_ticks) ++*waiting->ignored_ticks;
    if (!is_retry_due) continue;
    waiting->ignored_ticks = waiting->ignored_ticks.value_or(0);
    links_.outbox.send(links_.servers[shard], waiting->call.request);
  }
}

bool Exchange::is_ignored_by(size_t shard) const {
  if (!is_pending()) return false;
  const std::optional<Waiting>& waiting = waiting_[shard];
  return waiting && waiting->ignored_ticks;
}

int64_t Exchange::ignored_ticks() const {
  int64_t most = 0;
  for (const std::optional<Waiting>& waiting : waiting_) {
    if (waiting) most = std::max(most, waiting->ignored_ticks.value_or(0));
  }
  return most;
}

}  // namespace edl
