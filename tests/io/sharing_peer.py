"""The other process of the sharing tests. It runs each order that arrives on its socket, and answers with the value."""

import os
import pickle
import socket
import sys

import mstensor as mst

with socket.socket(fileno=int(sys.argv[1])) as channel:
    record, (fd,), *_ = socket.recv_fds(channel, 1 << 16, 1)
    t = mst.from_descriptor(pickle.loads(record), fd=fd)
    os.close(fd)
    while order := channel.recv(16):
        if order == b"negate":
            t.set_data(-t)
        channel.send(pickle.dumps(t))
