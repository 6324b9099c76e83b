#!/bin/sh
# Fills a folder with all that install.sh needs on a station with no internet.
#
#   download-wheels.sh FOLDER [x86_64|aarch64] [the station's Python version, default 3.11]
set -eu
here=$(cd "$(dirname "$0")" && pwd)
folder=${1:?give a folder to fill}
machine=${2:-x86_64}
python=${PYTHON:-python3}

mkdir -p "$folder"
rm -f "$folder"/beltsight-*.whl
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$folder" "$(dirname "$here")"
"$python" -m pip download --quiet --dest "$folder" --only-binary :all: --python-version "${3:-3.11}" \
    --platform "manylinux_2_28_$machine" --platform "manylinux_2_27_$machine" --platform "manylinux2014_$machine" \
    "$(echo "$folder"/beltsight-*.whl)[${EXTRAS:-modbus,prometheus}]"
cp "$here/install.sh" "$here/beltsight.service" "$here/station.toml" "$folder"
echo "Copy $folder to the station, and run there, as root: cd FOLDER && ./install.sh ."
