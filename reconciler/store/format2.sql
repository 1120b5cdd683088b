-- Makes format 2 from format 1. SQLite and PostgreSQL both run this file, so it keeps to the SQL
-- that they share: columns are TEXT or INTEGER, and each ALTER TABLE adds one column. postgres.c
-- rewrites "INTEGER PRIMARY KEY", "INTEGER" and ") STRICT" in PostgreSQL's words.

-- History and writers ----------------------------------------------------------------------------

-- An event's revision and author are those of the commit that made the change.
ALTER TABLE events ADD COLUMN subject TEXT; -- of that commit
ALTER TABLE events ADD COLUMN head TEXT;    -- the commit that was being converged
ALTER TABLE events ADD COLUMN drift INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN nodes TEXT;   -- a hostlist
ALTER TABLE events ADD COLUMN changes TEXT; -- JSON: each step, with its own commit

-- The commit that an approval of the request is filed under, as in events.
ALTER TABLE requests ADD COLUMN revision TEXT;
ALTER TABLE requests ADD COLUMN author TEXT;
ALTER TABLE requests ADD COLUMN subject TEXT;
ALTER TABLE requests ADD COLUMN head TEXT;

-- What orders one cluster's changes in time, and after those of another.
CREATE TABLE progress (
    cluster TEXT PRIMARY KEY,
    writer TEXT,       -- JSON: a copy of the cluster's record of who changed it last
    before_edits TEXT, -- the commit that had converged when a folder's spec was applied
    released TEXT,     -- the digest of the last spec whose steps began to be made
    converged TEXT,    -- the digest of the last spec that converged
    well_since INTEGER NOT NULL,   -- when it began to run well with that spec, plus unseen time; or 0
    longest_well INTEGER NOT NULL, -- seconds, before that
    trouble TEXT                   -- why it is not well, although it has converged
) STRICT;


-- Node requests ----------------------------------------------------------------------------------

-- What `drain`, `resume` and `restart` have asked for.
CREATE TABLE node_requests (
    id INTEGER PRIMARY KEY,
    cluster TEXT NOT NULL,
    kind TEXT NOT NULL,
    nodes TEXT,                   -- a hostlist, or ALL
    reason TEXT,
    cancel_jobs INTEGER NOT NULL,
    actor TEXT NOT NULL,
    since INTEGER NOT NULL,
    known_pause INTEGER NOT NULL, -- the `since` of the pause that it was made in spite of, or 0
    withdrawn_by TEXT,
    state TEXT NOT NULL,          -- open, done, failed or withdrawn
    ended INTEGER,
    progress TEXT NOT NULL,       -- JSON; only the holder of the cluster's lock writes it
    plan TEXT,                    -- JSON: what was left of it after the last pass
    spec TEXT                     -- JSON, while it is open, if the cluster has had no pass
) STRICT;
CREATE INDEX node_requests_open ON node_requests (cluster) WHERE ended IS NULL;


-- Pauses and status ------------------------------------------------------------------------------

ALTER TABLE origins ADD COLUMN fetched INTEGER; -- when git last gave a trusted commit
ALTER TABLE origins ADD COLUMN fetching_since INTEGER; -- NULL unless a fetch is under way


-- Leases -----------------------------------------------------------------------------------------

-- These stay empty on SQLite. Their times are milliseconds since 1970, by the server's clock. A
-- machine is a state folder, by the name in its file "machine".

-- The one writer of each cluster, and the one sender of each origin's notifications.
CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    token TEXT NOT NULL,  -- random: each write of the holder must show it
    holder TEXT NOT NULL, -- for whoever is refused
    file_lock TEXT,       -- the boot, device and inode of a file that the holder has locked too
    expires INTEGER NOT NULL
) STRICT;

-- Each running service. Those of one fleet divide its clusters among them.
CREATE TABLE instances (
    name TEXT PRIMARY KEY,
    fleet TEXT NOT NULL, -- a digest of its origin and selector
    machine TEXT NOT NULL,
    fetching INTEGER NOT NULL, -- its last fetch worked
    expires INTEGER NOT NULL
) STRICT;

-- The machine of each `local` cluster.
CREATE TABLE homes (
    cluster TEXT PRIMARY KEY,
    machine TEXT NOT NULL
) STRICT;

-- A copy of the records that a provider keeps in the state folder.
CREATE TABLE provider_files (
    cluster TEXT PRIMARY KEY,
    files TEXT NOT NULL -- JSON: each file's text, by its name
) STRICT;

-- Where the operation may still be running, if it runs on a machine of ours, as Terraform does.
ALTER TABLE events ADD COLUMN machine TEXT;
