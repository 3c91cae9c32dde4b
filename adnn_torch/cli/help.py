"""What --help prints. Its lists come from the config groups and from the settings' fields."""

from textwrap import fill

from adnn_torch.tuning.choices import GROUPS

_PARTS_OF_OTHERS = "feature", "autoencoder/base"  # only other files in conf/ choose these

_TRAIN = """
usage: adnn-train [key=value ...]        (in a checkout: python train.py)

Train a hierarchical translation system. The same command resumes an interrupted run.

examples:
  adnn-train                                          a small synthetic demo, offline
  adnn-train data=tanaka system=adnn_e run_dir=runs/a
  adnn-train data=files data.dir=DIR data.src=de data.tgt=en system=hiero tuner=mert
  adnn-train data=files data.dir=DIR data.src=de data.tgt=en
  adnn-train data=files data.train.file=pairs.tsv data.train.columns=[2,4] data.tune.file=tune.tsv
  adnn-train data=tanaka system=best extra=[rescore,mbr] lm.text=[mono1.txt,mono2.txt.gz]
  adnn-train system=custom features.custom._target_=my_file.MyFeature
  adnn-train --multirun data=tanaka seed=1,2,3 run_dir=runs/sweep

groups:
{}

data=files reads train and, where present, tune, dev and test from DIR, named SPLIT.LANG.
Add --cfg job to any command to see every setting, with its value.
"""

_DECODE = """
usage: adnn-decode [key=value ...]       (in a checkout: python decode.py)

Translate one sentence per line, from standard input to standard output by default.

examples:
  adnn-decode model=runs/a/model input=in.txt output=out.txt
  adnn-decode model=runs/a/model glossary=terms.tsv
  adnn-decode model=runs/a/model nbest=100 distinct=true nbest_format=moses threads=2
  adnn-decode model=runs/a/model nbest=1 confidence=true
  adnn-decode model=runs/a/model input=dev.plf input_format=plf
  adnn-decode model=runs/a/model input=in.txt html=trees.html
  adnn-decode model=runs/a/model input=in.txt html=differences.html versus=runs/b/model
  adnn-decode model=runs/a/model input=in.txt export=DIR export_format=moses
  adnn-decode grammar=G grammar_format=cdec lm=LM weights=W max_span=10 nbest=1
  adnn-decode grammar_format=cdec config=cdec.ini weights=W input=test.sgm
  adnn-decode grammar_format=moses weights=moses.ini

settings:
{}
"""


def train_help() -> str:
    """The usage of `adnn-train`, with the choices of each config group."""
    from adnn_torch.base.settings import CONF_DIR

    groups = {group: list(choices) for group, choices in GROUPS.items()}
    for path in sorted(CONF_DIR.glob("*/*.yaml")):
        if not f"{path.parent.name}/{path.stem}".startswith(_PARTS_OF_OTHERS):
            groups.setdefault(path.parent.name, []).append(path.stem)
    return _TRAIN.format("\n".join(_row(name, ", ".join(groups[name])) for name in sorted(groups)))


def decode_help() -> str:
    """The usage of `adnn-decode`, with each setting's default and description."""
    from adnn_torch.cli.decode_config import ANNOTATIONS, DecodeConfig

    rows = (
        _row(f"{name}={default}" if default else name, ANNOTATIONS[name].__metadata__[-1])
        for name, default in vars(DecodeConfig()).items()
    )
    return _DECODE.format("\n".join(rows))


def _row(name: str, text: str) -> str:
    return fill(f"  {name:<20}{text}", 100, subsequent_indent=" " * 22)
