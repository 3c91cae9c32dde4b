#!/usr/bin/env bash
# Install into FOLDER with every dependency at its lower bound, or at its latest release, and run
# the demo and the tests that lean most on libraries.
#   tests/check_versions.sh PYTHON oldest|newest FOLDER
# If PYTHON already has a torch that will do, such as conda-forge's CPU build, that one is used.
set -euo pipefail
python=$1 versions=$2 folder=$(mkdir -p "$3" && cd "$3" && pwd)
cd "$(dirname "$0")/.."
export PATH="$folder/env/bin:$PATH"

torch=$("$python" -c 'from importlib.metadata import version; print(version("torch"))' 2> /dev/null || :)
"$python" -m venv ${torch:+--system-site-packages} "$folder/env"
pip install --quiet --upgrade pip tomli cmake ninja pytest pytest-xdist

python - "$versions" "$torch" > "$folder/requirements.txt" << 'END'
import pathlib, sys, tomli

versions, torch = sys.argv[1:]
settings = tomli.loads(pathlib.Path("pyproject.toml").read_text())
for line in settings["build-system"]["requires"] + settings["project"]["dependencies"]:
    print(line.replace(">=", "==") if versions == "oldest" else line)
if torch and versions == "newest":
    print(f"torch=={torch}")
END
pip install --quiet --upgrade --requirement "$folder/requirements.txt"
pip install --quiet --no-deps --no-build-isolation -Cbuild-dir="$folder/build" --editable .

rm -rf "$folder/runs"
run=$folder/runs/demo
adnn-train run_dir="$run" cache_dir="$folder/runs/cache" 2> "$folder/train.log" ||
  { cat "$folder/train.log"; exit 1; }
adnn-decode model="$run/model" < "$run/translations/test.source.txt" > "$folder/runs/output.txt"
cmp "$folder/runs/output.txt" "$run/translations/test.adnn_e.txt"
adnn-compare "$run:hiero" "$run"
pytest --quiet -p no:cacheprovider \
  tests/{training/test_cache,base/test_libraries,store/test_models,end_to_end/test_raw_text}.py
echo "$(python --version), with the $versions dependencies: all is well"
