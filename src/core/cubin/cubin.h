#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/elf_sections.h"
#include "core/model/coordinates.h"
#include "core/model/memory.h"

namespace warpsight {

struct Function {
  std::string_view symbol;
  CodeAddress start{};
  std::uint64_t size = 0;
  std::uint32_t section = 0;
  bool is_kernel = false;

  bool contains(CodeAddress address) const { return address - start < size; }

  // An optimised build gives each kernel its own copy of a function that it calls, named "$kernel$function".
  std::string_view mangled_name() const;
};

struct KernelParameters {
  struct Slot {
    std::uint32_t offset = 0;  // From the first parameter.
    std::uint32_t size = 0;
  };
  std::uint32_t bank_offset = 0;
  std::uint32_t size = 0;
  std::vector<Slot> slots;
};

// One relocated image of device code.
class Cubin {
 public:
  explicit Cubin(SharedBytes image);

  // The innermost loaded function that holds the address, or null.
  const Function* function_at(CodeAddress address) const;
  const std::vector<Function>& functions() const { return functions_; }

  // A __device__ or __constant__ variable, by its name as written.
  std::optional<MemoryRange> find_object(std::string_view name) const;

  // The code from the function's start, with the copies of the functions that it calls.
  ByteView code_of(const Function& function) const;

  // Empty if there is no such section.
  ByteView section(std::string_view name) const;

  std::optional<KernelParameters> parameters_of(const Function& kernel) const;

  // The address that the loader puts into constant bank 4, or into an instruction, at `offset`.
  std::optional<std::uint64_t> pointer_in_bank4(std::uint64_t offset) const;
  std::optional<std::uint64_t> pointer_in_code(const Function& function, std::uint64_t offset) const;

  // The string literal whose device address has this low word, if the image proves which it is.
  std::optional<std::string> string_literal_at(std::uint32_t low_word) const;

  // Eight hex digits that do not depend on where the image was loaded.
  std::string fingerprint() const;

  const SharedBytes& image() const { return image_; }

 private:
  std::vector<Elf64_Sym> symbols() const;
  std::optional<std::uint64_t> relocation_at(std::string_view section_name, std::uint64_t offset) const;

  SharedBytes image_;
  ElfSections sections_;
  std::unordered_map<std::string_view, std::uint32_t> section_by_name_;
  std::vector<Function> functions_;  // By start, an enclosing one before those inside it.
};

}  // namespace warpsight
