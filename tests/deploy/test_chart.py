"""The Helm chart: linted, put to a real API server, and its containers run as processes."""

import asyncio
import json
import secrets
import ssl
import subprocess

import httpx
import pytest
from pymongo import MongoClient
from ruamel.yaml import YAML

from sabar.cli.local.programs import ensure_program
from sabar.contracts.subjects import Queue
from tests.deploy.certificates import write_certificate
from tests.deploy.containers import DEPLOY, Machine, answers, new_secrets, output_of
from tests.deploy.journey import refund
from tests.support.deployment import start
from tests.support.user import User, ok

CHART = DEPLOY / "helm" / "sabar"
EVERYTHING = ("--values", DEPLOY / "helm" / "production.yaml")
VERSION = ("--kube-version", "1.33.0")
# Their makers' definitions are not at hand, so the server checks these objects' metadata alone.
OPERATORS = {
    "ScaledObject": "keda.sh/v1alpha1",
    "PodMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
}


def rendered(*options):
    text = output_of(ensure_program("helm"), "template", "sabar", CHART, *VERSION, *options)
    return [each for each in YAML(typ="safe").load_all(text) if each]


def of_kind(objects, kind):
    return {
        each["metadata"]["name"].removeprefix("sabar-"): each["spec"]
        for each in objects
        if each["kind"] == kind
    }


def containers(objects):
    pods = of_kind(objects, "Deployment").items()
    return {name: spec["template"]["spec"]["containers"][0] for name, spec in pods}


@pytest.mark.parametrize("options", [(), EVERYTHING], ids=["defaults", "production"])
def test_it_passes_the_linter_and_gives_the_sandbox_no_key_and_no_way_out(options):
    output_of(ensure_program("helm"), "lint", "--strict", CHART, *VERSION, *options)
    objects = rendered(*options)
    env = containers(objects)["tool-sandbox"]["env"]
    keys = {each["valueFrom"]["secretKeyRef"]["key"] for each in env if "valueFrom" in each}
    assert keys == {"SABAR_MONGO_URL", "NATS_PASSWORD_TOOL_SANDBOX"}
    assert all(
        rule["ports"] for rule in of_kind(objects, "NetworkPolicy")["tool-sandbox"]["egress"]
    )
    assert of_kind(objects, "PodDisruptionBudget").keys() == containers(objects).keys()


@pytest.mark.parametrize(
    "setting",
    [
        "env.SABAR_PROXY_URL=x",
        "services.gateway.replicas=1",
        "env.SABAR_ENCRYPTION_KEYS=x",
        "nats.url=nats://a:b@c",
    ],
)
def test_a_misspelt_value_or_a_secret_in_the_clear_is_refused(setting):
    command = [ensure_program("helm"), "template", CHART, *VERSION, "--set", setting]
    assert "schema" in subprocess.run(command, capture_output=True, text=True, check=False).stderr


def test_a_large_number_stays_whole_and_a_service_s_value_wins():
    values = {"env": {"SABAR_MAX_BODY_BYTES": 20971520, "SABAR_SLOTS": 9}}
    values["services"] = {"api": {"env": {"SABAR_SLOTS": 8}, "replicas": 0}}
    objects = rendered("--set-json", json.dumps(values))
    env = {each["name"]: each.get("value") for each in containers(objects)["api"]["env"]}
    assert (env["SABAR_MAX_BODY_BYTES"], env["SABAR_SLOTS"]) == ("20971520", "8")
    assert of_kind(objects, "Deployment")["api"]["replicas"] == 0


def test_secret_files_are_mounted_everywhere_but_in_the_sandbox():
    source = {"secret": {"secretName": "crm"}}
    objects = rendered("--set-json", json.dumps({"secretFiles": {"volume": source}}))
    for name, container in containers(objects).items():
        env = {each["name"]: each.get("value") for each in container["env"]}
        mounts = {each["mountPath"] for each in container["volumeMounts"]}
        volumes = of_kind(objects, "Deployment")[name]["template"]["spec"]["volumes"]
        is_wanted = name != "tool-sandbox"
        assert (env["SABAR_SECRETS_DIR"] in mounts) == is_wanted
        assert ({"name": "secret-files"} | source in volumes) == is_wanted


