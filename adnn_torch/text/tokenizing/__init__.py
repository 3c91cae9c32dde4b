"""The parts of the tokeniser: scanning, spacing, casing, subwords and sentences."""
