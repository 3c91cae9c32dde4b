// A line of a grammar file, as tokens divided at |||.
#pragma once

#include <string_view>

#include "common/view.h"

namespace adnn {

using Chars = std::string_view;

class Fields {
 public:
  // Only ASCII blanks separate tokens. The tokens point into `line`.
  void split(std::string_view line) {
    tokens_.clear();
    starts_.assign(1, 0);
    for (size_t begin = 0, end = 0; begin < line.size(); begin = ++end) {
      while (end < line.size() && !is_blank(line[end])) ++end;
      const Chars token = line.substr(begin, end - begin);
      if (token == "|||") {
        starts_.push_back(tokens_.size());
      } else if (!token.empty()) {
        tokens_.push_back(token);
      }
    }
    starts_.push_back(tokens_.size());
  }

  size_t size() const { return starts_.size() - 1; }
  bool is_blank() const { return size() == 1 && tokens_.empty(); }
  // A field that the line lacks is empty.
  View<Chars> operator[](size_t field) const {
    if (field >= size()) return {};
    return View<Chars>(tokens_).slice(starts_[field], starts_[field + 1]);
  }

 private:
  static bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

  std::vector<Chars> tokens_;
  std::vector<size_t> starts_;
};

}  // namespace adnn
