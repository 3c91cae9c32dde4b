// What a translation must contain, and how far a prefix has got with that.
//
// Each requirement needs words of its own. Where their forms overlap, as "New" and "New York" do,
// only later words show which one a word belongs to, so a prefix has several readings at once.
// Progress is in words, a requirement that is met counting as its longest form.
#pragma once

#include <memory>

#include "common/symbols.h"
#include "common/view.h"

namespace adnn::beam {

// Any one of its forms meets it.
struct Requirement {
  std::vector<std::vector<Symbol>> forms;
  bool in_order;  // it must follow the earlier ones that are so marked
};

// One way to share out a prefix's words among the requirements.
struct Reading {
  std::vector<int32_t> unbegun;  // for each distinct requirement, how many of it
  View<Symbol> owed;             // the words that must come next, to finish a form
  int progress;
};

// All the readings of one prefix, the furthest first.
struct Standing {
  struct Wanted {
    Symbol word;
    int progress;  // after it
  };

  std::vector<Reading> readings;
  std::vector<Wanted> wanted;  // each word that begins or continues a form
  // After a word that is in no form. It is -1 if every reading is in the middle of one.
  int free_progress = -1;
  bool is_met = false;

  // It is -1 if the word may not follow. A reserved one may appear only as a part of a form.
  int progress_after(Symbol word, bool is_reserved) const;
};

using SharedStanding = std::shared_ptr<const Standing>;

// Those of one sentence, which must outlive this.
class Requirements {
 public:
  explicit Requirements(const std::vector<Requirement>& required);

  SharedStanding start() const;
  SharedStanding after(const SharedStanding& standing, Symbol word, bool is_reserved) const;

 private:
  // A way to begin on a requirement.
  struct Opening {
    View<Symbol> form;
    int requirement;  // among the distinct ones
    int progress;     // that its first word makes
    int after;        // a requirement that must have been begun before, or -1

    bool is_open_to(const Reading& reading) const;
  };

  SharedStanding standing_of(std::vector<Reading> readings) const;

  std::vector<Opening> openings_;
  std::vector<int32_t> counts_;  // of each distinct requirement
};

}  // namespace adnn::beam
