#!/usr/bin/env bash
# as_arm.sh COMMAND...: runs it where Arm programs start under qemu-user. The rule for that is made in a user namespace,
# so it ends with the command, and needs no root. It needs Linux 6.7.
set -euo pipefail

export QEMU_LD_PREFIX=$WARPSIGHT_ARM_TOOLS/aarch64-conda-linux-gnu/sysroot
# An executable or shared object with e_machine 183.
magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
rule=":aarch64:M::$magic:$mask:$WARPSIGHT_ARM_TOOLS/bin/qemu-execve-aarch64:FP"
# shellcheck disable=SC2016
exec unshare --map-root-user --mount bash -ec \
  'mount -t binfmt_misc none /proc/sys/fs/binfmt_misc; printf %s "$0" >/proc/sys/fs/binfmt_misc/register; exec "$@"' "$rule" "$@"
