#include "beam/requirements.h"

#include <algorithm>
#include <functional>

namespace adnn::beam {
namespace {

constexpr size_t kMostReadings = 16;  // of one prefix: those with the most progress

bool is_as_far(const Reading& a, const Reading& b) {
  return std::equal(a.owed.begin(), a.owed.end(), b.owed.begin(), b.owed.end()) &&
         std::equal(a.unbegun.begin(), a.unbegun.end(), b.unbegun.begin(), std::less_equal<>());
}

// Without those that another has overtaken: a requirement is met as early as it can be.
std::vector<Reading> furthest(std::vector<Reading> readings) {
  std::stable_sort(readings.begin(), readings.end(),
                   [](const Reading& a, const Reading& b) { return a.progress > b.progress; });
  std::vector<Reading> kept;
  for (Reading& reading : readings) {
    const auto overtakes = [&](const Reading& other) { return is_as_far(other, reading); };
    if (kept.size() < kMostReadings && std::none_of(kept.begin(), kept.end(), overtakes)) {
      kept.push_back(std::move(reading));
    }
  }
  return kept;
}

View<Symbol> rest(View<Symbol> words) { return words.slice(1, words.size()); }

template <class Wanted>
auto find_word(Wanted& wanted, Symbol word) {
  return std::find_if(wanted.begin(), wanted.end(), [&](auto& one) { return one.word == word; });
}

}  // namespace

int Standing::progress_after(Symbol word, bool is_reserved) const {
  const auto found = find_word(wanted, word);
  if (found != wanted.end()) return std::max(found->progress, free_progress);
  return is_reserved ? -1 : free_progress;
}

bool Requirements::Opening::is_open_to(const Reading& reading) const {
  return reading.unbegun[requirement] && (after < 0 || !reading.unbegun[after]);
}

Requirements::Requirements(const std::vector<Requirement>& required) {
  std::vector<const Requirement*> distinct;
  int last_in_order = -1;
  for (const Requirement& need : required) {
    const auto same = std::find_if(distinct.begin(), distinct.end(), [&](const Requirement* other) {
      return !need.in_order && !other->in_order && other->forms == need.forms;
    });
    if (same != distinct.end()) {
      ++counts_[same - distinct.begin()];
      continue;
    }
    const int number = distinct.size();
    size_t longest = 0;
    for (const auto& form : need.forms) longest = std::max(longest, form.size());
    for (const auto& form : need.forms) {
      require(!form.empty(), "a required form needs a word");
      const int progress = longest - form.size() + 1;
      openings_.push_back({form, number, progress, need.in_order ? last_in_order : -1});
    }
    if (need.in_order) last_in_order = number;
    distinct.push_back(&need);
    counts_.push_back(1);
  }
}

SharedStanding Requirements::start() const { return standing_of({{counts_, {}, 0}}); }

SharedStanding Requirements::after(const SharedStanding& standing, Symbol word,
                                   bool is_reserved) const {
  const bool is_wanted = find_word(standing->wanted, word) != standing->wanted.end();
  if (!is_wanted && standing->readings.size() == 1) return standing;
  std::vector<Reading> readings;
  for (const Reading& reading : standing->readings) {
    if (!reading.owed.empty()) {
      if (reading.owed[0] != word) continue;
      readings.push_back({reading.unbegun, rest(reading.owed), reading.progress + 1});
      continue;
    }
    for (const Opening& opening : openings_) {
      if (opening.form[0] != word || !opening.is_open_to(reading)) continue;
      readings.push_back(
          {reading.unbegun, rest(opening.form), reading.progress + opening.progress});
      --readings.back().unbegun[opening.requirement];
    }
    if (!is_reserved) readings.push_back(reading);
  }
  return standing_of(furthest(std::move(readings)));
}

SharedStanding Requirements::standing_of(std::vector<Reading> readings) const {
  const auto standing = std::make_shared<Standing>();
  const auto want = [&](Symbol word, int progress) {
    const auto found = find_word(standing->wanted, word);
    if (found == standing->wanted.end()) return standing->wanted.push_back({word, progress});
    found->progress = std::max(found->progress, progress);
  };
  for (const Reading& reading : readings) {
    if (!reading.owed.empty()) {
      want(reading.owed[0], reading.progress + 1);
      continue;
    }
    standing->free_progress = std::max(standing->free_progress, reading.progress);
    standing->is_met |= std::all_of(reading.unbegun.begin(), reading.unbegun.end(),
                                    [](int32_t count) { return count == 0; });
    for (const Opening& opening : openings_) {
      if (opening.is_open_to(reading)) want(opening.form[0], reading.progress + opening.progress);
    }
  }
  standing->readings = std::move(readings);
  return standing;
}

}  // namespace adnn::beam
