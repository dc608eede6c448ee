-- A store as format 1 wrote it. Every later version must read it, so it never changes.
PRAGMA application_id = 1416196200;
PRAGMA user_version = 1;

CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, uid TEXT NOT NULL UNIQUE, namespace TEXT NOT NULL, name TEXT NOT NULL, UNIQUE (name, namespace)) STRICT;
CREATE TABLE parts (run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, name TEXT NOT NULL, json TEXT NOT NULL, PRIMARY KEY (run, name)) STRICT;
CREATE TABLE nodes (id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, json TEXT NOT NULL) STRICT;
CREATE INDEX nodes_of_run ON nodes (run);
CREATE TABLE children (id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, parent TEXT NOT NULL, child TEXT NOT NULL) STRICT;
CREATE INDEX children_of_run ON children (run);
CREATE TABLE requests (id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, json TEXT NOT NULL) STRICT;

INSERT INTO runs VALUES (1, '6f1c0b52-3a7e-4d19-9c44-0e8f5a2b7d63', 'default', 'nightly');
INSERT INTO parts VALUES
    (1, 'metadata', '{"creationTimestamp":"2026-01-05T02:00:00Z","name":"nightly","namespace":"default","uid":"6f1c0b52-3a7e-4d19-9c44-0e8f5a2b7d63"}'),
    (1, 'spec', '{"entrypoint":"main"}'),
    (1, 'spec.templates', '[{"name":"main","dag":{"tasks":[{"name":"check","templateRef":{"name":"tools","template":"check"}}]}}]'),
    (1, 'status', '{"phase":"Failed","startedAt":"2026-01-05T02:00:00Z","finishedAt":"2026-01-05T02:00:01Z","progress":"0/1"}'),
    (1, 'status.storedTemplates', '{"namespaced/tools/check":{"name":"check","container":{"command":["false"],"image":"busybox","name":""}}}'),
    (1, 'status.storedWorkflowTemplateSpec', 'null'),
    (1, 'setup', '{"settings":{"runtime":"sandbox","allowProcess":false,"jobs":4,"readablePaths":[],"writablePaths":["/srv/data"],"sharedEnv":["TOKEN"],"kubeContext":null},"workflowTemplates":{"tools":{"templates":[{"name":"check","container":{"command":["false"],"image":"busybox","name":""}}]}},"clusterWorkflowTemplates":{},"configMaps":{"limits":{"apiVersion":"v1","kind":"ConfigMap","data":{"size":"3"},"metadata":{"name":"limits"}}},"secretSources":["/srv/secrets.yaml"]}');
INSERT INTO nodes VALUES
    (1, 1, '{"id":"nightly","name":"nightly","displayName":"nightly","type":"DAG","templateName":"main","phase":"Failed"}'),
    (2, 1, '{"id":"nightly-1","name":"nightly.check","displayName":"check","type":"Pod","templateRef":{"name":"tools","template":"check"},"phase":"Failed","boundaryID":"nightly","message":"main: Error (exit code 1)"}');
INSERT INTO children VALUES (1, 1, 'nightly', 'nightly-1');
INSERT INTO requests VALUES (1, 1, '{"verb":"stop"}');
