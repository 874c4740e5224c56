#include "transport/tcp_link.h"

#include <chrono>
#include <cstring>

#include <doctest/doctest.h>
#include <sys/socket.h>

#include "transport/keys.h"
#include "transport/tcp_port.h"

namespace edl {
namespace {

OutgoingMessage numbered_request(uint64_t number, size_t bytes) {
  Message message{.frames = {HeapAllocator().allocate(bytes)}};
  std::memset(message.frames[0].data(), 0, bytes);
  message.header.set_request(number);
  return {.pieces = to_stream_pieces(std::move(message)), .request_id = number};
}

void set_socket_buffer(const Descriptor& socket, int option, int bytes) {
  REQUIRE(::setsockopt(socket.get(), SOL_SOCKET, option, &bytes, sizeof bytes) == 0);
}

template <typename Turn>
void repeat_until_true(const Turn& turn) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!turn()) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("it never came true");
  }
}

TEST_CASE("a repeat is dropped while the original is in the socket's buffer, and no longer") {
  constexpr size_t tensor_bytes = 60'000;  // The sender's buffer holds it, and the receiver's not.
  const TlsContext context(draw_keys(/*encrypt=*/true));
  HeapAllocator heap;
  const TcpPort port = open_tcp_port("127.0.0.1", {});
  set_socket_buffer(port.socket, SO_RCVBUF, 8'000);
  Descriptor dialled = dial_tcp(port.endpoint);
  set_socket_buffer(dialled, SO_SNDBUF, 200'000);
  Descriptor accepted;
  repeat_until_true([&] { return static_cast<bool>(accepted = accept_tcp(port.socket)); });
  TcpLink sender;
  TcpLink receiver;
  sender.attach(context, std::move(dialled), heap, numbered_request(0, 1));
  receiver.attach(context, std::move(accepted), heap, std::nullopt);

  std::vector<Message> arrived;
  std::vector<Message> answers;
  const auto take_turn = [&] {
    sender.write_some();
    receiver.write_some();
    sender.read_some(answers);
    receiver.read_some(arrived);
    return arrived.empty() ? UINT64_MAX : arrived.back().header.request();
  };
  repeat_until_true([&] { return take_turn() == 0; });

  sender.add(numbered_request(1, tensor_bytes));
  sender.write_some();
  sender.add(numbered_request(1, tensor_bytes));
  sender.add(numbered_request(2, 1));
  repeat_until_true([&] { return take_turn() == 2; });
  CHECK(arrived.size() == 3);

  receiver.add(numbered_request(2, 1));  // Its packet acknowledges all that has arrived.
  repeat_until_true([&] { return take_turn() == 2 && !answers.empty(); });
  sender.add(numbered_request(1, tensor_bytes));
  repeat_until_true([&] { return take_turn() == 1; });
}

}  // namespace
}  // namespace edl
