"""Flask doing nothing but forwarding, with libcurl, the quickest client that we know of."""

import os
import threading

import flask
import pycurl

UPSTREAM = os.environ["UPSTREAM"]

app = flask.Flask(__name__)
local = threading.local()


@app.post("/<path:path>")
def forward(path):
    if not hasattr(local, "curl"):
        local.curl = pycurl.Curl()
        local.curl.setopt(pycurl.HTTPHEADER, ["Content-Type: application/json", "Expect:"])
    local.curl.setopt(pycurl.URL, f"{UPSTREAM}/{path}")
    local.curl.setopt(pycurl.POSTFIELDS, flask.request.get_data())
    return local.curl.perform_rb(), {"Content-Type": "application/json"}
