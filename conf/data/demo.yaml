# A seeded, synthetic bitext that needs no network.
name: demo
synthetic: true
src: syn
tgt: en
