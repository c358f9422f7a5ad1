#pragma once

#include "core/report/report.h"

namespace warpsight {

std::string report_json(const Report& report);

Report report_from_json(std::string_view text);

// On one line.
std::string ledger_json(const Ledger& ledger);
Ledger ledger_from_json(std::string_view text);

}  // namespace warpsight
