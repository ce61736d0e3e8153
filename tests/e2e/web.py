"""HTTP for the tests: a client for loopback ports, and a server that keeps what is posted to it."""
import collections
import http.client
import http.server
import json
import threading
import time

from harness import TIMEOUT, cleanups, free_port

Post = collections.namedtuple('Post', 'path headers body status time')


def fetch(port, path, method='GET', address='127.0.0.1'):
    """The status and the text of the answer; (None, '') if nothing listens there."""
    connection = http.client.HTTPConnection(address, port, timeout=TIMEOUT)
    try:
        connection.request(method, path)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    except ConnectionError:
        return None, ''
    finally:
        connection.close()


class Receiver:
    """Collects JSON in `posts`. It answers with `statuses` in turn, and then keeps to the last."""

    def __init__(self, statuses=(200,), tls=None):
        self.port, self.posts, self.statuses = free_port(), [], list(statuses)
        self.url = f'{"https" if tls else "http"}://127.0.0.1:{self.port}'
        receiver = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers['Content-Length'])))
                status = receiver.statuses.pop(0) if receiver.statuses[1:] else receiver.statuses[0]
                receiver.posts.append(Post(self.path, self.headers, body, status, time.time()))
                self.send_response(status)
                self.send_header('Content-Length', '0')
                self.end_headers()

            def log_message(self, *arguments):
                pass

        server = http.server.HTTPServer(('127.0.0.1', self.port), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        cleanups.extend([server.server_close, server.shutdown])
