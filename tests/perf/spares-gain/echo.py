"""echo.py [ADDRESS]: returns what three callers send, or is such a caller."""

import select
import socket
import sys
import threading

PORT = 29519
buffer = memoryview(bytearray(256 << 10))


def drain(stream):
    room = bytearray(len(buffer))
    while stream.recv_into(room):
        pass


if len(sys.argv) > 1:
    stream = socket.create_connection((sys.argv[1], PORT))
    threading.Thread(target=drain, args=[stream], daemon=True).start()
    while True:
        stream.sendall(buffer)

server = socket.create_server(("", PORT))
print(flush=True)
streams = [server.accept()[0] for _ in range(3)]
while True:
    for stream in select.select(streams, [], [])[0]:
        stream.sendall(buffer[: stream.recv_into(buffer)])
