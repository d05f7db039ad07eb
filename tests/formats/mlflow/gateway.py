"""A front for the real tracking server, which can demand credentials, speak TLS, refuse requests or die."""

import contextlib
import datetime
import http.client
import http.server
import ipaddress
import ssl
import threading
from pathlib import Path
from typing import NamedTuple


class Asked(NamedTuple):
    path: str
    authorization: str | None
    body: bytes


#: A rule's answer that closes the connection without a word.
HANG_UP = object()


@contextlib.contextmanager
def gateway(upstream, rule=lambda asked: None, *, prefix="", tls=None):
    """`rule` answers with (status, body), or None to pass the request on. Yields a server with `uri` and `asked`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            asked = Asked(self.path.removeprefix(prefix), self.headers["Authorization"], body)
            server.asked.append(asked)
            answer = server.rule(asked) or self.passed_on(asked)
            if answer is not HANG_UP:
                self.send_response(answer[0])
                self.send_header("Content-Type", "text/html" if answer[1].startswith(b"<") else "application/json")
                self.send_header("Content-Length", str(len(answer[1])))
                self.end_headers()
                self.wfile.write(answer[1])

        def do_POST(self):
            self.do_GET()

        def passed_on(self, asked):
            with contextlib.closing(http.client.HTTPConnection(upstream.uri.removeprefix("http://"))) as connection:
                connection.request(self.command, asked.path, asked.body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                return response.status, response.read()

        def log_message(self, *details):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.uri = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}{prefix}"
        server.asked, server.rule = [], rule
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def self_signed(path, *, demands_certificate=False):
    """Write a certificate for loopback, with its key, to `path`. Returns the settings of a server that shows it."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=loopback")
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    Path(path).write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    if demands_certificate:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(path)
    return context
