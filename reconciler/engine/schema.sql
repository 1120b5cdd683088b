-- Format 1. Times are seconds since 1970; lists are text with one item per line.

CREATE TABLE clusters (
    name TEXT PRIMARY KEY,
    spec TEXT,             -- JSON: the merged spec of the last pass
    status TEXT,           -- JSON: what that pass saw
    revision TEXT,         -- the last that was attempted
    applied_revision TEXT, -- the last that converged
    policy TEXT,           -- JSON: approval, jobs and replace as they last converged
    remembered TEXT        -- JSON: what was written to the provider and cannot be read back
) STRICT;

-- The journal and the history in one: a row is written before its operation starts.
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    cluster TEXT NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER,
    actor TEXT NOT NULL,
    revision TEXT,
    author TEXT,
    ops TEXT NOT NULL,
    summary TEXT NOT NULL,
    result TEXT NOT NULL,
    detail TEXT,
    operation TEXT -- JSON: what polling needs; NULL once the outcome is known
) STRICT;
CREATE INDEX events_by_cluster ON events (cluster, id);
CREATE INDEX events_open ON events (cluster) WHERE operation IS NOT NULL;

-- Each digest that a plan has shown. At most one per cluster is approved.
CREATE TABLE requests (
    digest TEXT PRIMARY KEY,
    cluster TEXT NOT NULL,
    claims TEXT NOT NULL,
    titles TEXT NOT NULL,
    approved INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Since when jobs have held a node, a partition or the whole cluster, for policy.drainDeadline.
CREATE TABLE waits (
    cluster TEXT NOT NULL,
    thing TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (cluster, thing)
) STRICT;

PRAGMA user_version = 1;
