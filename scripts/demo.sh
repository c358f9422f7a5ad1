#!/usr/bin/env bash
# demo.sh live|dumps BUILD: explains a hang and a fault, on the GPU or from real dumps of the same two examples.
set -euo pipefail
warpsight=$2/bin/warpsight

show() {
  printf '\n$ warpsight %s\n' "$*"
  "$warpsight" "$@"
}

if [[ $1 == dumps ]]; then
  echo "There is no GPU here, so these are real dumps of examples/stuck.cu and examples/bad_index.cu."
  for example in stuck bad_index; do
    show report "tests/fixtures/$example.core.gz" --source-map /tmp/warpsight=.
  done
  exit
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
echo "\$ warpsight run -- $2/programs/stuck 4 &"
exec 3< <(exec "$warpsight" run -- "$2/programs/stuck" 4)
pid=$!
read -r _ <&3
show ps
show report "$pid"
printf '\nThe program carries on, and its kernel gives up by itself:\n'
cat <&3
# The example ends with status 3 when it gets its CUDA error.
show run --snapshot-dir "$work" -- "$2/programs/bad_index" || [[ $? == 3 ]]
