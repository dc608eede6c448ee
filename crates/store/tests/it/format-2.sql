-- What a store of format 2 holds beyond format-1.sql. Every later version must read it, so it never changes.
PRAGMA user_version = 2;

CREATE TABLE resources (kind TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (kind, namespace, name)) STRICT;
INSERT INTO resources VALUES
    ('CronWorkflow', 'default', 'nightly', 7, '{"apiVersion":"argoproj.io/v1alpha1","kind":"CronWorkflow","metadata":{"name":"nightly","namespace":"default"},"spec":{"schedules":["0 2 * * *"],"workflowSpec":{"workflowTemplateRef":{"name":"tools"}}},"status":{"lastScheduledTime":"2026-01-05T02:00:00Z"}}');
