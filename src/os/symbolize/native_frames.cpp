#include "os/symbolize/native_frames.h"

#include "base/failure.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "core/cubin/names.h"
#include "core/model/host_frames.h"
#include "os/symbolize/host_object.h"

namespace warpsight {
namespace {

// By file: each address, and where it lies in the file.
using OffsetsByFile = std::map<std::string, std::map<std::uint64_t, std::uint64_t>>;

OffsetsByFile locate(std::string_view maps, const std::set<std::uint64_t>& addresses) {
  OffsetsByFile files;
  for (const std::string_view line : split(maps, "\n")) {
    // "START-END r-xp OFFSET DEVICE INODE PATH"
    const std::size_t path = line.find(" /");
    const std::vector<std::string_view> fields = split(line.substr(0, path), " ");
    // An emulator such as qemu-user maps the program's code as read-only data.
    if (path == std::string_view::npos || fields.size() < 3 || fields[1].starts_with("rw-")) continue;
    const auto start = leading_number<std::uint64_t>(fields[0], 16);
    const auto end = leading_number<std::uint64_t>(fields[0].substr(fields[0].find('-') + 1), 16);
    for (auto at = addresses.lower_bound(start); at != addresses.end() && *at < end; ++at)
      files[std::string(line.substr(path + 1))][*at] = *at - start + leading_number<std::uint64_t>(fields[2], 16);
  }
  return files;
}

// What nvcc and the linker add to a program.
bool is_runtime_function(std::string_view name) {
  return name == "_start" || name.starts_with("cuda") ||
         contains_any(name, {"libcudart", "__cudart", "__cuda", "__device_stub"});
}

HostFrame frame_of(const SourcePlace& place, bool is_own_program) {
  HostFrame frame;
  if (!place.function.empty()) frame.function = demangled_name(place.function);
  if (place.line != 0 && !place.file.empty()) {
    frame.file = place.file;
    frame.line = place.line;
  }
  // In a stripped program, an unnamed frame may be the CUDA runtime's.
  frame.library = frame.file ? is_library_source(*frame.file) || contains_any(place.function, {"__device_stub"})
                             : !is_own_program || !frame.function || is_runtime_function(*frame.function);
  return frame;
}

// Turns each offset into the address that the linker gave it, and describes those. A library that has been replaced has
// " (deleted)" after its name, and so is not opened. The program itself can be.
InlineChains describe_file(pid_t pid, const std::string& path, bool is_program, bool wants_lines,
                           std::map<std::uint64_t, std::uint64_t>& offsets) {
  const std::string root = std::format("/proc/{}/root", pid);
  const auto object = HostObject::open(is_program ? std::format("/proc/{}/exe", pid) : root + path);
  InlineChains chains;
  if (!object) return chains;
  for (auto& [address, offset] : offsets) {
    if (const std::optional<std::uint64_t> linked = object->address_at(offset)) chains[offset = *linked];
  }
  const std::optional<HostObject> debug_file = wants_lines ? object->find_debug_file(root, path) : std::nullopt;
  (debug_file ? *debug_file : *object).describe(chains, wants_lines);
  return chains;
}

}  // namespace

bool is_library_source(std::string_view path) {
  if (is_inductor_file(path)) return true;
  return !path.starts_with('/')
             ? path.starts_with("<frozen") || path.starts_with('.')
             : contains_any(path,
                            {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3", "/usr/include/",
                             "/include/c++/", "/sysroot/", "/cuda/include/", "/x86_64-linux/include/",
                             "/sbsa-linux/include/", ".cudafe1.", "/.triton/", "/torchinductor_"});
}

std::map<std::uint64_t, HostStack> native_frames(pid_t pid, std::string_view maps,
                                                 const std::set<std::uint64_t>& addresses) {
  std::map<std::uint64_t, HostStack> frames;
  for (const std::uint64_t address : addresses) frames[address] = {frame_of({}, false)};
  std::error_code error;
  const std::string program = std::filesystem::read_symlink(std::format("/proc/{}/exe", pid), error);
  for (auto& [path, offsets] : locate(maps, addresses)) {
    const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
    const bool is_system = name.starts_with("python") || name.starts_with("libpython") || name.starts_with("libc.") ||
                           name.starts_with("libstdc++") || name.starts_with("libgomp") ||
                           name.starts_with("libwarpsight") || path.find("/lib-dynload/") != std::string::npos;
    InlineChains chains;
    try {
      chains = describe_file(pid, path, path == program, !is_system, offsets);
    } catch (const Failure& failure) {
      write_log(LogLevel::kError, "frames in {} keep their offsets: {}", path, failure.what());
    }
    for (const auto& [address, offset] : offsets) {
      HostStack& stack = frames[address];
      if (const auto chain = chains.find(offset); chain != chains.end()) {
        stack.clear();
        for (const SourcePlace& place : chain->second) stack.push_back(frame_of(place, path == program));
      }
      for (HostFrame& frame : stack) {
        frame.module = path;
        frame.offset = offset;
        frame.inlined = &frame != &stack.back();
        frame.library |= is_system || contains_any(path, {"/site-packages/", "/dist-packages/", "/.triton/"});
      }
    }
  }
  return frames;
}

}  // namespace warpsight
