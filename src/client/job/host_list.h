#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Each host comes once, in the order given. No name holds anything that a shell would act on, or starts like an option.
namespace warpsight::job {

constexpr std::size_t kMostHosts = 1 << 16;

// "login,rack[1-2]-node[01-04,07]"; spaces separate too.
std::vector<std::string> expand_hosts(std::string_view list);

// Such lists, one a line, or the host files of Open MPI ("node1 slots=8") and MPICH ("node1:8"), with # comments.
std::vector<std::string> hosts_in_text(std::string_view text);
std::vector<std::string> hosts_in_file(const std::filesystem::path& path);

}  // namespace warpsight::job
