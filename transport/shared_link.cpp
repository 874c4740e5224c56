// A shared-memory link between two processes of one host. Message headers go through ring buffers.
// A frame (a message's binary payload) is not copied: it stays in the sender's shared arena as a
// "loan", until the receiver has dropped its blob (a shared pointer to those bytes) and sent the
// loan's number back.
#include "transport/shared_link.h"

#include <mutex>
#include <vector>

#include <sys/stat.h>

namespace edl {
namespace {

struct RingPair {
  // The training run's id. It detects the memory of an unrelated process that has reused the pid.
  uint64_t run;
  Ring from_offerer;
  Ring to_offerer;
};

RingPair& ring_pair(const Mapping& mapping) {
  return *reinterpret_cast<RingPair*>(mapping.bytes().data());
}

}  // namespace

/// The loans to return, since this process has dropped their blobs. Any thread may drop a blob.
struct SharedLink::FinishedLoans {
  std::mutex mutex;
  std::vector<uint64_t> loans;
};

// One end (the offerer) creates the rings, and sends the other end its pid and file descriptors.
std::unique_ptr<SharedLink> SharedLink::offer(uint64_t run, Arena& arena) {
  if (arena.mapping() == nullptr) return nullptr;
  std::shared_ptr<Mapping> rings = Mapping::create("edl-rings", sizeof(RingPair));
  if (!rings) return nullptr;
  ring_pair(*rings).run = run;
  return std::make_unique<SharedLink>(arena, std::move(rings), /*offered=*/true);
}

std::unique_ptr<SharedLink> SharedLink::accept(uint64_t run, Arena& arena,
                                               const wire::Attach& offer) {
  if (arena.mapping() == nullptr) return nullptr;
  std::shared_ptr<Mapping> rings =
      Mapping::open(offer.pid(), offer.rings(), Mapping::Access::write);
  if (!rings || rings->bytes().size() != sizeof(RingPair) || ring_pair(*rings).run != run) {
    return nullptr;
  }
  auto link = std::make_unique<SharedLink>(arena, std::move(rings), /*offered=*/false);
  return link->finish_attaching(offer) ? std::move(link) : nullptr;
}

SharedLink::SharedLink(Arena& arena, std::shared_ptr<Mapping> rings, bool offered)
    : arena_(arena),
      rings_(std::move(rings)),
      in_(offered ? ring_pair(*rings_).to_offerer : ring_pair(*rings_).from_offerer),
      out_(offered ? ring_pair(*rings_).from_offerer : ring_pair(*rings_).to_offerer),
      finished_loans_(std::make_shared<FinishedLoans>()) {}

wire::Attach SharedLink::introduction(const WakePipe& own_wake_pipe) const {
  // The other end opens these file descriptors through /proc.
  wire::Attach attach;
  attach.set_pid(::getpid());
  attach.set_arena(arena_.mapping()->descriptor());
  attach.set_wake_pipe(own_wake_pipe.write_fd());
  if (rings_->descriptor() >= 0) attach.set_rings(rings_->descriptor());
  return attach;
}

bool SharedLink::finish_attaching(const wire::Attach& other) {
  // The pipe is opened for reading too, so that waking a dead process raises no SIGPIPE.
  Descriptor wake_pipe = open_descriptor_of(other.pid(), other.wake_pipe(), O_RDWR);
  struct stat status{};
  if (!wake_pipe || ::fstat(wake_pipe.get(), &status) != 0 || !S_ISFIFO(status.st_mode))
    return false;
  other_wake_pipe_ = std::move(wake_pipe);
  other_arena_ = Mapping::open(other.pid(), other.arena(), Mapping::Access::read);
  return is_attached();
}

bool SharedLink::send(Message& message) {
  wire::Envelope& header = message.header;
  bool sent = is_attached();
  for (const Blob& blob : message.frames) {
    wire::Frame& frame = *header.add_frames();
    if (blob.empty()) continue;
    const std::optional<size_t> offset = arena_.offset_of(blob);
    sent &= offset.has_value();
    frame.set_size(blob.size());
    frame.set_offset(offset.value_or(0));
    frame.set_loan(++last_loan_);
  }
  if (sent) {
    const std::scoped_lock lock(finished_loans_->mutex);
    header.mutable_returned_loans()->Assign(finished_loans_->loans.begin(),
                                            finished_loans_->loans.end());
    sent = header.SerializeToString(&header_bytes_) && out_.write(header_bytes_);
    if (sent) finished_loans_->loans.clear();
  }
  if (!sent) {
    header.clear_frames();
    header.clear_returned_loans();
    return false;
  }
  for (int i = 0; i < header.frames_size(); ++i) {
    if (header.frames(i).size() > 0) lent_[header.frames(i).loan()] = std::move(message.frames[i]);
  }
  unflushed_ = true;
  return true;
}

void SharedLink::return_loans() {
  {
    const std::scoped_lock lock(finished_loans_->mutex);
    if (finished_loans_->loans.empty()) return;
  }
  Message nothing;
  if (send(nothing)) flush();
}

void SharedLink::flush() {
  if (std::exchange(unflushed_, false) && out_.take_reader_sleeps_flag())
    WakePipe::wake(other_wake_pipe_.get());
}

std::optional<Message> SharedLink::receive() {
  while (is_attached() && in_.read(header_bytes_)) {
    Message message;
    if (!message.header.ParseFromString(header_bytes_)) continue;
    for (const uint64_t loan : message.header.returned_loans()) lent_.erase(loan);
    const bool says_something = message.header.body_case() != wire::Envelope::BODY_NOT_SET;
    if (borrow_frames(message) && says_something) return message;
  }
  return std::nullopt;
}

bool SharedLink::borrow_frames(Message& message) {
  const std::span<std::byte> arena = other_arena_->bytes();
  for (const wire::Frame& frame : message.header.frames()) {
    Blob& blob = message.frames.emplace_back();
    if (frame.size() == 0) continue;
    const bool inside = frame.offset() < arena.size() &&
                        frame.size() <= arena.size() - frame.offset() &&
                        frame.offset() % blob_alignment == 0;
    if (!inside) return false;
    const auto give_back = [mapped = other_arena_, finished = finished_loans_,
                            loan = frame.loan()](std::byte* /*data*/) {
      const std::scoped_lock lock(finished->mutex);
      finished->loans.push_back(loan);
    };
    blob = Blob({&arena[frame.offset()], give_back}, frame.size());
  }
  message.header.clear_frames();
  message.header.clear_returned_loans();
  return true;
}

}  // namespace edl
