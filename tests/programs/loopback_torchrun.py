"""torchrun, with its store on 127.0.0.1. Left to itself it listens on every interface."""

import socket
import sys

from torch.distributed import TCPStore, run

HOST = "127.0.0.1"
listener = socket.create_server((HOST, 0))
port = listener.getsockname()[1]
# torchrun's own store is multi-tenant too, so it joins this server and opens no other.
store = TCPStore(
    HOST,
    port,
    is_master=True,
    wait_for_workers=False,
    multi_tenant=True,
    master_listen_fd=listener.detach(),
)
run.main([f"--master-addr={HOST}", f"--local-addr={HOST}", f"--master-port={port}", *sys.argv[1:]])
