"""A server whose cache is warm makes no allocation at the driver."""

import json
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from network import MODEL

import cufaultinj


class Inference(BaseHTTPRequestHandler):
    def do_POST(self):
        features = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            with torch.inference_mode():
                status, answer = 200, MODEL(torch.tensor(features).cuda()).tolist()
        except torch.OutOfMemoryError as error:
            status, answer = 503, str(error)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def ask():
    def ask():
        with closing(HTTPConnection(*server.server_address, timeout=30)) as connection:
            connection.request("POST", "/", json.dumps([[0.5] * 64]))
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    with ThreadingHTTPServer(("127.0.0.1", 0), Inference) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield ask
        server.shutdown()


def test_one_rule_fails_one_request(ask):
    expected = [ask() for _ in range(20)][-1]
    assert expected[0] == 200
    with cufaultinj.fault("@poolAlloc", times=1):
        status, message = ask()
        assert status == 503
        assert "CUDA out of memory" in message
        assert ask() == expected
