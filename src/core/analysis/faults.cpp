#include "core/analysis/faults.h"

#include <numeric>

#include "base/failure.h"
#include "core/analysis/arguments.h"
#include "core/analysis/assertion.h"
#include "core/analysis/culprit.h"
#include "core/analysis/fault_sites.h"
#include "core/cubin/address_sources.h"
#include "core/cubin/decoder.h"
#include "core/cubin/machine_code.h"
#include "core/cubin/names.h"

namespace warpsight {
namespace {

// Each costs a run of nvdisasm, or the registers of a warp.
constexpr std::size_t kMostFunctionsDisassembled = 3;
constexpr std::size_t kMostWarpsSearched = 8;
constexpr std::size_t kInstructionsAround = 4;

class Listings {
 public:
  explicit Listings(Disassembler& disassembler) : disassembler_(disassembler) {}

  // Enough for the analysis, but perhaps without text.
  const std::vector<Instruction>& of(const CodePlace& place, const Device& device) {
    const auto [entry, is_new] = decoded_.try_emplace(place.function);
    if (is_new) entry->second = decode(code_of(place), architecture_number(device.arch));
    const std::optional<std::vector<Instruction>>& decoded = entry->second;
    return decoded ? *decoded : with_text(place, device);
  }

  // Empty if it has failed before, so that the reason is given once.
  const std::vector<Instruction>& with_text(const CodePlace& place, const Device& device) {
    if (const auto known = known_.find(place.function); known != known_.end()) return known->second;
    if (known_.size() == kMostFunctionsDisassembled)
      fail("only the first {} functions with faults are disassembled", kMostFunctionsDisassembled);
    std::vector<Instruction>& listing = known_[place.function];
    listing = disassembler_.disassemble(code_of(place), architecture_number(device.arch));
    return listing;
  }

 private:
  static ByteView code_of(const CodePlace& place) { return place.module->cubin().code_of(*place.function); }

  Disassembler& disassembler_;
  std::map<const Function*, std::optional<std::vector<Instruction>>> decoded_;
  std::map<const Function*, std::vector<Instruction>> known_;
};

class Explainer {
 public:
  Explainer(Inspect& target, CodeMap& code, Listings& listings, const FaultSite& site)
      : target_(target),
        code_(code),
        listings_(listings),
        site_(site),
        place_(code.locate(site.device->id, site.grid, site.address)),
        warp_(site.warps.empty() ? nullptr : site.warps.front()),
        kind_(site.exception == ExceptionCode::kNone ? FaultKind::kTrap : kind_of(site.exception)) {}

  Fault explain(Quoting quoting) && {
    fault_.device = raw(site_.device->id);
    fault_.warps = site_.warps.size() + site_.exited_warps;
    fault_.warp_exited = warp_ == nullptr;
    count_stopped_threads();
    attempt(&Explainer::tell_trap_from_breakpoint);
    attempt(&Explainer::explain_instruction);
    attempt(&Explainer::add_assertion);
    attempt(&Explainer::add_frames);
    attempt(&Explainer::add_kernel);
    if (is_listed_ && (quoting == Quoting::kAlways || (lacks_lines(fault_.frames) && !fault_.assertion)))
      attempt(&Explainer::quote_code);
    add_thread();
    fault_.kind = kind_;
    fault_.reason = reason_for(kind_);
    if (kind_ == FaultKind::kTrap && !is_surely_trap_) fault_.reason += " or a brkpt; only -lineinfo tells them apart";
    return std::move(fault_);
  }

 private:
  void attempt(void (Explainer::*step)()) {
    try {
      (this->*step)();
    } catch (const Failure& failure) {
      fault_.notes.push_back(std::format("Some detail is missing: {}.", failure.what()));
    }
  }

  void count_stopped_threads() {
    if (warp_ == nullptr || stopped_after_their_fault(*warp_) == 0) return;
    lane_ = first_lane(stopped_after_their_fault(*warp_));
    fault_.threads = std::accumulate(
        site_.warps.begin(), site_.warps.end(), std::uint64_t{0},
        [](auto sum, const Warp* warp) { return sum + std::popcount(stopped_after_their_fault(*warp)); });
  }

