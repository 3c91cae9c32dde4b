# @package _global_
# A second pass: choose the hypothesis with the highest expected score in the run's metric.
system:
  steps:
    mbr:
      rerank: true
      mbr_sharpness: [1.0, 3.0, 10.0, 30.0, 100.0]
