#include "remote/link/crypto.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>

#include <memory>

#include "base/failure.h"

namespace warpsight::remote {
namespace {

template <auto Free>
struct Freeing {
  void operator()(auto* object) const { Free(object); }
};
template <typename T, auto Free>
using Owned = std::unique_ptr<T, Freeing<Free>>;

unsigned char* raw_bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

void start_openssl() { OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr); }

std::string random_bytes(std::size_t count) {
  start_openssl();
  std::string bytes(count, '\0');
  if (RAND_bytes(raw_bytes(bytes), static_cast<int>(count)) != 1) fail("the system gives no random numbers");
  return bytes;
}

std::string sha256(std::string_view bytes) {
  start_openssl();
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (EVP_Digest(bytes.data(), bytes.size(), raw_bytes(digest), nullptr, EVP_sha256(), nullptr) != 1)
    fail("OpenSSL has no SHA-256");
  return digest;
}

std::string hex_of(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += std::format("{:02x}", byte);
  return text;
}

bool is_same_secret(std::string_view one, std::string_view other) {
  return one.size() == other.size() && CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

std::string new_identity() {
  start_openssl();
  const Owned<EVP_PKEY, EVP_PKEY_free> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"));
  const Owned<X509, X509_free> certificate(X509_new());
  const Owned<BIO, BIO_free> pem(BIO_new(BIO_s_mem()));
  X509* made = certificate.get();
  const Owned<X509_NAME, X509_NAME_free> name(X509_NAME_new());
  // Only its fingerprint is ever checked. So it names no user or machine, and no wrong clock can make it expire.
  const bool has_worked =
      key && X509_set_version(made, X509_VERSION_3) == 1 && ASN1_INTEGER_set(X509_get_serialNumber(made), 1) == 1 &&
      ASN1_TIME_set_string_X509(X509_getm_notBefore(made), "20000101000000Z") == 1 &&
      ASN1_TIME_set_string_X509(X509_getm_notAfter(made), "99991231235959Z") == 1 &&
      X509_NAME_add_entry_by_txt(name.get(), "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>("warpsight"),
                                 -1, -1, 0) == 1 &&
      X509_set_subject_name(made, name.get()) == 1 && X509_set_issuer_name(made, name.get()) == 1 &&
      X509_set_pubkey(made, key.get()) == 1 && X509_sign(made, key.get(), nullptr) > 0 &&
      PEM_write_bio_X509(pem.get(), made) == 1 &&
      PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  if (!has_worked) fail("OpenSSL cannot make a key");
  char* start = nullptr;
  const long size = BIO_get_mem_data(pem.get(), &start);
  return {start, static_cast<std::size_t>(size)};
}

std::string fingerprint_of(std::string_view pem) {
  start_openssl();
  const Owned<BIO, BIO_free> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  const Owned<X509, X509_free> certificate(PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr));
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (!certificate || X509_digest(certificate.get(), EVP_sha256(), raw_bytes(digest), nullptr) != 1)
    fail("it holds no certificate");
  return hex_of(digest);
}

}  // namespace warpsight::remote
