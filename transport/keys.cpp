#include "transport/keys.h"

#include <array>
#include <cerrno>
#include <string>
#include <vector>

#include <zmq.h>

namespace edl {
namespace {

constexpr std::string_view zap_domain = "edl";
constexpr size_t key_bytes = 32;
constexpr size_t z85_key_bytes = 40;

void set_text_option(void* socket, int option, std::string_view text) {
  if (zmq_setsockopt(socket, option, text.data(), text.size()) != 0) {
    throw_errno("cannot secure", "a socket");
  }
}

void switch_option_on(void* socket, int option) {
  const int on = 1;
  set_text_option(socket, option, {reinterpret_cast<const char*>(&on), sizeof on});
}

/// Compares in constant time.
bool same_secret(std::string_view given, std::string_view secret) {
  if (given.size() != secret.size()) return false;
  unsigned difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) {
    difference |= static_cast<unsigned char>(given[i] ^ secret[i]);
  }
  return difference == 0;
}

/// A ZAP request is: version, id, domain, address, identity, mechanism, and the credentials.
bool admits(const std::vector<std::string>& request, const wire::LinkKeys& keys) {
  constexpr size_t mechanism = 5;
  if (!keys.encrypt()) {
    return request.size() == mechanism + 3 && request[mechanism] == "PLAIN" &&
           same_secret(request.back(), keys.secret_key());
  }
  std::string public_key(key_bytes, '\0');
  zmq_z85_decode(reinterpret_cast<uint8_t*>(public_key.data()), keys.public_key().c_str());
  return request.size() == mechanism + 2 && request[mechanism] == "CURVE" &&
         same_secret(request.back(), public_key);
}

/// Returns no parts once the context has been shut down.
std::vector<std::string> receive_zap_request(void* socket) {
  std::vector<std::string> parts;
  std::array<char, 256> part{};
  for (int more = 1; more != 0;) {
    const int size = zmq_recv(socket, part.data(), part.size(), 0);
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return {};
    parts.emplace_back(part.data(), std::min<size_t>(size, part.size()));
    size_t length = sizeof more;
    zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &length);
  }
  return parts;
}

}  // namespace

wire::LinkKeys draw_keys(bool encrypt) {
  std::array<char, z85_key_bytes + 1> public_key{};
  std::array<char, z85_key_bytes + 1> secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0) {
    throw IoError("this system's ZeroMQ was built without CURVE, which links between hosts need");
  }
  wire::LinkKeys keys;
  keys.set_public_key(public_key.data());
  keys.set_secret_key(secret_key.data());
  keys.set_encrypt(encrypt);
  return keys;
}

void demand_keys(void* socket, const wire::LinkKeys& keys) {
  set_text_option(socket, ZMQ_ZAP_DOMAIN, zap_domain);
  switch_option_on(socket, keys.encrypt() ? ZMQ_CURVE_SERVER : ZMQ_PLAIN_SERVER);
  if (keys.encrypt()) set_text_option(socket, ZMQ_CURVE_SECRETKEY, keys.secret_key());
}

void present_keys(void* socket, const wire::LinkKeys& keys) {
  if (keys.encrypt()) {
    set_text_option(socket, ZMQ_CURVE_SERVERKEY, keys.public_key());
    set_text_option(socket, ZMQ_CURVE_PUBLICKEY, keys.public_key());
    set_text_option(socket, ZMQ_CURVE_SECRETKEY, keys.secret_key());
  } else {
    set_text_option(socket, ZMQ_PLAIN_USERNAME, zap_domain);
    set_text_option(socket, ZMQ_PLAIN_PASSWORD, keys.secret_key());
  }
}

Authenticator::Authenticator(void* context, wire::LinkKeys keys)
    : context_(context), socket_(zmq_socket(context, ZMQ_REP)), keys_(std::move(keys)) {
  if (socket_ == nullptr || zmq_bind(socket_, "inproc://zeromq.zap.01") != 0) {
    zmq_close(socket_);
    throw_errno("cannot guard", "a socket");
  }
  thread_ = std::thread([this] { serve(); });
}

Authenticator::~Authenticator() {
  zmq_ctx_shutdown(context_);
  thread_.join();
  zmq_close(socket_);
}

void Authenticator::serve() const {
  for (auto request = receive_zap_request(socket_); request.size() > 1;
       request = receive_zap_request(socket_)) {
    // A ZAP reply is: version, id, status code, status text, user and metadata.
    const std::array<std::string, 6> reply = {"1.0", request[1],
                                              admits(request, keys_) ? "200" : "400"};
    for (const std::string& part : reply) {
      const int flags = &part == &reply.back() ? 0 : ZMQ_SNDMORE;
      while (zmq_send(socket_, part.data(), part.size(), flags) < 0 && errno == EINTR) {
      }
    }
  }
}

}  // namespace edl
