"""The part of `extraction.py` that runs under each release, and so uses only what all have.

python extraction_timer.py INDEX SETTINGS_JSON SENTENCES_JSON
"""

import json
import sys
import time
from pathlib import Path

from adnn_torch.grammar.extraction import CorpusGrammar, ExtractionSettings

_ALONE = 50


def measured(grammar: CorpusGrammar, batches: list[list[list[str]]]) -> tuple[float, int]:
    """CPU milliseconds per sentence, and the number of rules."""
    start = time.process_time()
    rules = sum(len(grammar.table(batch).rules) for batch in batches)
    return 1000 * (time.process_time() - start) / sum(map(len, batches)), rules


def main() -> None:
    index, settings, path = sys.argv[1:]
    grammar = CorpusGrammar.load(Path(index), ExtractionSettings(**json.loads(settings)))
    sentences = json.loads(Path(path).read_bytes())
    batch_ms, rules = measured(grammar, [sentences])
    alone_ms, _ = measured(grammar, [[words] for words in sentences[:_ALONE]])
    print(json.dumps({"rules": rules, "batch_ms": batch_ms, "alone_ms": alone_ms}))


if __name__ == "__main__":
    main()
