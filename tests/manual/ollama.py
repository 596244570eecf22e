"""Stands in for an Ollama with two models, which give one answer to everything."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Ollama(BaseHTTPRequestHandler):
    def reply(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() + b"\n")

    def do_GET(self):
        self.reply({"models": [{"name": "first"}, {"name": "second"}]})

    def do_POST(self):
        asked = self.rfile.read(int(self.headers["content-length"])).decode()
        proposal = {
            "text": "Frost is common",
            "sources": re.findall(r"\b[0-9a-f]{12}\b", asked),
        }
        text = (
            json.dumps([proposal]) if "JSON list" in asked else "## Work\n- Look around"
        )
        self.reply({"message": {"content": text}, "done": True})


ThreadingHTTPServer(("127.0.0.1", 11434), Ollama).serve_forever()
