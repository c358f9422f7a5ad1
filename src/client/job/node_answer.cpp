#include "client/job/node_answer.h"

#include <random>

#include "base/failure.h"
#include "base/json_text.h"
#include "base/text.h"
#include "client/job/host_list.h"
#include "core/report/json.h"

// The lines are "MARK TAG hello NODE", any number of "MARK TAG part TEXT", and "MARK TAG end SIZE". The parts make up
// an object that lists the members, and then each bin's sample and each ledger, with tabs between.
namespace warpsight::job {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankLedger::Membership, id, rank, times)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankLedger, calls, memberships, seconds_since_call)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Rank, rank, node, pid, file, job, size, launcher, faulted_at,
                                                call_seconds, ledger)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Unread, who, reason)

namespace {

constexpr std::string_view kMark = "warpsight-job ";
constexpr int kAnswerVersion = 1;
constexpr std::size_t kLongestPart = 900;  // srun passes on lines of up to 1,024 bytes whole.
constexpr std::size_t kLongestLine = 1 << 16;
constexpr std::size_t kLargestAnswer = 256 << 20;

std::string marked_line(std::string_view tag, std::string_view kind, std::string_view text) {
  return std::format("{}{} {} {}\n", kMark, tag, kind, text);
}

std::string one_line(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

std::string_view next_piece(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(piece.size() + 1, text.size()));
  return piece;
}

// A ledger that another node has sent is not read again.
Merger ranks_in_answer(std::string_view text, const SharedLedgers& known) {
  const Json list = Json::parse(next_piece(text, '\t'));
  if (list.at("version") != kAnswerVersion) fail("it has another version of warpsight; install the same everywhere");
  Merger ranks;
  ranks.unread = list.at("unread");
  ranks.listed = list.at("listed");
  for (const Json& bin : list.at("bins")) ranks.add(bin.at("signature"), bin.at("members"), next_piece(text, '\t'));
  for (const std::uint64_t key : list.value("ledgers", Json::array())) {
    const std::string_view piece = next_piece(text, '\t');
    if (!known.contains(key)) ranks.ledgers.emplace(key, ledger_from_json(piece));
  }
  return ranks;
}

}  // namespace

std::string new_answer_tag() {
  std::random_device random;
  return std::format("{:08x}{:08x}", random(), random());
}

std::string greeting_line(std::string_view tag, std::string_view node) { return marked_line(tag, "hello", node); }

std::vector<std::string> answer_lines(std::string_view tag, const Merger& ranks) {
  Json list{{"version", kAnswerVersion}, {"unread", ranks.unread}, {"listed", ranks.listed}, {"bins", Json::array()}};
  std::string samples;
  for (const auto& [signature, bin] : ranks.bins) {
    list["bins"].push_back({{"signature", signature}, {"members", bin.members}});
    samples += "\t" + one_line(Json::parse(bin.sample));
  }
  for (const auto& [key, ledger] : ranks.ledgers) {
    list["ledgers"].push_back(key);
    samples += "\t" + ledger_json(ledger);
  }
  const std::string text = one_line(list) + samples;
  std::vector<std::string> lines;
  for (std::size_t at = 0; at < text.size(); at += kLongestPart)
    lines.push_back(marked_line(tag, "part", std::string_view(text).substr(at, kLongestPart)));
  lines.push_back(marked_line(tag, "end", std::to_string(text.size())));
  return lines;
}

void AnswerReader::take(std::string_view output) {
  for (std::size_t end = 0; (end = output.find('\n')) != std::string_view::npos; output.remove_prefix(end + 1)) {
    take_line(unfinished_line_.append(output.substr(0, end)));
    unfinished_line_.clear();
  }
  if (unfinished_line_.size() < kLongestLine) unfinished_line_ += output;
}

void AnswerReader::take_line(std::string_view line) {
  const std::size_t mark = line.find(kMark);
  if (mark == std::string_view::npos) return;
  line = line.substr(0, line.find_last_not_of('\r') + 1).substr(mark + kMark.size());
  const std::string_view tag = next_piece(line, ' ');
  const std::string_view kind = next_piece(line, ' ');
  if (kind == "hello" && nodes_.size() < kMostHosts)
    nodes_.try_emplace(std::string(tag), Node{name_.value_or(std::string(line)), ""});
  const auto found = nodes_.find(tag);
  if (found == nodes_.end() || found->second.is_done) return;
  Node& node = found->second;
  if (kind == "part") node.text += line;
  if (kind == "end" || node.text.size() > kLargestAnswer) finish(node, line);
}

void AnswerReader::finish(Node& node, std::string_view size) {
  const std::string text = std::exchange(node.text, {});
  node.is_done = true;
  done_count_++;
  try {
    if (text.size() > kLargestAnswer) fail("its answer is over {}, which is the limit", size_text(kLargestAnswer));
    if (size != std::to_string(text.size())) fail("part of its answer was lost on the way");
    Merger ranks = ranks_in_answer(text, ranks_.ledgers);
    for (Rank& member : ranks.listed) member.node = node.name;
    ranks_.add(std::move(ranks));
  } catch (const Json::exception&) {
    ranks_.unread.push_back(unread_node(node.name, "its answer was damaged on the way"));
  } catch (const Failure& failure) {
    ranks_.unread.push_back(unread_node(node.name, failure.what()));
  }
}

Unread unread_node(const std::string& node, std::string reason) {
  Unread unread{{}, std::move(reason)};
  unread.who.node = node;
  return unread;
}

}  // namespace warpsight::job
