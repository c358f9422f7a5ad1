#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/cubin/cubin.h"
#include "core/model/register.h"

namespace warpsight {

// Where ptxas put one word of a PTX register.
struct PhysicalPlace {
  Register holder;
  std::uint32_t byte = 0;                     // 2 for the upper half.
  std::optional<std::uint32_t> local_offset;  // If set, it is in local memory, this far from where `holder` points.
  bool is_absolute = false;                   // Or this far from 0.

  // The form that the register map and the call frame tables share. Null for a class that we do not know.
  static std::optional<PhysicalPlace> decode(std::uint64_t location);

  bool operator==(const PhysicalPlace&) const = default;
};

// DWARF names PTX registers, and .nv_debug_info_reg_sass says where those are at each instruction.
class RegisterMap {
 public:
  explicit RegisterMap(const Cubin& cubin);

  // Just before the instruction at `address` executes. Null where the value is nowhere.
  std::optional<PhysicalPlace> find(const Function& function, CodeAddress address, std::string_view ptx_register,
                                    std::uint32_t word) const;

 private:
  struct Range {
    std::uint32_t word;
    std::uint32_t location;
    std::uint32_t start;
    std::uint32_t end;
  };

  const Cubin& cubin_;
  std::map<std::pair<std::string_view, std::string_view>, std::vector<Range>> ranges_;
};

}  // namespace warpsight
