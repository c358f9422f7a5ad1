#include <format>

#include "base/json_text.h"
#include "base/text.h"
#include "remote/link/dialogue.h"
#include "ui/cli/output_file.h"
#include "ui/cli/served.h"
#include "ui/cli/support.h"

namespace warpsight::cli {

void snapshot(const TargetOptions& options, const std::string& output) {
  if (!has_trait(remote::trait::kRelayed)) refuse_to_replace_input(output, {options.target});
  SnapshotFile::clean_up_on_signals();
  const ResultFile result(output);
  SnapshotFile file(result.path());
  std::vector<std::string> notes;
  std::uint64_t size = 0;
  {
    const Progress progress("Taking the snapshot");
    OpenTarget target(options.target, timeout_of(options, options.is_exact || options.is_full), detail_of(options));
    const DumpPieces pieces = options.is_full ? target.full_snapshot(result.path()) : target.small_snapshot();
    notes = target.let_go();
    size = file.write(pieces);
    file.publish();
  }
  result.deliver();
  if (options.is_json)
    return print(json_text({{"schema", 1}, {"snapshot", output}, {"bytes", size}, {"notes", notes}}));
  print(printable(std::format("Saved {} ({}).", output, size_text(size))) + "\n");
  for (const std::string& note : notes) print(note + "\n");
}

}  // namespace warpsight::cli
