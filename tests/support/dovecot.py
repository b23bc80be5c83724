"""Dovecot on loopback, as a user other than root. Any user name has a mailbox of its own."""

import secrets
import socket
from contextlib import suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from pathlib import Path

from imapclient import IMAPClient

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import stable_port
from sabar.cli.local.processes import Process
from sabar.cli.local.programs import ensure_program
from tests.deploy.certificates import write_certificate
from tests.support.user import ok
from tests.support.waiting import until

PASSWORD = "pässword-of-the-mailbox"

_SETTINGS = """
protocols = imap
listen = 127.0.0.1
base_dir = /run/dovecot
state_dir = /run/dovecot
log_path = /dev/stderr
import_environment = LD_LIBRARY_PATH
default_internal_user = mail
default_internal_group = mail
default_login_user = mail
mail_location = sdbox:/run/mail/%u
mail_fsync = never
mail_max_userip_connections = 100
ssl = {tls}
ssl_cert = </run/mail/client.pem
ssl_key = </run/mail/client.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
passdb {{
  driver = static
  mechanisms = plain
  args = password={password}
}}
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = /run/mail/oauth2.conf
}}
userdb {{
  driver = static
  args = uid=4242 gid=4242 home=/run/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot(Process):
    """With `oidc`, it asks that server whether a token is good, and takes its `user` as the owner.

    The certificate, `ca_file`, names 127.0.0.1 only.
    """

    def __init__(self, path, oidc="http://127.0.0.1:1", *, tls=True):
        program, folder = ensure_program("dovecot"), DataFolder(path)
        home = program.parents[1]
        self.port, tls_port = stable_port(folder, "imap"), stable_port(folder, "imaps")
        self.url, self.tls_url = f"imap://127.0.0.1:{self.port}", f"imaps://127.0.0.1:{tls_port}"
        self.ca_file, self.pem = write_certificate(folder)
        ports = {"port": self.port, "tls_port": tls_port if tls else 0}
        files = {
            "dovecot.conf": _SETTINGS.format(
                **ports, tls="yes" if tls else "no", password=PASSWORD
            ),
            "oauth2.conf": f"introspection_url = {oidc}/api/me\nintrospection_mode = auth\n"
            "username_attribute = user\n",
            "passwd": "mail:x:4242:4242::/run/mail:/bin/sh\n",
            "group": "mail:x:4242:\n",
        }
        for name, text in files.items():
            (path / name).write_text(text)
        apart = ["--dev-bind", "/", "/", "--unshare-user", "--unshare-pid", "--die-with-parent"]
        apart += ["--uid", "4242", "--gid", "4242", "--tmpfs", "/run", "--bind", path, "/run/mail"]
        apart += ["--ro-bind", path / "passwd", "/etc/passwd"]
        apart += ["--ro-bind", path / "group", "/etc/group"]
        # Dovecot looks for its own programs under /usr, where there is no place to mount them.
        apart += ["--tmpfs", "/usr/lib", "--ro-bind", home / "bin", "/usr/bin"]
        libraries = {each.name: each for each in Path("/usr/lib").iterdir() if each.exists()}
        for name, source in (libraries | {"dovecot": home / "lib/dovecot"}).items():
            apart += ["--ro-bind", source, f"/usr/lib/{name}"]
        apart += ["--setenv", "LD_LIBRARY_PATH", next(home.glob("lib/*-linux-gnu"))]
        command = [ensure_program("bwrap"), *apart, program, "-F", "-c", "/run/mail/dovecot.conf"]
        self.path = path
        super().__init__("dovecot", command, log=path / "dovecot.log", ready=self._greets)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def _greets(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 5) as sock:
            return sock.recv(100).startswith(b"* OK")
        return False


class Inbox:
    """A new account, as its owner sees it. `fields` are those of a connection to it."""

    def __init__(self, server):
        self.address = f"desk-{secrets.token_hex(4)}@shop.example"
        self.fields = {"base_url": server.url, "username": self.address, "secret": PASSWORD}
        self.path = server.path / self.address
        self.imap = IMAPClient("127.0.0.1", server.port, ssl=False)
        self.imap.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.imap.plain_login(self.address, PASSWORD)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.imap.logout()

    def deliver(self, mail, folder="INBOX", at=None):
        self.imap.append(folder, bytes(mail), msg_time=at)

    def unread(self, folder="INBOX"):
        return self.imap.folder_status(folder, ["UNSEEN"])[b"UNSEEN"]


def mail(text="Hello", files=None, **headers):
    """A person's mail. A header is given as `reply_to=…`, and None leaves it out."""
    message = EmailMessage(SMTP)
    usual = {"from_": "Jo Doe <jo@example.com>", "to": "desk@shop.example", "subject": "Order 7"}
    usual |= {"date": formatdate(), "message_id": make_msgid(domain="example.com")}
    for name, value in (usual | headers).items():
        if value is not None:
            message[name.strip("_").replace("_", "-").title()] = value
    message.set_content(text)
    for name, content in (files or {}).items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


async def first_poll(user, name="flow"):
    """Wait until new mail starts runs."""

    async def has_polled():
        [status] = ok(await user.api.get(f"/workflows/{name}"))["polls"].values()
        assert not status["error"], status["error"]
        return status["since"]

    await until(has_polled)
