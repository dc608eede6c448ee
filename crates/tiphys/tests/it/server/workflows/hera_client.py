"""Uses a server as a Hera user does: hera_client.py URL NAMESPACE [SWAGGER], with the token in ARGO_TOKEN.

Given Argo's swagger file, it checks each reply against the schema of its route.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import jsonschema
import requests
import urllib3
from hera.exceptions import AlreadyExists, BadRequest, HeraException, NotFound
from hera.workflows import (
    DAG,
    ClusterWorkflowTemplate,
    Container,
    CronWorkflow,
    Parameter,
    Steps,
    Suspend,
    Workflow,
    WorkflowsService,
    WorkflowTemplate,
    script,
)
from hera.workflows import models as m

URL, NAMESPACE = sys.argv[1] + "/", sys.argv[2]
SWAGGER = json.loads(Path(sys.argv[3]).read_text()) if sys.argv[3:] else None
PATIENCE = 100
checked: list[str] = []


def check_reply(reply: requests.Response, **_: Any) -> None:
    if SWAGGER is None:
        return
    path, method = urlparse(reply.url).path, str(reply.request.method).lower()
    routes = [
        route
        for route, methods in SWAGGER["paths"].items()
        if method in methods and re.fullmatch(re.sub(r"\{\w+\}", "[^/]*", route), path)
    ]
    route = min(routes, key=lambda route: route.count("{"))
    schema = SWAGGER["paths"][route][method]["responses"]["200" if reply.ok else "default"]["schema"]
    validator = jsonschema.Draft4Validator({**schema, "definitions": SWAGGER["definitions"]})
    for line in reply.text.splitlines():
        validator.validate(json.loads(line))
    checked.append(f"{method} {route}")


urllib3.disable_warnings()
session = requests.Session()
session.trust_env = False
session.hooks["response"].append(check_reply)
service = WorkflowsService(
    host=URL, namespace=NAMESPACE, token=os.environ["ARGO_TOKEN"], verify_ssl=False, session=session
)
here: dict[str, Any] = {"namespace": NAMESPACE, "workflows_service": service}


@script(image="python:3", command=["python3"])
def double(number: int) -> None:
    print(number * 2)


def shell(command: str) -> Container:
    return Container(name="main", image="busybox:1.37", command=["sh", "-c", command])


def until(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.1)
    return found


def end_of(name: str) -> str:
    until(lambda: service.get_workflow(name).status.finished_at)
    return service.get_workflow(name).status.phase


def refused(kind: type[HeraException], words: str, call: Callable[[], Any]) -> None:
    try:
        call()
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"not refused: {words}")


def raw(method: str, path: str, **options: Any) -> list[Any]:
    """For streams, of which Hera's own methods can read only one line, and for routes that it has no method for."""
    headers = {"Authorization": service.token}
    reply = session.request(method, URL + path, headers=headers, verify=False, **options)
    reply.raise_for_status()
    return [json.loads(line) for line in reply.text.splitlines()]


def log_of(name: str) -> list[str]:
    entries = raw("get", f"api/v1/workflows/{NAMESPACE}/{name}/log", params={"logOptions.container": "main"})
    return [m.V1alpha1LogEntry(**entry["result"]).content for entry in entries]


def workflows() -> None:
    with Workflow(name="doubling", entrypoint="dag", labels={"made-by": "hera"}, **here) as workflow, DAG(name="dag"):
        first = double(name="first", arguments={"number": 21})
        first >> double(name="second", arguments={"number": first.result})
    assert workflow.lint().metadata.name == "doubling"
    workflow.create(wait=False)
    refused(AlreadyExists, "doubling", lambda: workflow.create(wait=False))
    # Hera's own wait takes a workflow that has no phase yet for an error.
    until(lambda: service.get_workflow("doubling").status.phase)
    assert workflow.wait(poll_interval=1).status.phase == "Succeeded"
    assert log_of("doubling") == ["42", "84"]
    service.workflow_logs("doubling", container="main", grep="84")
    service.pod_logs("doubling", "first", container="main")
    assert [it.metadata.name for it in service.list_workflows(label_selector="made-by=hera").items] == ["doubling"]
    assert service.list_workflows(label_selector="made-by=hand").items == []
    watch = {"listOptions.fieldSelector": "metadata.name=doubling", "listOptions.timeoutSeconds": 1}
    assert raw("get", f"api/v1/workflow-events/{NAMESPACE}", params=watch)[0]["result"]["type"] == "ADDED"

    with Workflow(name="broken", entrypoint="absent", **here) as broken:
        shell("true")
    refused(BadRequest, "absent", broken.lint)
    refused(BadRequest, "absent", lambda: broken.create(wait=False))
    refused(NotFound, "broken", lambda: service.get_workflow("broken"))


