#include <fcntl.h>

#include "base/descriptor.h"
#include "core/debugger/debugger.h"
#include "core/debugger/source_constants.h"
#include "core/debugger/triton_blocks.h"
#include "fake_gpu.h"

namespace warpsight {
namespace {

// The matmul of tests/programs/triton_debuggee.py, as Triton 3.6 compiles it.
class Triton : public testing::Test {
 protected:
  using Texts = std::vector<std::string>;

  // The cubins name their source by a relative path.
  Triton() { std::filesystem::current_path(FIXTURES "/../.."); }
  ~Triton() override {
    std::filesystem::current_path(folder_);
    unsetenv("TRITON_CACHE_DIR");
  }

  void open(const std::string& build, const char* cache = FIXTURES "/triton", const std::string& kernel = "matmul") {
    setenv("TRITON_CACHE_DIR", cache, 1);
    const std::string path = FIXTURES "/triton/" + build + "/" + kernel + ".cubin";
    gpu_.replace_code(map_file(Descriptor(::open(path.c_str(), O_RDONLY)).get(), path));
    debugger_.open(gpu_, &gpu_);
  }

  std::uint32_t line() { return debugger_.stack().front().source.line.value_or(0); }

  std::vector<std::uint32_t> lines_from_loop_to_store() {
    gpu_.takes_forward_branches = true;
    debugger_.run_to(Location::parse("triton_debuggee.py:22", {}));
    std::vector<std::uint32_t> lines;
    for (; line() != 26; debugger_.step(Step::kOver)) lines.push_back(line());
    return lines;
  }

  static Texts declarations(const std::vector<FrameScope::Named>& variables) {
    Texts all;
    for (const FrameScope::Named& one : variables)
      all.push_back((one.value ? one.value->type->name : "?") + " " + one.name);
    return all;
  }

  std::string print(const std::string& text) {
    FrameScope scope = debugger_.scope();
    try {
      return format(evaluate(expr::Expression::parse(text), scope), scope);
    } catch (const Failure& failure) {
      return failure.what();
    }
  }

