"""Stops any Python that has this on its path from using an address other than the loopback."""

import os
import sys


def _refuse(event, arguments):
    address = arguments[1] if event in ("socket.bind", "socket.connect", "socket.sendto") else None
    if isinstance(address, tuple) and address[0] != "127.0.0.1":
        with open(os.environ["REFUSED_ADDRESSES"], "a") as log:
            print(event, address, file=log)
        raise PermissionError(f"{address} is not the loopback")


sys.addaudithook(_refuse)