  // trap and brkpt compile to the same instruction, so only the PTX tells them apart.
  void tell_trap_from_breakpoint() {
    if (site_.exception != ExceptionCode::kNone || !place_) return;
    const std::string ptx = place_.module->ptx_at(site_.address);
    const bool has_trap = ptx.find("trap;") != std::string::npos;
    const bool has_brkpt = ptx.find("brkpt;") != std::string::npos;
    is_surely_trap_ = has_trap && !has_brkpt;
    if (has_brkpt && !has_trap) kind_ = FaultKind::kBreakpoint;
  }

  std::size_t position() const { return (site_.address - place_.function->start) / kInstructionSize; }

  void explain_instruction() {
    if (!place_) return;
    const std::vector<Instruction>& listing = listings_.of(place_, *site_.device);
    is_listed_ = position() < listing.size() && !listing[position()].operation.empty();
    if (!is_listed_) return;
    if (const auto operation = MemoryOperation::of(listing[position()])) {
      explain_access({*place_.function, listing, position(), *operation, kind_});
    }
  }

  void quote_code() {
    const std::vector<Instruction>& listing = listings_.with_text(place_, *site_.device);
    if (position() >= listing.size() || listing[position()].text.empty()) return;
    fault_.instruction = listing[position()].text;
    const std::size_t end = std::min(listing.size(), position() + kInstructionsAround + 1);
    for (std::size_t at = position() - std::min(position(), kInstructionsAround); at < end; at++) {
      fault_.disassembly.push_back({at * kInstructionSize, listing[at].text});
    }
  }

  void explain_access(FaultingAccess access) {
    const Space space = access.operation.space;
    fault_.access = {access.operation.operation, space, access.operation.size};
    if (kind_ == FaultKind::kOutOfRangeAddress) {
      if (space == Space::kGlobal) kind_ = FaultKind::kIllegalAddress;
      if (space == Space::kShared) kind_ = FaultKind::kSharedOutOfRange;
      if (space == Space::kLocal) kind_ = FaultKind::kLocalOutOfRange;
    }
    if (warp_ == nullptr) return;
    if (kind_ == FaultKind::kLocalOutOfRange) lane_ = lane_out_of_stack(target_, *warp_);
    if (kind_ == FaultKind::kLocalOutOfRange && lane_) {
      kind_ = FaultKind::kStackOverflow;
      return;
    }
    access.kind = kind_;
    access.is_only_warp = fault_.warps == 1;
    const std::vector<std::uint64_t> pages = target_.process().fault_pages;
    if (access.operation.address && place_.function->is_kernel)
      address_constants_ = constants_behind(access.code, access.position, access.operation.address->low_inputs());
    std::string doubt;
    for (const Warp* warp : std::span(site_.warps).first(std::min(site_.warps.size(), kMostWarpsSearched))) {
      const Culprit culprit = find_culprit(target_, access, *warp, site_.device->grid(warp->grid), pages);
      if (doubt.empty()) doubt = culprit.doubt;
      if (culprit.guessed_lane && !guessed_lane_) {
        warp_ = warp;
        guessed_lane_ = culprit.guessed_lane;
      }
      if (!culprit.lane) continue;
      warp_ = warp;
      lane_ = culprit.lane;
      if (!culprit.address) break;
      fault_.address = Hex{*culprit.address};
      return;
    }
    fault_.notes.push_back(doubt);
  }

  // The warp's callers are those of the place where it came to rest, which need not be the place of the fault.
  std::optional<CallChain> callers_at_fault() {
    if (warp_ == nullptr) return std::nullopt;
    const LaneRef lane{warp_->ref, lane_.value_or(first_lane(warp_->active != 0 ? warp_->active : warp_->valid))};
    std::optional<CallChain> chain = target_.callers({&lane, 1}).front();
    for (CodeAddress at = warp_->pcs[lane.lane]; chain && !chain->empty(); chain->erase(chain->begin())) {
      if (fault_.threads || code_.locate(site_.device->id, site_.grid, at).function == place_.function) return chain;
      at = call_before(chain->front());
    }
    return std::nullopt;
  }

  void add_assertion() {
    if (kind_ != FaultKind::kAssert || !is_listed_) return;
    CodeAddress call = site_.address;
    if (place_.function->symbol == "__assert_fail") {  // A -G build keeps this wrapper.
      if (const std::optional<CallChain> callers = callers_at_fault()) call = call_before(callers->front());
    }
    const CodePlace caller = code_.locate(site_.device->id, site_.grid, call);
    if (!caller) return;
    const std::vector<Instruction>& listing = listings_.of(caller, *site_.device);
    const std::size_t at = (call - caller.function->start) / kInstructionSize;
    if (at < listing.size()) fault_.assertion = read_assertion(caller.module->cubin(), *caller.function, listing, at);
  }

