#pragma once

#include <string>

#include "base/bytes.h"

namespace warpsight {

// The dump itself, whether `file` is plain, gzip or zstd. A packed one goes to a nameless file in the temporary folder.
SharedBytes unpack_dump(SharedBytes file, const std::string& name);

// True if the file starts as a dump does, plain or packed.
bool may_be_dump(ByteView start);

}  // namespace warpsight