def test_the_proxy_goes_to_those_that_call_out_and_the_authority_to_all():
    values = {"proxy": {"enabled": True, "noProxy": ["corp.test", "10.0.0.0/8"]}}
    objects = rendered(
        "--set-json", json.dumps(values | {"privateCa": {"existingConfigMap": "ca"}})
    )
    for name, container in containers(objects).items():
        env = {each["name"]: each.get("value") for each in container["env"]}
        calls_out = name in ("model-gateway", "tool-network", "approval")
        assert ("SABAR_PROXY_URL" in env, env.get("SABAR_PROXY_URL")) == (calls_out, None)
        assert env.get("SABAR_NO_PROXY") == ("corp.test,10.0.0.0/8" if calls_out else None)
        assert env["SABAR_CA_FILE"] == f"{container['volumeMounts'][-1]['mountPath']}/ca.crt"
        volumes = of_kind(objects, "Deployment")[name]["template"]["spec"]["volumes"]
        assert volumes[-1] == {"name": "ca", "configMap": {"name": "ca"}}


def api_server(machine):
    authority, pair = write_certificate(machine.folder)
    store, peers, address = (machine.address(each) for each in ("etcd", "peers", "kubernetes"))
    command = [ensure_program("etcd"), "--data-dir", machine.folder.subfolder("etcd")]
    command += [f"--{each}-client-urls=http://{store}" for each in ("listen", "advertise")]
    command += [f"--listen-peer-urls=http://{peers}"]
    machine.program("etcd", command, lambda: answers(f"http://{store}/health")).start()
    token = secrets.token_hex(16)
    flags = {
        "etcd-servers": f"http://{store}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": address.rpartition(":")[2],
        "token-auth-file": machine.folder.write("tokens", f"{token},admin,1,system:masters\n"),
        "service-account-issuer": "sabar",
        "service-cluster-ip-range": "10.0.0.0/24",
        **dict.fromkeys(("tls-cert-file", "tls-private-key-file"), pair),
        **dict.fromkeys(("service-account-key-file", "service-account-signing-key-file"), pair),
    }
    options = {
        "headers": {"Authorization": f"Bearer {token}"},
        "verify": ssl.create_default_context(cafile=authority),
    }
    command = [ensure_program("kube-apiserver"), *(f"--{k}={v}" for k, v in flags.items())]
    url = f"https://{address}"
    machine.program("kubernetes", command, lambda: answers(f"{url}/readyz", **options)).start()
    helm = ("--kube-apiserver", url, "--kube-token", token, "--kube-ca-file", authority)
    return machine.enter_context(httpx.Client(base_url=url, trust_env=False, **options)), helm


def definition(kind, version):
    (group, name), plural = version.split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": name, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    return {"metadata": {"name": f"{plural}.{group}"}, "spec": spec | {"versions": versions}}


def test_a_real_api_server_takes_it_and_only_the_sandbox_is_not_restricted(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "cache"))
    with Machine(tmp_path) as machine:
        cluster, access = api_server(machine)
        for kind in OPERATORS.items():
            route = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
            cluster.post(route, json=definition(*kind)).raise_for_status()
        for options in ((), EVERYTHING):
            output_of(ensure_program("helm"), "upgrade", "-i", "sabar", CHART, *access, *options)
        installed = cluster.get("/apis/apps/v1/namespaces/default/deployments").json()["items"]
        assert len(installed) == 8

        labels = {"pod-security.kubernetes.io/warn": "restricted"}
        strict = {"metadata": {"name": "strict", "labels": labels}}
        cluster.post("/api/v1/namespaces", json=strict).raise_for_status()
        warned = []
        for each in rendered(*EVERYTHING, "--namespace", "strict"):
            version, kind = each["apiVersion"], each["kind"].lower()
            plural = {"ingress": "ingresses", "networkpolicy": "networkpolicies"}.get(
                kind, f"{kind}s"
            )
            route = f"/api{'s' * ('/' in version)}/{version}/namespaces/strict/{plural}"
            answer = cluster.post(route, json=each, params={"fieldValidation": "Strict"})
            assert answer.is_success, answer.text
            warned += [each["metadata"]["name"]] * ("warning" in answer.headers)
        assert warned == ["sabar-tool-sandbox"]


