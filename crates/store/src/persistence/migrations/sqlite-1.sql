-- The tables of postgres-1.sql, which explains them.
CREATE TABLE tiphys_archive (
    id          INTEGER PRIMARY KEY,
    cluster     TEXT NOT NULL,
    instance    TEXT NOT NULL,
    uid         TEXT NOT NULL,
    namespace   TEXT NOT NULL,
    name        TEXT NOT NULL,
    phase       TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    started_at  INTEGER NOT NULL,
    finished_at INTEGER NOT NULL,
    summary     TEXT NOT NULL,
    UNIQUE (cluster, uid)
) STRICT;
CREATE INDEX tiphys_archive_by_start ON tiphys_archive (cluster, instance, started_at, id);
CREATE INDEX tiphys_archive_by_namespace ON tiphys_archive (cluster, instance, namespace, started_at, id);
CREATE INDEX tiphys_archive_by_name ON tiphys_archive (cluster, instance, name);
CREATE INDEX tiphys_archive_by_end ON tiphys_archive (cluster, instance, finished_at);
CREATE TABLE tiphys_archive_bodies (
    run      INTEGER PRIMARY KEY REFERENCES tiphys_archive ON DELETE CASCADE,
    workflow BLOB NOT NULL,
    nodes    BLOB NOT NULL
) STRICT;

CREATE TABLE tiphys_archive_labels (
    run   INTEGER NOT NULL REFERENCES tiphys_archive ON DELETE CASCADE,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, name)
) STRICT;
CREATE INDEX tiphys_archive_labels_by_value ON tiphys_archive_labels (name, value, run);
CREATE TABLE tiphys_node_layers (
    cluster    TEXT NOT NULL,
    uid        TEXT NOT NULL,
    version    TEXT NOT NULL,
    parent     TEXT NOT NULL,
    instance   TEXT NOT NULL,
    namespace  TEXT NOT NULL,
    name       TEXT NOT NULL,
    written_at INTEGER NOT NULL,
    nodes      BLOB NOT NULL,
    PRIMARY KEY (cluster, uid, version)
) STRICT;
