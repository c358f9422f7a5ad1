#!/usr/bin/env bash
# Runs Python with a loopback and processes of its own. A test worker then sees no other worker's programs in
# `warpsight ps`, can have its own monitor, and leaves nothing behind.
set -euo pipefail

as_user=()
[[ $EUID == 0 ]] || as_user=(--map-current-user --keep-caps)
# The shell stays as process 1, to reap orphans such as engines. An ordinary user's tests must keep no capabilities.
# shellcheck disable=SC2016
exec unshare "${as_user[@]}" --net --pid --fork --kill-child --mount-proc \
  bash -ec 'ip link set lo up; setpriv --inh-caps=-all --ambient-caps=-all python "$@"; exit' bash "$@"
