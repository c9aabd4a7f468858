"""Opens the port and runs the application."""

import ipaddress
import socket

import uvicorn

from cnnlab.errors import ConfigError
from cnnlab.inference.classifier import Classifier
from cnnlab.inference.documents import Documents
from cnnlab.progress import Progress
from cnnlab.server.application import application
from cnnlab.server.limits import CONNECTIONS


def serve(
    classifier: Classifier,
    documents: Documents,
    top_k: int,
    host: str,
    port: int,
    progress: Progress,
) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, ValueError, TypeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ConfigError(f"Cannot listen on {host}, port {port}: {reason}.") from None
    with listener:
        # Accepted connections inherit this. Without it, each answer waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = listener.getsockname()[:2]
        private = ipaddress.ip_address(address).is_loopback
        app = application(
            classifier, documents, top_k, {host.lower(), address} if private else None
        )
        shown = f"[{address}]" if ":" in address else address
        progress.note(f"Serving on http://{shown}:{port}/ until Ctrl-C.")
        if not private:
            progress.note(
                "It has no authentication and no encryption: anyone who can reach this address "
                "can use the model."
            )
        config = uvicorn.Config(
            app,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            limit_concurrency=CONNECTIONS,
            timeout_graceful_shutdown=5,
        )
        uvicorn.Server(config).run([listener])
