#!/usr/bin/env bash
# conda_package.sh WHEEL FOLDER: makes the conda package, in a channel at FOLDER. It needs rattler-build.
set -euo pipefail

WARPSIGHT_UNPACKED_WHEEL=$(mktemp -d)
trap 'rm -rf "$WARPSIGHT_UNPACKED_WHEEL"' EXIT
WARPSIGHT_VERSION=$(basename "$1" | cut -d- -f2)
export WARPSIGHT_UNPACKED_WHEEL WARPSIGHT_VERSION
python -m zipfile -e "$1" "$WARPSIGHT_UNPACKED_WHEEL"
case $1 in
  *aarch64.whl) platform=linux-aarch64 ;;
  *) platform=linux-64 ;;
esac
rattler-build build --quiet --recipe "$(dirname "$0")/../packaging/conda/recipe.yaml" --output-dir "$2" \
  --target-platform $platform --test skip --package-format conda:3 >&2
chmod a+r "$2/$platform"/warpsight-*.conda
ls "$2/$platform"/warpsight-*.conda
