// Who may connect between hosts. All processes of a run hold one key pair. With encryption it
// serves both ends of a CURVE handshake, and without it the secret key is a password.
#pragma once

#include <thread>

#include "core/protocol/message.h"

namespace edl {

wire::LinkKeys draw_keys(bool encrypt);

/// For a ZeroMQ socket that is about to bind. Its context needs a Doorkeeper.
void demand_keys(void* socket, const wire::LinkKeys& keys);
/// For one that is about to connect.
void present_keys(void* socket, const wire::LinkKeys& keys);

/// Answers ZeroMQ's questions about who may come in (ZAP). Without it, CURVE would admit anyone who
/// knows the public key. Destroying it shuts the context down.
class Authenticator {
 public:
  Authenticator(void* context, wire::LinkKeys keys);
  ~Authenticator();
  Authenticator(const Authenticator&) = delete;
  Authenticator& operator=(const Authenticator&) = delete;

 private:
  void serve() const;

  void* context_;
  void* socket_;
  wire::LinkKeys keys_;
  std::thread thread_;
};

}  // namespace edl
