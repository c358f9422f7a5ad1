#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/failure.h"

namespace warpsight::expr {

// A mistake at one place in a line that the user typed.
class Mistake : public Failure {
 public:
  Mistake(std::string_view text, std::size_t position, const std::string& problem)
      : Failure(problem), text_(std::make_shared<std::string>(text)), position_(position) {}

  const std::string& text() const { return *text_; }
  std::size_t position() const { return position_; }

 private:
  std::shared_ptr<std::string> text_;  // An exception must be safe to copy.
  std::size_t position_;
};

struct Token {
  enum class Kind : std::uint8_t { kEnd, kName, kDollar, kNumber, kCharacter, kSign };

  Kind kind{};
  std::string_view text;
  std::size_t position = 0;
};

// The last token is kEnd. A name keeps its namespaces.
std::vector<Token> tokenize(std::string_view text);

}  // namespace warpsight::expr
