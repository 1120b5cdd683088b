-- Format 1. Times are seconds since 1970; lists are text with one item per line.

CREATE TABLE clusters (
    name TEXT PRIMARY KEY,
    spec TEXT,             -- JSON: the merged spec of the last pass
    spec_digest TEXT,      -- of the spec that was last tried, even if it was refused
    settled TEXT,          -- the digest of the spec that has converged, until another is tried
    status TEXT,           -- JSON: what that pass saw
    failures TEXT,         -- JSON: the error of each piece of work that has failed for that spec;
                           -- {error, goals, cluster} if Slurm or a check refused it, and
                           -- {error, unhealthy} if nodes failed their health check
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
-- One more row, "clock BOOT_ID UPTIME", has the time when the others were written, so that a jump of
-- the clock since then can be taken out.
CREATE TABLE waits (
    cluster TEXT NOT NULL,
    thing TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (cluster, thing)
) STRICT;

CREATE TABLE pauses (
    cluster TEXT PRIMARY KEY, -- '*' is all of them
    reason TEXT NOT NULL,
    actor TEXT NOT NULL,
    since INTEGER NOT NULL
) STRICT;

-- Each repository, branch and paths that a service follows, and its newest trusted commit.
CREATE TABLE origins (
    key TEXT PRIMARY KEY,
    repository TEXT,
    branch TEXT,
    revision TEXT,
    author TEXT,
    subject TEXT,
    errors TEXT,  -- of that commit's specs
    strays TEXT,  -- those of them that are in no cluster's files
    problem TEXT, -- why the last fetch failed
    refused TEXT  -- the commit that it did not trust
) STRICT;

-- Each cluster that a service has found there. Two branches may well have the same ones.
CREATE TABLE wanted (
    name TEXT NOT NULL,
    origin TEXT NOT NULL,
    file TEXT,
    labels TEXT NOT NULL, -- JSON
    digest TEXT,          -- of the last good spec; NULL if none is to be converged
    revision TEXT,        -- the last commit that had it
    author TEXT,
    problem TEXT,         -- why that is not the newest commit
    orphaned INTEGER NOT NULL DEFAULT 0, -- the newest commit has no spec for it
    spec TEXT,            -- JSON
    PRIMARY KEY (name, origin)
) STRICT;

-- What a service last said of something, so that each change is announced once.
CREATE TABLE announced (
    topic TEXT PRIMARY KEY,
    state TEXT NOT NULL
) STRICT;
