#pragma once

#include <string_view>

#include "agent/protocol/ranks.h"

// The process's place in a job, as it is now: a program may set its rank itself, and /proc does not show that.
namespace warpsight::agent {

void describe_rank(protocol::RankFacts& facts);

// `ranks` is "3" or "2-5".
bool has_rank(std::string_view ranks);

}  // namespace warpsight::agent
