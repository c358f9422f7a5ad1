#include <deque>
#include <set>

#include "agent/protocol/ranks.h"
#include "base/text.h"
#include "client/job/host_list.h"
#include "client/job/job_text.h"
#include "client/job/node_answer.h"
#include "client/job/ranges.h"
#include "client/reports/snapshot_folder.h"
#include "core/report/json.h"
#include "support.h"

namespace warpsight::job {
namespace {

using Names = std::vector<std::string>;

std::string any_text_of(std::string_view letters, std::size_t most) {
  std::string text(any_below(most), ' ');
  for (char& letter : text) letter = letters[any_below(letters.size())];
  return text;
}

// Ranks from `first` on, each in one of three real reports.
Merger any_ranks(std::uint32_t first, std::uint32_t count) {
  static const std::array kReports{report_of(*fixture("loop")), report_of(*fixture("slow")),
                                   report_of(*fixture("two"))};
  static const std::array kTexts{report_json(kReports[0]), report_json(kReports[1]), report_json(kReports[2])};
  Merger ranks;
  for (std::uint32_t rank = first; rank < first + count; rank++) {
    const std::size_t which = any_below(kReports.size());
    Rank member;
    member.rank = member.pid = rank;
    ranks.add(signature_of(kReports.at(which)), {member}, kTexts.at(which));
  }
  return ranks;
}

TEST(Hosts, AreReadAsSlurmAndMpiWriteThem) {
  EXPECT_EQ(expand_hosts("a[08-10,3], r[1-2]n[7] a3"), (Names{"a08", "a09", "a10", "a3", "r1n7", "r2n7"}));
  EXPECT_EQ(
      hosts_in_text("\xef\xbb\xbf# rack 1\r\n\r\n a slots=8 max_slots=8 # new\r\nb:4\rc\tslots = 2\nssh://d:22\na"),
      (Names{"a", "b", "c", "ssh://d:22"}));
  EXPECT_EQ(failure_of([] { hosts_in_text("a\r\n\r\nb[3-1]"); }),
            "line 3: '3-1' is not a number, or a range such as 01-16");
  EXPECT_EQ(failure_of([] { hosts_in_text("a 8"); }), "line 1: '8' is not a host; write slots=8 if it is a count");
  EXPECT_TRUE(failure_of([] { expand_hosts("-oProxyCommand"); }).starts_with("'-oProxyCommand' is not a host's name"));
  EXPECT_TRUE(failure_of([] { expand_hosts("[0-999][0-999]"); }).starts_with("there are over 65,536 hosts"));
}

TEST(Hosts, AnyTextGivesPlainNamesOrAFailure) {
  check_property([] {
    const std::string text = any_text_of("ab0011[[]]--,, \n\r#=:$'", 16);
    failure_of([&text] {
      for (const std::string& host : hosts_in_text(text))
        RC_ASSERT(!host.empty() && host.front() != '-' && host.find_first_not_of("ab01-:") == std::string::npos);
    });
  });
}

TEST(Ranges, ReadBack) {
  EXPECT_EQ(rank_ranges({63, 3, 1, 2, 2, 0, 5}), "0-3,5,63");
  EXPECT_EQ(node_ranges({"n9", "n10", "login", "g01", "g02", "x7"}), "g[01-02],login,n[9-10],x7");
  check_property([] {
    std::set<std::string> nodes;
    for (std::size_t left = 1 + any_below(20); left > 0; left--) nodes.insert("n" + any_text_of("0019a", 4));
    const Names read = expand_hosts(node_ranges({nodes.begin(), nodes.end()}));
    RC_ASSERT(std::set(read.begin(), read.end()) == nodes);

    std::set<std::uint32_t> ranks;
    for (std::size_t left = any_below(30); left > 0; left--) ranks.insert(any_below(40));
    const std::string text = rank_ranges({ranks.begin(), ranks.end()});
    for (const std::string_view piece : split(text, ",")) {
      const auto range = protocol::rank_range_in(piece).value_or(protocol::RankRange{99, 99});
      for (std::uint32_t rank = range.first; rank <= range.last; rank++) RC_ASSERT(ranks.erase(rank) == 1U);
    }
    RC_ASSERT(ranks.empty());
  });
}

TEST(NodeAnswers, MergeAlikeHoweverTheirLinesAreMixedAndCut) {
  check_property([] {
    if (any_below(10) > 0) return;  // Each case is slow.
    Merger direct;
    std::vector<std::deque<std::string>> nodes;
    for (std::uint32_t node = 0; node < 3; node++) {
      const Merger ranks = any_ranks(node * 2, 2);
      const Names lines = answer_lines(std::to_string(node), ranks);
      nodes.emplace_back(lines.begin(), lines.end()).push_front(greeting_line(std::to_string(node), "node"));
      direct.add(ranks);
    }
    std::string stream;
    while (!nodes.empty()) {
      std::deque<std::string>& lines = nodes[any_below(nodes.size())];
      RC_ASSERT(lines.front().size() < 1000U);
      stream += lines.front();
      lines.pop_front();
      std::erase_if(nodes, [](const auto& left) { return left.empty(); });
    }
    Merger heard;
    AnswerReader reader(heard);
    for (std::size_t at = 0, size = 0; at < stream.size(); at += size)
      reader.take(std::string_view(stream).substr(at, size = any_below(3000)));
    RC_ASSERT(job_report_json(make_job_report(heard, Coverage::kUnknown)) ==
              job_report_json(make_job_report(direct, Coverage::kUnknown)));
  });
}

TEST(NodeAnswers, DamageCostsOnlyThatNode) {
  check_property([] {
    if (any_below(3) > 0) return;
    Merger ranks = any_ranks(0, 1);
    const Merger::Bin intact = ranks.bins.begin()->second;
    std::string stream = greeting_line("tag", "node");
    for (const std::string& line : answer_lines("tag", any_ranks(1, 1))) stream += line;
    stream[any_below(any_below(2) == 0 ? 400 : stream.size())] = "\n\t\"{]-09 x"[any_below(10)];
    AnswerReader(ranks).take(stream);
    const JobReport report = make_job_report(ranks, Coverage::kUnknown);
    // The damaged node's rank may be in the same group, and be the one that is shown.
    const auto group = std::ranges::find_if(report.groups, [&](const RankGroup& one) {
      return std::ranges::count(one.members, intact.members.front()) == 1;
    });
    RC_ASSERT(group != report.groups.end());
    RC_ASSERT(group->report == report_from_json(intact.sample));
    SourceFiles sources;
    RC_ASSERT(job_report_html(report, sources, false).find(group_heading(*group)) != std::string::npos);
    RC_ASSERT(job_report_text(report, sources, {}).find(group_heading(*group)) != std::string::npos);
  });
}

TEST(SavedReport, WithAStrayLetterIsReadOrRefused) {
  const std::string whole = report_json(report_of(*fixture("two")));
  check_property([&] {
    std::string text = whole;
    text.insert(any_below(text.size()), 1, "  \\\"[]:1"[any_below(8)]);
    const std::string complaint = failure_of([&] { signature_of(report_from_json(text)); });
    RC_ASSERT(complaint == "no failure" || complaint.find("warpsight") != std::string::npos);
  });
}

TEST(SharedFolder, KeepsWhatTheSameJobHasJustSaved) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::path(testing::TempDir()) / std::format("warpsight-job-{}", getpid());
  const DumpPieces pieces = copy_dump(*fixture("load"));
  const auto save = [&](const char* job, std::uint32_t rank, std::uint64_t cap) {
    return save_in_folder(folder, {1, "pod", "", {}, JobPlace{job, rank, 4, "torchrun"}}, pieces, cap).path;
  };
  const std::uint64_t size = fs::file_size(save("earlier", 0, kSnapshotFolderCap));
  const std::set<fs::path> saved{save("now", 0, size), save("now", 1, size), save("now", 2, size)};
  EXPECT_EQ(saved.size(), 3U);
  EXPECT_EQ((std::set<fs::path>{fs::directory_iterator(folder), fs::directory_iterator()}), saved);
  fs::remove_all(folder);
}

}  // namespace
}  // namespace warpsight::job
