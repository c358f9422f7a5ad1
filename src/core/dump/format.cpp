#include "core/dump/format.h"

#include "base/elf_sections.h"
#include "base/failure.h"
#include "base/text.h"

namespace warpsight {

Elf64_Ehdr check_dump_header(ByteView start, const std::string& name) {
  if (start.empty()) fail("{} is empty: the dump was never written, or the disk was full", name);
  if (as_text(start).starts_with("\3757zXZ")) fail("{} is compressed with xz: unpack it with 'xz -d'", name);
  if (!ElfSections::has_magic(start)) fail("{} is not a CUDA core dump: it is not an ELF file", name);
  if (start.size() < sizeof(Elf64_Ehdr)) fail("{} is cut short: it ends within its header", name);
  const auto header = ByteReader(start, name).read<Elf64_Ehdr>();
  if (header.e_type != ET_CORE) fail("{} is not a CUDA core dump: it is a program, library or cubin", name);
  if (header.e_machine != EM_CUDA) {
    fail("{} is not a CUDA core dump: it is a core file of the host, which gdb opens", name);
  }
  if (header.e_ident[EI_ABIVERSION] > kDumpAbiVersion || header.e_version > EV_CURRENT) {
    fail("{} is from a newer driver, in a format that this version does not know: update warpsight", name);
  }
  if (header.e_shoff < sizeof header) fail("{} is cut short: its writer never added the section table", name);
  if (header.e_shoff > kLargestDump) {
    fail("{} says that it holds {}, and the limit is {}", name, size_text(header.e_shoff), size_text(kLargestDump));
  }
  return header;
}

std::uint64_t checked_dump_size(const Elf64_Ehdr& header, const Elf64_Shdr& first, const std::string& name) {
  const std::uint64_t count = ElfSections::declared_count(header, first);
  if (count > kMostSections) {
    fail("{} says that it has {} sections, and the limit is {}", name, with_commas(count), with_commas(kMostSections));
  }
  return header.e_shoff + (count * sizeof(Elf64_Shdr));
}

Bytes SnapshotFacts::encode() const {
  Bytes out;
  const auto add_list = [&out](const auto& list) {
    append(out, bytes_of(static_cast<std::uint32_t>(list.size())));
    for (const auto& item : list) append(out, bytes_of(item));
  };
  append(out, bytes_of(kVersion));
  append(out, bytes_of(process.pid));
  add_list(process.host);
  add_list(process.command);
  add_list(process.fault_pages);
  add_list(sampled_warps);
  // Earlier releases stop reading here.
  const JobPlace job = process.job.value_or(JobPlace());
  append(out, bytes_of(process.faulted_at.value_or(0)));
  add_list(job.launcher);
  add_list(job.id.value_or(""));
  append(out, bytes_of(job.rank));
  append(out, bytes_of(job.size.value_or(0)));
  return out;
}

SnapshotFacts SnapshotFacts::decode(ByteView section, const std::string& name) {
  ByteReader reader(section, name);
  if (const auto version = reader.read<std::uint32_t>(); version > kVersion) {
    fail("{} is a snapshot of format {}, and this version reads up to {}: update warpsight", name, version, kVersion);
  }
  SnapshotFacts facts;
  const auto read_list = [&reader]<typename List>(List& list) {
    for (auto left = reader.read<std::uint32_t>(); left > 0; left--) {
      list.insert(list.end(), reader.read<typename List::value_type>());
    }
  };
  facts.process.pid = reader.read<std::int32_t>();
  read_list(facts.process.host);
  read_list(facts.process.command);
  read_list(facts.process.fault_pages);
  read_list(facts.sampled_warps);
  if (reader.remaining() == 0) return facts;
  if (const auto time = reader.read<double>(); time > 0) facts.process.faulted_at = time;
  JobPlace job;
  read_list(job.launcher);
  read_list(job.id.emplace());
  if (job.id == "") job.id.reset();
  job.rank = reader.read<std::uint32_t>();
  if (const auto size = reader.read<std::uint32_t>(); size > 0) job.size = size;
  if (!job.launcher.empty()) facts.process.job = job;
  return facts;
}

}  // namespace warpsight
