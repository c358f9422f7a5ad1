// The readers of another process's memory, run on this one, where the loader and libgcc know the answers.
#include <dlfcn.h>
#include <execinfo.h>
#include <ucontext.h>
#include <unistd.h>

#include <thread>

#include "os/inject/c_library.h"
#include "os/inject/unwind.h"
#include "support.h"

namespace warpsight {
namespace {

std::uint64_t number_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

HostRegisters registers_in(const ucontext_t& context) {
  HostRegisters registers;
  for (const auto& [number, place] : {std::pair{3, REG_RBX},
                                      {6, REG_RBP},
                                      {7, REG_RSP},
                                      {12, REG_R12},
                                      {13, REG_R13},
                                      {14, REG_R14},
                                      {15, REG_R15},
                                      {16, REG_RIP}}) {
    registers.values.at(number) = context.uc_mcontext.gregs[place];
  }
  return registers;
}

std::vector<std::uint64_t> return_addresses(AddressSpace& space, const ReadMemory& read, const HostRegisters& first) {
  std::vector<std::uint64_t> addresses;
  for (std::optional registers = first; registers && addresses.size() < 200;) {
    const std::uint64_t pc = addresses.emplace_back((*registers)[HostRegisters::kProgramCounter]) - 1;
    const LoadedObject* object = space.object_at(pc);
    if (object == nullptr) fail("no object");
    registers = unwind_step(read, object->unwind_table(), pc, *registers).caller;
  }
  return addresses;
}

// Its frame needs DWARF expressions.
[[gnu::noinline]] void expect_same_stack_as_libgcc(std::size_t room) {
  alignas(128) volatile int aligned = 0;
  *static_cast<volatile char*>(alloca(room)) = static_cast<char>(aligned);
  ucontext_t context{};
  getcontext(&context);
  AddressSpace space(getpid(), AddressSpace::Access::kRead);
  const std::vector<std::uint64_t> ours = return_addresses(space, space.reader(), registers_in(context));
  std::array<void*, 200> theirs{};
  const auto count = static_cast<std::size_t>(backtrace(theirs.data(), theirs.size()));
  ASSERT_GE(ours.size(), 3);
  ASSERT_GE(count, ours.size());  // A sanitizer adds one of its own.
  for (std::size_t back = 1; back < ours.size(); back++)
    EXPECT_EQ(ours[ours.size() - back], number_of(theirs.at(count - back)));
}

TEST(Unwind, AgreesWithLibgccToTheStartOfAThread) {
  expect_same_stack_as_libgcc(getpid() % 64 + 1);
  std::thread(expect_same_stack_as_libgcc, 100).join();
}

// Changes a byte of about one read in twenty.
ReadMemory damaging(const AddressSpace& space) {
  return [&space](std::uint64_t address, std::size_t size) {
    Bytes bytes = space.reader()(address, size);
    if (size > 0 && any_below(20) == 0) bytes[any_below(size)] = static_cast<std::uint8_t>(any_below(256));
    return bytes;
  };
}

TEST(Unwind, DamagedDataFailsCleanly) {
  ucontext_t context{};
  getcontext(&context);
  AddressSpace space(getpid(), AddressSpace::Access::kRead);
  int failures = 0;
  check_property([&] {
    failures += failure_of([&] { return_addresses(space, damaging(space), registers_in(context)); }) != "no failure";
  });
  EXPECT_GT(failures, 0);
}

TEST(LoadedObject, FindsWhatTheLoaderFinds) {
  AddressSpace space(getpid(), AddressSpace::Access::kRead);
  const CLibrary library(space);
  void* libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
  for (const char* name : {"getppid", "close", "memfd_create"})
    EXPECT_EQ(library.function(name), number_of(dlsym(libc, name)));
  EXPECT_EQ(failure_of([&] { library.function("getppi"); }), "its C library has no getppi");
  EXPECT_EQ(library.errno_offset(), number_of(&errno) - pthread_self());
}

TEST(LoadedObject, DamagedDataFailsCleanly) {
  AddressSpace space(getpid(), AddressSpace::Access::kRead);
  const std::uint64_t function = CLibrary(space).function("getppid");
  const std::uint64_t start = space.object_at(function)->start();
  int found = 0;
  check_property([&] {
    failure_of([&] { found += LoadedObject(damaging(space), start, "libc").symbol("getppid") == function; });
  });
  EXPECT_GT(found, 0);
}

TEST(Mappings, KeepAnyPath) {
  check_property([] {
    const std::string path = "/" + *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a /-()x")));
    const auto start = *rc::gen::arbitrary<std::uint32_t>();
    const auto mappings =
        parse_mappings(std::format("{:x}-ffffffffff r--p 00001000 fe:01 77     {}\nrubbish\n", start, path));
    RC_ASSERT(mappings.size() == 1U);
    RC_ASSERT(mappings[0].start == start && mappings[0].offset == 0x1000U && !mappings[0].is_executable);
    RC_ASSERT(mappings[0].path == path);
  });
}

}  // namespace
}  // namespace warpsight
