#include "core/cubin/names.h"

#include <array>
#include <optional>
#include <stdexcept>

#include "base/text.h"

// From libiberty, which most toolchains ship without its header. libstdc++'s own demangler is the same code, but it
// refuses names over 1,024 characters, and many kernels of CUB, Thrust and PyTorch have them.
extern "C" int cplus_demangle_v3_callback(const char* mangled, int options,
                                          void (*receive)(const char*, std::size_t, void*), void* opaque);

namespace warpsight {
namespace {

constexpr int kWithParameters = 1 << 0;
constexpr int kWithQualifiers = 1 << 1;
constexpr int kNoLengthLimit = 1 << 18;

// The demangler's stack grows with its input, and back references can make its output grow exponentially.
constexpr std::size_t kLongestSymbol = 16'384;
constexpr std::size_t kLongestName = 262'144;

std::optional<std::string> demangle(std::string_view symbol, int options) {
  if (symbol.size() > kLongestSymbol) return std::nullopt;
  const auto receive = [](const char* piece, std::size_t length, void* opaque) {
    if (static_cast<std::string*>(opaque)->append(piece, length).size() > kLongestName) throw std::length_error("name");
  };
  std::string name;
  try {
    const int all_options = options | kWithQualifiers | kNoLengthLimit;
    if (cplus_demangle_v3_callback(std::string(symbol).c_str(), all_options, receive, &name) == 0) return std::nullopt;
  } catch (const std::length_error&) {
    return std::nullopt;
  }
  return name;
}

// The length of an operator's name at the start of `text`, if it has an angle bracket that is not a template's.
std::size_t operator_length(std::string_view text) {
  constexpr std::array<std::string_view, 11> kOperators{"<=>", "<<=", ">>=", "->*", "<<", ">>",
                                                        "<=",  ">=",  "->",  "<",   ">"};
  constexpr std::string_view kKeyword = "operator";
  if (!text.starts_with(kKeyword)) return 0;
  for (const std::string_view sign : kOperators) {
    if (text.substr(kKeyword.size()).starts_with(sign)) return kKeyword.size() + sign.size();
  }
  return 0;
}

}  // namespace

std::string demangled_name(std::string_view symbol) {
  std::string name = demangle(symbol, 0).value_or(std::string(symbol));
  // nvcc wraps a static function in a namespace that it names after the file.
  if (const std::size_t end = name.find("::"); name.starts_with("_INTERNAL_") && end != std::string::npos) {
    name.erase(0, end + 2);
  }
  // Numba's tags are a hash of its options, a hundred characters long.
  if (name.find("[abi:v") != std::string::npos) name.erase(name.find("[abi:v"));
  return name;
}

std::vector<std::string> parameter_types(std::string_view symbol) {
  std::string signature = demangle(symbol, kWithParameters).value_or("");
  if (signature.ends_with(") const")) signature.resize(signature.rfind(' '));
  if (!signature.ends_with(')')) return {};
  std::vector<std::string> types;
  std::size_t end = signature.size() - 1;
  int depth = 0;
  for (std::size_t at = end; at-- > 0;) {
    const char c = signature[at];
    if (depth == 0 && (c == ',' || c == '(')) {
      const std::string_view type = trimmed(std::string_view(signature).substr(at + 1, end - at - 1));
      if (!type.empty()) types.emplace(types.begin(), type);
      if (c == '(') return types;
      end = at;
    }
    if (c == ')' || c == '>' || c == '}') depth++;
    if (c == '(' || c == '<' || c == '{') depth--;
  }
  return {};
}

std::string fold_templates(std::string_view name, std::string_view replacement) {
  std::string folded;
  std::string open;  // The brackets that we are inside. Within parentheses, < and > may be comparisons.
  while (!name.empty()) {
    const std::size_t length = std::max<std::size_t>(operator_length(name), 1);
    const char c = name.front();
    if (open.empty() && c != '<') {
      folded += name.substr(0, length);
    } else if (c == '(' || (c == '<' && !open.ends_with('('))) {
      if (open.empty()) folded += replacement;
      open += c;
    } else if ((c == ')' && open.ends_with('(')) || (c == '>' && open.ends_with('<'))) {
      open.pop_back();
    }
    name.remove_prefix(length);
  }
  return folded;
}

bool is_named(std::string_view name, std::string_view wanted) {
  return name == wanted || (name.ends_with(wanted) && name.substr(0, name.size() - wanted.size()).ends_with("::"));
}

}  // namespace warpsight
