-- The columns and keys that Argo Workflows 4.1 ends up with in PostgreSQL.
CREATE TABLE argo_workflows (
    uid               varchar(128) NOT NULL,
    namespace         varchar(256) NOT NULL,
    creationtimestamp timestamp DEFAULT CURRENT_TIMESTAMP,
    clustername       varchar(64) NOT NULL,
    version           varchar(64),
    nodes             json NOT NULL,
    updatedat         timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    PRIMARY KEY (clustername, uid, version)
);

CREATE TABLE argo_archived_workflows (
    uid               varchar(128) NOT NULL,
    name              varchar(256) NOT NULL,
    phase             varchar(25) NOT NULL,
    namespace         varchar(256) NOT NULL,
    workflow          jsonb NOT NULL,
    startedat         timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    finishedat        timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    clustername       varchar(64) NOT NULL,
    instanceid        varchar(64) NOT NULL,
    creationtimestamp timestamp DEFAULT CURRENT_TIMESTAMP,
    PRIMARY KEY (clustername, uid)
);
