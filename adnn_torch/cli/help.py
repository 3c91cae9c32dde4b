"""What --help prints."""

TRAIN_HELP = """
usage: adnn-train [key=value ...]        (in a checkout: python train.py)

Train a hierarchical translation system. The same command resumes an interrupted run.

examples:
  adnn-train                                          a small synthetic demo, offline
  adnn-train data=tanaka system=adnn_e run_dir=runs/a
  adnn-train data=files data.dir=DIR data.src=de data.tgt=en system=hiero tuner=mert
  adnn-train data=files data.dir=DIR data.src=de data.tgt=en text.tokenize=true text.case=truecase
  adnn-train system=custom features.custom._target_=my_file.MyFeature
  adnn-train --multirun data=tanaka seed=1,2,3 run_dir=runs/sweep

groups:
  data         demo, tanaka, kyoto, pydocs, callhome, callhome_lattices, files
  system       hiero, hiero_e, adnn_e, adnn_d (Liu et al.); dense, sparse, dense_ae, sparse_ae
               (Zhao et al., with autoencoder=n1 to n6); adnn_ae; nnjm; best; transformer,
               hybrid; custom
  tuner        auto, pro, mert, mira; post_tuner likewise
  objective    listwise, expected_bleu, max_margin, logistic, paper
  optimizer    pcg, cg (our conjugate gradient, preconditioned or plain), adam
  preset       paper: the settings of Liu et al.
  extra        further steps, as in [rescore,mbr]: cross_fit_sparse, cross_fit_codes, nnjm,
               pretrained_encoder, pretrained_lm, rescore, mbr, beam
  launcher     local, ray, slurm: where the runs of a --multirun go
  search       loss_weight: an Optuna sweep

common settings:
  run_dir, cache_dir, seed, threads, device (auto, cpu, cuda), pop_limit, nbest
  verbose=true: a line for every stage, fold and iteration
  input_format=plf: the sources of tune, dev and test are lattices, named SPLIT.plf
  alignment.file, embedding.source_vectors, embedding.target_vectors
  lm.order, lm.file; lm.text=[mono1.txt,mono2.txt.gz] and lm.further=[big.arpa] add language models

data=files reads train, tune and, where present, dev and test from DIR, named SPLIT.LANG, with
further references as SPLIT.LANG.0, SPLIT.LANG.1 and so on. A file with both sides may be TSV, CSV,
JSON Lines, TMX, XLIFF, PO or WMT's XML: data.train.file=pairs.tsv data.train.columns=[2,4].
Add --cfg job to see every setting.
"""

DECODE_HELP = """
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
  model                 a model folder; allow=[my_file] lets it import your own features
  grammar_format        cdec, moses or joshua, for that toolkit's model
  weights               its weights file, cdec.ini, moses.ini or joshua.config
  config                a cdec.ini to go with a weights file
  grammar, lm, max_span override what that file says
  input, output         files or pipes; input may be compressed, and output is none of the inputs
  glossary              a file with a source term, a tab and a required translation on each line
  input_format          text, or plf for a word lattice on each line
  paragraphs            translate each line sentence by sentence, and keep it one line
  nbest, nbest_format   write k-best lists, in the format of cdec or moses
  distinct              one derivation per string
  alignments, trees     add word alignments, or the derivation, to each line of a list
  paths                 add the source words that were translated: the path through a lattice
  confidence            add a last field to each line of a list: a probability for each word
  html, versus          also draw derivations, or the differences from another model, on a page
  export, export_format instead of translating, write the model for this input for cdec or moses
  pop_limit             search effort (the model's own, or 100)
  beam_size             the same for a model with a beam search, such as hybrid
  batch_words           words translated at a time (30000); fewer take less memory
  threads, device       0 for all cores; auto, cpu or cuda
  cluster               the address of a Ray cluster to spread the batches over
"""
