#pragma once

#include <array>
#include <atomic>

#include "agent/intercept/loaded_object.h"

namespace warpsight::agent {

// Stands for a class with a destructor, which a function returns in memory that its caller gives. Where the address of
// that goes differs between instruction sets, and a copy constructor of our own makes the compiler see to it.
template <std::size_t Words>
struct ReturnedInMemory {
  ReturnedInMemory(const ReturnedInMemory& other) : words(other.words) {}  // NOLINT(modernize-use-equals-default)
  std::array<Address, Words> words;
};

template <typename Signature>
class ImportHook;

// Stands between one library and a C++ function that it calls. The mangled name fixes the parameters, so a release with
// other ones is left alone.
template <typename Result, typename... Parameters>
class ImportHook<Result(Parameters...)> {
 public:
  using Function = Result (*)(Parameters...);

  explicit constexpr ImportHook(const char* name) : name_(name) {}

  // False if `caller` does not call it, or `owner` does not define it.
  bool install(const std::optional<LoadedObject>& caller, const std::optional<LoadedObject>& owner, Function hook) {
    if (!caller || !owner) return false;
    bool is_installed = false;
    caller->for_each_import([&](const LoadedObject::Import& import) {
      if (std::strcmp(import.name, name_) != 0 || is_agents_own(*import.slot)) return;
      // Until its first call, a lazily bound slot leads into the caller itself. A bound one may lead to another's hook.
      void* real = caller->contains(*import.slot) ? owner->find_export(name_) : *import.slot;
      if (real == nullptr) return;
      real_ = reinterpret_cast<Function>(real);
      is_installed |= caller->overwrite(import.slot, reinterpret_cast<void*>(hook));
    });
    return is_installed;
  }

  Result operator()(Parameters... arguments) const { return real_.load()(arguments...); }

 private:
  const char* name_;
  std::atomic<Function> real_ = nullptr;
};

}  // namespace warpsight::agent
