"""Speaks the agent's protocol, as src/agent/protocol/messages.h has it."""

import os
import socket
import struct
import sys

VERSION = 3
STATUS, CLAIM, GIVE_RIGHTS = 0, 5, 16
OTHER_VERSION, NOT_NOW = 1, 6


def start_imitation(lab, answer):
    """A process that listens where an agent would, and gives `answer` to every request."""
    script = """import ctypes, os, socket, sys
ctypes.CDLL('libcuda.so.1')
agent = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
agent.bind(f"\\0warpsight/agent/{os.readlink('/proc/self/ns/pid')}/{os.getpid()}")
agent.listen()
print('ready', flush=True)
while True:
    with agent.accept()[0] as client:
        if client.recv(4096): client.send(bytes.fromhex(sys.argv[1]))"""
    return lab.launch(sys.executable, "-c", script, answer.hex()).wait_for("ready")


def connect(pid):
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.settimeout(10)
    link.connect(f"\0warpsight/agent/{os.readlink('/proc/self/ns/pid')}/{pid}")
    return link


def refusal_of(link, operation, size=280):
    link.send(struct.pack("<II", VERSION, operation).ljust(size, b"\0"))
    return struct.unpack_from("<II", link.recv(1 << 16))[1]
