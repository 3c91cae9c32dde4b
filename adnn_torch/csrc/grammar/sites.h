// A site is a place where a source pattern matches a sentence: the position of each of its words,
// which in a lattice is its arc. It fixes the spans of inner non-terminals. Those at the pattern's
// edges are left to the parser.
#pragma once

#include "common/view.h"

namespace adnn {

constexpr int16_t kNoPosition = -1;  // of a non-terminal, or of padding

struct Sites {
  std::vector<int64_t> offsets{0};  // [sentences + 1]
  std::vector<int32_t> patterns;    // [sites]
  std::vector<int16_t> positions;   // [sites, pattern width]
};

}  // namespace adnn
