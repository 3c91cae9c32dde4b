# Eq. 6 of Liu et al. as they sample it: batches of 1,000 pairs, drawn uniformly from PRO's.
defaults:
  - max_margin
  - _self_

by_length: false
pairs:
  draws: 5000