def verbs() -> None:
    with Workflow(name="gated", entrypoint="steps", **here) as workflow:
        gate = Suspend(name="gate")
        with Steps(name="steps"):
            gate(name="ask")

    def waits(name: str) -> bool:
        nodes = service.get_workflow(name).status.nodes or {}
        return any(node.type == "Suspend" and node.phase == "Running" for node in nodes.values())

    workflow.create(wait=False)
    until(lambda: waits("gated"))
    assert service.suspend_workflow("gated", m.WorkflowSuspendRequest()).spec.suspend
    assert service.stop_workflow("gated", m.WorkflowStopRequest()).spec.shutdown == "Stop"
    assert end_of("gated") == "Failed"

    copy = service.resubmit_workflow("gated", m.WorkflowResubmitRequest()).metadata.name
    service.terminate_workflow(copy, m.WorkflowTerminateRequest())
    assert end_of(copy) == "Failed"
    service.delete_workflow(copy)

    workflow.name = "gated-again"
    workflow.create(wait=False)
    until(lambda: waits("gated-again"))
    service.set_workflow("gated-again", m.WorkflowSetRequest(node_field_selector="displayName=ask", phase="Failed"))
    assert end_of("gated-again") == "Failed"
    service.retry_workflow("gated-again", m.WorkflowRetryRequest())
    until(lambda: waits("gated-again"))
    service.resume_workflow("gated-again", m.WorkflowResumeRequest())
    assert end_of("gated-again") == "Succeeded"


def templates() -> None:
    arguments = [Parameter(name="word", value="old")]
    with WorkflowTemplate(name="lint", entrypoint="main", arguments=arguments, **here) as template:
        shell("echo {{workflow.parameters.word}}")
    template.lint()
    template.create()
    refused(AlreadyExists, "lint", template.create)
    template.labels = {"edition": "2"}
    assert template.update().metadata.labels["edition"] == "2"
    assert [it.metadata.name for it in service.list_workflow_templates(label_selector="edition=2").items] == ["lint"]
    options = m.SubmitOpts(parameters=["word=new"], labels="from=template")
    request = m.WorkflowSubmitRequest(resource_kind="WorkflowTemplate", resource_name="lint", submit_options=options)
    name = service.submit_workflow(request).metadata.name
    assert (end_of(name), log_of(name)) == ("Succeeded", ["new"])
    service.delete_workflow_template("lint")
    refused(NotFound, "lint", template.get)

    shared = f"shared-{NAMESPACE}"
    own = {"test": NAMESPACE}
    with ClusterWorkflowTemplate(name=shared, labels=own, entrypoint="main", workflows_service=service) as everywhere:
        shell("true")
    everywhere.lint()
    everywhere.create()
    everywhere.annotations = {"note": "updated"}
    assert everywhere.update().metadata.annotations == {"note": "updated"}
    # Other tests share the cluster, and the swagger file cannot describe a number in their int-or-string fields.
    listed = service.list_cluster_workflow_templates(label_selector=f"test={NAMESPACE}").items
    assert [it.metadata.name for it in listed] == [shared]
    reference = m.WorkflowTemplateRef(name=shared, cluster_scope=True)
    Workflow(name="from-shared", workflow_template_ref=reference, **here).create(wait=False)
    assert end_of("from-shared") == "Succeeded"
    service.delete_cluster_workflow_template(shared)


