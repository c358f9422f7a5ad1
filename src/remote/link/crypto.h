#pragma once

#include <string>
#include <string_view>

namespace warpsight::remote {

// Call it before any other use of OpenSSL. Its settings file is not read: the path of that is fixed when OpenSSL is
// built, and the two sides must not come to differ by it.
void start_openssl();

std::string random_bytes(std::size_t count);
std::string sha256(std::string_view bytes);
std::string hex_of(std::string_view bytes);
// Takes the same time wherever they differ.
bool is_same_secret(std::string_view one, std::string_view other);

// A new private key and its self-signed certificate, as PEM.
std::string new_identity();

// The SHA-256 of the certificate in `pem`, in hex.
std::string fingerprint_of(std::string_view pem);

}  // namespace warpsight::remote
