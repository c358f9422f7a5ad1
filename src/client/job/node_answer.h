#pragma once

#include <functional>

#include "client/job/merger.h"

// What `job-node` prints. A launcher may mix the lines of many nodes, cut long ones, put a label before each, and add a
// banner. So the lines are short, and each says whose it is.
namespace warpsight::job {

// Stands for one run of `job-node`: containers may share a host name.
std::string new_answer_tag();

std::string greeting_line(std::string_view tag, std::string_view node);
std::vector<std::string> answer_lines(std::string_view tag, const Merger& ranks);

// Reads what one command prints, from one node or many.
class AnswerReader {
 public:
  struct Node {
    std::string name;
    std::string text;
    bool is_done = false;
  };

  // Whole answers go to `ranks` at once, and damaged ones count as unread nodes. `name` replaces the one with
  // which a node greets, and members that are only listed have it too: it is the way back to them.
  explicit AnswerReader(Merger& ranks, std::optional<std::string> name = {}) : ranks_(ranks), name_(std::move(name)) {}

  void take(std::string_view output);

  // Those that have greeted, by tag.
  const std::map<std::string, Node, std::less<>>& nodes() const { return nodes_; }
  std::size_t done_count() const { return done_count_; }

 private:
  void take_line(std::string_view line);
  void finish(Node& node, std::string_view size);

  Merger& ranks_;
  std::optional<std::string> name_;
  std::string unfinished_line_;
  std::map<std::string, Node, std::less<>> nodes_;
  std::size_t done_count_ = 0;
};

Unread unread_node(const std::string& node, std::string reason);

}  // namespace warpsight::job
