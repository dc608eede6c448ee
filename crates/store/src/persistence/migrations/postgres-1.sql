-- Times are seconds since 1970.
CREATE TABLE tiphys_archive (
    id          BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cluster     TEXT COLLATE "C" NOT NULL,
    instance    TEXT COLLATE "C" NOT NULL,
    uid         TEXT COLLATE "C" NOT NULL,
    namespace   TEXT COLLATE "C" NOT NULL,
    name        TEXT COLLATE "C" NOT NULL,
    phase       TEXT COLLATE "C" NOT NULL,
    created_at  BIGINT NOT NULL,
    started_at  BIGINT NOT NULL,
    finished_at BIGINT NOT NULL,
    -- What a list shows, as JSON.
    summary     TEXT NOT NULL,
    UNIQUE (cluster, uid)
);
CREATE INDEX tiphys_archive_by_start ON tiphys_archive (cluster, instance, started_at, id);
CREATE INDEX tiphys_archive_by_namespace ON tiphys_archive (cluster, instance, namespace, started_at, id);
CREATE INDEX tiphys_archive_by_name ON tiphys_archive (cluster, instance, name);
CREATE INDEX tiphys_archive_by_end ON tiphys_archive (cluster, instance, finished_at);

-- Apart, so that no list reads them. Both are JSON in zstd.
CREATE TABLE tiphys_archive_bodies (
    run      BIGINT PRIMARY KEY REFERENCES tiphys_archive ON DELETE CASCADE,
    workflow BYTEA NOT NULL,
    nodes    BYTEA NOT NULL
);

CREATE TABLE tiphys_archive_labels (
    run   BIGINT NOT NULL REFERENCES tiphys_archive ON DELETE CASCADE,
    name  TEXT COLLATE "C" NOT NULL,
    value TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (run, name)
);
CREATE INDEX tiphys_archive_labels_by_value ON tiphys_archive_labels (name, value, run);

-- Offloaded nodes. A layer holds those that differ from its parent's, and never changes. The lowest has no parent ('').
CREATE TABLE tiphys_node_layers (
    cluster    TEXT COLLATE "C" NOT NULL,
    uid        TEXT COLLATE "C" NOT NULL,
    version    TEXT COLLATE "C" NOT NULL,
    parent     TEXT COLLATE "C" NOT NULL,
    instance   TEXT COLLATE "C" NOT NULL,
    namespace  TEXT COLLATE "C" NOT NULL,
    name       TEXT COLLATE "C" NOT NULL,
    written_at BIGINT NOT NULL,
    -- JSON in zstd. A null removes its node.
    nodes      BYTEA NOT NULL,
    PRIMARY KEY (cluster, uid, version)
);
