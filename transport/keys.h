// Authentication of links between hosts. All processes of a run hold one key pair. With encryption
// it serves both ends of a CURVE handshake, and without it the secret key is a password.
#pragma once

#include <thread>

#include "core/protocol/message.h"

namespace edl {

wire::LinkKeys draw_keys(bool encrypt);

/// Makes a ZeroMQ socket require the keys. Call before binding. Its context needs an Authenticator.
void demand_keys(void* socket, const wire::LinkKeys& keys);
/// Makes a ZeroMQ socket authenticate with the keys. Call it before connecting.
void present_keys(void* socket, const wire::LinkKeys& keys);

/// Answers ZeroMQ's authentication requests (ZAP). Without it, CURVE would admit anyone who knows
/// the public key. Destroying it shuts the context down.
class Authenticator {
 public:
  Authenticator(void* context, wire::LinkKeys keys);
  ~Authenticator();

 private:
  void serve() const;

  void* context_;
  void* socket_;
  wire::LinkKeys keys_;
  std::thread thread_;
};

}  // namespace edl
