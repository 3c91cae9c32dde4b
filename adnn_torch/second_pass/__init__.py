"""What may follow the search: a reranker over its lists, or a beam that its forest guides."""
