#!/usr/bin/env bash
# Install from a wheel, an sdist or a git URL, and run both programs in an unrelated folder.
#   tests/check_install.sh PYTHON wheel|sdist|git
# PYTHON's environment lends its dependencies, so that torch is not installed twice.
set -euo pipefail
python=$1 root=$(cd "$(dirname "$0")/.." && pwd) scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

case $2 in
  # build makes the wheel from the sdist, so a file missing from either is noticed.
  wheel) "$python" -m build --outdir dist "$root" > build.log 2>&1 || { cat build.log; exit 1; }
         package=$(echo dist/*.whl) ;;
  sdist) "$python" -m build --sdist --outdir dist "$root" > build.log
         package=$(echo dist/*.tar.gz) ;;
  git)   package="git+file://$root" ;;
esac
"$python" -m venv env
env/bin/pip install --quiet --no-deps "$package"
packages='import sysconfig; print(sysconfig.get_path("purelib"))'
"$python" -c "$packages" > "$(env/bin/python -c "$packages")/dependencies.pth"

env/bin/python -c 'import sys, adnn_torch; assert adnn_torch.__file__.startswith(sys.prefix)'
env/bin/adnn-train system=hiero data.train.lines=500 tuner.iterations=1 run_dir=run 2> train.log ||
  { cat train.log; exit 1; }
env/bin/adnn-decode model=run/model < run/translations/test.source.txt |
  cmp - run/translations/test.hiero.txt
echo "installed from $2: both programs work"
