#include "remote/link/pairings.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/descriptor.h"
#include "base/failure.h"
#include "base/json_text.h"
#include "base/places.h"
#include "base/text.h"
#include "remote/link/crypto.h"

namespace warpsight::remote {
namespace {

namespace fs = std::filesystem;

constexpr int kPairingFormat = 1;
constexpr std::uintmax_t kLargestRecord = 16 << 10;
constexpr std::size_t kLongestName = 64;

fs::path pairing_folder() { return state_folder() / "pairings"; }
fs::path record_path(std::string_view group, const std::string& name) {
  return pairing_folder() / group / (name + ".json");
}

std::int64_t milliseconds_now() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Written under another name first, so that a reader never sees half of it.
void write_private(const fs::path& path, std::string_view text, bool may_replace) {
  std::error_code error;
  fs::create_directories(state_folder(), error);
  for (const fs::path& folder : {pairing_folder(), path.parent_path()}) mkdir(folder.c_str(), S_IRWXU);
  std::string unfinished = path.string() + ".XXXXXX";
  const Descriptor file(mkostemp(unfinished.data(), O_CLOEXEC));
  if (!file) fail_errno("cannot write " + path.string());
  const auto remove_unfinished = [](const std::string* name) { unlink(name->c_str()); };
  const std::unique_ptr<const std::string, decltype(remove_unfinished)> guard(&unfinished);
  write_all(file.get(), bytes_in(text), path.string());
  const auto publish = may_replace ? rename : link;
  if (fsync(file.get()) != 0 || (publish(unfinished.c_str(), path.c_str()) != 0 && errno != EEXIST))
    fail_errno("cannot write " + path.string());
}

// Whoever can write a record, or read the key, can run commands as this user.
std::optional<std::string> read_private(const fs::path& path) {
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0) {
    if (errno == ENOENT) return std::nullopt;
    fail_errno("cannot read " + path.string());
  }
  if (facts.st_uid != geteuid())
    fail("{} belongs to another user; set XDG_STATE_HOME or HOME to your own", path.string());
  if ((facts.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    fail("{} is open to other users; run: chmod -R go= {}", path.string(), shell_quoted(pairing_folder().string()));
  if (std::cmp_greater(facts.st_size, kLargestRecord))
    fail("{} is over the limit of {}; remove it, and pair again", path.string(), size_text(kLargestRecord));
  std::optional<std::string> text = read_text(path);
  if (!text && errno != ENOENT) fail_errno("cannot read " + path.string());
  return text;
}

void write_record(const fs::path& path, const Json& fields) {
  Json record{{"format", kPairingFormat}};
  record.update(fields);
  write_private(path, json_text(record), true);
}

template <typename Read>
auto read_record(const fs::path& path, Read read) -> std::optional<decltype(read(Json()))> {
  const std::optional<std::string> text = read_private(path);
  if (!text) return std::nullopt;
  try {
    const Json record = Json::parse(*text);
    if (const int format = record.at("format"); format != kPairingFormat)
      fail("{} has format {}, and this version reads {}: update warpsight", path.string(), format, kPairingFormat);
    return read(record);
  } catch (const Json::exception& error) {
    fail("{} is damaged ({}); remove it, and pair again", path.string(), error.what());
  }
}

template <typename Find>
auto all_records(std::string_view group, Find find) {
  std::vector<std::string> names;
  std::error_code none_yet;
  for (const fs::directory_entry& entry : fs::directory_iterator(pairing_folder() / group, none_yet)) {
    if (entry.path().extension() == ".json") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  std::vector<typename decltype(find(""))::value_type> records;
  for (const std::string& name : names) {
    if (auto record = find(name)) records.push_back(std::move(*record));
  }
  return records;
}

bool is_host_name(const std::string& name) {
  return !name.empty() && name.size() <= 200 && !name.starts_with('-') && name == printable(name) &&
         name.find_first_of("/ ,") == std::string::npos;
}

struct Invitation {
  fs::path path;
  std::string client_name;
  bool reports_only = false;
  std::int64_t expires_at_ms = 0;
};

std::optional<Invitation> find_invitation(const std::string& digest) {
  const fs::path path = record_path("invitations", digest);
  return read_record(path, [&path](const Json& record) {
    return Invitation{path, record.at("name"), record.at("reports_only"), record.at("expires_at_ms")};
  });
}

}  // namespace

std::string own_identity() {
  const fs::path path = pairing_folder() / "identity.pem";
  if (!read_private(path)) write_private(path, new_identity(), false);
  std::string pem = read_private(path).value_or("");
  try {
    fingerprint_of(pem);
  } catch (const Failure& failure) {
    fail("{} is damaged: {}; remove it, and pair again", path.string(), failure.what());
  }
  return pem;
}

void check_host_name(const std::string& name) {
  if (!is_host_name(name))
    fail("'{}' cannot name a host: it takes up to 200 characters, with no slash, space or comma", name);
}

void remember_host(const PairedHost& host) {
  write_record(record_path("hosts", host.name), {{"address", host.endpoint.text()}, {"fingerprint", host.fingerprint}});
}

std::optional<PairedHost> find_host(const std::string& name) {
  if (!is_host_name(name)) return std::nullopt;
  return read_record(record_path("hosts", name), [&name](const Json& record) {
    return PairedHost{name, Endpoint::parse(record.at("address").get<std::string>()), record.at("fingerprint")};
  });
}

std::vector<PairedHost> paired_hosts() { return all_records("hosts", find_host); }

bool forget_host(const std::string& name) { return is_host_name(name) && fs::remove(record_path("hosts", name)); }

std::optional<PairedClient> find_client(const std::string& fingerprint) {
  return read_record(record_path("clients", fingerprint), [&fingerprint](const Json& record) {
    return PairedClient{record.at("name"), fingerprint, record.at("reports_only"), record.at("paired_at")};
  });
}

std::vector<PairedClient> paired_clients() { return all_records("clients", find_client); }

void revoke_client(const PairedClient& client) { fs::remove(record_path("clients", client.fingerprint)); }

void invite(std::string_view secret, const std::string& client_name, bool reports_only,
            std::chrono::milliseconds life) {
  for (const Invitation& old : all_records("invitations", find_invitation)) {
    if (old.expires_at_ms <= milliseconds_now()) unlink(old.path.c_str());
  }
  write_record(
      record_path("invitations", hex_of(sha256(secret))),
      {{"name", client_name}, {"reports_only", reports_only}, {"expires_at_ms", milliseconds_now() + life.count()}});
}

std::optional<PairedClient> accept_invitation(std::string_view secret, const std::string& fingerprint,
                                              std::string_view client_name) {
  const std::optional<Invitation> invitation = find_invitation(hex_of(sha256(secret)));
  // Of two that come at once, only one can remove it.
  if (!invitation || unlink(invitation->path.c_str()) != 0 || invitation->expires_at_ms <= milliseconds_now())
    return std::nullopt;
  PairedClient client{
      invitation->client_name.empty() ? printable(client_name.substr(0, kLongestName)) : invitation->client_name,
      fingerprint, invitation->reports_only, milliseconds_now() / 1000};
  write_record(record_path("clients", fingerprint),
               {{"name", client.name}, {"reports_only", client.reports_only}, {"paired_at", client.paired_at}});
  return client;
}

}  // namespace warpsight::remote
