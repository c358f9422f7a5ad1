#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/coordinates.h"
#include "symbols/frame.h"

// What the engine finds, as plain data. The members are the JSON fields, which docs/report.md describes.
namespace warpsight {

struct Group {
  std::uint64_t warps = 0;
  std::uint64_t threads = 0;
  std::optional<std::string> waiting_at;
  bool callers_sampled = false;
  bool callers_known = true;
  Dim3 block_idx;  // The group's first thread.
  Dim3 thread_idx;
  std::vector<Frame> frames;

  bool operator==(const Group&) const = default;
};

struct Kernel {
  std::optional<std::string> name;
  std::optional<std::string> full_name;
  std::optional<std::string> mangled;
  std::uint32_t device = 0;
  std::uint64_t grid_id = 0;
  std::optional<Dim3> grid_dim;
  std::optional<Dim3> block_dim;
  std::vector<Group> groups;

  bool operator==(const Kernel&) const = default;
};

struct Access {
  std::string operation;  // "load", "store" or "atomic"
  std::string space;      // "global", "shared", "local", "constant" or "generic"
  std::optional<std::uint32_t> size;

  bool operator==(const Access&) const = default;
};

struct Assertion {
  std::optional<std::string> text;
  std::optional<std::string> file;
  std::optional<std::uint32_t> line;

  bool operator==(const Assertion&) const = default;
};

struct Argument {
  std::optional<std::string> type;
  std::string value;

  bool operator==(const Argument&) const = default;
};

struct ListedInstruction {
  std::uint64_t offset = 0;
  std::string text;

  bool operator==(const ListedInstruction&) const = default;
};

struct Fault {
  std::string kind;
  std::string reason;
  std::uint32_t device = 0;
  std::optional<std::string> context;
  std::uint64_t warps = 0;
  bool warp_exited = false;
  std::optional<std::string> kernel;
  std::optional<std::string> mangled;
  std::optional<Dim3> block_idx;
  std::optional<Dim3> thread_idx;
  bool thread_is_exact = false;
  std::optional<std::uint64_t> threads;  // How many failed, where each failing thread says so itself.
  std::vector<Frame> frames;
  std::optional<std::string> instruction;
  std::optional<Access> access;
  std::optional<std::string> address;
  std::optional<std::string> page;
  std::optional<Assertion> assertion;
  std::optional<std::vector<Argument>> arguments;
  std::vector<ListedInstruction> disassembly;
  std::vector<std::string> notes;

  bool operator==(const Fault&) const = default;
};

}  // namespace warpsight
