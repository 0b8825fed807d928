import os
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

webhook, handled = Webhook(os.environ["WEBHOOK_SECRET"]), set()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            event = webhook.verify(self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers))
        except WebhookVerificationError:
            return self.send_error(400)
        if self.headers["webhook-id"] not in handled:  # a delivery may come twice
            print(event["type"], event["data"]["id"], flush=True)
            handled.add(self.headers["webhook-id"])
        self.send_response(204)
        return self.end_headers()


HTTPServer(("127.0.0.1", int(os.environ.get("PORT", 9000))), Receiver).serve_forever()
