CREATE TABLE runs (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    uid       TEXT NOT NULL UNIQUE,
    namespace TEXT NOT NULL,
    name      TEXT NOT NULL,
    UNIQUE (name, namespace)
) STRICT;

-- All of a run but its nodes, split so that what changes often is apart from what is large.
CREATE TABLE parts (
    run  INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    name TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (run, name)
) STRICT;

-- A NodeStatus without its `children`.
CREATE TABLE nodes (
    id   INTEGER PRIMARY KEY,
    run  INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    json TEXT NOT NULL
) STRICT;
CREATE INDEX nodes_of_run ON nodes (run);

-- The `children` of each node, by node id and in order, so that a loop's next item costs one row.
CREATE TABLE children (
    id     INTEGER PRIMARY KEY,
    run    INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    parent TEXT NOT NULL,
    child  TEXT NOT NULL
) STRICT;
CREATE INDEX children_of_run ON children (run);

-- What other processes ask of the one that runs the workflow.
CREATE TABLE requests (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    run  INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    json TEXT NOT NULL
) STRICT;
