#include "transport/launch/remote_host.h"

#include <algorithm>

namespace edl {
namespace {

constexpr std::chrono::milliseconds first_host_pause{500};
constexpr std::chrono::milliseconds longest_host_pause{15000};
constexpr int refusals_passed_over = 5;

}  // namespace

HostNews RemoteHost::look() {
  HostNews news{.ended = std::exchange(stillborn_, {})};
  if (!link_ && std::chrono::steady_clock::now() < next_attempt_) return news;
  if (!link_ && !terms_.logins.may_log_in(name_)) return news;
  try {
    if (!link_)
      link_ = std::make_unique<AgentLink>(name_, terms_.access, terms_.timeout, terms_.watch);
    for (const wire::AgentNews& told : link_->exchange()) take(told, news);
    std::optional<Diagnostic> fault = link_->fault();
    if (fault && link_->was_turned_away() && refusals_ < refusals_passed_over) {
      ++refusals_;
      disconnect(news);
    } else if (fault) {
      news.problems.push_back(std::move(*fault));
    }
  } catch (const UserError& error) {
    news.problems = error.diagnostics();
  } catch (const IoError& error) {
    news.problems.push_back({.message = error.what()});
  }
  if (!news.problems.empty()) disconnect(news);
  return news;
}

void RemoteHost::take(const wire::AgentNews& told, HostNews& news) {
  news.terminated |= told.terminated();
  if (told.has_facts() && told.facts().build() != terms_.build) {
    news.problems.push_back({.message = "its `edl` is another build than this one",
                             .hint = terms_.access.advice(name_, 0)});
  } else if (told.has_facts()) {
    facts_ = told.facts();
    news.greeted = true;
    terms_.logins.leave(name_);
    refusals_ = 0;
    prepare();
  } else if (told.has_prepared()) {
    for (const wire::Failure& problem : told.prepared().problems()) {
      news.problems.push_back({.message = problem.message(), .hint = problem.hint()});
    }
    news.became_ready = news.problems.empty();
    if (news.became_ready) pause_ = {};
  } else if (told.has_printed()) {
    const auto log = running_.find(NodeId{told.printed().node()});
    if (log != running_.end()) log->second.append(told.printed().text());
  } else if (const auto log = running_.extract(NodeId{told.ended().node()})) {
    const std::string& words = told.ended().last_words();
    news.ended.emplace_back(
        log.key(), ProcessEnd{.cause = told.ended().cause(),
                              .last_words = words.empty() ? log.mapped().last_words() : words});
  }
}

void RemoteHost::disconnect(HostNews& news) {
  link_.reset();
  terms_.logins.leave(name_);
  facts_.reset();
  news.became_ready = false;
  for (const auto& [node, log] : std::exchange(running_, {})) {
    news.ended.emplace_back(node, ProcessEnd{.cause = "was lost with its host"});
  }
  pause_ = std::clamp(2 * pause_, first_host_pause, longest_host_pause);
  next_attempt_ = std::chrono::steady_clock::now() + pause_;
}

void RemoteHost::prepare() {
  if (!facts_ || !terms_.prepare) return;
  wire::AgentOrder order;
  *order.mutable_prepare() = *terms_.prepare;
  link_->send(order);
}

void RemoteHost::start(const wire::Launch& launch, const std::string& logs_folder) {
  const NodeId node = node_of(launch.self());
  try {
    if (!facts_) throw IoError("its host is lost");
    running_.emplace(node, RoleLog(logs_folder, launch.self()));
    wire::AgentOrder order;
    *order.mutable_start() = launch;
    link_->send(order);
  } catch (const IoError& error) {
    stillborn_.emplace_back(node, ProcessEnd{.cause = "did not start", .last_words = error.what()});
  }
}

void RemoteHost::kill(NodeId node) {
  if (!running_.contains(node)) return;
  wire::AgentOrder order;
  order.set_kill(static_cast<uint64_t>(node));
  link_->send(order);
}

void RemoteHost::set_suspended(bool suspended) {
  wire::AgentOrder order;
  order.set_suspended(suspended);
  if (link_) link_->send(order);
}

void RemoteHost::hang_up() {
  if (link_) link_->hang_up();
}

}  // namespace edl
