"""Refuses and logs every look-up of, or connection to, another machine.

tests/conftest.py puts this folder on PYTHONPATH, so that each Python a test starts imports it.
"""

import ipaddress
import os
import sys

LOG_VARIABLE = "CNNLAB_TEST_OUTSIDE_LOG"


def is_local(host):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in (None, "", "localhost")
    return address.is_loopback or address.is_unspecified


def refuse_outside_hosts(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    host = os.fsdecode(host) if isinstance(host, bytes) else host
    if LOG_VARIABLE in os.environ and not is_local(host):
        with open(os.environ[LOG_VARIABLE], "a") as log:  # noqa: PTH123  pathlib is slow to import.
            print(host, file=log)
        raise ConnectionRefusedError(f"Tests may not reach for {host}.")


sys.addaudithook(refuse_outside_hosts)