def cron() -> None:
    with CronWorkflow(
        name="often", schedules=["0 0 1 1 *"], entrypoint="main", concurrency_policy="Forbid", **here
    ) as it:
        shell("echo on time")
    it.lint()
    it.create()
    assert service.suspend_cron_workflow("often", m.CronWorkflowSuspendRequest()).spec.suspend
    assert not service.resume_cron_workflow("often", m.CronWorkflowResumeRequest()).spec.suspend
    it.schedules = ["@every 2s"]

    def update() -> bool:
        try:
            return it.update().spec.schedules == ["@every 2s"]
        except AlreadyExists:  # Hera's name for a 409: the scheduler wrote between its read and its write.
            return False

    until(update)
    run = until(lambda: service.list_workflows(label_selector="workflows.argoproj.io/cron-workflow=often").items)[-1]
    service.suspend_cron_workflow("often", m.CronWorkflowSuspendRequest())
    assert (end_of(run.metadata.name), log_of(run.metadata.name)) == ("Succeeded", ["on time"])
    assert service.list_cron_workflows().items[0].status.last_scheduled_time
    it.schedules = ["every so often"]
    refused(BadRequest, "every so often", it.lint)
    service.delete_cron_workflow("often")
    assert service.list_cron_workflows().items == []


def archive() -> None:
    uid = service.get_workflow("gated").metadata.uid
    until(lambda: uid in [it.metadata.uid for it in service.list_archived_workflows(namespace=NAMESPACE).items])
    assert service.get_archived_workflow(uid).status.nodes
    assert "made-by" in service.list_archived_workflow_label_keys(NAMESPACE).items
    assert service.list_archived_workflow_label_values(label_selector="made-by", namespace=NAMESPACE).items == ["hera"]
    copy = service.resubmit_archived_workflow(uid, m.ResubmitArchivedWorkflowRequest(namespace=NAMESPACE))
    service.delete_workflow(copy.metadata.name)
    service.delete_archived_workflow(uid)
    refused(NotFound, uid, lambda: service.get_archived_workflow(uid))


def only_in_a_cluster() -> None:
    if not service.get_info().managed_namespace:
        return
    service.create_sync_limit(m.CreateSyncLimitRequest(cm_name="limits", key="gpu", limit=2))
    service.update_sync_limit("gpu", m.UpdateSyncLimitRequest(cm_name="limits", limit=3))
    # Hera throws these replies away.
    assert raw("get", f"api/v1/sync/{NAMESPACE}/gpu?cmName=limits")[0]["limit"] == 3
    service.delete_sync_limit("gpu", cm_name="limits")

    with Workflow(name="revived", entrypoint="gate", active_deadline_seconds=1, **here) as workflow:
        Suspend(name="gate")
    uid = workflow.create(wait=False).metadata.uid
    until(lambda: is_archived("revived"))
    service.delete_workflow("revived")
    revived = service.retry_archived_workflow(uid, m.RetryArchivedWorkflowRequest(namespace=NAMESPACE))
    assert (revived.metadata.name, revived.metadata.uid != uid) == ("revived", True)


def is_archived(name: str) -> bool:
    labels = service.get_workflow(name).metadata.labels or {}
    return labels.get("workflows.argoproj.io/workflow-archiving-status") == "Archived"


def about() -> None:
    assert service.get_version().git_tag.startswith("v4.1")
    assert service.get_info().modals
    service.get_user_info()
    assert raw("post", "api/v1/tracking/event", json={"name": "opened"}) == [{}]
    assert raw("post", f"api/v1/events/{NAMESPACE}/none", json={"a": 1}) == [{}]
    assert raw("get", f"api/v1/workflow-event-bindings/{NAMESPACE}")[0]["items"] == []


for part in [workflows, verbs, templates, cron, archive, only_in_a_cluster, about]:
    part()
print(f"{len(checked)} replies of {len(set(checked))} routes are valid" if SWAGGER else "no swagger file to check by")
