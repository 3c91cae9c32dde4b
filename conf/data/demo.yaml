# @package _global_
# A seeded, synthetic bitext that needs no network.
data:
  name: demo
  synthetic: true
  src: syn
  tgt: en

# Every sentence begins with an article that has no source word. At the default weight it is left
# unlinked, and then no rule can put it there.
alignment:
  jump_weight: 1
