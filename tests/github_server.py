"""A loopback server that behaves as GitHub's API is documented to, and can be made to misbehave."""

import base64
import io
import itertools
import json
import mimetypes
import os
import re
import subprocess
import tarfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

REPOSITORY = "acme/widgets"
BOT = "github-actions[bot]"
TOKEN, READ_ONLY_TOKEN, APP_TOKEN, USER_TOKEN = "ghs_writer", "ghs_reader", "ghs_app", "ghp_user"
LOGINS = {TOKEN: BOT, READ_ONLY_TOKEN: BOT, APP_TOKEN: "perf-app[bot]", USER_TOKEN: "maintainer"}
FORBIDDEN = 403, {"message": "Resource not accessible by integration"}, {}
NOT_FOUND = 404, {"message": "Not Found"}, {}
SITE_PATH, IDENTITY = "/pages/widgets/", "signed-for-main"


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object

    @property
    def token(self):
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return base64.b64decode(token).decode().partition(":")[2] if scheme == "Basic" else token


@dataclass
class GitHub:
    """`grants` has the permissions of each job's token. `hosted` is the folder of a private repository to serve.

    `pages` has the settings of the Pages site, and `site` the files that it serves. `earlier` has the states of
    each deployment to the environment github-pages.
    """

    prefix: str = ""
    origin: str = ""
    graphql: bool = True
    max_bytes: int = 65_535
    pulls: dict = field(default_factory=dict)
    comments: list = field(default_factory=list)
    issues: list = field(default_factory=list)
    grants: dict = field(default_factory=dict)
    hosted: object = None
    pages: dict | None = None
    site: dict = field(default_factory=dict)
    artifacts: dict = field(default_factory=dict)
    deployments: list = field(default_factory=list)
    earlier: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    ids: object = field(default_factory=lambda: itertools.count(1001))

    @property
    def url(self):
        return self.origin + self.prefix

    def env(self, token=TOKEN):
        return {"GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": REPOSITORY, "GITHUB_TOKEN": token}

    def open_pull(self, number, head, *, repository=REPOSITORY, branch="feature", labels=(), base=None):
        self.pulls[number] = {
            "number": number,
            "merge_commit_sha": "e" * 40,
            "head": {"sha": head, "ref": branch, "repo": repository and {"full_name": repository}},
            "base": {"sha": base, "ref": "main", "repo": {"full_name": REPOSITORY}},
            "labels": [{"name": label} for label in labels],
        }
        return self.pulls[number]

    def merge_pull(self, number, *commits, labels=()):
        self.open_pull(number, commits[-1], labels=labels).update(merged_at="2026-01-01T00:00:00Z", brought=commits)

    def job_token(self, permissions):
        token = f"{TOKEN}{len(self.grants)}"
        self.grants[token] = permissions
        return token

    def add_issue(self, login, title, body):
        user = {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}
        self.issues.append({"number": next(self.ids), "user": user, "state": "open", "title": title, "body": body})
        return self.issues[-1]

    def add_comment(self, number, login, body):
        self.comments.append({"id": next(self.ids), "issue": number, "user": {"login": login}, "body": body})
        return self.comments[-1]

    def bodies(self, number):
        return [comment["body"] for comment in self.comments if comment["issue"] == number]

    def sent(self, method, part="comments"):
        return [request for request in self.requests if request.method == method and part in request.path]

    def fault(self, method, part, reply, times=1):
        """Answer the next matching requests with `reply`, or `reply(request)`. None drops the connection."""
        self.faults += [(method, part, reply)] * times

    def answer(self, request):
        self.requests.append(request)
        for position, (method, part, reply) in enumerate(self.faults):
            if request.method == method and part in request.path:
                del self.faults[position]
                return reply(request) if callable(reply) else reply
        return self.serve(request)

    def serve(self, request):
        if "user-agent" not in request.headers:
            return 403, {"message": "Request forbidden by administrative rules"}, {}
        if request.path.startswith(SITE_PATH):
            return self._visit(unquote(request.path.removeprefix(SITE_PATH)))
        if request.token not in (*LOGINS, *self.grants):
            return 401, {"message": "Bad credentials"}, {}
        if request.path == "/identity":
            return (200, {"value": IDENTITY}, {}) if self._may(request, "id-token", "write") else FORBIDDEN
        if request.path.startswith(f"/{REPOSITORY}.git/"):
            return self._git(request)
        login = LOGINS.get(request.token, BOT)
        if request.path == ("/api/graphql" if self.prefix else "/graphql") and self.graphql:
            return 200, {"data": {"viewer": {"login": login}}}, {}
        if request.path == f"{self.prefix}/user":
            return FORBIDDEN if login.endswith("[bot]") else (200, {"login": login}, {})
        route = re.fullmatch(rf"{self.prefix}/(?:repos/{REPOSITORY}|repositories/42)/(.*)", request.path)
        if not route:
            return NOT_FOUND
        scope = "pull-requests" if re.search("comments|pulls", route[1]) else route[1].partition("/")[0]
        if not self._may(request, scope, "read" if request.method == "GET" else "write"):
            return FORBIDDEN
        if request.body and len(request.body.get("body", "").encode()) > self.max_bytes:
            problem = {"resource": "IssueComment", "code": "unprocessable", "message": "Body is too long"}
            return 422, {"message": "Validation Failed", "errors": [problem]}, {}
        match request.method, *route[1].split("/"):
            case "GET", "pulls", number if int(number) in self.pulls:
                return 200, self.pulls[int(number)], {}
            case "GET", "issues", number, "comments" if int(number) in self.pulls:
                return self._page(route[1], [c for c in self.comments if c["issue"] == int(number)], request.query)
            case "POST", "issues", number, "comments" if int(number) in self.pulls:
                return 201, self.add_comment(int(number), login, request.body["body"]), {}
            case "PATCH", "issues", "comments", key if comment := self._comment(key):
                comment["body"] = request.body["body"]
                return 200, comment, {}
            case "DELETE", "issues", "comments", key if comment := self._comment(key):
                self.comments.remove(comment)
                return 204, None, {}
            case "GET", "commits", commit, "pulls":
                return 200, [pull for pull in self.pulls.values() if commit in pull.get("brought", ())], {}
            case "GET", "issues":
                return self._page("issues", self._issues(**request.query), request.query)
            case "POST", "issues":
                return 201, self.add_issue(login, **request.body), {}
            case "PATCH", "issues", number:
                (issue,) = (each for each in self.issues if each["number"] == int(number))
                issue.update(request.body)
                return 200, issue, {}
            case "GET", "deployments" if request.query["environment"] == ["github-pages"]:
                return self._page("deployments", [{"id": at} for at in range(len(self.earlier))], request.query)
            case "GET", "deployments", at, "statuses":
                return 200, [{"state": state} for state in self.earlier[int(at)]], {}
            case "GET", "pages" if self.pages:
                return 200, {"html_url": self.origin + SITE_PATH, "public": True, **self.pages}, {}
            case "POST", "pages", "deployments" if self.pages:
                return self._deploy(**request.body)
            case "GET", "pages", "deployments", version if version in self.deployments:
                return 200, {"status": "succeed"}, {}
        return NOT_FOUND

    def _may(self, request, scope, level):
        if request.token in self.grants:
            return self.grants[request.token].get(scope) in (level, "write")
        return level == "read" or request.token != READ_ONLY_TOKEN

    def _issues(self, state=("open",), creator=None, **_):
        found = [issue for issue in reversed(self.issues) if state[0] in ("all", issue["state"])]
        return [issue for issue in found if creator in (None, [issue["user"]["login"]])]

    def _git(self, request):
        path, service = request.path.partition(".git")[2], request.query.get("service", [""])[0]
        if not self._may(request, "contents", "write" if "receive-pack" in path + service else "read"):
            return FORBIDDEN
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": self.hosted,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": BOT,
            "REQUEST_METHOD": request.method,
            "PATH_INFO": f"/.git{path}",
            "QUERY_STRING": f"service={service}",
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        }
        reply = subprocess.run(["git", "http-backend"], input=request.body or b"", env=env, capture_output=True).stdout
        head, _, content = reply.partition(b"\r\n\r\n")
        return 200, content, dict(line.split(": ", 1) for line in head.decode().splitlines())

    def _deploy(self, artifact_id, pages_build_version, oidc_token):
        """As users report of the real one: the version must be a commit, and a repeated one changes nothing."""
        assert oidc_token == IDENTITY
        if subprocess.run(["git", "cat-file", "-e", pages_build_version], cwd=self.hosted).returncode:
            return NOT_FOUND
        if pages_build_version not in self.deployments:
            self.deployments.append(pages_build_version)
            with tarfile.open(fileobj=io.BytesIO(self.artifacts[artifact_id])) as tar:
                self.site = {
                    each.name.removeprefix("./"): tar.extractfile(each).read() for each in tar if each.isfile()
                }
        return 200, {"id": pages_build_version}, {}

    def _visit(self, path):
        name = path + "index.html" * (path[-1:] in ("", "/"))
        if name not in self.site:
            return NOT_FOUND
        return 200, self.site[name], {"Content-Type": mimetypes.guess_type(name)[0] or "application/octet-stream"}

    def _comment(self, key):
        return next((comment for comment in self.comments if comment["id"] == int(key)), None)

    def _page(self, path, found, query):
        size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
        following = f"{self.url}/repositories/42/{path}?{urlencode({**query, 'page': page + 1}, doseq=True)}"
        headers = {"Link": f'<{following}>; rel="next"'} if len(found) > page * size else {}
        return 200, found[(page - 1) * size : page * size], headers


class _Handler(BaseHTTPRequestHandler):
    def _handle(self):
        address, content = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = content if ".git/" in address.path else json.loads(content or "null")
        request = Request(self.command, address.path, parse_qs(address.query), headers, body)
        reply = self.server.github.answer(request)
        if reply is None:
            return
        status, body, extra = reply
        content = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **extra}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = _handle

    def log_message(self, *_):
        pass


@contextmanager
def github_server(**settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.github = GitHub(origin=f"http://127.0.0.1:{server.server_port}", **settings)
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield server.github
        finally:
            server.shutdown()
            thread.join()
