"""The stand-in's face on loopback: routes, credentials, paging, and whatever can go wrong."""

import contextlib
import dataclasses
import http.server
import json
import re
import sys
import threading
import traceback
import urllib.parse

from fakes.tir import (
    API_KEY, NO_CLUSTER, PAGE, PROJECT, REGION, TOKEN, Refused, Unpublished, check_fields,
)

BASE = "/myaccount/api/v1/gpu"
CLUSTERS = "/distributed_jobs_v2/cluster/"
PAGING = {"page_no", "per_page"}
OTHER_PROJECT = 5678  # the key may use this one too

# Method, path, the request's name in tests, and the query that it may add to the common one.
ROUTES = [
    ("GET", CLUSTERS, "list", PAGING),
    ("POST", CLUSTERS, "create", set()),
    ("GET", CLUSTERS + r"(\d+)/", "get", set()),
    ("PUT", CLUSTERS + r"(\d+)/", "action", set()),
    ("DELETE", CLUSTERS + r"(\d+)/", "delete", set()),
    ("GET", CLUSTERS + "plans/", "plans", {"variant"}),
    ("GET", "/distributed_jobs_v2/deployment_images/Slurm/", "images", {"job_type"}),
    ("GET", "/ssh_keys/", "keys", PAGING),
    ("POST", "/ssh_keys/", "add_key", set()),
    ("GET", "/security_groups/", "groups", PAGING),
    ("GET", "/pfs/", "pfs", PAGING),
    ("GET", "/distributed_jobs/sfs/", "sfs", PAGING),
    ("GET", "/datasets/", "dataset", PAGING),
    ("GET", "/reserved_ips/", "ips", PAGING),
    ("GET", "/private-cluster/", "private", PAGING),
]
WITHOUT_PROJECT = {"keys", "add_key", "private"}
REQUIRED = {"plans": ("variant", "e2e"), "images": ("job_type", "Slurm")}


@dataclasses.dataclass
class Request:
    name: str  # a route's name, or the action
    method: str
    target: str
    query: dict
    body: dict
    cluster: int
    token: str
    allowed: set


@dataclasses.dataclass
class Reply:
    status: int
    text: str
    headers: dict = dataclasses.field(default_factory=dict)


def envelope(code, data=None, errors=None, message="Success", **more):
    body = {"code": code, "data": {} if data is None else data, "errors": errors or {},
            "message": message, **more}
    return Reply(code, json.dumps(body))


# A fault gets the request, and a function that serves it. It returns a reply, or None to hang up.

def lost(request, serve):
    serve()


def dropped(request, serve):
    pass


def before(status, errors="", **headers):
    def fault(request, serve):
        reply = envelope(status, errors=errors, message=http.HTTPStatus(status).phrase)
        reply.headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return reply

    return fault


def after(status):
    def fault(request, serve):
        serve()
        return before(status)(request, serve)

    return fault


def inside_200(request, serve):
    return Reply(200, envelope(400, [], "Quota check failed", "Bad Request").text)


def html(request, serve):
    """A proxy's page, which quotes the request."""
    page = f"<html><h1>Blocked</h1>{request.target} {request.token}</html>"
    return Reply(200, page, {"Content-Type": "text/html"})


def echo(request, serve):
    return envelope(400, errors=f"cannot serve {request.target} for {request.token}")


