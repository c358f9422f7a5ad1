#include "remote/link/tls_link.h"

#include <asio/connect.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/ssl.hpp>
#include <asio/write.hpp>

#include <thread>

#include "base/pipes.h"
#include "remote/link/crypto.h"
#include "remote/link/dialogue.h"
#include "remote/link/pairings.h"

namespace warpsight::remote {
namespace {

using asio::ip::tcp;

asio::ssl::context tls_context() {
  const std::string identity = own_identity();
  asio::ssl::context context(asio::ssl::context::tlsv13);
  std::error_code error;
  if (context.use_certificate(asio::buffer(identity), asio::ssl::context::pem, error) ||
      context.use_private_key(asio::buffer(identity), asio::ssl::context::pem, error))
    fail("pairings/identity.pem in the state folder is damaged ({}); remove it, and pair again", error.message());
  context.set_verify_mode(asio::ssl::verify_peer | asio::ssl::verify_fail_if_no_peer_cert);
  SSL_CTX_set_num_tickets(context.native_handle(), 0);
  return context;
}

std::string leaf_fingerprint(asio::ssl::verify_context& chain) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (X509_digest(X509_STORE_CTX_get0_cert(chain.native_handle()), EVP_sha256(), digest.data(), nullptr) != 1)
    return {};
  return hex_of(as_text(digest));
}

tcp::resolver::results_type resolve(asio::io_context& io, const Endpoint& endpoint) {
  std::error_code error;
  auto addresses =
      tcp::resolver(io).resolve(endpoint.host, std::to_string(endpoint.port), tcp::resolver::numeric_service, error);
  if (error) fail("cannot find the address of {}: {}", endpoint.host, error.message());
  return addresses;
}

}  // namespace

class TlsLink::Tunnel {
 public:
  explicit Tunnel(std::string pin) {
    // The pin stands in for an authority. The handshake still proves that the peer holds the certificate's key.
    tls.set_verify_callback([this, pin = std::move(pin)](bool, asio::ssl::verify_context& chain) {
      peer = leaf_fingerprint(chain);
      return !peer.empty() && peer.starts_with(pin);
    });
  }

  ~Tunnel() { io.stop(); }

  template <typename Start>
  std::error_code finish(Deadline deadline, Start start) {
    std::error_code outcome = asio::error::timed_out;
    start([&outcome](std::error_code error, auto&&...) { outcome = error; });
    io.run_until(deadline);
    io.restart();
    return outcome;
  }

  std::error_code shake_hands(asio::ssl::stream_base::handshake_type side, Deadline deadline) {
    fcntl(tls.next_layer().native_handle(), F_SETFD, FD_CLOEXEC);
    std::error_code gone;  // If the peer has gone, the handshake will report it.
    std::ignore = tls.next_layer().set_option(tcp::no_delay(true), gone);
    return finish(deadline, [&](auto done) { tls.async_handshake(side, done); });
  }

  void open() {
    SocketPair ends;
    plain_.assign({}, fcntl(ends.far.get(), F_DUPFD_CLOEXEC, 0));
    socket = std::move(ends.near);
    pump(tls, plain_, incoming_);
    pump(plain_, tls, outgoing_);
    thread_ = std::jthread([this] { io.run(); });
  }

  asio::io_context io{1};
  asio::ssl::context context = tls_context();
  asio::ssl::stream<tcp::socket> tls{io, context};
  std::string peer;
  std::string address;
  Descriptor socket;

 private:
  using Buffer = std::array<char, SSL3_RT_MAX_PLAIN_LENGTH>;  // One TLS record.

  // The dialogue has its own last message, so a cut stream never passes for a whole one.
  template <typename From, typename To>
  void pump(From& from, To& to, Buffer& buffer) {
    from.async_read_some(asio::buffer(buffer), [this, &from, &to, &buffer](std::error_code error, std::size_t size) {
      if (error) return static_cast<void>(shutdown(to.lowest_layer().native_handle(), SHUT_WR));
      asio::async_write(to, asio::buffer(buffer, size),
                        [this, &from, &to, &buffer](std::error_code failure, std::size_t) {
                          if (!failure) pump(from, to, buffer);
                        });
    });
  }

  asio::local::stream_protocol::socket plain_{io};
  Buffer incoming_{};
  Buffer outgoing_{};
  std::jthread thread_;
};

TlsLink::TlsLink(const Endpoint& monitor, const std::string& pin) : tunnel_(std::make_unique<Tunnel>(pin)) {
  Tunnel& tunnel = *tunnel_;
  tunnel.address = monitor.text();
  const auto addresses = resolve(tunnel.io, monitor);
  const Deadline deadline = Clock::now() + kHandshakeTimeout;
  std::error_code error =
      tunnel.finish(deadline, [&](auto done) { asio::async_connect(tunnel.tls.next_layer(), addresses, done); });
  if (error) {
    fail("cannot reach a monitor at {}: {}; start 'warpsight monitor --listen 0.0.0.0:{}' there, and check firewalls",
         tunnel.address, error.message(), monitor.port);
  }
  error = tunnel.shake_hands(asio::ssl::stream_base::client, deadline);
  if (!tunnel.peer.empty() && !tunnel.peer.starts_with(pin)) {
    fail(
        "the certificate at {} is not the one that 'warpsight pair' pinned: another machine or user answers there, or "
        "its key was replaced; if you expect that, pair again",
        tunnel.address);
  }
  if (error) {
    fail("the TLS 1.3 handshake with {} failed ({}); it is not a warpsight monitor, or one that has too many clients",
         tunnel.address, error.message());
  }
  tunnel.open();
}

TlsLink::TlsLink(Descriptor connection, Deadline deadline) : tunnel_(std::make_unique<Tunnel>("")) {
  tunnel_->tls.next_layer().assign(tcp::v4(), fcntl(connection.get(), F_DUPFD_CLOEXEC, 0));
  if (const std::error_code error = tunnel_->shake_hands(asio::ssl::stream_base::server, deadline))
    fail("no TLS 1.3 handshake with a certificate: {}", error.message());
  tunnel_->open();
}

TlsLink::~TlsLink() = default;

int TlsLink::socket() const { return tunnel_->socket.get(); }
const std::string& TlsLink::peer_fingerprint() const { return tunnel_->peer; }

std::string TlsLink::why_no_greeting() {
  return std::format("the monitor at {} hung up; its standard error says why", tunnel_->address);
}

Listener listen_on(const Endpoint& endpoint) {
  asio::io_context io;
  try {
    tcp::acceptor acceptor(io, resolve(io, endpoint).begin()->endpoint());
    const tcp::endpoint bound = acceptor.local_endpoint();
    return {Descriptor(fcntl(acceptor.native_handle(), F_DUPFD_CLOEXEC, 0)),
            {bound.address().to_string(), bound.port()}};
  } catch (const std::system_error& error) {
    fail("cannot listen on {}: {}; choose another with --listen ADDRESS:PORT", endpoint.text(), error.code().message());
  }
}

std::string peer_address(int connection) {
  tcp::endpoint peer;
  auto size = static_cast<socklen_t>(peer.capacity());
  if (getpeername(connection, peer.data(), &size) != 0) return "a client that has gone";
  return Endpoint{peer.address().to_string(), peer.port()}.text();
}

}  // namespace warpsight::remote
