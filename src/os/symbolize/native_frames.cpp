#include "os/symbolize/native_frames.h"

#include <fcntl.h>

#include <charconv>

#include "base/descriptor.h"
#include "base/failure.h"
#include "base/text.h"
#include "core/cubin/names.h"
#include "os/symbolize/host_object.h"

namespace warpsight {
namespace {

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts,
                             [text](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::uint64_t hex_number(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, 16);
  return number;
}

// By file: each address, and where it lies in the file.
using OffsetsByFile = std::map<std::string, std::map<std::uint64_t, std::uint64_t>>;

OffsetsByFile locate(std::string_view maps, const std::set<std::uint64_t>& addresses) {
  OffsetsByFile files;
  for (const std::string_view line : split(maps, "\n")) {
    // "START-END r-xp OFFSET DEVICE INODE PATH"
    const std::size_t path = line.find(" /");
    const std::vector<std::string_view> fields = split(line.substr(0, path), " ");
    if (path == std::string_view::npos || fields.size() < 3 || fields[1].find('x') == std::string_view::npos) continue;
    const std::uint64_t start = hex_number(fields[0]);
    const std::uint64_t end = hex_number(fields[0].substr(fields[0].find('-') + 1));
    for (auto at = addresses.lower_bound(start); at != addresses.end() && *at < end; ++at)
      files[std::string(line.substr(path + 1))][*at] = *at - start + hex_number(fields[2]);
  }
  return files;
}

// What nvcc and the linker add to a program.
bool is_runtime_function(std::string_view name) {
  return name == "_start" || name.starts_with("cuda") ||
         contains_any(name, {"libcudart", "__cudart", "__cuda", "__device_stub"});
}

HostFrame frame_of(const host_dwarf::Place& place, bool is_own_program) {
  HostFrame frame;
  frame.language = "native";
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

// A library that has been replaced has " (deleted)" after its name, and so is not opened. The program itself can be.
std::optional<HostObject> open_object(pid_t pid, const std::string& path, bool is_program) {
  const std::string reachable =
      is_program ? std::format("/proc/{}/exe", pid) : std::format("/proc/{}/root{}", pid, path);
  std::error_code error;
  if (!std::filesystem::is_regular_file(reachable, error)) return std::nullopt;
  const Descriptor file(open(reachable.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return HostObject(map_file(file.get(), path));
}

}  // namespace

bool is_library_source(std::string_view path) {
  return !path.starts_with('/')
             ? path.starts_with("<frozen") || path.starts_with('.')
             : contains_any(path, {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3",
                                   "/usr/include/", "/include/c++/", "/sysroot/", "/cuda/include/",
                                   "/x86_64-linux/include/", ".cudafe1.", "/.triton/", "/torchinductor_"});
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
    host_dwarf::Chains chains;
    try {
      std::optional<HostObject> object = open_object(pid, path, path == program);
      for (auto& [address, offset] : offsets) {
        const std::optional<std::uint64_t> linked = object ? object->address_at(offset) : std::nullopt;
        if (linked) chains[offset = *linked];
      }
      if (object) object->describe(chains, !is_system);
    } catch (const Failure&) {
      chains.clear();
    }
    for (const auto& [address, offset] : offsets) {
      HostStack& stack = frames[address];
      if (const auto chain = chains.find(offset); chain != chains.end()) {
        stack.clear();
        for (const host_dwarf::Place& place : chain->second) stack.push_back(frame_of(place, path == program));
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