def cut_off(request, serve):
    reply = serve()
    return Reply(reply.status, reply.text[:len(reply.text) // 2])


def without(field):
    def strip(value):
        if isinstance(value, dict):
            return {name: strip(each) for name, each in value.items() if name != field}
        return [strip(each) for each in value] if isinstance(value, list) else value

    def fault(request, serve):
        reply = serve()
        return Reply(reply.status, json.dumps(strip(json.loads(reply.text))))

    return fault


class Pause:
    """A fault that says nothing until it is let go. It acts "first", "last" or "never"."""

    def __init__(self, acts):
        self.acts = acts
        self.reached, self.go, self.over = (threading.Event() for _ in range(3))

    def __call__(self, request, serve):
        reply = serve() if self.acts == "first" else None
        self.reached.set()
        self.go.wait()
        reply = serve() if self.acts == "last" else reply
        self.over.set()
        return reply

    def let_go(self):
        self.go.set()
        assert self.over.wait(60)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.respond(self.command, self.path, self.headers, body)
        if reply is None:
            self.close_connection = True
            return
        text = reply.text.encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(text)}
        for name, value in {**headers, **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    def __init__(self, tir):
        super().__init__(("127.0.0.1", 0), Handler)
        self.tir = tir
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.RLock()
        self.mistakes = []  # any of these fails the test
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        self.mistakes.append(traceback.format_exc())

    def stop(self):
        self.shutdown()
        self.server_close()


class Api(Server):
    def __init__(self, tir):
        super().__init__(tir)
        self.endpoint = self.url + BASE
        self.requests = []
        self.faults = {}
        self.pauses = []

    def inject(self, name, fault, times=1):
        """For the next requests of that name; with `times=None`, until `faults` is cleared."""
        self.faults[name] = [fault, times]
        if isinstance(fault, Pause):
            self.pauses.append(fault)
        return fault

    def writes(self):
        return [each.name for each in self.requests if each.method != "GET"]

    def bodies(self, name):
        return [each.body for each in self.requests if each.name == name]

    def stop(self):
        for pause in self.pauses:
            pause.acts = "never"
            pause.go.set()
        super().stop()

    def respond(self, method, target, headers, body):
        try:
            request = parse(method, target, headers, body)
        except Unpublished as error:
            self.mistakes.append(str(error))
            return envelope(404, errors=str(error), message="Not Found")
        self.requests.append(request)
        fault, times = injected = self.faults.get(request.name, (None, 0))
        if times == 0:
            return self.serve(request)
        injected[1] = times and times - 1
        return fault(request, lambda: self.serve(request))

    def serve(self, request):
        try:
            with self.lock:
                return self.route(request, admit(request))
        except Refused as error:
            if isinstance(error, Unpublished):
                self.mistakes.append(f"{request.name}: {error}")
            phrase = http.HTTPStatus(error.code).phrase
            # Which of the two fields holds the reason is not published.
            if str(error) == NO_CLUSTER:
                return envelope(error.code, message=NO_CLUSTER)
            return envelope(error.code, errors=str(error), message=phrase)

    def route(self, request, project):
        tir = self.tir
        if request.name == "create":
            data = tir.create(request.body, project)
            return envelope(201, data, message="Cluster created successfully")
        if request.name == "add_key":
            check_fields(request.body, {"label": str, "ssh_key": str})
            tir.add_key(request.body["label"], request.body["ssh_key"])
            return envelope(200, message="Your SSH Key has been added")
        if request.cluster is None:
            return self.listing(request, project)
        record = tir.find(request.cluster, project)
        if request.method == "GET":
            return envelope(200, tir.describe(record, True))
        if request.method == "DELETE":
            return envelope(200, tir.delete(record))
        return envelope(200, tir.act(record, request.body))

    def listing(self, request, project):
        page, size = int(request.query.get("page_no", 1)), int(request.query.get("per_page", 10))
        if request.name == "list" and page == 1:
            self.tir.advance()
        items = self.tir.items(request.name, project)
        if request.allowed != PAGING or request.name == "keys":
            return envelope(200, items)
        if request.name == "sfs":
            return envelope(200, items[(page - 1) * size:page * size])
        size = min(size, PAGE)
        data = items[(page - 1) * size:page * size]
        return envelope(200, {"reserved_ips": data} if request.name == "ips" else data,
                        total_count=len(items), total_page_number=-(-len(items) // size))


def parse(method, target, headers, text):
    url = urllib.parse.urlsplit(target)
    if text and headers["Content-Type"] != "application/json":
        raise Unpublished(f"a body of type {headers['Content-Type']}")
    body = json.loads(text) if text else None
    for verb, path, name, allowed in ROUTES:
        if verb == method and (match := re.fullmatch(BASE + path, url.path)):
            return Request(
                body.get("action") if name == "action" else name, method, target,
                dict(urllib.parse.parse_qsl(url.query, keep_blank_values=True)), body,
                int(match[1]) if match.groups() else None, headers["Authorization"], allowed)
    raise Unpublished(f"no operation {method} {url.path}")


def admit(request):
    """Returns the project."""
    query = request.query
    if query.get("apikey") != API_KEY or request.token != f"Bearer {TOKEN}":
        raise Refused("Invalid credentials", 401)
    needed = {"apikey", "location"} | (set() if request.name in WITHOUT_PROJECT else {"project_id"})
    if not needed <= set(query) <= needed | request.allowed | {"active_iam"}:
        raise Unpublished(f"the query has {sorted(query)}")
    if request.name in REQUIRED and REQUIRED[request.name] not in query.items():
        raise Unpublished(f"the query lacks {REQUIRED[request.name]}")
    project = int(query.get("project_id", PROJECT))
    if project not in (PROJECT, OTHER_PROJECT) or query.get("active_iam", "77") != "77":
        raise Refused("User not found", 403)
    if query["location"] != REGION:
        raise Refused("Location is not valid")
    return project


class Console(Server):
    """Lets a hook do what a person would do in the console."""

    def __init__(self, tir):
        super().__init__(tir)
        self.clicks = []
        self.steps = []  # what each hook had on its standard input

    def hook(self, click):
        """A script that calls `click`, and fails if that is refused."""
        self.clicks.append(click)
        return (
            f"#!{sys.executable} -IS\nimport http.client, sys\n"
            f"console = http.client.HTTPConnection('127.0.0.1', {self.server_port})\n"
            f"console.request('POST', '/{len(self.clicks) - 1}', sys.stdin.buffer.read())\n"
            "sys.exit(console.getresponse().read().decode() or 0)\n"
        )

    def respond(self, method, target, headers, body):
        self.steps.append(json.loads(body))
        try:
            self.clicks[int(target[1:])]()
        except Refused as error:
            return Reply(400, str(error))
        return Reply(200, "")