  void add_frames() {
    if (site_.address == kNoAddress) {
      fault_.notes.emplace_back("The GPU did not record which instruction it was.");
      return;
    }
    std::optional<CallChain> callers = CallChain();
    if (!place_ || !place_.function->is_kernel) {
      callers = callers_at_fault();
      if (!callers) fault_.notes.emplace_back("Its callers are unknown: the thread has left the function since.");
      if (callers && !fault_.threads)
        fault_.notes.emplace_back("Its callers are those that it had a moment after the fault.");
    }
    fault_.frames = code_.frames(site_.device->id, site_.grid, site_.address, callers.value_or(CallChain()));
  }

  // Without a grid, the kernel is the one in whose section the instruction lies, if any.
  CodePlace kernel_place() {
    if (site_.grid != nullptr) return code_.locate(site_.device->id, site_.grid, site_.grid->entry);
    if (!place_) return {};
    for (const Function& function : place_.module->cubin().functions()) {
      if (function.is_kernel && function.contains(site_.address)) return {place_.module, &function, place_.owner};
    }
    return {};
  }

  void add_kernel() {
    if (site_.grid != nullptr || place_)
      fault_.context = Hex{raw(site_.grid ? site_.grid->context : place_.owner->context)};
    const CodePlace kernel = kernel_place();
    if (!kernel) return;
    fault_.mangled = kernel.function->symbol;
    fault_.kernel = fold_templates(demangled_name(kernel.function->symbol), "");
    const auto layout = kernel.module->cubin().parameters_of(*kernel.function);
    if (!layout || warp_ == nullptr) return;
    if (const auto bytes = target_.parameters(site_.device->id, warp_->grid, layout->bank_offset, layout->size)) {
      fault_.arguments = describe_arguments(kernel.function->symbol, *layout, *bytes);
      for (const std::uint32_t offset : address_constants_) {
        const std::uint64_t at = offset - std::uint64_t{layout->bank_offset};
        if (at % 8 != 0 || at >= bytes->size()) continue;
        for (const std::uint64_t word :
             possible_pointers(ByteView(*bytes).subspan(at, std::min<std::size_t>(8, bytes->size() - at))))
          fault_.address_sources.push_back(Hex{word});
      }
    }
  }

  void add_thread() {
    if (warp_ == nullptr) return;
    fault_.grid_id = raw(warp_->grid);
    fault_.block_idx = warp_->block_idx;
    const Grid* grid = site_.device->grid(warp_->grid);
    if (grid == nullptr) return;
    fault_.thread_idx = thread_after(warp_->first_thread, lane_.value_or(0), grid->block_dim);
    fault_.thread_is_exact = lane_.has_value();
    if (!lane_ && guessed_lane_)
      fault_.guessed_thread = thread_after(warp_->first_thread, *guessed_lane_, grid->block_dim);
  }

  Inspect& target_;
  CodeMap& code_;
  Listings& listings_;
  const FaultSite& site_;
  const CodePlace place_;
  const Warp* warp_;  // Of the warps that have this fault, the one that the report shows.
  std::optional<std::uint32_t> lane_;
  std::optional<std::uint32_t> guessed_lane_;
  std::set<std::uint32_t> address_constants_;
  FaultKind kind_;
  bool is_surely_trap_ = false;
  bool is_listed_ = false;
  Fault fault_;
};

// The kernel driver's list does not say which instruction touched a page, so it helps only if one instruction failed.
void add_page(std::vector<Fault>& faults, const std::vector<std::uint64_t>& pages) {
  const auto is_illegal = [](const Fault& fault) { return fault.kind == FaultKind::kIllegalAddress; };
  if (pages.empty() || std::ranges::count_if(faults, is_illegal) != 1) return;
  std::ranges::find_if(faults, is_illegal)->page = Hex{pages.front()};
}

}  // namespace

std::vector<Fault> explain_faults(Inspect& target, CodeMap& code, Disassembler& disassembler, Quoting quoting) {
  Listings listings(disassembler);
  std::vector<Fault> faults;
  for (const FaultSite& site : find_fault_sites(target.devices())) {
    faults.push_back(Explainer(target, code, listings, site).explain(quoting));
  }
  if (!faults.empty()) add_page(faults, target.process().fault_pages);
  return faults;
}

}  // namespace warpsight
