"""Text, vocabularies, bitexts and word alignments."""
