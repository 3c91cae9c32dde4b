#include "beam/guide.h"

#include <algorithm>

namespace adnn::beam {

Guide::Guide(const Scorer& scorer, int32_t sentence)
    : scorer(scorer), nodes_{{-1, scorer.start, 0, 0}}, start_{0, sentence} {}

void Guide::count_step() {
  ++step_;
  earlier_first_call_ = std::exchange(first_call_, INT32_MAX);
}

void Guide::begin_step() {
  count_step();
  children_.clear();  // so that no word leads to a node whose parent's state is gone
}

double Guide::bound(const Position& prefix, Symbol word) const {
  const auto [spellings, row] = scorer.lexicons[0].find(word);
  const View<Token> tokens = spellings[row];
  return scorer.shares[word] + (tokens.empty() ? 0 : log_p(prefix.node, tokens[0]));
}

Position Guide::estimate(const Position& prefix, Symbol word, const Position&) {
  const auto [spellings, row] = scorer.lexicons[0].find(word);
  Position position{prefix.node};
  for (Token token : spellings[row]) {
    position.is_exact = is_read(position.node);
    if (!position.is_exact) break;
    position.node = child(position.node, token);
  }
  position.value = value_at(prefix, position.node) + scorer.shares[word];
  return position;
}

double Guide::value_at_end(const Position& prefix) const {
  return value_at(prefix, prefix.node) + log_p(prefix.node, scorer.end);
}

double Guide::value_at(const Position& prefix, int32_t node) const {
  return prefix.value + (nodes_[node].log_p - nodes_[prefix.node].log_p);
}

void Guide::want(int32_t node) {
  if (std::exchange(nodes_[node].wanted_in, step_) != step_) wanted.push_back(node);
}

void Guide::forget_heard() {
  const auto is_heard = [&](int32_t node) { return is_read(node); };
  wanted.erase(std::remove_if(wanted.begin(), wanted.end(), is_heard), wanted.end());
}

void Guide::hear(int32_t id, Row row, View<float> next) {
  Node& node = nodes_[id];
  node.row = row, node.next = next, node.read_in = step_;
  first_call_ = std::min(first_call_, row.call);
}

int32_t Guide::child(int32_t parent, Token token) {
  const int32_t found = find(parent, token);
  return found >= 0 ? found : add(parent, token, column(parent, token), log_p(parent, token));
}

int32_t Guide::add(int32_t parent, Token token, Token read_as, float log_p) {
  nodes_.push_back({parent, read_as, nodes_[parent].depth + 1, nodes_[parent].log_p + log_p});
  return children_.insert(key(parent, token), nodes_.size() - 1);
}

Token Guide::column(int32_t node, Token token) const {
  const size_t columns = nodes_[node].next.size();
  if (size_t(token) < columns) return token;
  if (size_t(scorer.unknown) < columns) return scorer.unknown;
  throw std::invalid_argument(scorer.name + ".step has no column for its unknown_token; add one.");
}

float Guide::log_p(int32_t node, Token token) const {
  const float value = nodes_[node].next[column(node, token)];
  if (!(value < kLargestScore)) {
    throw std::invalid_argument(scorer.name + ".step gives NaN or +inf; mend it.");
  }
  return std::max(value, kLeastLogP);
}

}  // namespace adnn::beam
