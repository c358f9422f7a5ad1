#include "agent/check/kernel_facts.h"

#include <mutex>
#include <string_view>

#include "agent/support/handle_map.h"
#include "agent/support/spin_lock.h"

// From libiberty. It allocates nothing, and refuses a name so long that it would take much of the stack.
extern "C" int cplus_demangle_v3_callback(const char* mangled, int options,
                                          void (*receive)(const char*, std::size_t, void*), void* opaque);

namespace warpsight::agent {
namespace {

using protocol::FloatType;

constinit SpinLock lock;
constinit HandleMap<KernelFacts, 4096> known;
constinit std::uint32_t known_epoch = 0;

std::uint8_t traits_of(const char* name) {
  const auto has_any = [name](std::initializer_list<const char*> parts) {
    return std::ranges::any_of(parts, [name](const char* part) { return strcasestr(name, part) != nullptr; });
  };
  return (has_any({"fill", "full", "where", "mask", "tril", "triu", "softmax", "attention", "fmha", "flash"})
              ? kMakesMasks
              : 0) |
         (has_any({"non_finite_check_and_unscale", "amp_update_scale"}) ? kIsLossScaler : 0) |
         (has_any({"nccl"}) ? kIsCollective : 0) |
         (has_any({"2at6native"}) && has_any({"elementwise_kernel"}) ? kIsElementwise : 0);
}

FloatType pointee_of(std::string_view type) {
  constexpr std::array<std::pair<std::string_view, FloatType>, 6> kTypes{{{"float", FloatType::kFloat32},
                                                                          {"float4", FloatType::kFloat32},
                                                                          {"double", FloatType::kFloat64},
                                                                          {"__half", FloatType::kFloat16},
                                                                          {"__half2", FloatType::kFloat16},
                                                                          {"__nv_bfloat16", FloatType::kBfloat16}}};
  for (const auto& [name, pointee] : kTypes) {
    if (!type.starts_with(name)) continue;
    const std::string_view rest(type.data() + name.size(), type.size() - name.size());
    if (rest == "*" || rest == " const*" || rest == " volatile*") return pointee;
  }
  return FloatType::kNone;
}

// The parameters are in the last brackets of the demangled name, so they are read from the end.
void read_pointees(const char* mangled, std::span<KernelFacts::Parameter> parameters) {
  constexpr int kWithParametersAndQualifiers = 3;
  struct Text {
    std::array<char, 4096> letters;
    std::size_t size;
  } text{};
  const auto receive = [](const char* piece, std::size_t size, void* data) {
    auto& [letters, used] = *static_cast<Text*>(data);
    if (used + size <= letters.size()) std::memcpy(&letters[used], piece, size);
    used += size;
  };
  if (cplus_demangle_v3_callback(mangled, kWithParametersAndQualifiers, receive, &text) == 0 || text.size == 0 ||
      text.size > text.letters.size() || text.letters[text.size - 1] != ')')
    return;
  std::size_t left = parameters.size();
  std::size_t end = text.size - 1;
  for (std::size_t at = end, depth = 1; depth > 0 && left > 0 && at-- > 0;) {
    const char letter = text.letters[at];
    depth += letter == ')' || letter == '>' ? 1 : letter == '(' || letter == '<' ? -1 : 0;
    if (depth > 1 || (depth == 1 && letter != ',')) continue;
    const std::size_t start = at + (letter == ',' ? 2 : 1);
    parameters[--left].pointee = pointee_of({&text.letters[start], end - start});
    end = at;
    if ((depth == 0) == (left == 0)) continue;
    // The name and the driver disagree on how many there are.
    for (KernelFacts::Parameter& parameter : parameters) parameter.pointee = FloatType::kNone;
  }
}

KernelFacts learn_about(Address function) {
  KernelFacts facts{};
  std::array<ParameterPlace, facts.parameters.size()> places{};
  const KernelLayout layout = ask_for_layout(function, places);
  if (layout.name == nullptr) return facts;
  facts.traits = traits_of(layout.name);
  facts.knows_parameters = layout.is_known && layout.count <= places.size();
  if (!facts.knows_parameters) return facts;
  for (std::size_t index = 0; index < layout.count; index++) facts.parameters[index].place = places[index];
  facts.count = static_cast<std::uint8_t>(layout.count);
  read_pointees(layout.name, std::span(facts.parameters).first(facts.count));
  return facts;
}

void forget_all() {
  known.erase_if([](const KernelFacts&) { return true; });
}

KernelFacts facts_of_kernel(Address function) {
  {
    const std::scoped_lock guard(lock);
    if (const std::uint32_t epoch = code_epoch(); std::exchange(known_epoch, epoch) != epoch) forget_all();
    if (const KernelFacts* facts = known.find(function)) return *facts;
  }
  const KernelFacts facts = learn_about(function);
  if (const std::scoped_lock guard(lock); !known.set(function, facts)) forget_all();
  return facts;
}

}  // namespace

LaunchArguments::LaunchArguments(const KernelRequest& request, Address extra)
    : facts_(facts_of_kernel(request.function)), each_(request.arguments) {
  if (each_ != nullptr || facts_.count == 0) return;
  // It is a list of keys and values.
  constexpr Address kPointerKey = 1;
  for (; packed_ == 0 && load(OwnMemory(), extra) != 0; extra += 2 * sizeof(Address)) {
    if (load(OwnMemory(), extra) == kPointerKey) packed_ = load(OwnMemory(), extra + sizeof(Address));
  }
}

}  // namespace warpsight::agent