def start_servers(machine, secret):
    """Both want TLS, a client's certificate and a password."""
    authority, pair = write_certificate(machine.folder)
    machine.folder.write("users.conf", (DEPLOY / "nats-users.conf").read_text())
    tls = {"cert_file": str(pair), "key_file": str(pair), "ca_file": str(authority), "verify": True}
    config = machine.folder.write(
        "nats.conf",
        f'listen: "{machine.address("nats")}"\nhttp: "{machine.address("monitor")}"\n'
        f'jetstream {{ store_dir: "{machine.folder.path}" }}\ntls: {json.dumps(tls)}\n'
        'include "./users.conf"\n',
    )
    command, mongo = [ensure_program("nats-server"), "-c", config], machine.address("mongo")
    healthy = f"http://{machine.address('monitor')}/healthz"
    bus = machine.program("nats", command, lambda: answers(healthy), secret)
    command = [ensure_program("mongod"), "--auth", "--nounixsocket", "--tlsMode", "requireTLS"]
    command += ["--tlsCertificateKeyFile", pair, "--tlsCAFile", authority]
    command += ["--port", mongo.rpartition(":")[2], "--dbpath", machine.folder.subfolder("mongo")]
    start(bus, machine.program("mongo", command, lambda: True))
    files = {"tlsCAFile": str(authority), "tlsCertificateKeyFile": str(pair)}
    with MongoClient(mongo, **files) as client:
        client.admin.command("createUser", "root", pwd=secret["MONGO_PASSWORD"], roles=["root"])
    with MongoClient(mongo, username="root", password=secret["MONGO_PASSWORD"], **files) as client:
        roles = [{"role": "readWrite", "db": "sabar"}]
        client.admin.command("createUser", "sabar", pwd=secret["MONGO_PASSWORD"], roles=roles)
    return f"mongodb://sabar:{secret['MONGO_PASSWORD']}@{mongo}/?tls=true"


async def test_its_containers_complete_a_run_over_tls_and_keda_finds_each_consumer(
    tmp_path, model, shop
):
    with Machine(tmp_path) as machine:
        secret = new_secrets(tmp_path / "env")
        secret["SABAR_MONGO_URL"] = start_servers(machine, secret)
        values = {
            "nats": {"url": f"tls://{machine.address('nats')}", "replicas": 1},
            "mongodb": {"tls": {"certificateKey": "client.pem"}},
            "tracing": {"endpoint": ""},
        }
        values["nats"]["tls"] = values["mongodb"]["tls"]
        objects = rendered(*EVERYTHING, "--set-json", json.dumps(values))
        machine.places = dict.fromkeys(("/etc/sabar/nats", "/etc/sabar/mongo"), tmp_path)
        pods, probes = {}, {}
        for name, container in containers(objects).items():
            env = {
                each["name"]: each.get("value") or secret[each["valueFrom"]["secretKeyRef"]["key"]]
                for each in container["env"]
            }
            probes[name] = container["readinessProbe"]["httpGet"]["path"]
            pods[name] = machine.sabar(name, container["args"], env, probes[name])
        await asyncio.to_thread(start, *pods.values())
        async with User(pods["api"].url, secret["SABAR_ADMIN_KEY"], pods["trigger"].url) as user:
            await refund(user, model, shop)
            monitor = f"http://{machine.address('monitor')}/jsz?consumers=true"
            accounts = (await user.anonymous.get(monitor)).json()["account_details"]
            metrics = (await user.anonymous.get(f"{pods['orchestrator'].url}/metrics")).text
            assert "ermissions" not in machine.logs()

            machine.processes["nats"].kill()
            assert (await user.hook(content="Later")).status_code == 202
            ok(await user.anonymous.get(pods["trigger"].url + probes["trigger"]))
    assert {
        (account["name"], stream["name"], consumer["name"])
        for account in accounts
        for stream in account["stream_detail"]
        for consumer in stream["consumer_detail"]
    } == {
        tuple(trigger["metadata"][key] for key in ("account", "stream", "consumer"))
        for scaled in of_kind(objects, "ScaledObject").values()
        for trigger in scaled["triggers"]
        if trigger["type"] == "nats-jetstream"
    }
    assert sum(len(account["stream_detail"]) for account in accounts) == len(Queue)
    assert {
        trigger["metadata"]["query"].replace('namespace="default",', "")
        for scaled in of_kind(objects, "ScaledObject").values()
        for trigger in scaled["triggers"]
        if trigger["type"] == "prometheus"
    } == {
        f"max({line.split()[0]})"
        for line in metrics.splitlines()
        if line.startswith("sabar_queue_messages{")
    }