  std::filesystem::path folder_ = std::filesystem::current_path();
  FakeGpu gpu_{"values"};
  Debugger debugger_{{{[](const std::string&) {}, [] { return false; }}, [](int) {}}};
};

TEST_F(Triton, ArgumentsHaveTheSignaturesNamesAndTypes) {
  for (const char* build : {"plain", "locals"}) {
    open(build);
    EXPECT_EQ(declarations(debugger_.scope().arguments()),
              (Texts{"half * a", "half * b", "float * c", "int rows", "int columns", "int depth", "float alpha"}));
    print("alpha = 0.5");
    EXPECT_EQ(print("alpha"), "0.5");
    EXPECT_EQ(print("arg6"), "0.5");
  }
}

TEST_F(Triton, WithoutItsCacheTheTypesAreThoseOfThePtx) {
  open("plain", FIXTURES);
  EXPECT_EQ(declarations(debugger_.scope().arguments()),
            (Texts{"void * arg0", "void * arg1", "void * arg2", "int arg3", "int arg4", "int arg5", "float arg6",
                   "void * arg7", "void * arg8"}));
  EXPECT_TRUE(print("alpha").starts_with("alpha is unknown, because this kernel is not in Triton's cache"));
}

TEST_F(Triton, WhatCannotBeShownSaysWhy) {
  open("plain");
  EXPECT_TRUE(print("acc").ends_with("LLVM_EXTRACT_DI_LOCAL_VARIABLES=1"));
  EXPECT_TRUE(print("stride").ends_with("Triton compiles a constexpr, and an integer that is 1, into the code"));
  EXPECT_TRUE(print("pid").ends_with("LLVM_EXTRACT_DI_LOCAL_VARIABLES=1"));
}

TEST_F(Triton, OnlyLocalsWhosePlaceIsTrueAreShown) {
  open("locals");
  gpu_.takes_forward_branches = true;
  debugger_.run_to(Location::parse("triton_debuggee.py:24", {}));
  EXPECT_EQ(declarations(debugger_.scope().locals()),
            (Texts{"int pid", "float [8] acc", "? down", "? out", "half [16] x", "half [16] y"}));
  EXPECT_TRUE(print("down").starts_with("down holds computed integers"));
  EXPECT_TRUE(print("out").starts_with("out has no value at this line"));
}

TEST_F(Triton, ABlocksShareIsInTheRegistersThatTheNextLineReads) {
  open("locals");
  gpu_.takes_forward_branches = true;
  gpu_.register_in = [](Register one, std::uint32_t) { return std::bit_cast<std::uint32_t>(1.0F * one.number); };
  debugger_.run_to(Location::parse("triton_debuggee.py:25", {}));
  const std::string share = print("acc");
  std::set<std::string> read;
  gpu_.on_execute = [&](const Frame&, const Instruction& one) {
    if (one.operation == "FMUL" && read.size() < 8) read.insert(one.operands.at(2).substr(1));
  };
  debugger_.step(Step::kOver);
  EXPECT_EQ(share, "{" + join(read, ", ") + "}");
}

TEST_F(Triton, ABlockIsShownAtALineThatBeginsInsideAReduction) {
  open("locals", FIXTURES "/triton", "softmax");
  gpu_.takes_forward_branches = true;
  gpu_.register_in = [](Register one, std::uint32_t) { return std::bit_cast<std::uint32_t>(1.0F * one.number); };
  debugger_.add_breakpoint({.location = Location::parse("triton_debuggee.py:51", {})});
  debugger_.resume();
  EXPECT_EQ(line(), 51U);
  const std::string share = print("scores");
  std::string shuffled;
  gpu_.on_execute = [&](const Frame&, const Instruction& one) {
    if (one.operation == "FMNMX" && shuffled.empty()) shuffled = one.operands.at(1).substr(1);
  };
  debugger_.step(Step::kOver);
  EXPECT_EQ(share, "{" + shuffled + "}");
  EXPECT_EQ(line(), 52U);
  EXPECT_TRUE(print("weights").starts_with('{')) << print("weights");
}

TEST(TritonBlocks, AScalarThatComesOfABlockIsAScalar) {
  const std::string ir = R"(
    %factor = arith.mulf %row, %row : tensor<128xf32> loc(#loc3)
    %factor_1 = arith.divf %one, %root : f32 loc(#loc4)
#loc1 = loc("k.py":2:26)
#loc2 = loc("k.py":2:17)
#loc3 = loc("factor"(#loc1))
#loc4 = loc("factor"(#loc2))
)";
  const TritonBlocks blocks({"def k(row):\n    factor = 1 / tl.sum(row * row)\n    use(factor)\n", ir, ir,
                             ".loc 1 2 17\ndiv.full.f32 %r3, %r1, %r2;\n.loc 1 3 4\nmul.f32 %r5, %r3, %r4;\n"});
  const TritonBlocks::Share share = blocks.share_of("factor", 4);
  EXPECT_EQ(share.type->name, "float");
  EXPECT_EQ(share.registers, std::vector<std::string_view>{"%r3"});
}

TEST_F(Triton, WithVariablesAHelperIsFoundAndNextKeepsTheSourcesOrder) {
  open("locals");
  EXPECT_EQ(lines_from_loop_to_store(), (std::vector<std::uint32_t>{22, 23, 24, 21, 25}));
  const int number = debugger_.add_breakpoint({.location = Location::parse("leaky", {})});
  EXPECT_EQ(debugger_.breakpoints().at(number).sites().size(), 1U);
}

TEST(PythonAssignments, TheOneThatHoldsIsFoundUnlessItDependsOnTheWay) {
  constexpr std::string_view kSource = R"(def kernel(x):
    """a = 0"""
    a = load(x,
             other=0)  # b = 1
    b = zeros()
    for i in range(4):
        c = a * b
        b += c
        keep(b == c, a=1)
    if x:
        a = b
    (c, d) = pair()
    store(a, b, c)
)";
  const auto found = [&](const char* name, std::uint32_t line) {
    const std::optional<Assignment> one = assignment_before(kSource, name, line);
    return one ? std::format("{}-{}{}", one->first_line, one->last_line, one->is_carried ? " carried" : "") : "none";
  };
  EXPECT_EQ(found("a", 3), "none");
  EXPECT_EQ(found("a", 9), "3-4");
  EXPECT_EQ(found("a", 13), "none");
  EXPECT_EQ(found("b", 7), "8-8 carried");
  EXPECT_EQ(found("b", 9), "8-8");
  EXPECT_EQ(found("b", 13), "8-8 carried");
  EXPECT_EQ(found("c", 7), "none");
  EXPECT_EQ(found("c", 8), "7-7");
  EXPECT_EQ(found("c", 13), "none");
}

TEST(TritonBlocks, AnyTextsAreReadWithoutHarm) {
  const auto text = [](const std::string& path) { return read_text(FIXTURES + path).value_or(""); };
  const TritonBlocks::Texts whole{text("/../programs/triton_debuggee.py"), text("/triton/locals/matmul.source"),
                                  text("/triton/locals/matmul.ttir"), text("/triton/locals/matmul.ptx")};
  check_property([&whole] {
    TritonBlocks::Texts damaged = whole;
    for (std::string* one : {&damaged.source, &damaged.first_ir, &damaged.ir, &damaged.ptx})
      one->erase(any_below(one->size()), any_below(60));
    try {
      const TritonBlocks blocks(damaged);
      RC_ASSERT(blocks.share_of("acc", any_below(700)).type->size > 0U);
    } catch (const Failure& failure) {
      RC_ASSERT(std::string_view(failure.what()).starts_with("acc "));
    }
  });
}

TEST_F(Triton, AStoresLineStopsAfterTheLinesAboveHaveRun) {
  open("plain");
  std::uint32_t multiplications = 0;
  gpu_.on_execute = [&](const Frame&, const Instruction& one) { multiplications += one.operation == "FMUL" ? 1 : 0; };
  debugger_.add_breakpoint({.location = Location::parse("triton_debuggee.py:26", {})});
  EXPECT_EQ(debugger_.resume().reason, Stop::Reason::kBreakpoint);
  EXPECT_EQ(line(), 26U);
  EXPECT_EQ(multiplications, 16U);  // Each thread has 8 elements, for alpha and for the slope.
}

TEST_F(Triton, AHelperIsFoundByItsName) {
  open("plain");
  const int number = debugger_.add_breakpoint({.location = Location::parse("leaky", {})});
  EXPECT_EQ(debugger_.breakpoints().at(number).sites().size(), 1U);
  EXPECT_EQ(debugger_.resume().reason, Stop::Reason::kBreakpoint);
  EXPECT_TRUE(line() == 11 || line() == 12);
}

TEST_F(Triton, NextGoesThroughTheLoopInTheSourcesOrder) {
  open("plain");
  EXPECT_EQ(lines_from_loop_to_store(), (std::vector<std::uint32_t>{22, 23, 24, 21, 25, 12, 11}));
}

TEST(TritonNames, AnArgumentThatTheKernelAssignsToPointsToItsValueAtTheLaunch) {
  TritonNames names{std::vector<TritonNames::Argument>(2), {}};
  names.read_ir(R"ir(tt.func public @rows(%n: i32 loc("n"(#loc)), %x: !tt.ptr<f32> loc("x"(#loc))) {
  %x_0 = tt.addptr %x, %n : !tt.ptr<f32>, i32 loc(#loc7)
#loc7 = loc("x"(#loc2))
)ir",
                "rows");
  EXPECT_FALSE(names.locals.contains("n"));
  EXPECT_TRUE(names.explain_missing("x").ends_with("arg1 is its value at the launch"));
}

TEST(TritonNames, AnyTextIsReadAsIrWithoutHarm) {
  const std::string ir = read_text(FIXTURES "/triton/plain/matmul.ttir").value_or("");
  check_property([&ir] {
    std::string damaged = ir;
    damaged.erase(any_below(ir.size()), any_below(200));
    TritonNames names{std::vector<TritonNames::Argument>(9), {}};
    names.read_ir(damaged, "matmul");
    RC_ASSERT(names.arguments.size() == 9U);
  });
}

TEST_F(Triton, AConstantOfACudaFileIsReadFromItsSource) {
  const std::unique_ptr<DumpFile> dump = fixture("assert-debug");
  const std::vector<Module> modules = dump->modules();
  const Module module = *std::ranges::find(modules, dump->devices().front().grids.front().module, &Module::id);
  auto image = std::make_shared<std::string>(as_text(dump->image(module).view));
  for (std::size_t at = 0; (at = image->find("/tmp/warpsight")) != std::string::npos;)
    image->replace(at, 14, "./././././././");
  gpu_.replace_code({bytes_in(*image), image});
  debugger_.open(gpu_, &gpu_);
  EXPECT_EQ(print("kFarAway + 1"), "68719476737");
  EXPECT_TRUE(print("kKinds").starts_with("there is no kKinds here"));
}

TEST(SourceConstants, OnlyOneCertainDefinitionCounts) {
  const auto value = [](std::string_view source) { return constant_in_source(source, "kTile").value_or("none"); };
  EXPECT_EQ(value("static constexpr unsigned int kTile = 4 * kWarps;  // Rows.\r\n"), "(unsigned int)( 4 * kWarps)");
  EXPECT_EQ(value("constexpr auto kTile{0.5F};\nint kTiles = kTile;"), "0.5F");
  EXPECT_EQ(value("constexpr int kTile = 1;\nvoid f() {\n  constexpr int kTile = 2;\n}"), "none");
  EXPECT_EQ(value("#ifdef BIG\nconstexpr int kTile = 1;\n#endif"), "none");
  EXPECT_EQ(value("int kTile = 1;"), "none");
  EXPECT_EQ(value("// constexpr int kTile = 1;"), "none");
}

}  // namespace
}  // namespace warpsight
