#pragma once

#include <map>
#include <vector>

#include "core/cubin/type.h"

// The text of Triton's IR, which its cache keeps beside each cubin.
namespace warpsight {

// Empty if either mark is missing.
std::string_view between(std::string_view text, std::string_view before, std::string_view after);

// As the IR or PTX spells it. The IR's integers have no sign, and Triton's are signed unless the user says otherwise.
const Type* type_spelt(std::string_view spelling);

// It points into the text.
class TritonIr {
 public:
  // Each step on the way to a variable's value has that variable's name.
  struct Step {
    std::string_view name;
    std::string_view text;
    std::uint32_t line = 0;
    std::uint32_t column = 0;

    bool gives_block() const { return text.find("tensor<") != std::string_view::npos; }
  };

  explicit TritonIr(std::string_view text);

  const std::vector<Step>& steps() const { return steps_; }
  // Those with a step inside a helper.
  std::vector<std::string_view> names_at_calls() const;

 private:
  std::string_view definition(std::string_view location) const;

  // A location is "#loc7", and the IR defines it as a place, as `"acc"(#loc3)`, or as `callsite(#loc5 at #loc6)`.
  std::map<std::string_view, std::string_view> locations_;
  std::vector<Step> steps_;
};

}  // namespace warpsight
