// Stands in for libcudadebugger, which the driver loads at a fault to write the dump.
#include <elf.h>

#include <cstdio>

#include "dump/dump_file.h"

// True if every write succeeded.
extern "C" [[gnu::visibility("default")]] bool InitializeInjection(const char* source, const char* destination) {
  using namespace warpsight;
  const auto dump = DumpFile::open(source);
  const ByteView bytes = dump->bytes().view;
  const auto header = ByteReader(bytes, source).read<Elf64_Ehdr>();
  FILE* file = std::fopen(destination, "wb");
  if (file == nullptr) return false;
  bool has_worked = true;
  for (const ByteView piece : {bytes.first(sizeof header), bytes.first(header.e_shoff).subspan(sizeof header),
                               bytes.subspan(header.e_shoff)}) {
    has_worked = has_worked && std::fwrite(piece.data(), piece.size(), 1, file) == 1;
  }
  std::fclose(file);
  return has_worked;
}
