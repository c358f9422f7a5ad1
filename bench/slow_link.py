"""A relay on loopback that delays what passes through it, as a long cable would."""

import queue
import socket
import statistics
import threading
import time
from contextlib import suppress


def _carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
    on_its_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with suppress(OSError):
            for due, data in iter(on_its_way.get, None):
                time.sleep(max(due - time.monotonic(), 0))
                if not data:
                    return sink.shutdown(socket.SHUT_WR)
                sink.sendall(data)

    threading.Thread(target=deliver, daemon=True).start()
    with suppress(OSError):
        while data := source.recv(1 << 20):
            on_its_way.put((time.monotonic() + delay, data))
    on_its_way.put((time.monotonic() + delay, b""))


def slow_link_to(port: int, round_trip: float) -> int:
    """Returns the port to connect to instead."""
    listener = socket.create_server(("127.0.0.1", 0))

    def relay() -> None:
        while True:
            near, _ = listener.accept()
            time.sleep(round_trip)  # TCP's own handshake.
            far = socket.create_connection(("127.0.0.1", port))
            for source, sink in ((near, far), (far, near)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=_carry, args=(source, sink, round_trip / 2), daemon=True).start()

    threading.Thread(target=relay, daemon=True).start()
    return int(listener.getsockname()[1])


def measured_round_trip(round_trip: float) -> float:
    """What such a link really takes, since its threads wake a little late."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(("127.0.0.1", slow_link_to(listener.getsockname()[1], round_trip))) as near,
        listener.accept()[0] as far,
    ):
        times = []
        for _ in range(35):
            start = time.monotonic()
            near.sendall(b"?")
            far.sendall(far.recv(1))
            near.recv(1)
            times.append(time.monotonic() - start)
    return statistics.median(times)
