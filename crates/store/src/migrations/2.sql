-- The templates and CronWorkflows that a local server is given.
CREATE TABLE resources (
    kind      TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name      TEXT NOT NULL,
    version   INTEGER NOT NULL,
    json      TEXT NOT NULL,
    PRIMARY KEY (kind, namespace, name)
) STRICT;
