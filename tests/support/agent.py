"""Speaks the agent's protocol, as src/agent/protocol/messages.h has it."""

import os
import socket
import struct

VERSION = 3
STATUS, CLAIM, GIVE_RIGHTS = 0, 5, 16
OTHER_VERSION, NOT_NOW = 1, 6


def connect(pid):
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.settimeout(10)
    link.connect(f"\0warpsight/agent/{os.readlink('/proc/self/ns/pid')}/{pid}")
    return link


def refusal_of(link, operation, size=280):
    link.send(struct.pack("<II", VERSION, operation).ljust(size, b"\0"))
    return struct.unpack_from("<II", link.recv(1 << 16))[1]
