-- An archive of format 1, as it was released. It must never change.
CREATE TABLE tiphys_archive (id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, cluster TEXT COLLATE "C" NOT NULL, instance TEXT COLLATE "C" NOT NULL, uid TEXT COLLATE "C" NOT NULL, namespace TEXT COLLATE "C" NOT NULL, name TEXT COLLATE "C" NOT NULL, phase TEXT COLLATE "C" NOT NULL, created_at BIGINT NOT NULL, started_at BIGINT NOT NULL, finished_at BIGINT NOT NULL, summary TEXT NOT NULL, UNIQUE (cluster, uid));
CREATE INDEX tiphys_archive_by_start ON tiphys_archive (cluster, instance, started_at, id);
CREATE INDEX tiphys_archive_by_namespace ON tiphys_archive (cluster, instance, namespace, started_at, id);
CREATE INDEX tiphys_archive_by_name ON tiphys_archive (cluster, instance, name);
CREATE INDEX tiphys_archive_by_end ON tiphys_archive (cluster, instance, finished_at);
CREATE TABLE tiphys_archive_bodies (run BIGINT PRIMARY KEY REFERENCES tiphys_archive ON DELETE CASCADE, workflow BYTEA NOT NULL, nodes BYTEA NOT NULL);
CREATE TABLE tiphys_archive_labels (run BIGINT NOT NULL REFERENCES tiphys_archive ON DELETE CASCADE, name TEXT COLLATE "C" NOT NULL, value TEXT COLLATE "C" NOT NULL, PRIMARY KEY (run, name));
CREATE INDEX tiphys_archive_labels_by_value ON tiphys_archive_labels (name, value, run);
CREATE TABLE tiphys_node_layers (cluster TEXT COLLATE "C" NOT NULL, uid TEXT COLLATE "C" NOT NULL, version TEXT COLLATE "C" NOT NULL, parent TEXT COLLATE "C" NOT NULL, instance TEXT COLLATE "C" NOT NULL, namespace TEXT COLLATE "C" NOT NULL, name TEXT COLLATE "C" NOT NULL, written_at BIGINT NOT NULL, nodes BYTEA NOT NULL, PRIMARY KEY (cluster, uid, version));
CREATE TABLE tiphys_formats (name TEXT PRIMARY KEY, format BIGINT NOT NULL);
INSERT INTO tiphys_formats VALUES ('archive', 1);
INSERT INTO tiphys_archive (cluster, instance, uid, namespace, name, phase, created_at, started_at, finished_at, summary) VALUES ('default', '', 'u1', 'data', 'nightly', 'Failed', 60, 60, 120, '{"metadata":{"name":"nightly","namespace":"data","uid":"u1","labels":{"team":"a","workflows.argoproj.io/workflow-archiving-status":"Persisted"}},"status":{"phase":"Failed"}}');
INSERT INTO tiphys_archive_bodies VALUES (1, '\x28b52ffd04588d0400024b201c70b56d03c4c2ebef562222a4b8f6b1fd07eeeee23f6434fb4affdf10ef5d6da6e35bed624b6ba577784319dfbc1f459b83e39513617737effd68f37253c2f19c74361387da80458c9644606d71588dada365c1ca420680b6949be7f129b5eff08cb490e8e682e4f8b3c9cdf16a2463f3053572ac3a5e53aa3b7c769e6c4d77010400d2491ee62488d471a99d4ebf27e70c', '\x28b52ffd0458c100007b2261223a7b227068617365223a224661696c6564227d7d2af268de');
INSERT INTO tiphys_archive_labels VALUES (1, 'team', 'a'), (1, 'workflows.argoproj.io/workflow-archiving-status', 'Persisted');
INSERT INTO tiphys_node_layers VALUES ('default', 'u2', 'tiphys:1', '', '', 'data', 'large', 60, '\x28b52ffd04580101007b2261223a7b227068617365223a2252756e6e696e67227d2c2262223a7b7d7d65cefbca');
INSERT INTO tiphys_node_layers VALUES ('default', 'u2', 'tiphys:2', 'tiphys:1', '', 'data', 'large', 61, '\x28b52ffd04580901007b2261223a7b227068617365223a224661696c6564227d2c2262223a6e756c6c7dbfa8d18a');
