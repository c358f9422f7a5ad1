#include "remote/monitor/web_page.h"

#include <httplib.h>

#include <thread>

#include "base/numbers.h"
#include "core/render/html_markup.h"
#include "remote/link/crypto.h"
#include "remote/monitor/history.h"
#include "remote/monitor/own_command.h"

namespace warpsight::monitor {
namespace {

using httplib::Request;
using httplib::Response;

#include "page_assets.inc"

constexpr std::size_t kMostRequests = 64;
constexpr std::chrono::seconds kRequestTimeout{3};
constexpr std::chrono::seconds kLongestWait{50};

void refuse(Response& response, int status, const std::string& why) {
  response.status = status;
  response.set_content(why, "text/plain; charset=utf-8");
}

// A report that fails may still have the host's stacks, and says itself what is missing.
void answer_with_report(Response& response, const Command& words) {
  const CommandResult result = run_own_command(words);
  if (result.output.empty()) return refuse(response, httplib::Conflict_409, result.complaint);
  response.set_content(result.output, "text/html; charset=utf-8");
}

Command report_command(Command words, const Request& request, const std::vector<std::string>& source_maps) {
  const bool is_thorough = request.has_param("thorough");
  if (is_thorough && words.front() == "report") words.insert(words.begin() + 1, "--exact");
  if (is_thorough) words.insert(words.end(), {"--full", "--timeout=100s"});
  for (const std::string& mapping : source_maps) words.push_back("--source-map=" + mapping);
  words.emplace_back("--html=-");
  return words;
}

void set_limits(httplib::Server& server) {
  server.new_task_queue = [] { return new httplib::ThreadPool(1, kMostRequests, kMostRequests); };
  // httplib polls a connection that is kept alive.
  server.set_keep_alive_max_count(1).set_keep_alive_timeout(kRequestTimeout.count());
  server.set_read_timeout(kRequestTimeout).set_write_timeout(kRequestTimeout).set_payload_max_length(1024);
  // Its own choice, SO_REUSEPORT, would let two listen on one port.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_default_headers({{"Content-Security-Policy",
                               "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src "
                               "'self'; img-src data:; frame-ancestors 'none'"},
                              {"X-Content-Type-Options", "nosniff"},
                              {"Referrer-Policy", "no-referrer"},
                              {"Cache-Control", "no-store"}});
}

void add_assets(httplib::Server& server) {
  for (const auto& [name, text] : kPageFiles) {
    const bool is_style = name.ends_with(".css");
    const std::string content = std::string(is_style ? html_style() : "").append(text);
    const std::string type = std::format("text/{}; charset=utf-8", is_style                ? "css"
                                                                   : name.ends_with(".js") ? "javascript"
                                                                                           : "html");
    server.Get(name == "index.html" ? "/" : std::format("/{}", name),
               [content, type](const Request&, Response& response) { response.set_content(content, type); });
  }
}

// In a header and not a cookie, which a browser would send to every other user's port on this machine too.
void demand_token(httplib::Server& server, const std::string& token) {
  server.set_pre_routing_handler([wanted = "Bearer " + token](const Request& request, Response& response) {
    if (!request.path.starts_with("/api/") || remote::is_same_secret(request.get_header_value("Authorization"), wanted))
      return httplib::Server::HandlerResponse::Unhandled;
    refuse(response, httplib::Unauthorized_401,
           "This page needs its token. Open the whole address that 'warpsight monitor' printed; running it again shows "
           "it.");
    return httplib::Server::HandlerResponse::Handled;
  });
}

void add_routes(httplib::Server& server, Board& board, const Watcher& watcher, const std::vector<std::string>& maps) {
  server.Get("/api/state", [&board](const Request& request, Response& response) {
    const auto known = leading_number<std::uint64_t>(request.get_param_value("after"));
    response.set_content(board.await_change(known, Clock::now() + kLongestWait), "application/json");
  });
  server.Post("/api/refresh", [&watcher](const Request&, Response&) { watcher.look_soon(); });
  server.Post(R"(/api/processes/(\d{1,9})/report)", [maps](const Request& request, Response& response) {
    answer_with_report(response, report_command({"report", request.matches[1]}, request, maps));
  });
  server.Post(R"(/api/jobs/([\w.:@-]{1,96})/report)", [maps](const Request& request, Response& response) {
    answer_with_report(response, report_command({"job", "report", "--job=" + request.matches[1].str()}, request, maps));
  });
  server.Post(R"(/api/processes/(\d{1,9})/release)", [&board](const Request& request, Response& response) {
    const CommandResult result = run_own_command({"release", request.matches[1]});
    if (!result.has_succeeded) return refuse(response, httplib::Conflict_409, result.complaint);
    board.note_release(leading_number<std::int32_t>(request.matches[1].str()));
    response.set_content(result.output, "text/plain; charset=utf-8");
  });
  server.Post(R"(/api/notices/(\d{1,9})/report)", [&board, maps](const Request& request, Response& response) {
    const std::optional<Notice> notice = board.notice(leading_number<std::uint64_t>(request.matches[1].str()));
    if (!notice || !notice->snapshot) return refuse(response, httplib::NotFound_404, "There is no snapshot of it.");
    answer_with_report(response,
                       report_command({"report", std::filesystem::absolute(*notice->snapshot)}, request, maps));
  });
  server.Post(R"(/api/notices/(?:(\d{1,9})/)?dismiss)", [&board](const Request& request, Response&) {
    for (const Notice& notice : board.dismiss(parse_number<std::uint64_t>(request.matches[1].str())))
      remember_dismissal(notice);
  });
}

}  // namespace

WebPage::WebPage(const remote::Endpoint& endpoint, Board& board, const Watcher& watcher,
                 const std::vector<std::string>& source_maps) {
  if (!endpoint.is_loopback()) {
    fail(
        "the page has no TLS, so --web takes only a loopback address; from elsewhere use 'ssh -L {0}:localhost:{0} "
        "HOST'",
        endpoint.port);
  }
  const std::string token = remote::hex_of(remote::random_bytes(16));
  auto server = std::make_unique<httplib::Server>();
  set_limits(*server);
  demand_token(*server, token);
  add_assets(*server);
  add_routes(*server, board, watcher, source_maps);
  const int port = endpoint.port == 0                                   ? server->bind_to_any_port(endpoint.host)
                   : server->bind_to_port(endpoint.host, endpoint.port) ? endpoint.port
                                                                        : -1;
  if (port < 0)
    fail("cannot serve the page on {}: {}; choose another port with --web, or --web off", endpoint.text(),
         error_text(errno));
  address_ = std::format("http://{}/#token={}",
                         remote::Endpoint{endpoint.host, static_cast<std::uint16_t>(port)}.text(), token);
  std::thread([server = std::move(server)] { server->listen_after_bind(); }).detach();
}

}  // namespace warpsight::monitor
